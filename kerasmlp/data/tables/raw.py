"""What every table format is read into: named columns, in a stream of Arrow batches."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kerasmlp.data.source import name_key
from kerasmlp.errors import InputError, suggest

MAX_COLUMNS = 50_000

Cells: TypeAlias = pa.Array


@dataclass
class Table:
    name: str
    columns: list[str]
    has_header: bool
    first_row: int  # the number that a person would give the first row of data
    read: Callable[[], Iterator[Sequence[Cells]]]
    delimiter: str = ""
    has_blank_lines: bool = True  # False where an empty row is a record with empty cells

    def find(self, name: str, purpose: str) -> int:
        if name in self.columns:
            return self.columns.index(name)
        for index, column in enumerate(self.columns):
            if name_key(column) == name_key(name):
                return index
        hint = suggest(name, self.columns)
        if not self.has_header:
            hint = f"It has no header, so its columns are column_1 to column_{len(self.columns)}."
        raise InputError(f"{self.name} has no column '{name}' ({purpose}). {hint}")

    def batches(self) -> Iterator[tuple[Any, Sequence[Cells]]]:
        """Row numbers and cells, without the rows that are wholly empty."""
        start = self.first_row
        with reading(self.name):
            for cells in self.read():
                numbers = pa.arange(start, start + len(cells[0]))
                start += len(numbers)
                filled = pa.repeat(not self.has_blank_lines, len(numbers))
                for column in cells:
                    if not filled.false_count:
                        break
                    filled = pc.or_(filled, pc.not_equal(pc.utf8_trim_whitespace(column), ""))
                if filled.false_count:
                    numbers, cells = numbers.filter(filled), [c.filter(filled) for c in cells]
                if len(numbers):
                    yield numbers.to_numpy(), cells


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{name} is not text in one encoding. Save it as CSV UTF-8.") from None
    except (pa.ArrowException, OSError, csv.Error) as error:
        raise InputError(
            f"{name} cannot be read as a table: {str(error).splitlines()[0][:200]}. "
            "If it is truncated or damaged, save or download it again."
        ) from None


def byte_stream(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression="gzip" if is_gzip(path) else None)


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def column_names(name: str, header: Sequence[str]) -> list[str]:
    if not 0 < len(header) <= MAX_COLUMNS:
        raise InputError(f"{name} has {len(header):,} columns; give 1 to {MAX_COLUMNS:,}.")
    names = [" ".join(cell.split()) or f"column_{i}" for i, cell in enumerate(header, 1)]
    column, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} has {count} columns named '{column}'. Rename them apart.")
    return names
