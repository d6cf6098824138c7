"""Finding the table in rows of text: past a title, with or without a header."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from kerasmlp.data.spelling import EMPTY, name_key
from kerasmlp.data.tables.raw import Hints, column_names
from kerasmlp.errors import InputError

HEAD_ROWS = 200  # searched for the header
LABEL_NAMES = ("label", "class", "target", "y")

TextRows = Sequence[Sequence[str]]


class Head(NamedTuple):
    columns: list[str]
    has_header: bool
    rows_above: int  # the data, the header among them
    row_names: int | None  # their column
    notes: list[str]


def find_head(name: str, rows: TextRows, hints: Hints, is_quoted: bool = False) -> Head:
    """`is_quoted` says that the file begins with a quote, as R's do."""
    rows = [[cell.strip() for cell in row] for row in rows]
    index = _first_full_row(name, rows)
    named = None if hints.header is False else _row_with_names(rows, index, hints.names)
    index = index if named is None else named
    first, width = list(rows[index]), len(rows[index])
    below = [row for row in rows[index + 1 :] if any(row)]
    row_names = None
    if below and hints.header is not False and all(len(row) == width + 1 for row in below):
        if not any(row[-1] for row in below):
            first.append("")  # only the header lacks the trailing separator
        elif len({row[0] for row in below}) == len(below) and (is_quoted or len(below) >= 5):
            first, row_names = ["", *first], 0  # R gives its row names no heading
    below = [row for row in below if len(row) == len(first)]
    has_header = hints.header
    if named is not None or len(first) > width:
        has_header = True
    elif has_header is None:
        has_header = _guess_header(name, first, below, hints.names)
    if not has_header:
        # Without a header, a sparse first row is data too.
        while index and len(rows[index - 1]) == width and any(map(is_number, rows[index - 1])):
            index -= 1
    notes = []
    if title := [" ".join(row).strip() for row in rows[:index] if any(row)]:
        notes.append(f"Skipped above the table: {len(title)} of the rows, from {title[0][:40]!r}")
    columns = column_names(name, first if has_header else [""] * width)
    return Head(columns, has_header, index + has_header, row_names, notes)


def _first_full_row(name: str, rows: TextRows) -> int:
    counts = [sum(map(bool, row)) for row in rows]
    widths = Counter(len(row) for row in rows if any(row))
    if not widths:
        raise InputError(f"{name} is empty. It needs a header and rows.")
    width = max(widths, key=lambda width: (widths[width], width))
    # A title has a cell or two, even where a spreadsheet padded it to the table's width.
    fullest = max(count for row, count in zip(rows, counts, strict=True) if len(row) == width)
    least = fullest if fullest <= 2 else max(fullest // 2 + 1, 2)
    full = [index for index, count in enumerate(counts) if count >= least]
    # A comment may hold as many separators as a row, but then a header of the right width follows.
    regular = next(index for index in full if len(rows[index]) == width)
    below = [row for row in rows[regular + 1 :] if len(row) == width]
    return regular if regular != full[0] and _evidence(rows[regular], below) else full[0]


def _row_with_names(rows: TextRows, start: int, names: Sequence[str]) -> int | None:
    """The header may be the second of two, or look like data, as wavelengths do."""
    wanted = set(map(name_key, names))
    if not wanted:
        return None
    for index in range(start, min(start + 3, len(rows))):
        keys = [name_key(cell) for cell in rows[index]]
        if wanted <= set(keys):
            # One name proves little if its column holds it again: it is a value there.
            place = keys.index(name_key(names[0]))
            again = (row[place : place + 1] == [rows[index][place]] for row in rows[index + 1 :])
            return index if len(wanted) > 1 or not any(again) else None
    return None


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", cell, re.IGNORECASE))


def _is_value(cell: str) -> bool:
    return is_number(cell) or bool(re.match(r"\d{1,4}[-/]\d\d?[-/]\d\d", cell))


def _guess_header(name: str, first: Sequence[str], below: TextRows, names: Sequence[str]) -> bool:
    if (shown := _evidence(first, below)) is not None:
        return shown
    numbered = [re.fullmatch(r"column (\d+)", name_key(own)) for own in names]
    if numbered and all(numbered):
        return False
    if not any(map(_is_value, first)):
        known, new = _votes(first, below)
        if known and known == new:
            raise InputError(
                f"{name}: its first row, {', '.join(first)[:60]!r}, may be a header or data. "
                "Set data.header to true or false."
            )
        return known <= new
    # Headings may be numbers, such as years, but then the label's stands alone in its column.
    known, new = _votes(first, below)
    return new > known


def _evidence(first: Sequence[str], below: TextRows) -> bool | None:
    """Whether the first row is a header, where there is no doubt."""
    values = [cell for cell in first if _is_value(cell)]
    if len(values) > 2 and values == [str(index) for index in range(len(values))]:
        return True  # what pandas writes for unnamed columns
    if len(set(values)) < len(values):
        return False
    below = [row for row in below if row != first]
    for place, cell in enumerate(first):
        if _is_word(cell):
            column = [row[place] for row in below if row[place].lower() not in EMPTY]
            if cell not in column and sum(map(_is_value, column)) > 0.9 * len(column):
                return True
    known, new = _votes(first, below)
    if not values and not known and new > 1:
        return True
    return False if known and not new and (values or known > 1) else None


def _is_word(cell: str) -> bool:
    return cell.lower() not in EMPTY and not _is_value(cell)


def _votes(first: Sequence[str], below: TextRows) -> tuple[int, int]:
    """The words of the first row that recur below, and those that don't though others do."""
    known = new = 0
    for place, cell in enumerate(first):
        if _is_word(cell):
            column = {row[place] for row in below}
            if cell in column:
                known += 1
            elif len(column) < len(below) / 2:
                new += 1
    return known, new
