"""A source made ready for one run: split, with its recipe fitted on the training rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from kerasmlp.config.schema import Config
from kerasmlp.data.recipe import Recipe, expand
from kerasmlp.data.scaling import ROBUST_LIMIT, apply_scaling
from kerasmlp.data.source import Source
from kerasmlp.data.spelling import category_key
from kerasmlp.errors import InputError, listed, suggest

FAR_OUT = 4.5  # interquartile ranges from the median: six deviations of a normal distribution
_TRUTHS = (("no", "false", "off", "0"), ("yes", "true", "on", "1"))


@dataclass
class Dataset:
    source: Source
    rows: dict[str, np.ndarray]  # train, and val and test where they exist
    recipe: Recipe
    notes: list[str]
    encoded: np.ndarray  # every row, flat and unscaled: pixels, or one number per table cell
    units: np.ndarray  # per row: a number that it shares with the rows of its group and its copies

    @property
    def labels(self) -> np.ndarray:
        return self.source.labels

    def scaled(self, rows: np.ndarray) -> np.ndarray:
        """What the first dense layer sees of these rows."""
        x = self.encoded[rows].astype(np.float32, copy=False)
        if self.recipe.columns:
            x = expand(x, self.recipe.expansion)
        scaling = self.recipe.scaling
        factor, offset = np.float32(scaling.factor), np.float32(scaling.offset)  # type: ignore[arg-type]
        return apply_scaling(x, factor, offset, scaling.limit)

    @cached_property
    def has_outliers(self) -> bool:
        """Under `robust` scaling: whether any training value lies far out.

        Where none does, `standard` is better: the soft limit would only bend straight boundaries.
        """
        rows, far = self.rows["train"], ROBUST_LIMIT * np.tanh(FAR_OUT / ROBUST_LIMIT)
        parts = np.array_split(rows, 1 + len(rows) * self.recipe.width // 2**20)
        return any(np.abs(self.scaled(part)).max(initial=0) > far for part in parts)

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

    def row_weights(self, config: Config, rows: np.ndarray) -> np.ndarray | None:
        """How much each of these rows counts in training. None where all count alike."""
        own = self.source.row_weights
        if own is None and config.loss.class_weight is None:
            return None
        weights = self.class_weights(config)[self.labels[rows]]
        return weights if own is None else weights * own[rows]

    def class_shares(self, config: Config, rows: np.ndarray) -> np.ndarray:
        """Each class's share of these rows' weight. Half a row is added, so that none is zero."""
        sizes = np.bincount(
            self.labels[rows], self.row_weights(config, rows), len(self.recipe.classes)
        )
        sizes = sizes + sizes.sum() / len(rows) / 2
        return sizes / sizes.sum()

    def class_weights(self, config: Config) -> np.ndarray:
        classes, asked = self.recipe.classes, config.loss.class_weight
        weights = np.ones(len(classes), np.float32)
        if isinstance(asked, Mapping):
            for name, weight in asked.items():
                weights[_class_place(str(name), classes)] = weight
        elif asked is not None:
            counts = np.bincount(self.labels[self.rows["train"]], minlength=len(classes))
            weights[:] = counts.sum() / np.count_nonzero(counts) / counts.clip(1)
        return weights


def _class_place(name: str, classes: list[str]) -> int:
    """YAML turns `no` into false, so any spelling of a truth value finds its class."""
    if name in classes:
        return classes.index(name)
    key = category_key(name)
    truths = next((words for words in _TRUTHS if key.lower() in words), ())
    same = [place for place, own in enumerate(classes) if category_key(own) == key]
    alike = [place for place, own in enumerate(classes) if own.lower() in truths]
    if len(same or alike) != 1:
        raise InputError(
            f"loss.class_weight names '{name}', which is no class. {suggest(name, classes)}"
        )
    return (same or alike)[0]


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
