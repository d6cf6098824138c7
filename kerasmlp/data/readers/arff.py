"""Weka's ARFF files.

SciPy reads the declarations. Its reader of rows ignores surplus cells and takes the quoting from
the first row alone, so the rows go through the csv module.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.io.arff import ArffError, MetaData, loadarff

from kerasmlp.data.readers.text import TextFile, text_file
from kerasmlp.data.tables.cells import from_texts
from kerasmlp.data.tables.raw import Hints, RawTable, Rows, batch_rows, column_names
from kerasmlp.errors import InputError


def open_arff(path: Path, hints: Hints) -> RawTable:
    file = text_file(path, hints.encoding)
    declared, above = _declarations(file)
    types = declared.types()
    return RawTable(
        str(path),
        column_names(str(path), [name.strip("'\"") for name in declared.names()]),
        lambda: _batches(file, len(types), above),
        first_row=above + 1,
        delimiter=",",
        decimal=".",
        encoding=file.code_page,
        notes=file.notes,
        categories={index for index, kind in enumerate(types) if kind == "nominal"},
        label=len(types) - 1,  # as in Weka
    )


def _declarations(file: TextFile) -> tuple[MetaData, int]:
    """The attributes, and the number of lines down to @data."""
    lines = []
    with file.open() as text:
        for line in text:
            # SciPy refuses string attributes, which are categories here anyway.
            lines.append(re.sub(r"(?i)\sstring$", " {any}", line.strip()))
            if lines[-1].lower().startswith("@data"):
                break
        else:
            raise InputError(f"{file.path} has no @data line, so it is no ARFF file. Get it again.")
    try:
        return loadarff(io.StringIO("\n".join(lines)))[1], len(lines)
    except (ArffError, ValueError, NotImplementedError) as error:
        raise InputError(f"{file.path} cannot be read as ARFF: {error}. Save it as CSV.") from None


def _batches(file: TextFile, width: int, above: int) -> Iterator[Rows]:
    with file.open() as text:
        lines = ((number, line.strip()) for number, line in enumerate(text, 1) if number > above)
        data = ((number, line) for number, line in lines if line and not line.startswith("%"))
        while part := list(islice(data, batch_rows(4 * width))):
            rows = [_cells(file.path, number, line, width) for number, line in part]
            cells = [from_texts(column) for column in zip(*rows, strict=True)]
            yield Rows(np.array([number for number, _ in part]), cells)


def _cells(path: Path, number: int, line: str, width: int) -> list[str]:
    if line.startswith("{"):
        raise InputError(f"{path}: row {number} is sparse. Save the table as CSV, or as libsvm.")
    quote = '"' if '"' in line.partition("'")[0] else "'"
    (cells,) = csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True)
    if len(cells) < width or any(cell.strip() for cell in cells[width:]):
        raise InputError(
            f"{path}: row {number} has {len(cells)} cells, and {width} attributes are declared. "
            "Mend or remove it."
        )
    return ["" if cell == "?" else cell for cell in cells[:width]]
