"""Scoring a model on labelled data, which goes the same way as data to predict."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.analysis import metrics
from kerasmlp.config.data_section import Data
from kerasmlp.data.readers import idx, images
from kerasmlp.data.recipe import Recipe, expand
from kerasmlp.data.source import Source, category_key
from kerasmlp.data.sources import Sources, is_table, locate, read_source
from kerasmlp.data.splits import split_rows
from kerasmlp.errors import InputError, listed
from kerasmlp.inference.inputs import Batch, array_batches, picture_batches
from kerasmlp.store import StoredRun


@dataclass
class Scores:
    rows: int
    accuracy: float
    balanced_accuracy: float
    loss: float | None  # None for a bare model, whose loss is not known
    classes: list[str]
    cells: metrics.Confusion

    @property
    def confusion(self) -> np.ndarray:
        """A row per true class, and a column per predicted class."""
        return metrics.dense(self.cells, len(self.classes))

    @property
    def per_class(self) -> list[dict[str, Any]]:
        return metrics.per_class(self.cells, self.classes)


def evaluate(
    score: Callable[[Batch], np.ndarray],
    recipe: Recipe,
    run: StoredRun | None,
    data: Any,
    label: str | None,
) -> Scores:
    if isinstance(data, str | os.PathLike):
        data = locate(data)
    name = str(data) if isinstance(data, str | Path) else "The data"
    batches = _own_rows(run) if data is None else _labelled(data, recipe, run, label)
    # IDX files number the classes that tensorflow-datasets names.
    is_numbered = run is not None and run.config.data.source.startswith(("fashion_mnist", "tfds:"))
    truths, guesses, total_loss = [], [], 0.0
    for batch in batches:
        truths.append(_class_indices(batch.labels or [], recipe.classes, name, is_numbered))
        scores = score(batch)
        guesses.append(scores.argmax(axis=1))
        if run:
            from kerasmlp.model.losses import build_loss

            total_loss += float(build_loss(run.config.loss)(truths[-1], scores)) * len(scores)
    if not truths:
        raise InputError(f"{name} has no rows to score.")
    labels, predictions = np.concatenate(truths), np.concatenate(guesses)
    return Scores(
        rows=len(labels),
        accuracy=float(np.mean(labels == predictions)),
        balanced_accuracy=metrics.balanced_accuracy(labels, predictions),
        loss=total_loss / len(labels) if run else None,
        classes=recipe.classes,
        cells=metrics.confusion(labels, predictions, len(recipe.classes)),
    )


def _class_indices(
    labels: Sequence[str], classes: Sequence[str], name: str, is_numbered: bool
) -> np.ndarray:
    known = {category_key(own): index for index, own in enumerate(classes)}
    if is_numbered:
        known |= {str(index): index for index in range(len(classes))}
    known |= {own: index for index, own in enumerate(classes)}
    found = {label: known.get(label, known.get(category_key(label))) for label in set(labels)}
    if unknown := sorted(label for label, index in found.items() if index is None):
        raise InputError(
            f"{name} has the class {listed(map(repr, unknown))}, which the model does not know. "
            f"Its classes are {listed(classes, most=20)}."
        )
    return np.array([found[label] for label in labels])


def _own_rows(run: StoredRun | None) -> Iterator[Batch]:
    if run is None:
        raise InputError("A bare .keras file has no test rows of its own. Give labelled data.")
    source = Sources().read(run.config.data)
    if source.hash != run.result.data_hash:
        raise InputError(
            f"{source.name} has changed since training, so its test rows cannot be found again. "
            "Give the data to score."
        )
    rows = split_rows(source.labels, source.own_test_rows, run.config)
    held_out = rows.get("test", rows.get("val"))
    if held_out is None:
        raise InputError(f"{run.folder} has no test or validation rows. Give the data to score.")
    return _source_batches(source, held_out, run.recipe)


def _labelled(
    data: Any, recipe: Recipe, run: StoredRun | None, label: str | None
) -> Iterator[Batch]:
    if is_table(data) or recipe.kind == "table":
        from kerasmlp.inference.table_inputs import labelled_batches

        return labelled_batches(data, recipe, label)
    if isinstance(data, Path) and data.is_dir() and not idx.idx_files(data):
        paths, labels = zip(*images.labelled_pictures(data)[0][-1], strict=True)
        return _with_labels(picture_batches(paths, recipe), labels)
    settings = run.config.data if run else Data()
    source = read_source([data], Data(archives=settings.archives, image_size=settings.image_size))
    rows = np.arange(len(source.labels))[-source.own_test_rows :]
    return _source_batches(source, rows, recipe)


def _source_batches(source: Source, rows: np.ndarray, recipe: Recipe) -> Iterator[Batch]:
    if isinstance(source.inputs, np.ndarray):
        x = source.inputs[rows]
    else:
        x = expand(recipe.encode(source.inputs)[rows], recipe.expansion)
    labels = [source.classes[label] for label in source.labels[rows]]
    return _with_labels(array_batches(x, recipe, source.name), labels)


def _with_labels(batches: Iterator[Batch], labels: Sequence[str]) -> Iterator[Batch]:
    start = 0
    for batch in batches:
        batch.labels = list(labels[start : start + len(batch.x)])
        start += len(batch.x)
        yield batch
