"""The commands that use stored runs: report, evaluate, predict and export."""

import argparse
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kerasmlp.cli.shell import DONE, Parser, show, show_json, show_table
from kerasmlp.errors import InputError
from kerasmlp.progress import say

if TYPE_CHECKING:
    from kerasmlp.inference.batch import Batch
    from kerasmlp.inference.classifier import Classifier
    from kerasmlp.inference.scores import Scores

PLOTTED = 48
METRIC_HEADINGS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "auc": "AUC",
    "log_loss": "log loss",
}
JSON_FIGURES = (
    "rows", *METRIC_HEADINGS, "loss", "constant_guess", "split", "seen_rows", "new_accuracy",
    "classes", "per_class",
)  # fmt: skip


def add_report(parser: Parser) -> None:
    parser.description = "Rebuild a run's or a sweep's report, or compare any runs."
    parser.add_argument("folders", nargs="+", metavar="DIR")
    parser.add_argument("--out", metavar="DIR", help="a new folder for the report")
    parser.add_json()
    parser.set_defaults(command=_report)


def _report(arguments: argparse.Namespace) -> int:
    from kerasmlp.report.api import write_report

    report = write_report(*arguments.folders, out=arguments.out)
    if arguments.json:
        show_json({"report": str(report.path), "conclusion": report.conclusion})
    else:
        show(f"{report.conclusion}\n\nReport  {report.path}")
    return DONE


def _add_run(parser: Parser, takes_inputs: bool = True) -> None:
    parser.add_argument(
        "run", metavar="RUN", help="a run's folder, a sweep's (its best run) or a .keras file"
    )
    parser.add_json()
    parser.set_defaults(scale="unit")
    if takes_inputs:
        parser.add_argument(
            "--scale",
            choices=("unit", "centered", "none"),
            help="how to scale pixels for a .keras file that does not (default: unit, x/255)",
        )


def _load(arguments: argparse.Namespace) -> "Classifier":
    from kerasmlp.inference.classifier import load

    classifier = load(arguments.run, pixel_scale=arguments.scale or "unit")
    if classifier.run and classifier.run.folder != Path(arguments.run):
        say(f"Using {classifier.path}")
    return classifier


def add_evaluate(parser: Parser) -> None:
    parser.description = "Score a trained run on labelled data."
    _add_run(parser)
    parser.add_argument("data", nargs="?", metavar="DATA", help="default: the run's own test rows")
    parser.add_argument("--label", help="a table's label column, if not named as in training")
    parser.set_defaults(command=_evaluate)


def _evaluate(arguments: argparse.Namespace) -> int:
    with warnings.catch_warnings(action="ignore"):  # they are among the notes below
        scores = _load(arguments).evaluate(arguments.data, arguments.label)
    for note in (*scores.notes, *scores.counts.unseen_notes, *scores.counts.empty_notes):
        say(note)
    if arguments.json:
        figures = {name: getattr(scores, name) for name in JSON_FIGURES}
        cells = {"unseen": scores.counts.unseen, "empty": scores.counts.empty}
        show_json(figures | cells | {"confusion": scores.confusion.tolist()})
    else:
        _show_scores(scores)
    return DONE


def _show_scores(scores: "Scores") -> None:
    from kerasmlp.report.document import Table, decimal, percent
    from kerasmlp.report.single import class_table, confusion_table

    loss = "" if scores.loss is None else f", loss {scores.loss:.4f}"
    show(
        f"{scores.rows:,} rows: accuracy {scores.accuracy:.2%}, "
        f"balanced accuracy {scores.balanced_accuracy:.2%}{loss}"
    )
    rows = []
    for metric, heading in METRIC_HEADINGS.items():
        text = decimal if metric in ("auc", "log_loss") else percent
        if (value := getattr(scores, metric)) is not None:
            rows.append([heading, text(value), text(scores.constant_guess[metric])])
    for table in (
        Table("", ["", "model", "constant guess"], rows),
        confusion_table(scores.cells, scores.classes),
        class_table(scores.cells, scores.classes),
    ):
        show("")
        show_table(table)


def add_predict(parser: Parser) -> None:
    parser.description = "Classify pictures or rows. Prints CSV: a row per input, in input order."
    _add_run(parser)
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="pictures, folders, tables, .npy or .npz files"
    )
    parser.add_argument("--id", metavar="COLUMN", help="carry this table column into the output")
    parser.add_argument(
        "--columns",
        metavar="NAME,HEADING=NAME",
        help="print only these output columns, such as PassengerId,Survived=prediction",
    )
    parser.add_argument(
        "--plot",
        nargs="?",
        const="predictions.png",
        metavar="FILE.png",
        help=f"draw the first {PLOTTED} inputs with their predictions (default: predictions.png)",
    )
    parser.set_defaults(command=_predict)


def _predict(arguments: argparse.Namespace) -> int:
    from kerasmlp.analysis import metrics
    from kerasmlp.inference.cell_counts import CellCounts
    from kerasmlp.inference.predictions import PredictionWriter, all_columns, chosen_columns

    plot = _plot_path(arguments.plot) if arguments.plot else None
    classifier = _load(arguments)
    classes, link = classifier.recipe.classes, classifier.link
    columns = chosen_columns(arguments.columns, all_columns(classes, bool(link), arguments.id))
    counts = CellCounts()
    tiles: list[Any] = []
    # Through a file, so that bad input late in a long table leaves no half result.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace", newline="") as output:
        writer = PredictionWriter(output, classes, columns, arguments.json)
        for batch in _batches(arguments.inputs, classifier, arguments.id):
            scores = classifier.score_batch(batch)
            predictions, chances = scores.argmax(axis=1), metrics.probabilities(scores, link)
            writer.add(batch.names, predictions, chances)
            counts.add(batch)
            for row, place in enumerate(predictions[: PLOTTED - len(tiles)] if plot else []):
                chance = "" if chances is None else f" ({chances[row, place]:.0%})"
                caption = (classes[place] + chance, Path(str(batch.names[row])).name)
                tiles.append((batch.show(row), caption))
        if not counts.rows:
            raise InputError(f"{arguments.inputs[0]} has no rows to classify.")
        writer.finish()
        for note in (*counts.unseen_notes, *counts.empty_notes):
            say(note)
        if plot:
            _draw(plot, tiles)
        output.seek(0)
        shutil.copyfileobj(output, sys.stdout)
    return DONE


def _batches(
    inputs: list[str], classifier: "Classifier", id_column: str | None
) -> Iterator["Batch"]:
    from kerasmlp.data.sources import locate
    from kerasmlp.inference.inputs import read_batches

    for path in [locate(Path(name)) for name in inputs]:
        for batch in read_batches(path, classifier.recipe, id_column):
            if len(inputs) > 1 and not isinstance(batch.names[0], str):
                batch.names = [f"{path}:{row}" for row in batch.names]
            yield batch


def _plot_path(name: str) -> Path:
    from kerasmlp.report.plots import is_own_picture

    plot = Path(name)
    if plot.suffix.lower() != ".png" or not plot.parent.is_dir():
        raise InputError(f"--plot needs a .png name in a folder that exists, and {plot} is none.")
    if plot.exists() and not is_own_picture(plot):
        raise InputError(f"{plot} exists and is no earlier plot. Give --plot another name.")
    return plot


def _draw(plot: Path, tiles: list[Any]) -> None:
    from kerasmlp.report.plots import sheet
    from kerasmlp.system import write_whole

    write_whole(plot, sheet(tiles))
    say(f"Drew {plot}")


def add_export(parser: Parser) -> None:
    parser.description = "Write a model that runs without kerasmlp, and PATH.json to describe it."
    _add_run(parser, takes_inputs=False)
    formats = ("savedmodel", "litert", "onnx")
    parser.add_argument("--format", required=True, type=str.lower, choices=formats)
    parser.add_argument("--out", required=True, metavar="PATH")
    parser.set_defaults(command=_export)


def _export(arguments: argparse.Namespace) -> int:
    description = _load(arguments).export(arguments.out, arguments.format)
    if arguments.json:
        show_json({"model": arguments.out, "description": str(description)})
    else:
        show(f"Model        {arguments.out}\nDescription  {description}")
    return DONE
