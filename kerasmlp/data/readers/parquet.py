"""Parquet: one file, or a folder of them, which may be partitioned by a column."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from kerasmlp.data.readers.frames import typed_table
from kerasmlp.data.readers.text import seekable
from kerasmlp.data.tables.raw import RawTable, batch_rows


def open_parquet(path: Path) -> RawTable:
    if path.is_dir():
        return _open_folder(path)
    file = pyarrow.parquet.ParquetFile(seekable(path), pre_buffer=False, buffer_size=2**16)
    schema = _without_index(file.schema_arrow)
    rows = batch_rows(len(schema))
    table = typed_table(str(path), schema, lambda: file.iter_batches(rows, columns=schema.names))
    table.categories |= _categoricals(schema)
    return table


def _open_folder(path: Path) -> RawTable:
    import pyarrow.dataset

    parts = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    schema = _without_index(parts.schema)
    rows = batch_rows(len(schema))
    table = typed_table(
        str(path), schema, lambda: parts.to_batches(columns=schema.names, batch_size=rows)
    )
    table.categories |= _categoricals(schema)
    return table


def _without_index(schema: pa.Schema) -> pa.Schema:
    kept = [field for field in schema if not field.name.startswith("__index_level_")]
    return pa.schema(kept, schema.metadata)


def _categoricals(schema: pa.Schema) -> set[int]:
    """Parquet stores a pandas Categorical of numbers as plain numbers, with a remark."""
    described = (schema.pandas_metadata or {}).get("columns", [])
    names = {own.get("field_name") for own in described if own["pandas_type"] == "categorical"}
    return {index for index, name in enumerate(schema.names) if name in names}
