"""Reading a table's columns as training decided, so that a row reads alike in any company."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kerasmlp.data.source import Column
from kerasmlp.data.spelling import CATEGORY_KINDS, Spelling
from kerasmlp.data.tables import amounts, dates
from kerasmlp.data.tables.cells import BadCell, Cells, distinct, is_text, may_hold
from kerasmlp.data.tables.durations import read_durations
from kerasmlp.data.tables.raw import RawTable, Rows
from kerasmlp.data.tables.words import read_booleans, read_words


class Reading(NamedTuple):
    kind: str
    spelling: Spelling | None = None  # None for arrays and for runs of format 1, which stored none


def parse_distinct(
    name: str,
    reading: Reading,
    cells: Cells,
    places: np.ndarray,
    is_decimal: Callable[[str], bool | None],
    orders_for: Callable[[str], Sequence[str]],
) -> Column:
    """A column from its different cells, and each row's place among them."""
    kind, spelling = reading.kind, reading.spelling or Spelling()
    levels: list[str] = []
    try:
        if kind in CATEGORY_KINDS:
            values, levels = read_words(cells, kind)
        elif kind == "boolean":
            values = read_booleans(cells)
        elif kind == "duration":
            values = read_durations(cells, spelling.unit)
        elif kind != "number":
            values = dates.read_dates(cells, orders_for, spelling.first_year)
        elif reading.spelling and pa.types.is_duration(cells.type) and len(cells):
            raise BadCell(0, "is a duration, and the column holds numbers. Convert it to those")
        else:
            values = amounts.read_numbers(cells, is_decimal)
    except BadCell as bad:
        raise BadCell((places == bad.index).argmax(), bad.problem) from None
    empty = np.array([-1 if kind in CATEGORY_KINDS else np.nan], values.dtype)
    return Column(name, kind, np.concatenate([values, empty])[places], levels, reading.spelling)


class ColumnReader:
    """Parses the batches of a table that is not the training table.

    The table as a whole is asked only about a way of writing that training never met.
    """

    def __init__(self, table: RawTable, readings: Mapping[int, Reading]) -> None:
        self.table, self.readings = table, readings

    def batches(self) -> Iterator[tuple[Rows, list[Column]]]:
        """The raw rows, and their columns in the order of `readings`."""
        for rows in self.table.batches():
            yield rows, [self.parse(index, rows) for index in self.readings]

    def parse(self, index: int, rows: Rows) -> Column:
        name, reading, cells = self.table.columns[index], self.readings[index], rows.cells[index]
        if reading.kind == "number" and (values := self._plain(reading, cells)) is not None:
            return Column(name, "number", values, spelling=reading.spelling)
        with self.table.locating(index, rows.numbers):
            return parse_distinct(
                name,
                reading,
                *distinct(cells),
                lambda mark: self._is_decimal(index, mark),
                lambda day: self._orders_for(index, day),
            )

    def _plain(self, reading: Reading, cells: Cells) -> np.ndarray | None:
        values = amounts.plain_numbers(cells)
        if values is None or not amounts.are_finite(values):
            return None
        spelling = reading.spelling
        has_decimal_point = "." in spelling.decimal if spelling else self.table.delimiter == ","
        if has_decimal_point or not is_text(cells) or not may_hold(cells, "."):
            return values
        return None if amounts.two_way(cells, ".").any() else values

    def _is_decimal(self, index: int, mark: str) -> bool | None:
        spelling = self.readings[index].spelling
        if spelling and mark in spelling.decimal + spelling.thousands:
            return mark in spelling.decimal
        shown = self._marks[index] or self._file_marks
        if len(shown) == 1:
            return mark in shown
        if self.table.delimiter == "," or (mark == "." and not spelling):
            return mark == "."
        return None

    @cached_property
    def _marks(self) -> dict[int, set[str]]:
        """The decimal marks that each column of numbers shows."""
        marks: dict[int, set[str]] = {
            index: set() for index, own in self.readings.items() if own.kind == "number"
        }
        for _, cells in self.table.batches():
            for index, shown in marks.items():
                if not shown and is_text(cells[index]):
                    shown |= amounts.decimal_marks(amounts.bare(cells[index]))
        return marks

    @cached_property
    def _file_marks(self) -> set[str]:
        return set().union(*self._marks.values())

    def _orders_for(self, index: int, day: str) -> Sequence[str]:
        kind, spelling = self.readings[index]
        usual = dates.ORDERS.get(kind, "dmy" if dates.has_dots(day) else None)
        if spelling and usual:
            return [usual]
        # Format 1 let the file overrule the training data.
        shown = self._orders[index]
        return [usual] if usual and len(shown) > 1 else shown

    @cached_property
    def _orders(self) -> dict[int, list[str]]:
        """The orders that each column of dates allows."""
        days: dict[int, set[str]] = {
            index: set() for index, own in self.readings.items() if own.kind.startswith("date")
        }
        for _, cells in self.table.batches():
            for index, found in days.items():
                found.update(dates.written_days(cells[index]))
        return {
            index: dates.possible_orders(found, bool(self.readings[index].spelling))
            for index, found in days.items()
        }
