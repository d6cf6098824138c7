"""Labelled data as batches for a model. It goes the same way as data to predict."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.config.data_section import Data
from kerasmlp.data.readers import idx, images
from kerasmlp.data.readers.formats import is_table
from kerasmlp.data.recipe import Recipe, expand
from kerasmlp.data.source import Source
from kerasmlp.data.sources import read_source
from kerasmlp.data.spelling import category_key
from kerasmlp.errors import InputError, listed
from kerasmlp.inference.array_inputs import array_batches
from kerasmlp.inference.batch import Batch, batch_rows
from kerasmlp.inference.inputs import picture_batches


def labelled_batches(
    data: Any, recipe: Recipe, settings: Data, label: str | None
) -> Iterator[Batch]:
    """Of data with a test split of its own, that split."""
    if is_table(data) or recipe.kind == "table":
        from kerasmlp.inference import table_inputs

        return table_inputs.labelled_batches(data, recipe, label)
    if isinstance(data, Path) and data.is_dir() and not idx.idx_files(data):
        paths, labels = zip(*images.labelled_pictures(data)[0][-1], strict=True)
        return _with_labels(picture_batches(paths, recipe), labels)
    source = read_source([data], Data(archives=settings.archives, image_size=settings.image_size))
    if recipe.is_sideways and idx.holds_emnist(source.name):
        source.inputs = np.asarray(source.inputs).swapaxes(1, 2)
    rows = np.arange(len(source.labels))[-source.own_test_rows :]
    return source_batches(source, rows, recipe)


def source_batches(source: Source, rows: np.ndarray, recipe: Recipe) -> Iterator[Batch]:
    labels = [source.classes[label] for label in source.labels[rows].tolist()]
    if isinstance(source.inputs, np.ndarray):
        return _with_labels(array_batches(source.inputs[rows], recipe, source.name), labels)
    return _with_labels(_expanded(recipe.encode(source.inputs), rows, recipe), labels)


def _expanded(encoded: np.ndarray, rows: np.ndarray, recipe: Recipe) -> Iterator[Batch]:
    size = batch_rows(recipe)
    for start in range(0, len(rows), size):
        part = rows[start : start + size]
        yield Batch(expand(encoded[part], recipe.expansion), (part + 1).tolist(), str)


def _with_labels(batches: Iterator[Batch], labels: Sequence[str]) -> Iterator[Batch]:
    start = 0
    for batch in batches:
        batch.labels = list(labels[start : start + len(batch.x)])
        start += len(batch.x)
        yield batch


def class_indices(
    labels: Sequence[str], classes: Sequence[str], name: str, is_numbered: bool
) -> np.ndarray:
    """Each label's place among the classes. With `is_numbered`, a label may be that place."""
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
