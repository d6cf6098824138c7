"""Tables in memory: DataFrames of any library, and columns of Python values."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from kerasmlp.data.tables.cells import Cells, from_values
from kerasmlp.data.tables.raw import RawTable, Rows, batch_rows, column_names, numbered
from kerasmlp.errors import InputError


def open_frame(frame: Any, name: str = "the DataFrame") -> RawTable:
    if hasattr(frame, "iloc"):
        # By column, so that the index stays out and mixed cells can be read as text.
        columns = [_series_cells(series) for _, series in frame.items()]
        table = pa.Table.from_arrays(columns, [str(name) for name in frame.columns])
    else:
        table = frame if isinstance(frame, pa.Table) else pa.table(frame)
    return typed_table(name, table.schema, lambda: table.to_batches(batch_rows(table.num_columns)))


def open_columns(columns: Mapping[Any, Any], name: str = "the input") -> RawTable:
    """A list of cells per column, or one cell each."""
    if not all(map(_is_sequence, columns.values())):
        columns = {column: [cell] for column, cell in columns.items()}
    if len({len(cells) for cells in columns.values()}) > 1:
        raise InputError(f"The columns of {name} differ in length. Give each one cell per row.")
    cells = [_list_cells(own) for own in columns.values()]
    return open_frame(pa.Table.from_arrays(cells, [*map(str, columns)]), name)


def _is_sequence(value: Any) -> bool:
    is_scalar = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return hasattr(value, "__len__") and not is_scalar


def _list_cells(values: Any) -> Cells:
    if hasattr(values, "iloc"):
        return _series_cells(values)
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return pa.array(values)
    # DataFrame.to_dict gives each column as a dict by row.
    return from_values(list(values.values() if isinstance(values, Mapping) else values))


def _series_cells(series: Any) -> Cells:
    values = getattr(series.dtype, "categories", series)
    if values.dtype.name.startswith(("interval", "period")):
        series = series.map(str, na_action="ignore").astype("category")
    if series.dtype == object:
        from pandas.api.types import infer_dtype

        if infer_dtype(series) != "string":
            return from_values(series.tolist())
    try:
        # NumPy's own types convert several times faster without their pandas wrapper.
        is_plain = isinstance(series.dtype, np.dtype)
        return pa.array(series.to_numpy() if is_plain else series, from_pandas=True)
    except (pa.ArrowException, TypeError):
        return from_values(series.tolist())


def typed_table(
    name: str, schema: pa.Schema, batches: Callable[[], Iterable[pa.RecordBatch]]
) -> RawTable:
    def read() -> Iterator[Rows]:
        return numbered([*map(_plain, batch.columns)] for batch in batches())

    categories = {i for i, kind in enumerate(schema.types) if pa.types.is_dictionary(kind)}
    names = column_names(name, schema.names)
    return RawTable(name, names, read, is_typed=True, categories=categories)


def _plain(cells: Cells) -> Cells:
    """The cells in one of the few types that the rest of the reader knows."""
    types, kind = pa.types, cells.type
    if types.is_dictionary(kind):
        return _plain(cells.dictionary).take(cells.indices)
    if types.is_string_view(kind) or types.is_large_string(kind) or types.is_null(kind):
        return cells.cast(pa.string())
    if types.is_float16(kind):
        return cells.cast(pa.float32())
    binary = (types.is_binary, types.is_large_binary, types.is_fixed_size_binary)
    if any(check(kind) for check in (*binary, types.is_binary_view)):
        return from_values([_decoded(cell) for cell in cells.to_pylist()])
    if isinstance(kind, pa.BaseExtensionType) or types.is_interval(kind):
        return from_values([None if cell is None else str(cell) for cell in cells.to_pylist()])
    return cells


def _decoded(cell: bytes | None) -> str | None:
    return None if cell is None else cell.decode(errors="backslashreplace")
