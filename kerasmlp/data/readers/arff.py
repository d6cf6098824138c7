"""Weka's ARFF files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.io.arff import ArffError, loadarff

from kerasmlp.data.readers.frames import open_frame
from kerasmlp.data.readers.text import text_file
from kerasmlp.data.tables.raw import Hints, RawTable
from kerasmlp.errors import InputError


def open_arff(path: Path, hints: Hints) -> RawTable:
    file = text_file(path, hints.encoding)
    try:
        with file.open() as text:
            records, description = loadarff(text)
    except (ArffError, ValueError, NotImplementedError, IndexError, StopIteration) as error:
        raise InputError(
            f"{path} cannot be read as ARFF: {str(error)[:200] or 'it ends early'}. Sparse rows, "
            "string attributes and letters beyond ASCII are not read: save those as CSV."
        ) from None
    names = description.names()
    table = open_frame(pa.table([_column(records[name]) for name in names], names), str(path))
    table.categories = {i for i, kind in enumerate(description.types()) if kind == "nominal"}
    table.label = len(names) - 1  # as in Weka
    table.is_typed, table.notes = False, file.notes
    return table


def _column(values: np.ndarray) -> pa.Array:
    if values.dtype.kind == "M":
        return pa.array(values.astype("datetime64[us]"))
    if values.dtype.kind == "S":
        return pa.array(values.astype(str), mask=values == b"?")
    return pa.array(values)
