"""The report that compares runs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kerasmlp import store
from kerasmlp.analysis.ranking import best_run
from kerasmlp.config import labels
from kerasmlp.config.values import MEMORY
from kerasmlp.errors import listed
from kerasmlp.report import plots, tables
from kerasmlp.report.curves import CONVERGED_WITHIN, SPLIT_NAMES, curve, watched_split
from kerasmlp.report.document import Block, Code, Gallery, Heading, Picture, Text, write_document
from kerasmlp.report.ranking import conclusion, rank
from kerasmlp.report.settings import Setting, group_settings
from kerasmlp.store import StoredRun
from kerasmlp.system import command_line, write_whole

OVERLAID = len(plots.COLORS)
SMALL_CHARTS = 200


def write_comparison(stored: Sequence[StoredRun], folder: Path, title: str) -> str:
    """Write results.csv, report.md and report.html, and return the conclusion."""
    settings = group_settings(stored)
    write_whole(folder / "results.csv", tables.results_csv(settings, folder))
    by_data: dict[str, list[Setting]] = {}
    for setting in settings:
        by_data.setdefault(setting.runs[0].result.labels_hash, []).append(setting)
    if len(by_data) == 1:
        lead, blocks = _compare(settings, "report_files/")
    else:
        names = [_data_name(group[0].runs[0]) for group in by_data.values()]
        lead = (
            f"These runs were trained on different data: {listed(names)}. "
            "Their scores are not comparable, so each data set is ranked on its own."
        )
        blocks = [Text(lead, "lead")]
        for number, (name, group) in enumerate(zip(names, by_data.values(), strict=True), 1):
            blocks += [Heading(f"On {name}"), *_compare(group, f"report_files/data{number}-")[1]]
    write_document(folder, title, blocks)
    return lead


def _data_name(run: StoredRun) -> str:
    return f"{labels.shown(run.config.data.source)} (hash {run.result.data_hash[:8]})"


def _compare(settings: list[Setting], prefix: str) -> tuple[str, list[Block]]:
    stored = [run for setting in settings for run in setting.runs]
    ranking = rank(settings)
    lead = conclusion(settings, ranking) + _caution(stored)
    blocks: list[Block] = [Text(lead, "lead")]
    if ranking.compared:
        blocks += [
            Text("To train that setting again:"),
            Code(_retrain_command(ranking.compared[0])),
            Heading("Ranking"),
            tables.ranking_table(ranking),
            Text(
                "Settings are ranked by validation accuracy, since different losses are not "
                "comparable; test scores choose nothing. Each verdict is a t-test against the "
                "highest, paired by seed, with Holm's correction over all pairs, at the 5% level. "
                '"Cannot tell apart" does not mean equal: more seeds may separate them.',
                "note",
            ),
        ]
    note = "Means over seeds. Where there are several, ± gives the 95% interval."
    if repeats := sum(len(setting.repeats) for setting in settings):
        note += f" Runs that repeat a setting and seed are counted once ({repeats} left out)."
    blocks += [Heading("Scores"), Text(note, "note"), *tables.score_tables(settings)]

    ordered = [*dict.fromkeys([*ranking.compared, *ranking.everything, *settings])]
    split = watched_split(stored)
    blocks += _curves(ordered, split, prefix)
    blocks += [
        Heading("Behaviour and cost"),
        tables.behaviour_table(ordered, split),
        Text(
            f"Means over seeds, from {SPLIT_NAMES[split]} accuracy. A run has converged once it is "
            f"within {100 * CONVERGED_WITHIN:g} points of its best. Jitter is the mean change "
            "between evaluations in the last quarter; it and the gap are in points. A dead unit "
            "has one output for all training rows. A stacked run's seconds are an equal share of "
            "its stack's, and stacks may run side by side, so they do not show what a setting "
            "costs alone.",
            "note",
        ),
    ]
    return lead, blocks


def _caution(stored: Sequence[StoredRun]) -> str:
    if len({run.result.data_hash for run in stored}) > 1:
        return " These runs saw different data: the labels are the same, but the inputs differ."
    keys = ("test", "test_seed", "validation", "validation_from")
    if len({tuple(getattr(run.config.data, key) for key in keys) for run in stored}) > 1:
        return " These runs split the data differently, so they were scored on different rows."
    return ""


def _retrain_command(setting: Setting) -> str:
    best = best_run(setting.finished)
    assert best, "a ranked setting has finished runs"
    config = best.folder / store.CONFIG
    if best.config.data.source == MEMORY:
        return f"kerasmlp.train({str(config)!r}, data=...)"
    if best.result.trainer != "keras":
        return command_line("python", "-m", "legacy_graph.train", "--config", config)
    return command_line("kerasmlp-train", "--config", config)


def _mean_curve(setting: Setting, split: str, measure: str) -> tuple[np.ndarray, np.ndarray]:
    """Over the epochs that every seed reached."""
    curves = [curve(run, split, measure) for run in setting.finished]
    epochs = min((epochs for epochs, _ in curves), key=len)
    return epochs, np.mean([values[: len(epochs)] for _, values in curves], axis=0)


def _curves(ordered: Sequence[Setting], split: str, prefix: str) -> list[Block]:
    overlaid = [setting for setting in ordered if setting.finished][:OVERLAID]
    if not overlaid:
        return []

    def panel(shown: str) -> plots.Panel:
        lines = [
            plots.Line(setting.name, *_mean_curve(setting, shown, "accuracy"), color)
            for color, setting in enumerate(overlaid)
        ]
        # The first epochs would otherwise squeeze the differences that matter.
        late = np.concatenate([line.y[len(line.y) // 5 :] for line in lines])
        floor = late.min() - 0.1 * np.ptp(late) - 0.002
        title = f"{SPLIT_NAMES[shown].capitalize()} accuracy"
        return plots.Panel(title, lines, is_percent=True, floor=floor)

    which = f", for the first {OVERLAID} settings" * (len(ordered) > OVERLAID)
    overlay = plots.chart([panel(shown) for shown in dict.fromkeys([split, "train"])])
    drawn = [s for s in ordered if any(run.history for run in s.runs)][:SMALL_CHARTS]
    panels = [
        plots.Panel(
            setting.name,
            [
                plots.Line("", *curve(run, split, "accuracy"), i)
                for i, run in enumerate(setting.runs)
            ],
            is_percent=True,
        )
        for setting in drawn
    ]
    pictures = [
        Picture(f"{prefix}setting-{number}.png", drawn[number - 1].name, png)
        for number, png in enumerate(plots.small_charts(panels), 1)
    ]
    rest = f" These are the first {SMALL_CHARTS} settings." * (len(ordered) > SMALL_CHARTS)
    return [
        Heading("Curves"),
        Picture(f"{prefix}curves.png", f"Means over seeds{which}.", overlay),
        Text(
            f"{SPLIT_NAMES[split].capitalize()} accuracy by epoch for each setting, with a line "
            f"per seed. Each has its own scale.{rest}",
            "note",
        ),
        Gallery(pictures),
    ]
