"""Reading the columns of a training table, in one pass or two whatever their number."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from kerasmlp.data.source import Column
from kerasmlp.data.spelling import CATEGORY_KINDS, Spelling
from kerasmlp.data.tables import amounts
from kerasmlp.data.tables.cells import Cells, distinct, is_text, may_hold
from kerasmlp.data.tables.decisions import FileMarks, infer_kind, settle
from kerasmlp.data.tables.raw import RawTable
from kerasmlp.errors import InputError
from kerasmlp.system import free_memory


class GrowingColumn:
    """A column's batches in one buffer. Small pieces would leave the heap full of holes."""

    def __init__(self, name: str, kind: str, spelling: Spelling | None = None) -> None:
        self.name, self.kind, self.spelling = name, kind, spelling
        self._levels: dict[str, int] = {}
        self._buffer = bytearray()
        self._dtype: Any = np.int32 if kind in CATEGORY_KINDS else np.float32

    def add(self, values: np.ndarray, levels: Iterable[str] = ()) -> None:
        if self.kind in CATEGORY_KINDS:
            places = [self._levels.setdefault(level, len(self._levels)) for level in levels]
            values = np.array([*places, -1], np.int32)[values]
        elif self._dtype == np.float32 and (self.kind.startswith("date") or _would_blur(values)):
            self._buffer = bytearray(self.whole().values.astype(np.float64).data)
            self._dtype = np.float64
        self._buffer += values.astype(self._dtype).data

    def whole(self) -> Column:
        values = np.frombuffer(self._buffer, self._dtype)
        return Column(self.name, self.kind, values, [*self._levels], self.spelling)


def _would_blur(values: np.ndarray) -> bool:
    """Whether float32 would lose the differences between these values."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    is_narrow = max(-low, high) > 1000 * (high - low)
    return bool(is_narrow and not np.array_equal(values.astype(np.float32), values, equal_nan=True))


def require_room(table: RawTable, needed: float, room: int, row: int) -> None:
    if needed > room:
        raise InputError(
            f"{table.name} is too large for the {room / 1e9:.1f} GB of free memory, from row "
            f"{row:,} on. Use fewer rows, or fewer columns with data.drop."
        )


class Scan:
    """Columns of plain numbers are converted as they stream by. The others wait to be judged whole.

    `kinds` has the stated kind of each column to read, or None.
    """

    def __init__(self, table: RawTable, kinds: Mapping[int, str | None], decimal: str | None):
        self.table, self.kinds = table, kinds
        self.marks = FileMarks(decimal, table.delimiter)
        self.columns = {
            index: GrowingColumn(table.columns[index], "number")
            for index, kind in kinds.items()
            if kind == "number" or (kind is None and index not in table.categories)
        }
        self.raw: dict[int, list[Cells]] = {i: [] for i in kinds if i not in self.columns}
        self._with_point: set[int] = set()  # the columns that show a decimal point
        numbers = self._stream()
        self.row_numbers = np.concatenate(numbers)
        self._batch_ends = np.cumsum([len(part) for part in numbers])

    def _stream(self) -> list[np.ndarray]:
        numbers: list[np.ndarray] = []
        late, room, text_size = [], free_memory(), 0
        for rows in self.table.batches():
            for index in list(self.columns):
                if (values := self._plain(index, rows.cells[index])) is not None:
                    self.columns[index].add(values)
                    continue
                del self.columns[index]
                if numbers:
                    late.append(index)  # 1, 2 and, much later, 3+
                else:
                    self.raw[index] = []
            for index, chunks in self.raw.items():
                chunks.append(rows.cells[index])
                text_size += rows.cells[index].nbytes
            numbers.append(rows.numbers)
            # Training holds the columns and their encoded form.
            needed = text_size + 10 * len(self.kinds) * sum(map(len, numbers))
            require_room(self.table, needed, room, rows.numbers[-1])
        if not numbers:
            raise InputError(f"{self.table.name} has a header and no rows.")
        if late:
            self.raw |= {index: [] for index in late}
            for rows in self.table.batches():
                for index in late:
                    self.raw[index].append(rows.cells[index])
        return numbers

    def _plain(self, index: int, cells: Cells) -> np.ndarray | None:
        values = amounts.plain_numbers(cells)
        if values is None or not amounts.are_finite(values):
            return None
        if index in self._with_point or not is_text(cells) or not may_hold(cells, "."):
            return values
        has_fraction = ((values != 0) & (np.abs(values) < 1)).any()  # the quickest proof
        if self.marks.stated != "," and (has_fraction or amounts.shows_decimal(cells, ".")):
            self._with_point.add(index)
            return values
        return None if amounts.two_way(cells, ".").any() else values

    def finish(self) -> dict[int, GrowingColumn]:
        """Every column, with its kind and its spelling."""
        self.marks.shown |= {"."} if self._with_point else set()
        judged = {index: self._judge(index) for index in sorted(self.raw)}
        for index, column in self.columns.items():
            mark = self.marks.of_column({"."} if index in self._with_point else set())
            column.spelling = self.marks.spelling(mark, False, column.whole().values)
        for index in list(judged):
            kind, cells, places = judged.pop(index)
            with self.table.locating(index, self.row_numbers):
                whole = settle(self.table.columns[index], kind, cells, places, self.marks)
            column = self.columns[index] = GrowingColumn(whole.name, whole.kind, whole.spelling)
            # Batch by batch like the plain columns, since each batch is asked about its precision.
            parts = np.split(whole.values, self._batch_ends[:-1])
            for part in [whole.values] if kind in CATEGORY_KINDS else parts:
                column.add(part, whole.levels)
        return self.columns

    def _judge(self, index: int) -> tuple[str, Cells, np.ndarray]:
        with self.table.locating(index, self.row_numbers):
            cells, places = distinct(pa.chunked_array(self.raw.pop(index)))
        kind = self.kinds[index] or infer_kind(cells, places)
        if kind == "number" and not self.kinds[index] and index in self.table.categories:
            kind = "category"
        if kind == "number" and is_text(cells):
            self.marks.shown |= amounts.decimal_marks(amounts.bare(cells[:10_000]))
        return kind, cells, places
