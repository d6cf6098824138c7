"""Reading a table's columns batch by batch, as the kinds that training chose or will choose."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from kerasmlp.data.recipe import CATEGORY_KINDS
from kerasmlp.data.source import Column, category_key
from kerasmlp.data.tables import cells
from kerasmlp.data.tables.raw import Cells, Table
from kerasmlp.errors import InputError


class CellError(InputError):
    def __init__(self, message: str, column: int) -> None:
        super().__init__(message)
        self.column = column


class ColumnReader:
    """Parses batches of one table. How it spells numbers and dates is a fact of the whole file."""

    def __init__(self, table: Table, kinds: Mapping[int, str]) -> None:
        self.table, self.kinds = table, kinds
        self._marks: dict[int, str | None] = {}
        self._orders: dict[int, bool | None] = {}

    def batches(self) -> Iterator[tuple[np.ndarray, Sequence[Cells], list[Column]]]:
        """Row numbers, raw cells, and the parsed columns in the order of `kinds`."""
        for rows, batch in self.table.batches():
            yield rows, batch, [self.parse(index, rows, batch) for index in self.kinds]

    def parse(self, index: int, rows: np.ndarray, batch: Sequence[Cells]) -> Column:
        name, kind, column = self.table.columns[index], self.kinds[index], batch[index]
        try:
            if kind in CATEGORY_KINDS:
                words, places = cells.read_words(column, keep_markers=kind == "case_sensitive")
                return Column(name, kind, places.astype(np.int32), list(words))
            if kind == "boolean":
                return Column(name, kind, cells.read_booleans(column))
            if kind == "number":
                return Column(name, kind, self._numbers(index, batch))
            return Column(name, kind, self._dates(index, column))
        except cells.BadCell as bad:
            raise self.error(index, rows, batch, bad) from None

    def error(
        self, index: int, rows: np.ndarray, batch: Sequence[Cells], bad: cells.BadCell
    ) -> CellError:
        value = str(batch[index][bad.index].as_py()).strip()[:60]
        fix = ". Correct it, or set the column's kind in data.columns" * ("." not in bad.problem)
        where = f"{self.table.name}: row {rows[bad.index]}, column '{self.table.columns[index]}'"
        return CellError(f"{where}: {value!r} {bad.problem}{fix}.", index)

    def _numbers(self, index: int, batch: Sequence[Cells]) -> np.ndarray:
        column = batch[index]
        # In a comma-separated file, cells that read as they are need no more thought.
        is_plain = self.table.delimiter in (",", "") and self._marks.get(index) != ","
        if is_plain and (values := cells.plain_numbers(column)) is not None:
            return cells.finite(values)
        if index not in self._marks:
            self._marks[index] = cells.decimal_mark(column) or self._file_mark
        return cells.read_numbers(column, self._marks[index])

    @cached_property
    def _file_mark(self) -> str | None:
        for _, batch in self.table.batches():
            numbers = (batch[index] for index, kind in self.kinds.items() if kind == "number")
            if mark := next(filter(None, map(cells.decimal_mark, numbers)), None):
                return mark
            if not any(cells.has_mark(batch[i]) for i, k in self.kinds.items() if k == "number"):
                break
        return "." if self.table.delimiter == "," else None

    def _dates(self, index: int, column: Cells) -> np.ndarray:
        if self._orders.get(index) is None:
            self._orders[index] = cells.day_comes_first(column)
        try:
            return cells.read_dates(column, self._orders[index])
        except cells.BadCell:
            if self._orders[index] is not None:
                raise
        # These rows leave the order open. A later one may show it, or the kind may state it.
        shown = (cells.day_comes_first(batch[index]) for _, batch in self.table.batches())
        stated = {"date_dmy": True, "date_mdy": False}.get(self.kinds[index])
        self._orders[index] = next((order for order in shown if order is not None), stated)
        return cells.read_dates(column, self._orders[index])

    def settled_kind(self, index: int) -> str:
        """The kind to store, so that a later file's 01/02/2024 is read like this file's."""
        order = self._orders.get(index)
        return self.kinds[index] if order is None else "date_dmy" if order else "date_mdy"


def with_keys(column: Column) -> Column:
    """A category column whose spellings are reduced to distinct, sorted keys."""
    if column.kind not in CATEGORY_KINDS:
        return column
    keys = [category_key(word, column.kind == "case_sensitive") for word in column.levels]
    levels = sorted(set(keys))
    place = {key: index for index, key in enumerate(levels)}
    values = np.array([*(place[key] for key in keys), -1], np.int32)[column.values]
    return Column(column.name, column.kind, values, levels)


class GrowingColumn:
    """A column's batches in one buffer. Small pieces would leave the heap full of holes."""

    def __init__(self, name: str, kind: str) -> None:
        self.name, self.kind = name, kind
        self._levels: dict[str, int] = {}
        self._buffer = bytearray()
        self._dtype: Any = np.int32 if kind in CATEGORY_KINDS else np.float32

    @property
    def size(self) -> int:
        return len(self._buffer)

    def add(self, part: Column) -> None:
        values = part.values
        if self.kind in CATEGORY_KINDS:
            places = [self._levels.setdefault(level, len(self._levels)) for level in part.levels]
            values = np.array([*places, -1])[values]
        elif self._dtype == np.float32 and (self.kind.startswith("date") or _would_blur(values)):
            self._buffer = bytearray(self.whole().values.astype(np.float64).data)
            self._dtype = np.float64
        self._buffer += values.astype(self._dtype).data

    def whole(self) -> Column:
        return Column(
            self.name, self.kind, np.frombuffer(self._buffer, self._dtype), [*self._levels]
        )


def _would_blur(values: np.ndarray) -> bool:
    """Whether float32 would lose the differences between these values."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    is_narrow = max(-low, high) > 1000 * (high - low)
    return bool(is_narrow and not np.array_equal(values.astype(np.float32), values, equal_nan=True))
