"""What every table format is read into: named columns, in a stream of Arrow batches."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kerasmlp.data.source import LabelType
from kerasmlp.data.spelling import name_key
from kerasmlp.data.tables.cells import BadCell, Cells, is_text, to_mask
from kerasmlp.errors import InputError, listed, suggest

MAX_COLUMNS = 50_000


class Hints(NamedTuple):
    """What is known of a table before it is opened, from the config or from training."""

    names: Sequence[str] = ()  # columns that it should have
    header: bool | None = None
    sheet: str | None = None
    encoding: str | None = None  # unless it is Unicode
    is_preference: bool = False  # the sheet is the training file's, and this one may lack it


class Rows(NamedTuple):
    numbers: np.ndarray  # as a person who opens the file would count them
    cells: Sequence[Cells]  # by column


@dataclass
class RawTable:
    name: str
    columns: list[str]
    read: Callable[[], Iterator[Rows]]
    has_header: bool = True
    first_row: int = 1  # the number of the first row of data
    delimiter: str = ""
    encoding: str | None = None  # None for Unicode
    sheet: str | None = None
    notes: list[str] = field(default_factory=list)
    # What the format itself says:
    is_typed: bool = False  # its text is text, even where it looks like a number
    decimal: str | None = None
    categories: set[int] = field(default_factory=set)
    row_names: int | None = None
    label: int | None = None
    label_type: LabelType | None = None

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for index, column in enumerate(self.columns):
            places[name_key(column)].append(index)
        return places

    def find(self, name: str, purpose: str) -> int:
        alike = self._places.get(name_key(name), [])
        exact = [index for index in alike if self.columns[index] == name]
        if exact or len(alike) == 1:
            return (exact or alike)[0]
        if alike:
            found = listed(repr(self.columns[index]) for index in alike)
            raise InputError(f"{self.name} has {found} for '{name}' ({purpose}). Rename one.")
        hint = suggest(name, self.columns)
        if not self.has_header:
            hint = (
                f"It has no header, so its columns are {self.columns[0]} to {self.columns[-1]}. "
                "If its first row does name them, train with data.header: true."
            )
        raise InputError(f"{self.name} has no column '{name}' ({purpose}). {hint}")

    def batches(self) -> Iterator[Rows]:
        with reading(self.name):
            yield from (rows for rows in self.read() if len(rows.numbers))

    @contextmanager
    def locating(self, column: int, numbers: np.ndarray) -> Iterator[None]:
        """Turns a bad cell in these rows into an error that names its row and column."""
        try:
            yield
        except BadCell as bad:
            row, problem = numbers[bad.index], bad.problem
            if ". " not in problem:
                problem += ". Correct it, or set the column's kind in data.columns"
            if not problem.endswith((".", "?")):
                problem += "."
            where = f"{self.name}: row {row}, column '{self.columns[column]}'"
            raise InputError(f"{where}: {self._text(row, column)[:60]!r} {problem}") from None

    def _text(self, row: int, column: int) -> str:
        """A cell as it is written. It is read again, so that no caller has to keep it."""
        numbers, cells = next(rows for rows in self.batches() if rows.numbers[-1] >= row)
        value = cells[column][int(np.searchsorted(numbers, row))].as_py()
        return "" if value is None else str(value).strip()


def batch_rows(width: int) -> int:
    """About a million cells, but enough rows that a wide table's time is not spent per batch."""
    return max(256, 2**20 // max(1, width))


def numbered(batches: Iterable[Sequence[Cells]], first: int = 1) -> Iterator[Rows]:
    for cells in batches:
        yield Rows(np.arange(first, first + len(cells[0])), cells)
        first += len(cells[0])


def without_blank_rows(rows: Rows) -> Rows:
    holds_text = None
    for cells in rows.cells:
        own = cells.is_valid()
        if is_text(cells):
            lengths = pc.binary_length(pc.utf8_trim_whitespace(cells))
            own = pc.and_kleene(own, lengths.cast(pa.bool_()))
        holds_text = own if holds_text is None else pc.or_(holds_text, own)
        if not holds_text.false_count:
            return rows
    return Rows(rows.numbers[to_mask(holds_text)], [c.filter(holds_text) for c in rows.cells])


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check the path.") from None
    except UnicodeError:
        raise InputError(
            f"{name} is not text in one encoding. Save it as CSV UTF-8, or set data.encoding."
        ) from None
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{name} cannot be read as a table: {str(error).splitlines()[0][:200]}. "
            "If it is truncated or damaged, save or download it again."
        ) from None


def column_names(name: str, header: Sequence[str]) -> list[str]:
    check_width(name, len(header))
    names = [" ".join(cell.split()) or f"column_{i}" for i, cell in enumerate(header, 1)]
    column, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} has {count} columns named '{column}'. Rename them apart.")
    return names


def check_width(name: str, width: int) -> None:
    if not 0 < width <= MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns; give 1 to {MAX_COLUMNS:,}.")
