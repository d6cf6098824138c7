"""CSV and its relatives, in any usual separator and encoding."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from kerasmlp.data.tables.header import HEAD_ROWS, find_header, regularity
from kerasmlp.data.tables.raw import Cells, Table, byte_stream, column_names
from kerasmlp.errors import InputError

BLOCK_BYTES = 2 * 2**20
DELIMITERS = "\t;|,"  # in order of precedence: a comma may also be a decimal mark
# What Excel saves, with one code page per script: a free guess mixes up the Latin ones.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251", "cp932", "gbk"]


def open_delimited(path: Path) -> Table:
    encoding = _encoding(path)
    with io.TextIOWrapper(byte_stream(path), encoding, newline="") as text:
        head = text.read(2**20).removeprefix("\ufeff")
        head += text.readline(2**20)
    if re.match(r"\s*<(!doctype|html|\?xml)", head, re.I):
        raise InputError(f"{path} is an HTML page, probably from a failed download. Get it again.")

    def rows_by(delimiter: str) -> list[list[str]]:
        reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter)
        return list(islice(reader, HEAD_ROWS))

    csv.field_size_limit(max(csv.field_size_limit(), BLOCK_BYTES))
    delimiter = max(DELIMITERS, key=lambda delimiter: regularity(rows_by(delimiter)))
    rows = rows_by(delimiter)
    header, skipped, width = find_header(str(path), rows)
    names = column_names(str(path), header or [""] * width)

    def read() -> Iterator[Sequence[Cells]]:
        return _one_ahead(_csv_batches(path, encoding, delimiter, width, rows[:skipped]))

    return Table(str(path), names, bool(header), skipped + 1, read, delimiter)


def _encoding(path: Path) -> str:
    with byte_stream(path) as stream:
        blocks = iter(lambda: stream.read(BLOCK_BYTES), b"")
        telling = next((block for block in blocks if not block.isascii()), b"")
    # Whole lines, so that the sample cuts no character in two.
    if len(telling) == BLOCK_BYTES and b"\0" not in telling:
        telling = b"\n".join(line for line in telling.split(b"\n")[1:-1] if not line.isascii())
    match = charset_normalizer.from_bytes(telling, cp_isolation=ENCODINGS).best()
    if match is None:
        raise UnicodeError
    return match.encoding


def _csv_batches(
    path: Path, encoding: str, delimiter: str, width: int, above: list[list[str]]
) -> Iterator[Sequence[Cells]]:
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(f" \t{delimiter}"):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(index) for index in range(width)]
    # Arrow skips lines, and a quoted title or heading may span several.
    lines = len(above) + sum(len(re.findall(r"\r\n|\r|\n", cell)) for row in above for cell in row)
    try:
        with byte_stream(path) as stream:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=BLOCK_BYTES,
                    skip_rows=lines,
                    column_names=names,
                    encoding=encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_ragged,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ):
                yield batch.columns
    except pa.ArrowInvalid as error:
        if ragged:
            row = ragged[0]
            raise InputError(
                f"{path}: row {row.number} has {row.actual_columns} cells, and the others have "
                f"{width}: {row.text[:60]!r}. Mend or remove it; a cell that holds "
                f"{delimiter!r} needs quotes."
            ) from None
        if "Empty CSV" not in str(error) and "Could not skip" not in str(error):
            raise


def _one_ahead(batches: Iterator[Sequence[Cells]]) -> Iterator[Sequence[Cells]]:
    """Split the next block of text on another core while the caller converts this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
