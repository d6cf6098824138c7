"""Which inputs are amounts, and how their training values are spread."""

import math
from typing import NamedTuple

import numpy as np

from kerasmlp.config.schema import Model
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.recipe import Recipe

QUANTILES = 16
MOST_NUMBERS = 500  # ranking more would take longer than all the rest of training
MOST_WAVES = 256  # over all numbers
MANY_ROWS = 100_000
SAMPLE_ROWS = 20_000


class Numbers(NamedTuple):
    places: list[int]  # among the model's flat inputs
    quantiles: np.ndarray  # (QUANTILES + 1, places), of the scaled training values
    waves: int  # per number


def number_places(recipe: Recipe) -> list[int]:
    """The inputs to embed: all but the ones and zeros of categories, truth values and gaps."""
    is_number = np.ones(recipe.width, bool)
    if recipe.columns:
        how = recipe.expansion
        is_boolean = np.array([column.kind == "boolean" for column in recipe.columns])[how.source]
        is_number = np.isnan(how.level) & ~how.flag & (how.period == 0) & ~is_boolean
    return np.flatnonzero(is_number).tolist() if is_number.sum() <= MOST_NUMBERS else []


def numbers_of(model: Model, dataset: Dataset) -> Numbers:
    places, rows = number_places(dataset.recipe), dataset.rows["train"]
    sample = dataset.scaled(rows[:: math.ceil(len(rows) / SAMPLE_ROWS)])[:, places]
    steps = np.linspace(0, len(sample) - 1, QUANTILES + 1).round().astype(int)
    waves = wave_count(model, len(places), len(dataset.labels))
    return Numbers(places, np.sort(sample, axis=0)[steps], waves)


def wave_count(model: Model, numbers: int, rows: int) -> int:
    """Each wave widens the first layer by one input per number, so large tables get fewer."""
    if model.embedding != "periodic" or not numbers:
        return 0
    most = MOST_WAVES if rows < MANY_ROWS else MOST_WAVES // 4
    return model.waves or min(8, most // numbers)


def embedded_width(model: Model, dataset: Dataset) -> int:
    """The inputs of the first dense layer."""
    if not model.embedding:
        return dataset.recipe.width
    numbers = len(number_places(dataset.recipe))
    return dataset.recipe.width + numbers * (1 + wave_count(model, numbers, len(dataset.labels)))
