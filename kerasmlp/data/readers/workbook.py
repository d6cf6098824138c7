"""Excel and OpenDocument workbooks."""

import contextlib
import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from kerasmlp.data.readers.text import seekable
from kerasmlp.data.spelling import name_key
from kerasmlp.data.tables.cells import Cells, from_values
from kerasmlp.data.tables.header import HEAD_ROWS, LABEL_NAMES, Head, find_head
from kerasmlp.data.tables.raw import Hints, RawTable, Rows, without_blank_rows
from kerasmlp.errors import InputError, listed, suggest


def open_workbook(path: Path, hints: Hints) -> RawTable:
    try:
        book = CalamineWorkbook.from_object(seekable(path))
        sheet = _choose_sheet(path, book, hints)
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a spreadsheet: {error}. Save it again."
        ) from None
    name = f"{path} (sheet '{sheet.name}')" if len(book.sheet_names) > 1 else str(path)
    head = _head(name, sheet, hints)
    body = _rows(sheet)[head.rows_above :]
    columns = [_cells(column) for column in zip(*body, strict=True)]
    first_row = head.rows_above + 1
    batches = [Rows(np.arange(len(body)) + first_row, columns)] if body else []
    return RawTable(
        name,
        head.columns,
        lambda: map(without_blank_rows, batches),
        head.has_header,
        first_row,
        sheet=sheet.name,
        notes=head.notes,
    )


def _choose_sheet(path: Path, book: CalamineWorkbook, hints: Hints) -> CalamineSheet:
    """The sheet that is asked for, or the one visible sheet that has the columns."""

    def load(name: str) -> CalamineSheet:
        return book.get_sheet_by_name(name, load_merged_cells=False)

    named = [name for name in book.sheet_names if name_key(name) == name_key(hints.sheet or "")]
    if named and not hints.is_preference:
        return load(hints.sheet if hints.sheet in named else named[0])
    visible = [
        load(own.name)
        for own in book.sheets_metadata
        if own.visible == SheetVisibleEnum.Visible and own.typ == SheetTypeEnum.WorkSheet
    ]
    filled = [sheet for sheet in visible if sheet.height > 1]
    if not filled:
        raise InputError(f"{path} has no visible sheet with rows. It needs a header and rows.")
    if hints.sheet and not hints.is_preference:
        if hints.sheet.isdecimal() and 1 <= int(hints.sheet) <= len(filled):
            return filled[int(hints.sheet) - 1]
        hint = suggest(hints.sheet, book.sheet_names)
        raise InputError(f"{path} has no sheet '{hints.sheet}' (data.sheet). {hint}")
    if len(filled) == 1:
        return filled[0]
    fitting = [sheet for sheet in filled if _has_columns(sheet, hints)]
    fitting = [sheet for sheet in fitting if sheet.name in named] or fitting
    if len(fitting) == 1:
        return fitting[0]
    wanted = f"the column {listed(map(repr, hints.names))}" if hints.names else "a label column"
    raise InputError(
        f"{path} has {'several sheets' if fitting else 'no sheet'} with {wanted}. Its sheets are "
        f"{listed((repr(sheet.name) for sheet in filled), most=20)}. "
        "Choose one with data.sheet when training, or save it as a file of its own."
    )


def _has_columns(sheet: CalamineSheet, hints: Hints) -> bool:
    with contextlib.suppress(InputError):
        keys = set(map(name_key, _head(sheet.name, sheet, hints).columns))
        if hints.names:
            return keys.issuperset(map(name_key, hints.names))
        return not keys.isdisjoint(LABEL_NAMES)
    return False


def _head(name: str, sheet: CalamineSheet, hints: Hints) -> Head:
    rows = [[str(_value(cell)) for cell in row] for row in _rows(sheet, HEAD_ROWS)]
    return find_head(name, rows, hints)


def _rows(sheet: CalamineSheet, count: int | None = None) -> list[list[Any]]:
    return sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)


def _cells(column: Sequence[Any]) -> Cells:
    return from_values([_value(cell) for cell in column])


def _value(cell: Any) -> Any:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return str(cell) if isinstance(cell, bool | datetime.time) else cell
