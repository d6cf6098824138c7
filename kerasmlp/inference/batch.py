"""Some rows on their way into a model."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kerasmlp.data.recipe import Recipe

BATCH_VALUES = 2**21


@dataclass
class Batch:
    x: np.ndarray
    names: Sequence[Any]  # file names, row numbers, or the cells of an ID column
    show: Callable[[int], np.ndarray | str]  # a row as a picture, or as text
    labels: list[str] | None = None
    encoded: np.ndarray | None = None  # of a table: the one number per cell behind `x`
    # Per table column, in these rows: categories that training never saw, and empty cells.
    unseen: Counter[str] = field(default_factory=Counter)
    empty: Counter[str] = field(default_factory=Counter)


def batch_rows(recipe: Recipe) -> int:
    """As many rows as keep both the inputs and the scores small."""
    return max(1, BATCH_VALUES // max(recipe.width, len(recipe.classes)))
