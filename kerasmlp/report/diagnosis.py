"""What one run achieved, and what is wrong with it, in sentences."""

from collections.abc import Iterator

import numpy as np

from kerasmlp.analysis import metrics
from kerasmlp.analysis.influence import largest_effect, row_effects
from kerasmlp.analysis.run_scores import class_sizes, score, wanted_metrics
from kerasmlp.config.schema import MetricName
from kerasmlp.errors import listed
from kerasmlp.report.curves import SPLIT_NAMES, curve
from kerasmlp.report.wording import METRIC_NAMES, capital, counted, gap_text, score_text
from kerasmlp.store import StoredRun

OVERFIT_LOSS = 1.15  # times the lowest validation loss
OVERFIT_GAP = 0.1  # of accuracy, between training and held-out rows


def outcome(run: StoredRun) -> str:
    result = run.result
    if not run.finished:
        return f"This run's status is {result.status}. {result.message or ''}".strip()
    split, metric = run.details.split, _main_metric(run)
    figure = score_text(metric, score(run, split, metric))
    trained = "" if result.blend else f" after {counted(result.epochs, 'epoch')}"
    if trained and result.saved_epoch != result.epochs:
        trained += f", with the weights of epoch {result.saved_epoch}"
    sentences = [
        f"{capital(SPLIT_NAMES[split])} {METRIC_NAMES[metric]} is {figure} on "
        f"{counted(result.rows[split], 'row')}{trained}.",
        f"A constant guess scores {score_text(metric, _guess(run)[metric])}.",
    ]
    margin = _margin(run, metric)
    if margin and margin > 0.5 and metric != "log_loss":
        sentences.append("So few rows say next to nothing of the score on others.")
    elif margin:
        sentences.append(f"Other rows could move the score by {gap_text(metric, margin, True)}.")
    return " ".join(sentences)


def problems(run: StoredRun) -> list[str]:
    """Whether it learnt anything, ignores a class, or overfits."""
    if not run.finished:
        return []
    return [*_against_guess(run), *_ignored_classes(run), *_overfitting(run)]


def _main_metric(run: StoredRun) -> MetricName:
    split = run.details.split
    return next(m for m in wanted_metrics([run]) if score(run, split, m) is not None)


def _guess(run: StoredRun) -> dict[str, float | None]:
    return metrics.constant_guess(class_sizes(run, run.details.split))


def _margin(run: StoredRun, metric: MetricName) -> float | None:
    """About half the width of the score's 95% interval over rows. None with too few to tell."""
    held_out = run.held_out(run.details.split)
    if held_out is None or len(np.unique(held_out.units)) < 10:
        return None
    totals = np.bincount(held_out.units, row_effects(metric, [held_out], run.config.link))
    return 2 * float(np.sqrt(totals @ totals + largest_effect(metric, held_out.labels) ** 2))


def _against_guess(run: StoredRun) -> Iterator[str]:
    split, metric, guess = run.details.split, _main_metric(run), _guess(run)
    lead = (score(run, split, metric) or 0) - (guess[metric] or 0)
    if not metrics.higher_is_better(metric):
        lead = -lead
    log_loss = score(run, split, "log_loss")
    if lead <= 1e-6:
        yield f"This model does not beat a constant guess in {METRIC_NAMES[metric]}."
    elif lead <= (_margin(run, metric) or 0):
        yield "These rows do not show that this model beats a constant guess."
    elif log_loss and guess["log_loss"] and log_loss > guess["log_loss"]:
        yield (
            f"Its probabilities are worse than a constant guess's (log loss {log_loss:.3f} "
            f"against {guess['log_loss']:.3f}), so do not rely on them."
        )


def _ignored_classes(run: StoredRun) -> Iterator[str]:
    if never := run.details.never_predicted:
        names = listed(run.recipe.classes[index] for index in never)
        yield f"Never predicted, even on the training rows: {names}."


def _overfitting(run: StoredRun) -> Iterator[str]:
    result, split = run.result, run.details.split
    if result.blend:  # its history and its training score are not of one network
        return
    epochs, losses = curve(run, "val", "loss")
    upto = losses[epochs <= (result.saved_epoch or 0)]
    fitted = curve(run, "train", "loss")[1]
    # A loss that rises on the training rows too is unstable, which is another trouble.
    if len(upto) and upto[-1] > OVERFIT_LOSS * upto.min() + 0.01:
        lowest = int(epochs[upto.argmin()])
        if fitted[-1] < fitted[min(lowest, len(fitted)) - 1]:
            yield (
                f"It overfits: the validation loss was lowest at epoch {lowest} "
                f"({upto.min():.3f}), and is {upto[-1]:.3f} with the saved weights. Set "
                "train.early_stopping, or add model.dropout or optimizer.weight_decay."
            )
            return
    trained, held_out = result.train_accuracy, getattr(result, f"{split}_accuracy")
    if trained and trained - held_out > max(OVERFIT_GAP, _margin(run, "accuracy") or 0):
        yield (
            f"It overfits: accuracy is {trained:.2%} on the training rows, and {held_out:.2%} on "
            f"the {SPLIT_NAMES[split]} rows. More data, a smaller network, model.dropout or "
            "optimizer.weight_decay may help."
        )
