"""How raw inputs become the model's inputs. It is fitted on training rows and stored with a run."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from kerasmlp.data.scaling import Scaling
from kerasmlp.data.source import Column, LabelType, aligned_empty
from kerasmlp.data.spelling import CATEGORY_KINDS, Spelling, TableForm, value_key

UNSEEN = -1


class ColumnRecipe(BaseModel, frozen=True):
    """One table column. It is first encoded as a single number, then expanded into inputs."""

    name: str
    kind: str
    levels: tuple[str, ...] = ()  # a category is encoded as its place here, or as -1
    origin: float = 0.0  # subtracted from a number, where float32 would blur its differences
    fill: float = 0.0  # stands in for an empty cell
    flags_empty: bool = False
    periods: tuple[float, ...] = ()  # the cycles of a date, in days
    spelling: Spelling | None = None  # None in format 1, where each file spoke for itself

    def layout(self) -> "ColumnRecipe":
        """Without the statistics, so that it is equal for splits whose inputs line up."""
        return self.model_copy(update={"origin": 0.0, "fill": 0.0})

    def encode(self, column: Column) -> np.ndarray:
        if self.kind not in CATEGORY_KINDS:
            return column.values - np.float64(self.origin) if self.origin else column.values
        place = {level: index for index, level in enumerate(self.levels)}
        by_value = {} if place.keys() >= set(column.levels) else self.places_by_value()
        lookup = [
            place[level] if level in place else by_value.get(value_key(level), UNSEEN)
            for level in column.levels
        ]
        return np.array([*lookup, np.nan], np.float32)[column.values]

    def places_by_value(self) -> dict[str, int]:
        """The levels by `value_key`, where that still tells them apart."""
        keys = [value_key(level) for level in self.levels]
        counts = Counter(keys)
        return {key: index for index, key in enumerate(keys) if counts[key] == 1}


class Expansion(NamedTuple):
    """For each model input: the encoded column that it comes from, and what is done to it."""

    source: Any
    fill: Any
    level: Any  # 1 where the cell equals this, else 0; NaN for other inputs
    flag: Any  # 1 where the cell is empty, else 0
    period: Any  # a sine wave of this length; 0 for other inputs
    phase: Any


def expand(encoded: Any, how: Expansion, ops: Any = np) -> Any:
    """Model inputs from encoded rows, with NumPy or with any `ops` of the same vocabulary."""
    is_one_to_one = len(how.source) == encoded.shape[1] == len(set(how.source))
    cells = encoded if is_one_to_one else ops.take(encoded, how.source, axis=1)
    empty = ops.not_equal(cells, cells)
    x = ops.where(empty, how.fill, cells)
    one, zero = np.float32(1), np.float32(0)
    if how.period.any():
        turns = x / np.where(how.period > 0, how.period, one)
        wave = ops.sin((turns - ops.floor(turns)) * np.float32(2 * np.pi) + how.phase)
        x = ops.where(how.period > 0, wave, x)
    if not np.isnan(how.level).all():
        x = ops.where(np.isnan(how.level), x, ops.where(ops.equal(cells, how.level), one, zero))
    return ops.where(how.flag, ops.where(empty, one, zero), x) if how.flag.any() else x


class Recipe(BaseModel):
    kind: Literal["image", "digit", "array", "table"]
    shape: list[int]  # of one row as the model takes it
    classes: list[str]
    scaling: Scaling = Scaling()  # inside the model
    scaled_outside: bool = Field(default=False, exclude=True)  # a bare model with no scaling layer
    label: str | None = None
    label_type: LabelType | None = None  # None: integers where every class is one, else text
    columns: list[ColumnRecipe] = []
    pixel_columns: list[str] = []
    table: TableForm | None = None  # None unless it came from one, and in format 1
    origins: list[float] = []  # arrays: subtracted from each flat input, lest float32 blur it
    value_range: tuple[float, float] | None = None  # arrays and pictures: of the rows fitted on
    gray_range: tuple[float, float] | None = None  # black and white of pictures deeper than 8 bits

    is_sideways: bool = False  # trained on EMNIST as it is stored, which format 1 did

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def takes_pixels(self) -> bool:
        return self.kind in ("image", "digit")

    def class_values(self) -> np.ndarray:
        """The classes as they went in: booleans, integers, floats or text."""
        if self.label_type == "boolean":
            return np.array([name.lower() == "true" for name in self.classes])
        if self.label_type == "float":
            return np.array([float(name) for name in self.classes])
        are_integers = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in self.classes)
        if self.label_type == "integer" or (self.label_type is None and are_integers):
            return np.array([int(name) for name in self.classes])
        return np.array(self.classes)

    @property
    def code_page(self) -> str | None:
        """What a table that is not Unicode is read in, where the model's own words tell."""
        if self.table and self.table.encoding:
            return self.table.encoding
        words = [self.label or "", *self.classes]
        words += [word for column in self.columns for word in (column.name, *column.levels)]
        text = "".join(words).replace("\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}")
        is_western = text.encode("cp1252", "ignore").decode("cp1252") == text
        return "cp1252" if is_western and not text.isascii() else None

    @cached_property
    def expansion(self) -> Expansion:
        return expansion(self.columns)

    def encode(self, columns: Sequence[Column]) -> np.ndarray:
        """One float32 per cell, for the table columns that the model uses."""
        by_name = {column.name: column for column in columns}
        cells = [recipe.encode(by_name[recipe.name]) for recipe in self.columns]
        encoded = aligned_empty((len(cells[0]), len(cells)), np.float32)
        # In blocks that stay in the cache, since each column is written with a stride.
        for start in range(0, len(encoded), 4096):
            rows = slice(start, start + 4096)
            encoded[rows] = np.stack([column[rows] for column in cells]).T
        return encoded


def expansion(columns: Sequence[ColumnRecipe]) -> Expansion:
    inputs: list[Expansion] = []
    for index, column in enumerate(columns):
        plain = Expansion(index, column.fill, np.nan, False, 0.0, 0.0)
        if column.kind in CATEGORY_KINDS:
            inputs += [plain._replace(level=level) for level in range(len(column.levels))]
        else:
            inputs.append(plain)
        for period in column.periods:
            inputs += [plain._replace(period=period, phase=phase) for phase in (0, np.pi / 2)]
        if column.flags_empty:
            inputs.append(plain._replace(flag=True))
    types = (np.int32, np.float32, np.float32, bool, np.float32, np.float32)
    return Expansion(*map(np.array, zip(*inputs, strict=True), types))
