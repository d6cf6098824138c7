"""All that it takes to open format 1. Format 2 only adds to its other files."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.config.schema import Config
from kerasmlp.config.values import MEMORY
from kerasmlp.data.randomness import Stream, generator
from kerasmlp.data.readers.idx import holds_emnist
from kerasmlp.data.recipe import Recipe
from kerasmlp.store.format import RECIPE


def format_1_checkpoint(
    arrays: Mapping[str, np.ndarray], header: dict[str, Any], config: Config
) -> dict[str, np.ndarray]:
    """Format 1 listed the stacked kernels and biases, and then each one's optimizer slots."""
    for state in header["runs"]:
        if state["best_epoch"]:
            state["best_loss"] = state["history"][state["best_epoch"] - 1]["val_loss"]
    stacked = [array for name, array in arrays.items() if name.startswith("stack_")]
    layers = [*(f"hidden_{depth + 1}" for depth in range(len(config.model.hidden))), "scores"]
    names = [f"{layer}/{part}" for layer in layers for part in ("kernel", "bias")]
    slots = [np.array(header["step"]), *stacked[len(names) :]]
    new = {f"optimizer/{index}": array for index, array in enumerate(slots)}
    for member in range(len(stacked[0])):
        for index, name in enumerate(names):
            own = stacked[index][member]
            new[f"weights/{member}/{name}"] = own[0] if index % 2 else own.T
            if f"best_{member}_{index}" in arrays:
                new[f"best/{member}/{name}"] = arrays[f"best_{member}_{index}"]
    return new


def format_1_config(config: Config, folder: Path) -> Config:
    """The config of the run in `folder`, with the settings under which format 1 read its data."""
    data = config.data
    changes: dict[str, Any] = {"max_categories": 256}
    if data.source.lower().endswith((".xlsx", ".xls", ".ods")):
        changes["sheet"] = "1"
    with suppress(OSError, ValueError):
        recipe = Recipe.model_validate_json((folder / RECIPE).read_bytes())
        if recipe.code_page and data.source != MEMORY:
            changes["encoding"] = recipe.code_page
        if data.source.startswith("tfds:") and not data.image_size and recipe.shape[0] > 64:
            changes["image_size"] = recipe.shape[0]
    return config.model_copy(update={"data": data.model_copy(update=changes)})


def format_1_recipe(recipe: Recipe, config: Config) -> Recipe:
    return recipe.model_copy(update={"is_sideways": holds_emnist(config.data.source)})


def format_1_rows(labels: np.ndarray, own_test_rows: int, config: Config) -> dict[str, np.ndarray]:
    """The splits of a format 1 run, which stored no row numbers and knew no groups or copies."""
    data = config.data
    train, test = np.split(np.arange(len(labels), dtype=np.int32), [len(labels) - own_test_rows])
    if isinstance(data.test, float) or not own_test_rows:
        count = _count(data.test if isinstance(data.test, float) else 0.2, len(train))
        train, test = _drawn(train, labels, count, generator(data.test_seed, Stream.TEST))
    count = _count(data.validation, len(train))
    if data.validation_from == "first":
        val, train = np.split(train, [count])
    else:
        train, val = _drawn(train, labels, count, generator(config.seed, Stream.VALIDATION))
    splits = {"train": train, "val": val, "test": test}
    return {name: rows for name, rows in splits.items() if len(rows)}


def _count(share: float, rows: int) -> int:
    return int(share) if share >= 1 else max(round(share * rows), share > 0)


def _drawn(
    rows: np.ndarray, labels: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    if not count:
        return rows, rows[:0]
    shuffled = random.permutation(rows)
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    sizes = np.bincount(labels[by_class])
    size = np.repeat(sizes, sizes)
    rank = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    position = np.where(rank == size - 1, np.inf, (rank + 0.5) / size)
    taken = np.zeros(len(rows), bool)
    taken[np.argsort(position, kind="stable")[:count]] = True
    taken &= np.isfinite(position)
    return np.sort(by_class[~taken]), np.sort(by_class[taken])
