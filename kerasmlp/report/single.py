"""The report on one run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kerasmlp import store
from kerasmlp.analysis import metrics
from kerasmlp.config import labels
from kerasmlp.config.files import to_yaml
from kerasmlp.report import plots
from kerasmlp.report.curves import SPLIT_NAMES, curve
from kerasmlp.report.document import (
    Block,
    Code,
    Heading,
    Picture,
    Table,
    Text,
    decimal,
    percent,
    write_document,
)
from kerasmlp.store import StoredRun

LARGEST_MATRIX = 30


def write_run_report(run: StoredRun, folder: Path | None = None) -> str:
    """Write curves.png, report.md and report.html, and return the opening sentence."""
    lead = _lead(run)
    blocks: list[Block] = [Text(lead, "lead")]
    if run.finished:
        blocks += [score_table(run.result), Text(_cost(run.result), "note")]
    caption = "The training curves are running means during each epoch."
    blocks += [Heading("Curves"), Picture("curves.png", caption, _curves(run))]
    if run.finished:
        blocks += _behaviour(run)
    blocks += [Heading("Settings"), Code(to_yaml(run.config.resolved()).strip())]
    model = run.config.model
    title = labels.label(run.result.settings) or (
        f"{labels.shown(run.config.data.source)}: hidden {labels.shown(list(model.hidden))}, "
        f"{model.activation}, {run.config.loss.name}"
    )
    write_document(folder or run.folder, title, blocks)
    return lead


def _lead(run: StoredRun) -> str:
    result = run.result
    if not run.finished:
        return f"This run's status is {result.status}. {result.message or ''}".strip()
    split = run.details.split
    accuracy, rows = getattr(result, f"{split}_accuracy"), result.rows[split]
    stopped = f", with the weights of epoch {result.saved_epoch}" * (
        result.saved_epoch != result.epochs
    )
    return (
        f"{SPLIT_NAMES[split].capitalize()} accuracy is {accuracy:.2%} on {rows:,} rows after "
        f"{result.epochs} epoch{'s' * (result.epochs > 1)}{stopped}. "
        "This is one seed, so it cannot show how far another would differ."
    )


def score_table(result: store.Result) -> Table:
    rows = [
        [
            SPLIT_NAMES[split],
            f"{count:,}",
            percent(getattr(result, f"{split}_accuracy")),
            percent(getattr(result, f"{split}_balanced_accuracy")),
            decimal(getattr(result, f"{split}_loss")),
        ]
        for split, count in result.rows.items()
    ]
    return Table("", ["", "rows", "accuracy", "balanced accuracy", "loss"], rows)


def _cost(result: store.Result) -> str:
    share = f" That is its share of a stack of {result.stack_size} runs." * (result.stack_size > 1)
    return f"Training took {result.train_seconds:.1f} s, compilation included.{share}"


def _curves(run: StoredRun) -> bytes:
    def lines(measure: str) -> list[plots.Line]:
        found = [
            plots.Line(name, *curve(run, split, measure), color)
            for color, (split, name) in enumerate(SPLIT_NAMES.items())
        ]
        return [line for line in found if len(line.x)]

    accuracy = plots.Panel("Accuracy", lines("accuracy"), is_percent=True)
    return plots.chart([accuracy, plots.Panel("Loss", lines("loss"))])


def _behaviour(run: StoredRun) -> list[Block]:
    details, classes = run.details, run.recipe.classes
    split = SPLIT_NAMES[details.split]
    blocks: list[Block] = [
        Heading(f"Classes, on the {split} rows"),
        confusion_table(details.confusion, classes),
        class_table(details.confusion, classes),
    ]
    if details.never_predicted:
        names = ", ".join(classes[index] for index in details.never_predicted)
        blocks.append(Text(f"Never predicted, even on the training rows: {names}."))
    if details.dead_units:
        counts = zip(details.dead_units, run.config.model.hidden, strict=False)
        layers = ", ".join(f"{dead} of {units}" for dead, units in counts)
        blocks.append(
            Text(f"Dead units, with one output for all training rows, by layer: {layers}.")
        )
    if details.mistakes:
        with store.reading(run.folder / store.MISTAKES) as path:
            images = np.load(path, allow_pickle=False)
        tiles = [
            (image, (f"predicted {classes[predicted]}", f"true {classes[true]}"))
            for image, (true, predicted) in zip(images, details.mistakes, strict=True)
        ]
        caption = f"The {split} mistakes with the highest loss."
        blocks += [Heading("Worst mistakes"), Picture("mistakes.png", caption, plots.sheet(tiles))]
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
