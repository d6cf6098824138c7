"""The figures of one run."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from kerasmlp import store
from kerasmlp.analysis import metrics
from kerasmlp.analysis.operating import calibration, operating_points
from kerasmlp.data.held_out import HeldOut
from kerasmlp.report import plots
from kerasmlp.report.curves import SPLIT_NAMES, curve
from kerasmlp.report.document import FILES, Picture
from kerasmlp.store import StoredRun

MOST_CLASSES = len(plots.COLORS)
_DIAGONAL = plots.Line("", [0, 1], [0, 1], 7, ":")


def learning_curves(run: StoredRun) -> Picture:
    def lines(measure: str) -> list[plots.Line]:
        found = [
            plots.Line(name, *curve(run, split, measure), color)
            for color, (split, name) in enumerate(SPLIT_NAMES.items())
        ]
        return [line for line in found if len(line.x)]

    accuracy = plots.Panel("Accuracy", lines("accuracy"), is_percent=True)
    caption = "The training curves are running means during each epoch."
    if run.result.blend:
        caption += " These are the curves of the blend's main member."
    picture = plots.chart([accuracy, plots.Panel("Loss", lines("loss"))])
    return Picture("curves.png", caption, picture, is_wide=True)


def thresholds(held_out: HeldOut, classes: Sequence[str], link: str | None) -> list[Picture]:
    """ROC and precision-recall curves, and a calibration curve where there are probabilities."""
    against_rest = metrics.one_against_rest(held_out.labels, held_out.scores, link)
    roc, precision, index = [], [], 0
    for color, (index, is_class, evidence) in enumerate(islice(against_rest, MOST_CLASSES)):
        points = operating_points(is_class, evidence)
        roc.append(plots.Line(classes[index], points.false_alarms, points.recall, color))
        precision.append(plots.Line(classes[index], points.recall, points.precision, color))
    if not roc:
        return []
    guess = "The dotted line is a constant guess."
    precision_note = "Each class against the rest."
    if len(classes) == 2:
        share = np.mean(held_out.labels == index)
        precision.append(plots.Line("", [0, 1], [share, share], 7, ":"))
        precision_note = guess
    if len(classes) > MOST_CLASSES:
        guess += f" These are the first {len(roc)} classes."
    pictures = [
        _picture("roc", "ROC: recall", [*roc, _DIAGONAL], "false-positive rate", guess),
        _picture("precision-recall", "Precision", precision, "recall", precision_note),
    ]
    chances = metrics.probabilities(held_out.scores, link)
    if chances is None:
        return pictures
    if len(classes) == 2:
        name, points_of = classes[index], calibration(chances[:, index], held_out.labels == index)
    else:
        is_right = chances.argmax(axis=1) == held_out.labels
        name, points_of = "the predicted class", calibration(chances.max(axis=1), is_right)
    lines = [plots.Line(name, *points_of, 0, "o-"), _DIAGONAL]
    note = "Honest probabilities lie on the diagonal."
    title = "Calibration: true share"
    return [*pictures, _picture("calibration", title, lines, "probability given", note)]


def _picture(name: str, title: str, lines: list[plots.Line], x_label: str, note: str) -> Picture:
    file = f"{FILES}/{name}.svg"
    panel = plots.Panel(title, lines, x_label, x_scale="linear", y_range=(0, 1))
    return Picture(file, note, plots.chart([panel], file, plots.NARROW))


def mistakes(run: StoredRun) -> Picture:
    details, classes = run.details, run.recipe.classes
    with store.reading(run.folder / store.MISTAKES) as path:
        images = np.load(path, allow_pickle=False)
    tiles = [
        (image, (f"predicted {classes[predicted]}", f"true {classes[true]}"))
        for image, (true, predicted) in zip(images, details.mistakes, strict=True)
    ]
    caption = f"The {SPLIT_NAMES[details.split]} mistakes with the highest loss."
    return Picture("mistakes.png", caption, plots.sheet(tiles))
