"""The report on one run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kerasmlp import store
from kerasmlp.analysis import metrics
from kerasmlp.analysis.run_scores import class_sizes, score
from kerasmlp.config import labels
from kerasmlp.config.files import to_yaml
from kerasmlp.report import run_figures
from kerasmlp.report.curves import SPLIT_NAMES
from kerasmlp.report.diagnosis import outcome, problems
from kerasmlp.report.document import (
    Block,
    Code,
    Folded,
    Gallery,
    Heading,
    Table,
    Text,
    decimal,
    percent,
    write_document,
)
from kerasmlp.report.wording import METRIC_NAMES, counted, score_text
from kerasmlp.store import StoredRun

LARGEST_MATRIX = 30
MOST_COLUMNS = 15


def write_run_report(run: StoredRun, folder: Path | None = None) -> str:
    """Write report.html, report.md and their pictures, and return the opening sentences."""
    folder = folder or run.folder
    lead, warnings = outcome(run), problems(run)
    blocks: list[Block] = [Text(lead, "lead"), *(Text(text, "warning") for text in warnings)]
    if run.finished:
        blocks += [run_score_table(run), Text(_cost(run.result), "note"), *_importance(run)]
    blocks += [Heading("Curves"), run_figures.learning_curves(run)]
    if run.finished:
        blocks += _behaviour(run)
    if run.result.blend:
        blocks += _blend(run, folder)
    blocks.append(Folded("Settings", [Code(to_yaml(run.config.resolved()).strip())]))
    write_document(folder, _title(run), blocks)
    return " ".join([lead, *warnings])


def _title(run: StoredRun) -> str:
    source, model = labels.shown(run.config.data.source), run.config.model
    if run.result.blend:
        return f"{source}: a blend of {counted(len(run.result.blend), 'network')}"
    parts = map(labels.shown, (model.hidden, model.activation, run.config.loss.name))
    return labels.label(run.result.settings) or f"{source}: hidden {', '.join(parts)}"


def run_score_table(run: StoredRun) -> Table:
    """A row per split and one for a constant guess; a column per metric that means something."""
    result = run.result
    scores = {
        split: {metric: score(run, split, metric) for metric in METRIC_NAMES}
        for split in result.rows
    }
    guess = metrics.constant_guess(class_sizes(run, run.details.split))
    shown = [m for m in METRIC_NAMES if any(found[m] is not None for found in scores.values())]
    rows = [
        [
            *(SPLIT_NAMES[split], f"{result.rows[split]:,}"),
            *(score_text(metric, found[metric]) for metric in shown),
            decimal(getattr(result, f"{split}_loss")),
        ]
        for split, found in scores.items()
    ]
    rows.append(["constant guess", "", *(score_text(m, guess[m]) for m in shown), ""])
    return Table("", ["", "rows", *(METRIC_NAMES[metric] for metric in shown), "own loss"], rows)


def _cost(result: store.Result) -> str:
    took = f"Training took {result.train_seconds:.1f} s, compilation included."
    if result.train_rows_scored:
        took += f" The training scores are of a sample of {result.train_rows_scored:,} rows."
    if result.blend:
        return (
            f"{took} The validation scores are slightly flattering, since the blend was chosen "
            "on those rows."
        )
    if result.stack_size > 1:
        took += f" That is its share of a stack of {result.stack_size} runs."
    return f"{took} This is one seed, so it cannot show how far another would differ."


def _importance(run: StoredRun) -> list[Block]:
    ranked = sorted(run.details.importance.items(), key=lambda item: -item[1])
    if not ranked:
        return []
    measure = "log loss" if run.config.link else "error rate"

    def table(part: Sequence[tuple[str, float]]) -> Table:
        top = max(ranked[0][1], 1e-12)
        bars = [
            ["", f"linear-gradient(to right, #a9c4e8 {max(rise, 0) / top:.0%}, transparent 0)"]
            for _, rise in part
        ]
        rows = [[name, decimal(rise)] for name, rise in part]
        return Table("", ["column", f"rise in held-out {measure} when shuffled"], rows, 1, bars)

    note = (
        "This is what the model leans on, and not what causes the label. Columns that repeat "
        "each other share the credit, and may both look small."
    )
    blocks: list[Block] = [Heading("Which columns matter"), table(ranked[:MOST_COLUMNS])]
    blocks.append(Text(note, "note"))
    if rest := ranked[MOST_COLUMNS:]:
        blocks.append(Folded(f"The other {counted(len(rest), 'column')}", [table(rest)]))
    return blocks


def _behaviour(run: StoredRun) -> list[Block]:
    details, classes = run.details, run.recipe.classes
    blocks: list[Block] = [Heading(f"Classes, on the {SPLIT_NAMES[details.split]} rows")]
    if held_out := run.held_out(details.split):
        blocks.append(Gallery(run_figures.thresholds(held_out, classes, run.config.link)))
    blocks += [confusion_table(details.confusion, classes), class_table(details.confusion, classes)]
    if details.dead_units and not run.result.blend:
        counts = zip(details.dead_units, run.config.model.hidden, strict=False)
        layers = ", ".join(f"{dead} of {units}" for dead, units in counts)
        blocks.append(
            Text(f"Dead units, with one output for all training rows, by layer: {layers}.")
        )
    if details.mistakes:
        blocks += [Heading("Worst mistakes"), run_figures.mistakes(run)]
    return blocks


def _blend(run: StoredRun, folder: Path) -> list[Block]:
    from kerasmlp.report.comparison import compare  # it imports SciPy, which other runs can spare

    shares = sorted(run.result.blend.items(), key=lambda item: -item[1])
    rows = [[Path(member).name, percent(share)] for member, share in shares]
    blocks: list[Block] = [Heading("What is blended"), Table("", ["run", "share"], rows)]
    # The blend is whole without its members, so people may have deleted them.
    if any((run.folder / "runs").glob(f"*/{store.RESULT}")):
        members = store.find_runs(run.folder / "runs")
        blocks.append(Folded("The members compared", compare(members, folder)[1]))
    return blocks


def confusion_table(cells: metrics.Confusion, classes: Sequence[str]) -> Table:
    if len(classes) > LARGEST_MATRIX:
        wrong = sorted((cell for cell in cells if cell[0] != cell[1]), key=lambda cell: -cell[2])
        rows = [[classes[a], classes[b], str(count)] for a, b, count in wrong[:LARGEST_MATRIX]]
        return Table("The commonest confusions", ["true", "predicted", "rows"], rows, names=2)
    matrix = metrics.dense(cells, len(classes))
    strength = np.sqrt(matrix / matrix.sum(axis=1, keepdims=True).clip(1))
    shades = [
        ["", *(_shade(share, i == j) for j, share in enumerate(row))]
        for i, row in enumerate(strength)
    ]
    rows = [[name, *map(str, row)] for name, row in zip(classes, matrix, strict=True)]
    caption = "Confusion matrix: a row per true class, a column per predicted class"
    return Table(caption, ["", *classes], rows, shades=shades)


def _shade(strength: float, is_hit: bool) -> str:
    if is_hit:
        return f"rgba(37, 99, 176, {0.35 * strength:.2f})"
    return f"rgba(200, 55, 45, {0.8 * strength:.2f})"


def class_table(cells: metrics.Confusion, classes: Sequence[str]) -> Table:
    rows = [
        [
            row["class"],
            f"{row['rows']:,}",
            *(percent(row[k]) for k in ("precision", "recall", "f1")),
        ]
        for row in metrics.per_class(cells, classes)
    ]
    return Table("Per class", ["class", "rows", "precision", "recall", "F1"], rows)
