"""The figures of a comparison."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from kerasmlp.analysis.ranking import RATE, Setting
from kerasmlp.analysis.verdicts import Verdict
from kerasmlp.config import labels
from kerasmlp.report import plots
from kerasmlp.report.curves import SPLIT_NAMES, curve
from kerasmlp.report.document import Block, Gallery, Heading, Picture
from kerasmlp.report.study import Study
from kerasmlp.report.tables import WIDEST_GRID
from kerasmlp.report.wording import METRIC_NAMES, capital, gap_text, is_percent

MOST_GAPS = 20
MOST_LINES = len(plots.COLORS)
MOST_RANGES = 6
_COLORS = {
    "highest": "#1a9467",
    "cannot tell apart": "#2563b0",
    "undecided": "#e07b00",
    "worse": "#c8372d",
    "too few runs": "#666666",
}


def gaps(study: Study, file: str) -> Picture:
    """A line per setting: how far it is behind the best, with the interval."""
    shown = study.verdicts[:MOST_GAPS]
    names = [
        textwrap.wrap(plots.plain(str(study.names[v.setting])), 46, max_lines=3, placeholder=" …")
        for v in shown
    ]
    step = 0.1 + 0.165 * max(map(len, names))
    with plots.drawing():
        margin = max(plots.text_width(line) for name in names for line in name) + 0.25
        width, height = max(margin + 3.6, 6.4), step * len(shown) + 1.0
        figure = plots.new_figure(width, height)
        box = (margin / width, 0.55 / height, 1 - (margin + 0.3) / width, 1 - 1.0 / height)
        axes = figure.add_axes(box, ylim=(len(shown) - 0.5, -0.5))
        plots.style(axes)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        axes.axvline(0, color="#1c2330", linewidth=0.8)
        for place, name in enumerate(names):
            beside = axes.get_yaxis_transform()
            axes.text(-0.02, place, "\n".join(name), transform=beside, ha="right", va="center")
        marks = _draw_gaps(axes, study, shown)
        figure.legend(marks.values(), marks, loc="upper center", ncols=5, **plots.LEGEND)
        picture = plots.encoded(figure, file)
    caption = (
        "Lines are 95% intervals that allow for the picking of the best. A setting whose line "
        "crosses zero cannot be told apart from it."
    )
    if len(study.verdicts) > len(shown):
        caption += f" These are the first {len(shown)} of {len(study.verdicts)} settings."
    return Picture(file, caption, picture)


def _draw_gaps(axes: Any, study: Study, verdicts: Sequence[Verdict]) -> dict[str, Any]:
    scale = 100 if is_percent(study.metric) else 1
    values = np.array([v.gap.value if v.gap else study.shortfall(v.setting) for v in verdicts])
    ends = np.array(
        [v.interval if v.gap else (x, x) for v, x in zip(verdicts, values, strict=True)]
    )
    # A few hopeless or unsteady settings would squeeze the others, so they run off the side.
    reach = max(4 * np.median(ends[1:, 1]), 1e-4)
    left, right = max(ends.min(), -reach), max(min(ends.max(), reach), 1e-4)
    room = 0.05 * (right - left)
    axes.set_xlim(scale * (left - room), scale * (right + room))
    unit = "Points" if is_percent(study.metric) else "Distance"
    axes.set_xlabel(f"{unit} behind the best, in {METRIC_NAMES[study.metric]}")

    marks, words = {}, np.array([verdict.word for verdict in verdicts])
    for word, color in _COLORS.items():
        inside = np.flatnonzero((words == word) & (values <= right))
        if word in words:
            axes.hlines(inside, *(scale * ends[inside].T), color=color, linewidth=1.8)
            (marks[word],) = axes.plot(scale * values[inside], inside, "o", color=color)
        for place in np.flatnonzero((words == word) & (values > right)):
            text = f"{gap_text(study.metric, values[place])} →"
            axes.text(scale * (right + room), place, text, color=color, ha="right", va="center")
    return marks


def against_values(study: Study, prefix: str) -> list[Block]:
    """Score against the learning rate in a grid, or against each range of a search."""
    families = dict.fromkeys(setting.family for setting in study.ranking.compared)
    if study.ranking.is_tuned or (len(families) == 1 and len(study.ranking.scores) > 1):
        return [Heading("Score against learning rate"), _rates(study, list(families), prefix)]
    pictures: list[Picture] = []
    for key in study.names[study.best_first[0]].values:
        x = [study.names[setting].values[key] for setting in study.ranking.scores]
        is_range = all(type(value) in (int, float) for value in x) and len(set(x)) > WIDEST_GRID
        if is_range and len(pictures) < MOST_RANGES:
            y = [study.ranking.mean(setting) for setting in study.ranking.scores]
            lines = [plots.Line("", x, y, 0, "."), plots.Line("", x[:1], y[:1], 2, "o")]
            panel = _score_panel(study, lines, key)
            panel.x_scale = "log" if min(x) > 0 and 5 * np.median(x) < max(x) else "linear"
            file = f"{prefix}range-{len(pictures) + 1}.svg"
            caption = f"A dot per setting, by {labels.short_key(key)}. The best is green."
            pictures.append(Picture(file, caption, plots.chart([panel], file, plots.NARROW)))
    return [Heading("Score against each value"), Gallery(pictures)] if pictures else []


def _rates(study: Study, families: Sequence[str], prefix: str) -> Picture:
    ranking, lines = study.ranking, []
    for color, family in enumerate(families[:MOST_LINES]):
        tried = ranking.rates[family]
        y = [ranking.mean(setting) if setting in ranking.scores else np.nan for setting in tried]
        name = study.names[tried[0]].without_rate
        lines.append(plots.Line(name, [setting.rate for setting in tried], y, color, "o-"))
    panel = _score_panel(study, lines, RATE)
    panel.x_scale = "log"
    caption = "A line that still improves at either end needs more rates."
    if max(map(study.shortfall, ranking.scores)) > study.shortfall_shown:
        caption += " Scores far behind the best lie outside the frame."
    if len(families) > MOST_LINES:
        caption += f" These are the first {MOST_LINES} of {len(families)} settings."
    file = f"{prefix}rates.svg"
    return Picture(file, caption, plots.chart([panel], file, plots.MEDIUM))


def _score_panel(study: Study, lines: list[plots.Line], key: str) -> plots.Panel:
    ranking = study.ranking
    best = ranking.mean(ranking.compared[0])
    return plots.Panel(
        f"Validation {METRIC_NAMES[study.metric]}",
        lines,
        key,
        is_percent=is_percent(study.metric),
        y_range=(best, best - ranking.sign * study.shortfall_shown),
    )


def learning_curves(study: Study, split: str, file: str) -> Picture:
    settings = [setting for setting in study.best_first if setting.finished]

    def panel(shown: str) -> plots.Panel:
        lines = [
            plots.Line(str(study.names[setting]), *_mean_curve(setting, shown), color)
            for color, setting in enumerate(settings[:MOST_LINES])
        ]
        # The first epochs would otherwise squeeze the differences that matter.
        late = np.concatenate([line.y[len(line.y) // 5 :] for line in lines])
        y_range = (late.min() - 0.002, late.max()) if len(late) else None
        title = f"{capital(SPLIT_NAMES[shown])} accuracy"
        return plots.Panel(title, lines, is_percent=True, y_range=y_range)

    which = f", for the first {MOST_LINES} settings" if len(settings) > MOST_LINES else ""
    panels = [panel(shown) for shown in dict.fromkeys([split, "train"])]
    return Picture(file, f"Means over runs{which}.", plots.chart(panels, file), is_wide=True)


def _mean_curve(setting: Setting, split: str) -> tuple[np.ndarray, np.ndarray]:
    """Over the epochs that every run reached."""
    curves = [curve(run, split, "accuracy") for run in setting.finished.values()]
    epochs = min((epochs for epochs, _ in curves), key=len)
    return epochs, np.mean([values[: len(epochs)] for _, values in curves], axis=0)
