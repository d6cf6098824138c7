"""Finding the table in rows of text: past a title, with or without a header."""

import re
from collections import Counter
from collections.abc import Sequence

from kerasmlp.errors import InputError

HEAD_ROWS = 200  # searched for the header
EMPTY = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".", "<na>", "nat")


def regularity(rows: Sequence[Sequence[str]]) -> float:
    """The share of rows that have the usual number of cells, where that is more than one."""
    widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
    several = [count for width, count in widths.items() if width > 1]
    return max(several, default=0) / (widths.total() or 1)


def find_header(name: str, rows: Sequence[Sequence[str]]) -> tuple[list[str], int, int]:
    """The header's cells (none if there is no header), the rows above the data, and the width."""
    counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
    filled = [row for row, count in zip(rows, counts, strict=True) if count]
    if not filled:
        raise InputError(f"{name} is empty. It needs a header and rows.")
    widths = Counter(map(len, filled))
    width = max(widths, key=lambda width: (widths[width], width))
    # A title has a cell or two, even where a spreadsheet padded it to the table's width.
    fullest = max(c for row, c in zip(rows, counts, strict=True) if len(row) == width)
    least = fullest if fullest <= 2 else max(fullest // 2 + 1, 2)
    index = next(i for i, row in enumerate(rows) if counts[i] >= least)
    first, width = [cell.strip() for cell in rows[index]], len(rows[index])
    below = [row for row in rows[index + 1 :] if len(row) == width]
    if _is_header(first, below):
        return first, index + 1, width
    # Without a header, a sparse first row is data too.
    while index and len(rows[index - 1]) == width and any(map(_is_number, rows[index - 1])):
        index -= 1
    return [], index, width


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", cell, re.I))


def _is_header(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    numbers = [cell for cell in first if _is_number(cell)]
    if not numbers:
        return True
    if len(numbers) > 2 and numbers == [str(index) for index in range(len(numbers))]:
        return True  # what pandas writes for unnamed columns
    # Headings may be numbers, such as years, but then some word stands above numbers or alone.
    words = [
        i for i, cell in enumerate(first) if not _is_number(cell) and cell.lower() not in EMPTY
    ]
    return len(set(numbers)) == len(numbers) and any(
        all(row[i].strip() != first[i] for row in below)
        and (
            any(_is_number(row[i]) for row in below)
            or len({row[i] for row in below}) < len(below) / 2
        )
        for i in words
    )
