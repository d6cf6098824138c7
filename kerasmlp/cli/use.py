"""The commands that use stored runs: report, evaluate, predict and export."""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kerasmlp.cli.shell import DONE, Parser, show, show_json, show_table
from kerasmlp.errors import InputError
from kerasmlp.progress import say

if TYPE_CHECKING:
    from kerasmlp.inference.classifier import Classifier

PLOTTED = 48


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
    if classifier.run and classifier.path.parent != Path(arguments.run):
        say(f"Using {classifier.path}")
    return classifier


def add_evaluate(parser: Parser) -> None:
    parser.description = "Score a trained run on labelled data."
    _add_run(parser)
    parser.add_argument("data", nargs="?", metavar="DATA", help="default: the run's own test rows")
    parser.add_argument("--label", help="a table's label column, if not named as in training")
    parser.set_defaults(command=_evaluate)


def _evaluate(arguments: argparse.Namespace) -> int:
    from kerasmlp.report.single import class_table, confusion_table

    scores = _load(arguments).evaluate(arguments.data, arguments.label)
    if arguments.json:
        names = ("rows", "accuracy", "balanced_accuracy", "loss", "classes", "per_class")
        figures = {name: getattr(scores, name) for name in names}
        show_json(figures | {"confusion": scores.confusion.tolist()})
        return DONE
    loss = "" if scores.loss is None else f", loss {scores.loss:.4f}"
    show(
        f"{scores.rows:,} rows: accuracy {scores.accuracy:.2%}, "
        f"balanced accuracy {scores.balanced_accuracy:.2%}{loss}"
    )
    for table in (confusion_table, class_table):
        show("")
        show_table(table(scores.cells, scores.classes))
    return DONE


def add_predict(parser: Parser) -> None:
    parser.description = "Classify pictures or rows. Prints CSV: a row per input, in input order."
    _add_run(parser)
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="pictures, folders, tables, .npy or .npz files"
    )
    parser.add_argument("--id", metavar="COLUMN", help="carry this table column into the output")
    parser.add_argument(
        "--plot",
        nargs="?",
        const="predictions.png",
        metavar="FILE.png",
        help=f"draw the first {PLOTTED} inputs with their predictions (default: predictions.png)",
    )
    parser.set_defaults(command=_predict)


def _predict(arguments: argparse.Namespace) -> int:
    from kerasmlp.data.sources import locate
    from kerasmlp.report.plots import is_own_picture, sheet
    from kerasmlp.store import to_csv
    from kerasmlp.system import write_whole

    plot = arguments.plot and Path(arguments.plot)
    if plot and (plot.suffix.lower() != ".png" or not plot.parent.is_dir()):
        raise InputError(f"--plot needs a .png name in a folder that exists, and {plot} is none.")
    if plot and plot.exists() and not is_own_picture(plot):
        raise InputError(f"{plot} exists and is no earlier plot. Give --plot another name.")
    classifier = _load(arguments)
    paths = [locate(Path(name)) for name in arguments.inputs]
    tiles: list[Any] = []
    # Through a file, so that bad input late in a long table leaves no half result.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as output:
        written = False
        for header, rows in _predictions(classifier, paths, arguments.id, tiles if plot else None):
            if arguments.json:
                records = json.dumps([dict(zip(header, row, strict=True)) for row in rows])
                output.write(("," if written else "[") + records[1:-1])
            else:
                output.write(to_csv(rows if written else [header, *rows]))
            written = True
        if not written:
            raise InputError(f"{paths[0]} has no rows to classify.")
        output.write("]\n" * arguments.json)
        if plot:
            write_whole(plot, sheet(tiles))
            say(f"Drew {plot}")
        output.seek(0)
        shutil.copyfileobj(output, sys.stdout)
    return DONE


def _predictions(
    classifier: "Classifier", paths: list[Any], id_column: str | None, tiles: list[Any] | None
) -> Iterator[tuple[list[str], list[Any]]]:
    from kerasmlp.inference.inputs import read_batches

    classes = classifier.recipe.classes
    header = [id_column or "input", "prediction"]
    if classifier.link:
        header += ["probability", *(f"p_{name}" for name in classes)]
    if header.count(header[0]) > 1:
        header[0] += "_id"
    for path in paths:
        for batch in read_batches(path, classifier.recipe, id_column):
            scores = classifier.score_batch(batch)
            names = batch.names
            if len(paths) > 1 and isinstance(names, range):
                names = [f"{path}:{row}" for row in names]
            columns = [names, [classes[index] for index in scores.argmax(axis=1).tolist()]]
            if (probabilities := classifier.probabilities(scores)) is not None:
                rounded = probabilities.astype(float).round(6)
                columns += [rounded.max(axis=1).tolist(), *rounded.T.tolist()]
            rows = list(zip(*columns, strict=True))
            if tiles is not None:
                for index, (name, prediction, *chances) in enumerate(rows[: PLOTTED - len(tiles)]):
                    verdict = prediction + (f" ({chances[0]:.0%})" if chances else "")
                    tiles.append((batch.show(index), (verdict, Path(str(name)).name)))
            yield header, rows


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
