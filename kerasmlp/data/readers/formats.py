"""Opening a table: delimited text, Parquet, a spreadsheet or a DataFrame."""

import datetime
import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from kerasmlp.data.readers.delimited import open_delimited
from kerasmlp.data.tables.header import HEAD_ROWS, find_header
from kerasmlp.data.tables.raw import Cells, Table, byte_stream, column_names, is_gzip, reading
from kerasmlp.errors import InputError

BATCH_CELLS = 2**20


def open_table(item: Any) -> Table:
    if not isinstance(item, Path):
        with reading("The DataFrame"):
            return _from_frame(item)
    suffix = Path(item.name.lower().removesuffix(".gz")).suffix
    with reading(str(item)):
        if suffix == ".parquet":
            return _from_parquet(item)
        return _from_sheet(item) if suffix in (".xlsx", ".xls", ".ods") else open_delimited(item)


def _seekable(path: Path) -> Any:
    return io.BytesIO(byte_stream(path).read()) if is_gzip(path) else path


def _from_frame(frame: Any) -> Table:
    if hasattr(frame, "iloc"):
        # By column, so that the index stays out and mixed cells can be read as text.
        columns = [_frame_column(series) for _, series in frame.items()]
        table = pa.Table.from_arrays(columns, [str(name) for name in frame.columns])
    else:
        table = pa.table(frame)
    rows = max(1, BATCH_CELLS // max(1, table.num_columns))
    return _typed("the DataFrame", table.column_names, lambda: table.to_batches(rows))


def _frame_column(series: Any) -> Cells:
    try:
        # NumPy's own types convert several times faster without their pandas wrapper.
        is_plain = isinstance(series.dtype, np.dtype)
        return pa.array(series.to_numpy() if is_plain else series, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.array(series.astype("string"), from_pandas=True)


def _from_parquet(path: Path) -> Table:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(_seekable(path), pre_buffer=False, buffer_size=2**16)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    rows = max(1, BATCH_CELLS // max(1, len(names)))
    return _typed(str(path), names, lambda: file.iter_batches(rows, columns=names))


def _typed(name: str, header: Sequence[str], batches: Callable[[], Any]) -> Table:
    def plain(cells: Cells) -> Cells:
        cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
        return cells.cast(pa.string()) if pa.types.is_string_view(cells.type) else cells

    def read() -> Iterator[Sequence[Cells]]:
        return ([plain(cells) for cells in batch.columns] for batch in batches())

    return Table(name, column_names(name, header), True, 1, read, has_blank_lines=False)


def _from_sheet(path: Path) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_object(_seekable(path))
        sheets = (
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        )
        filled = [sheet for sheet in sheets if sheet.height > 1]
        cells = filled[0].to_python(skip_empty_area=False) if filled else []
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a spreadsheet: {error}. Save it again."
        ) from None
    name = f"{path} (sheet '{filled[0].name}')" if len(filled) > 1 else str(path)
    rows = [[_sheet_text(cell) for cell in row] for row in cells]
    header, skipped, width = find_header(name, rows[:HEAD_ROWS])
    columns = [pa.array(column, pa.string()) for column in zip(*rows[skipped:], strict=True)]
    names = column_names(name, header or [""] * width)
    return Table(name, names, bool(header), skipped + 1, lambda: iter([columns] if columns else []))


def _sheet_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
