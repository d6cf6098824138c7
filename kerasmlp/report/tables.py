"""The tables of a comparison."""

from collections.abc import Callable, Sequence

from kerasmlp.analysis.ranking import RATE, Setting
from kerasmlp.analysis.verdicts import Verdict
from kerasmlp.config import labels
from kerasmlp.errors import listed
from kerasmlp.report.curves import SPLIT_NAMES, curve, epochs_to_converge, late_jitter
from kerasmlp.report.document import Table, decimal
from kerasmlp.report.names import value_order
from kerasmlp.report.study import Study, mean_of, mean_score
from kerasmlp.report.wording import METRIC_NAMES, capital, gap_text, is_percent, score_text
from kerasmlp.store import StoredRun

WIDEST_GRID = 12


def ranking_table(study: Study) -> Table:
    metric = study.metric
    rows = [
        [
            f"{place}. {study.names[verdict.setting]}",
            _verdict_text(verdict),
            score_text(metric, study.ranking.mean(verdict.setting)),
            gap_text(metric, verdict.gap.value) if verdict.gap else "-",
            _interval_text(study, verdict),
            p_text(verdict.p_value),
            str(len(verdict.setting.finished)),
            score_text(metric, mean_score(verdict.setting, "test", metric)),
        ]
        for place, verdict in enumerate(study.verdicts, 1)
    ]
    val, test = (score_text(metric, study.guess(split)[metric]) for split in ("val", "test"))
    rows.append(["constant guess", "", val, "", "", "", "", test])
    behind = "points behind" if is_percent(metric) else "behind"
    header = ["setting", "verdict", "validation", behind, "95% interval", "p", "runs", "test"]
    rates = ", each setting at the best of its learning rates" if study.ranking.is_tuned else ""
    return Table(capital(METRIC_NAMES[metric]) + rates, header, rows, names=2)


def _verdict_text(verdict: Verdict) -> str:
    if verdict.word != "undecided":
        return verdict.word
    return f"undecided: add lr={' and '.join(f'{rate:g}' for rate in verdict.rates_to_add)}"


def _interval_text(study: Study, verdict: Verdict) -> str:
    if not verdict.gap:
        return "-"
    low, high = verdict.interval
    if study.metric != "log_loss" and low <= -1:
        return "any"
    return f"{gap_text(study.metric, low)} to {gap_text(study.metric, high)}"


def p_text(p: float | None) -> str:
    if p is None:
        return "-"
    return f"{p:.3f}" if p >= 0.001 else "<0.001"


def grid_table(study: Study) -> Table | None:
    """Validation scores with a column per value of one key. None where the keys form no grid."""
    keys = sorted(study.names[study.best_first[0]].values, key=lambda key: key == RATE)
    most = max(len(setting.finished) for setting in study.names)
    caption = f"Validation {METRIC_NAMES[study.metric]}"
    if len(keys) == 1:
        rows = [[str(name), _grid_cell(study, s, most)] for s, name in study.names.items()]
        shades = [["", _shade(study, setting)] for setting in study.names]
        return Table("", ["setting", caption], rows, shades=shades)
    # The learning rate goes across if it can; otherwise the key that was swept last.
    for across in reversed(keys):
        in_order = sorted(study.names.values(), key=lambda name: value_order(name.values[across]))
        columns = list(dict.fromkeys(name.texts.get(across, "none") for name in in_order))
        lines: dict[str, dict[str, Setting]] = {}
        for setting, name in study.names.items():
            rest = labels.joined({key: text for key, text in name.texts.items() if key != across})
            lines.setdefault(rest, {})[name.texts.get(across, "none")] = setting
        if len(columns) <= WIDEST_GRID and 2 * len(lines) <= len(study.names):
            break
    else:
        return None
    cells = [[line.get(column) for column in columns] for line in lines.values()]
    return Table(
        f"{caption}, with a column per {across}. Darker is better.",
        ["", *columns],
        [
            [rest, *(_grid_cell(study, setting, most) for setting in line)]
            for rest, line in zip(lines, cells, strict=True)
        ],
        shades=[["", *(_shade(study, setting) for setting in line)] for line in cells],
    )


def _grid_cell(study: Study, setting: Setting | None, most_runs: int) -> str:
    if setting is None:
        return ""
    if setting not in study.ranking.scores:
        return _trouble(setting) or "-"
    text = score_text(study.metric, study.ranking.mean(setting))
    runs = len(setting.finished)
    return text if runs == most_runs else f"{text} ({runs} of {most_runs} runs)"


def _shade(study: Study, setting: Setting | None) -> str:
    if setting not in study.ranking.scores:
        return ""
    closeness = min(max(1 - study.shortfall(setting) / study.shortfall_shown, 0), 1)
    return f"rgba(37, 99, 176, {0.55 * closeness**2:.2f})"


def _trouble(setting: Setting) -> str:
    counts = {status: setting.count(status) for status in ("diverged", "failed", "interrupted")}
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count)


def scores_table(study: Study, split: str) -> Table:
    """Every metric that means something, for every setting."""
    scores = {
        metric: [mean_score(setting, split, metric) for setting in study.best_first]
        for metric in METRIC_NAMES
    }
    shown = [metric for metric, column in scores.items() if mean_of(column) is not None]
    rows = [
        [
            f"{study.names[setting]} ({_trouble(setting)})".removesuffix(" ()"),
            *(score_text(metric, scores[metric][place]) for metric in shown),
            decimal(_mean(setting, lambda run: getattr(run.result, f"{split}_loss"))),
        ]
        for place, setting in enumerate(study.best_first)
    ]
    if split != "train":
        guess = study.guess(split)
        rows.append(["constant guess", *(score_text(m, guess[m]) for m in shown), "-"])
    header = ["setting", *(METRIC_NAMES[metric] for metric in shown), "own loss"]
    return Table(f"On the {SPLIT_NAMES[split]} rows", header, rows)


def _mean(setting: Setting, measure: Callable[[StoredRun], float | None]) -> float | None:
    return mean_of([measure(run) for run in setting.finished.values()])


def behaviour_table(study: Study, split: str) -> Table:
    def converged(run: StoredRun) -> float:
        return epochs_to_converge(*curve(run, split, "accuracy"))

    def jitter(run: StoredRun) -> float | None:
        return late_jitter(curve(run, split, "accuracy")[1])

    def gap(run: StoredRun) -> float | None:
        train, test = run.result.train_accuracy, run.result.test_accuracy
        return None if train is None or test is None else train - test

    def dead_share(run: StoredRun) -> float | None:
        dead, units = run.details.dead_units, sum(run.config.model.hidden)
        return sum(dead) / units if dead and units else None

    def text(value: float | None, scale: int = 1) -> str:
        return "-" if value is None else f"{scale * value:.{1 if scale == 1 else 2}f}"

    rows = [
        [
            str(study.names[setting]),
            text(_mean(setting, converged)),
            *(text(_mean(setting, measure), 100) for measure in (jitter, gap, dead_share)),
            _never_predicted(list(setting.finished.values())),
            text(_mean(setting, lambda run: run.result.train_seconds)),
            _timed_as(setting),
        ]
        for setting in study.best_first
    ]
    header = ["setting", "epochs to converge", "late jitter", "train-test gap", "dead units, %"]
    return Table("", [*header, "never predicted", "seconds", "timed as"], rows)


def _never_predicted(runs: Sequence[StoredRun]) -> str:
    never = sorted({index for run in runs for index in run.details.never_predicted})
    return listed((runs[0].recipe.classes[index] for index in never), most=4) or "-"


def _timed_as(setting: Setting) -> str:
    sizes = sorted({run.result.stack_size for run in setting.finished.values()})
    if not sizes:
        return "-"
    return "alone" if sizes == [1] else f"share of a stack of {'/'.join(map(str, sizes))}"
