"""A source made ready for one run: split, with its recipe fitted on the training rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from kerasmlp.config.schema import Config
from kerasmlp.data.digits import look_like_digits
from kerasmlp.data.recipe import Recipe, expand, expansion
from kerasmlp.data.scaling import apply_scaling, fit_scaling
from kerasmlp.data.selection import fit_columns, training_inputs
from kerasmlp.data.source import MAX_CLASSES, Column, Source, aligned
from kerasmlp.data.splits import split_rows
from kerasmlp.errors import InputError, listed


@dataclass
class Dataset:
    source: Source
    rows: dict[str, np.ndarray]  # train, and val and test where they exist
    recipe: Recipe
    notes: list[str]
    encoded: np.ndarray  # every row, flat and unscaled: pixels, or one number per table cell

    @property
    def labels(self) -> np.ndarray:
        return self.source.labels

    @property
    def units(self) -> np.ndarray:
        """Per row: a number that it shares with the rows that must stay on its side of a split."""
        return np.arange(len(self.labels), dtype=np.int32)

    def scaled(self, rows: np.ndarray) -> np.ndarray:
        """What the first dense layer sees of these rows."""
        x = self.encoded[rows].astype(np.float32, copy=False)
        if self.recipe.columns:
            x = expand(x, self.recipe.expansion)
        scaling = self.recipe.scaling
        factor, offset = np.float32(scaling.factor), np.float32(scaling.offset)  # type: ignore[arg-type]
        return apply_scaling(x, factor, offset, scaling.limit)

    def widths(self, config: Config) -> tuple[int, ...]:
        return (self.recipe.width, *config.model.hidden, len(self.recipe.classes))

    def batching(self, config: Config) -> tuple[int, int]:
        """Rows per batch, and steps per epoch."""
        rows = len(self.rows["train"])
        return min(config.train.batch_size, rows), math.ceil(rows / config.train.batch_size)

    def evaluation_rows(self, config: Config) -> int:
        """Rows to score at a time: more for a small network, where the calls would cost most."""
        thousands = min(10, max(1, 2_000_000 // (1000 * sum(self.widths(config)))))
        return min(1000 * thousands, max(map(len, self.rows.values())))

    def class_weights(self, config: Config) -> np.ndarray:
        counts = np.bincount(self.labels[self.rows["train"]], minlength=len(self.recipe.classes))
        if config.loss.class_weight is None:
            return np.ones(len(counts), np.float32)
        return (counts.sum() / np.count_nonzero(counts) / counts.clip(1)).astype(np.float32)


def prepare(source: Source, config: Config) -> Dataset:
    rows = split_rows(source.labels, source.own_test_rows, config)
    train = rows["train"]
    _check_classes(source, train)
    notes = list(source.notes)
    inputs, scale = source.inputs, config.data.scale
    if isinstance(inputs, np.ndarray):
        is_image = inputs.ndim == 3 or (inputs.ndim == 4 and inputs.shape[-1] == 3)
        recipe = Recipe(
            kind="image" if is_image and source.has_pixels else "array",
            shape=list(inputs.shape[1:]),
            classes=source.classes,
            scaling=fit_scaling(scale, _training_values(inputs, train)),
            label=source.label_name,
            pixel_columns=source.pixel_columns,
        )
        if recipe.kind == "image" and look_like_digits(inputs[train[:: 1 + len(train) // 500]]):
            recipe.kind = "digit"
    else:
        is_image = False
        columns, column_notes = fit_columns(source, train, config.data)
        notes += column_notes
        recipe = Recipe(
            kind="table",
            shape=[len(expansion(columns).source)],
            classes=source.classes,
            scaling=fit_scaling(scale, training_inputs(inputs, columns, train)),
            label=source.label_name,
            columns=columns,
        )
    if config.data.augment and not is_image:
        raise InputError(f"data.augment distorts images, and {source.name} has none. Remove it.")
    return Dataset(source, rows, recipe, notes, _encoded(inputs, recipe))


def _encoded(inputs: np.ndarray | list[Column], recipe: Recipe) -> np.ndarray:
    if isinstance(inputs, np.ndarray):
        return aligned(inputs.reshape(len(inputs), -1))
    encoded = recipe.encode(inputs)
    # Columns that went in unchanged give up their own copy, which halves a table's memory.
    places = {column.name: place for place, column in enumerate(recipe.columns)}
    for column in inputs:
        if column.name in places and column.values.dtype == np.float32:
            column.values = encoded[:, places[column.name]]
    psutil.heap_trim()  # or the allocator would keep those copies' pages
    return encoded


def _training_values(inputs: np.ndarray, train: np.ndarray) -> Iterator[np.ndarray]:
    if inputs.ndim > 2:
        yield inputs[train]
    else:
        yield from (inputs[train, column] for column in range(inputs.shape[1]))


def _check_classes(source: Source, train: np.ndarray) -> None:
    if len(source.classes) > MAX_CLASSES:
        raise InputError(
            f"{source.name} has {len(source.classes):,} classes; the limit is {MAX_CLASSES:,}."
        )
    counts = np.bincount(source.labels[train], minlength=len(source.classes))
    if np.count_nonzero(counts) < 2:
        where = f"column '{source.label_name}'" if source.label_name else "the label"
        raise InputError(
            f"{source.name}: {where} has only one class in the training rows, "
            f"'{source.classes[counts.argmax()]}'. A classifier needs two or more."
        )
    untrained = [source.classes[label] for label in np.unique(source.labels) if not counts[label]]
    if untrained:
        raise InputError(
            f"{source.name}: the class {listed(map(repr, untrained))} has no training rows. "
            "Check its spelling in the test data, or use data.validation_from: random."
        )


def describe(dataset: Dataset) -> str:
    recipe = dataset.recipe
    names = {"train": "training", "val": "validation", "test": "test"}
    rows = ", ".join(f"{len(rows):,} {names[split]}" for split, rows in dataset.rows.items())
    inputs = " x ".join(map(str, recipe.shape))
    label = f" in '{recipe.label}'" if recipe.label else ""
    summary = (
        f"{Path(dataset.source.name).name}: {rows} rows; {inputs} inputs; "
        f"{len(recipe.classes)} classes{label} ({listed(recipe.classes, most=10)})"
    )
    sizes = np.bincount(dataset.labels)
    if lone := [repr(name) for name, size in zip(recipe.classes, sizes, strict=False) if size == 1]:
        summary += f"\nOnly one row has the class {listed(lone)}. Is it misspelt?"
    return "\n".join([summary, *dataset.notes])
