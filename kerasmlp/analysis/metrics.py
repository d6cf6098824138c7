"""Classification scores. `scores` is (rows, classes), and `link` is `Config.link`."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

import numpy as np

from kerasmlp.config.schema import MetricName

METRICS: tuple[MetricName, ...] = get_args(MetricName)
SMALLEST_PROBABILITY = 1e-15  # keeps one sure mistake from making the log loss infinite
ROWS_FOR_ONE_SPLIT = 20_000  # a tenth of these gives an accuracy to within about two points
_CELLS_AT_ONCE = 2**20

Confusion = Sequence[tuple[int, int, int]]  # true class, predicted class, rows


def default_metric(labels: np.ndarray) -> MetricName:
    """Accuracy, unless a class is so rare that ignoring it could win."""
    sizes = _class_sizes(labels)
    return "accuracy" if sizes.max() <= 2 * sizes.min() else "balanced_accuracy"


def needs_folds(labels: np.ndarray) -> bool:
    """Whether one validation split of these rows would be too small to decide."""
    sizes = _class_sizes(labels)
    # As many rows in equal classes would give a balanced accuracy just as exactly.
    worth = len(sizes) ** 2 / np.sum(1 / sizes)
    return bool(round(worth) < ROWS_FOR_ONE_SPLIT and len(labels) < 10 * ROWS_FOR_ONE_SPLIT)


def _class_sizes(labels: np.ndarray) -> np.ndarray:
    sizes = np.bincount(labels)
    # A class of one row is never held out, so no score depends on it.
    return sizes[sizes > 1] if sizes.max() > 1 else sizes[sizes > 0]


def higher_is_better(metric: MetricName) -> bool:
    return metric != "log_loss"


def summary(labels: np.ndarray, scores: np.ndarray, link: str | None) -> dict[str, float | None]:
    """Every metric, by name."""
    return {metric: metric_value(metric, labels, scores, link) for metric in METRICS}


def metric_value(
    metric: MetricName, labels: np.ndarray, scores: np.ndarray, link: str | None
) -> float | None:
    """None where it means nothing: log loss without probabilities, AUC of one class, no rows."""
    if not len(labels) or not np.isfinite([scores.min(), scores.max()]).all():
        return None
    if metric == "log_loss":
        return float(row_losses(labels, scores, link).mean()) if link else None
    if metric == "auc":
        return auc(labels, scores, link)
    predictions = scores.argmax(axis=1)
    if metric == "accuracy":
        return float(np.mean(labels == predictions))
    if metric == "balanced_accuracy":
        return balanced_accuracy(labels, predictions)
    return macro_f1(labels, predictions)


def constant_guess(class_sizes: np.ndarray) -> dict[str, float | None]:
    """The scores of always answering with the commonest class, and the shares as probabilities."""
    if not class_sizes.any():
        return dict.fromkeys(METRICS)
    shares = class_sizes[class_sizes > 0] / class_sizes.sum()
    most = float(shares.max())
    return {
        "accuracy": most,
        "balanced_accuracy": 1 / len(shares),
        "auc": 0.5 if len(shares) > 1 else None,
        "f1": 2 * most / (1 + most) / len(shares),
        "log_loss": abs(float(shares @ np.log(shares))),
    }


def probabilities(scores: np.ndarray, link: str | None) -> np.ndarray | None:
    """None where the scores cannot be read as probabilities."""
    if link != "softmax":
        return scores if link else None
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def row_losses(labels: np.ndarray, scores: np.ndarray, link: str) -> np.ndarray:
    """Minus the logarithm of the probability that each row's true class was given."""
    own = scores[np.arange(len(labels)), labels].astype(np.float64)
    if link == "softmax":
        own = np.exp(own - _log_totals(scores))
    return -np.log(own.clip(SMALLEST_PROBABILITY, 1))


def _log_totals(scores: np.ndarray) -> np.ndarray:
    """log(sum(exp(scores))) of each row, without a float64 copy of them all."""
    totals = []
    for part in np.array_split(scores, 1 + scores.size // _CELLS_AT_ONCE):
        top = part.max(axis=1).astype(np.float64)
        totals.append(top + np.log(np.exp(part - top[:, None]).sum(axis=1)))
    return np.concatenate(totals)


def auc(labels: np.ndarray, scores: np.ndarray, link: str | None) -> float | None:
    """The area under the ROC curve; with more than two classes, the mean of each against the rest.

    It is the chance that a row of the class has more evidence for it than another row has.
    """
    areas = [
        share_below(np.sort(evidence[~is_class]), np.sort(evidence[is_class])).mean()
        for _, is_class, evidence in one_against_rest(labels, scores, link)
    ]
    return float(np.mean(areas)) if areas else None


def one_against_rest(
    labels: np.ndarray, scores: np.ndarray, link: str | None
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Per class with rows: its number, which rows have it, and each row's evidence for it.

    Of two classes only the rarer is given, since the other mirrors it.
    """
    sizes = np.bincount(labels)
    present = np.flatnonzero(sizes)
    if len(present) < 2:
        return
    if scores.shape[1] == 2:
        rare = int(sizes[1] <= sizes[0])
        yield rare, labels == rare, scores[:, rare].astype(np.float64) - scores[:, 1 - rare]
        return
    # Adding a number to all of a row's scores changes no prediction, so it must not count.
    level = _log_totals(scores) if link == "softmax" else scores.mean(axis=1, dtype=np.float64)
    if link == "identity":
        level = np.zeros(len(scores))
    for block in np.array_split(present, 1 + len(present) // 32):
        for index, column in zip(block.tolist(), scores[:, block].T.copy(), strict=True):
            yield index, labels == index, column - level


def share_below(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the share of `ordered` that is lower. Ties count half."""
    lower, not_higher = (np.searchsorted(ordered, values, side) for side in ("left", "right"))
    return (lower + not_higher) / (2 * len(ordered))


def macro_f1(labels: np.ndarray, predictions: np.ndarray) -> float:
    """The mean F1 of the classes that have rows or predictions."""
    mentions = np.bincount(np.concatenate([labels, predictions]))
    hits = np.bincount(labels, labels == predictions, len(mentions))
    return float(np.mean(2 * hits[mentions > 0] / mentions[mentions > 0]))


def confusion(labels: np.ndarray, predictions: np.ndarray, classes: int) -> Confusion:
    cells, counts = np.unique(labels.astype(np.int64) * classes + predictions, return_counts=True)
    return [
        (*divmod(cell, classes), count)
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
    ]


def dense(cells: Confusion, classes: int) -> np.ndarray:
    matrix = np.zeros((classes, classes), np.int64)
    true, predicted, counts = np.array(cells).T
    matrix[true, predicted] = counts
    return matrix


def per_class(cells: Confusion, names: Sequence[str]) -> list[dict[str, Any]]:
    """Precision, recall and F1 of each class; None where the figure has no rows behind it."""
    true, predicted, counts = np.array(cells).T
    rows = np.bincount(true, counts, len(names))
    chosen = np.bincount(predicted, counts, len(names))
    hits = np.bincount(true, counts * (true == predicted), len(names))
    return [
        {
            "class": name,
            "rows": int(size),
            "precision": hit / picks if picks else None,
            "recall": hit / size if size else None,
            "f1": 2 * hit / (size + picks) if size + picks else None,
        }
        for name, size, picks, hit in zip(
            names, rows.tolist(), chosen.tolist(), hits.tolist(), strict=True
        )
    ]


def balanced_accuracy(labels: np.ndarray, predictions: np.ndarray) -> float:
    """The mean recall of the classes that have rows."""
    rows = np.bincount(labels)
    return float(np.mean(np.bincount(labels, labels == predictions)[rows > 0] / rows[rows > 0]))
