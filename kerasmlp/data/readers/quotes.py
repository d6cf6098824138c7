"""Telling a quoted cell of several lines from a stray quote that swallowed the rows below it."""

import csv
from collections.abc import Callable
from functools import cache

import numpy as np

from kerasmlp.data.tables.cells import matches, may_hold
from kerasmlp.data.tables.header import is_number
from kerasmlp.data.tables.raw import Rows
from kerasmlp.errors import InputError

_SURE_LINES = 6  # so many lines that each have a row's cells are no coincidence


def check_quotes(name: str, rows: Rows, delimiter: str) -> None:
    @cache
    def values(column: int) -> set[str]:
        return set(rows.cells[column].to_pylist())

    width = len(rows.cells)
    for column, cells in enumerate(rows.cells):
        if not may_hold(cells, "\r\n"):
            continue
        # Swallowed rows bring their separators with them.
        inside = rf"(?s)(.*[{delimiter}]){{{min(width - 1, 50)}}}"
        for index in np.flatnonzero(matches(cells, r"[\r\n]\s*\S") & matches(cells, inside)):
            record = delimiter.join(own[index].as_py() or "" for own in rows.cells)
            lines = [line for line in record.splitlines() if line.strip()]
            split = [next(csv.reader([line], delimiter=delimiter)) for line in lines]
            whole = [line for line in split if len(line) == width]
            if len(whole) >= 0.6 * len(lines) and _are_rows(whole, column, values):
                raise InputError(
                    f"{name}: row {rows.numbers[index]} opens a quote in {lines[0][:60]!r} that "
                    f"swallows the next {len(lines) - 1:,} rows. Remove that quote, or write it "
                    'twice inside a quoted cell, as in "12"" pipe".'
                )


def _are_rows(lines: list[list[str]], quoted: int, values: Callable[[int], set[str]]) -> bool:
    """Whether, in some other column, the lines hold what that column holds."""
    if len(lines) >= _SURE_LINES or len(lines[0]) == 1:
        return True
    return any(
        all(is_number(line[column]) or line[column] in values(column) for line in lines)
        for column in range(len(lines[0]))
        if column != quoted
    )
