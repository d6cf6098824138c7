"""The report that compares runs."""

from collections.abc import Sequence
from pathlib import Path

from kerasmlp import store
from kerasmlp.config.values import MEMORY
from kerasmlp.report import figures, records, tables
from kerasmlp.report.across import across_data
from kerasmlp.report.conclusion import conclusion
from kerasmlp.report.curves import CONVERGED_WITHIN, SPLIT_NAMES, watched_split
from kerasmlp.report.document import FILES, Block, Code, Folded, Heading, Text, write_document
from kerasmlp.report.study import Study, studies
from kerasmlp.store import StoredRun
from kerasmlp.system import command_line, write_whole


def write_comparison(stored: Sequence[StoredRun], folder: Path, title: str) -> str:
    """Write the report and its records, and return the conclusion."""
    lead, blocks = compare(stored, folder)
    write_document(folder, title, blocks)
    return lead


def compare(stored: Sequence[StoredRun], folder: Path) -> tuple[str, list[Block]]:
    """Write the CSV and LaTeX records, and return the conclusion and the blocks of a page."""
    found = studies(stored)
    write_whole(folder / "results.csv", records.results_csv(found, folder))
    write_whole(folder / "ranking.csv", records.ranking_csv(found))
    main_tables = [tables.ranking_table(study) for study in found if study.verdicts]
    if len(found) == 1:
        lead, blocks = " ".join(conclusion(found[0])), _blocks(found[0], f"{FILES}/")
    else:
        lead, table = across_data(found)
        blocks = [Text(lead, "lead")]
        if table:
            main_tables = [table]
            note = (
                "Rank 1 is the best on a data set. p is how often equal settings give mean ranks "
                "as far apart (Nemenyi's test, by shuffling the ranks)."
            )
            blocks += [table, Text(note, "note")]
        for number, study in enumerate(found, 1):
            blocks.append(Folded(f"On {study.data}", _blocks(study, f"{FILES}/data{number}-")))
    (folder / FILES).mkdir(exist_ok=True)
    write_whole(folder / FILES / "ranking.tex", "\n".join(map(records.latex, main_tables)))
    return lead, blocks


def _blocks(study: Study, prefix: str) -> list[Block]:
    finding, *rest = conclusion(study)
    blocks: list[Block] = [Text(finding, "lead"), *map(Text, rest)]
    if len(study.verdicts) > 1:
        blocks += [Heading("Gap to the best"), figures.gaps(study, f"{prefix}gaps.svg")]
    if study.verdicts:
        if grid := tables.grid_table(study):
            blocks += [Heading("All settings"), grid]
        blocks += figures.against_values(study, prefix)
        blocks += [
            Heading("To train the best again"),
            Code(_retrain_command(study)),
            Folded("Ranking and verdicts", [tables.ranking_table(study), _method()]),
        ]
    return [*blocks, Folded("All scores", _scores(study)), *_behaviour(study, prefix)]


def _method() -> Text:
    return Text(
        "Validation rows choose; test rows choose nothing. Each setting is tested against the "
        "best, on the seeds and folds that they share. The test allows for other rows, other "
        "runs, and the picking of the best, so that equal settings are told apart in at most "
        'about 5% of sweeps. "Cannot tell apart" does not mean equal: see the interval. '
        f"The table is also in ranking.csv, and as LaTeX in {FILES}/.",
        "note",
    )


def _scores(study: Study) -> list[Block]:
    splits = {split for run in study.runs if run.finished for split in run.result.rows}
    note = (
        "Means over runs. Each setting's own loss is the one it was trained on, so different "
        "losses do not compare. results.csv has a row per run."
    )
    if repeats := sum(len(setting.repeats) for setting in study.names):
        note += f" Runs that repeat a setting, seed and fold count once ({repeats} left out)."
    shown = [split for split in ("val", "test", "train") if split in splits]
    return [*(tables.scores_table(study, split) for split in shown), Text(note, "note")]


def _behaviour(study: Study, prefix: str) -> list[Block]:
    if not any(run.finished for run in study.runs):
        return []
    split = watched_split(study.runs)
    note = Text(
        f"Means over runs, from {SPLIT_NAMES[split]} accuracy. A run has converged once it is "
        f"within {100 * CONVERGED_WITHIN:g} points of its best. Jitter is the mean change "
        "between evaluations in the last quarter; it and the gap are in points. A dead unit "
        "has one output for all training rows. A stacked run's seconds are an equal share of "
        "its stack's, and stacks may run side by side, so they do not show what a setting "
        "costs alone.",
        "note",
    )
    curves = figures.learning_curves(study, split, f"{prefix}curves.svg")
    hint = Text("For the page of one run: kerasmlp report RUN", "note")
    return [
        Folded("Learning curves", [curves, hint]),
        Folded("Behaviour and cost", [tables.behaviour_table(study, split), note]),
    ]


def _retrain_command(study: Study) -> str:
    best = study.ranking.best_run
    assert best, "a study with verdicts has a best run"
    config = best.folder / store.CONFIG
    if best.config.data.source == MEMORY:
        return f"kerasmlp.train({str(config)!r}, data=...)"
    if best.result.trainer != "keras":
        flags = best.result.trainer.split()[1:]
        return command_line("python", "-m", "legacy_graph.train", *flags, "--config", config)
    return command_line("kerasmlp-train", "--config", config)
