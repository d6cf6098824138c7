"""CSV and its relatives: cells between commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from kerasmlp.data.readers.quotes import check_quotes
from kerasmlp.data.readers.text import TextFile, byte_stream, text_file
from kerasmlp.data.spelling import name_key
from kerasmlp.data.tables.cells import from_texts
from kerasmlp.data.tables.header import HEAD_ROWS, TextRows, find_head
from kerasmlp.data.tables.raw import Hints, RawTable, Rows, batch_rows, without_blank_rows
from kerasmlp.errors import InputError

BLOCK_BYTES = 2 * 2**20
BLOCK_BYTES_PER_COLUMN = 2048  # or a wide table's time would be spent per batch and column
DELIMITERS = "\t;|,"  # in order of precedence: a comma may also be a decimal mark
SPACES = " "


def open_delimited(path: Path, hints: Hints) -> RawTable:
    file = text_file(path, hints.encoding)
    with file.open(newline="") as text:
        head = text.read(2**20) + text.readline(2**20)
    if re.match(r"\s*<(!doctype|html|\?xml)", head, re.IGNORECASE):
        raise InputError(f"{path} is an HTML page, probably from a failed download. Get it again.")
    csv.field_size_limit(max(csv.field_size_limit(), 2 * len(head)))
    delimiter = _delimiter(head, hints.names)
    rows = _head_rows(head, delimiter)
    found = find_head(str(path), rows, hints, is_quoted=head.startswith('"'))
    width, above = len(found.columns), rows[: found.rows_above]

    def read() -> Iterator[Rows]:
        if delimiter == SPACES:
            return _spaced_batches(file, width, len(above))
        return _one_ahead(_csv_batches(file, delimiter, width, above))

    return RawTable(
        str(path),
        found.columns,
        read,
        found.has_header,
        first_row=len(above) + 1,
        delimiter=delimiter,
        encoding=file.code_page,
        notes=file.notes + found.notes,
        row_names=found.row_names,
    )


def _head_rows(head: str, delimiter: str) -> list[list[str]]:
    lines = io.StringIO(head, newline="")
    if delimiter == SPACES:
        # numpy.savetxt puts a hash before the header.
        return [_words(line.removeprefix("# ")) for line in islice(lines, HEAD_ROWS)]
    return list(islice(csv.reader(lines, delimiter=delimiter), HEAD_ROWS))


def _regularity(rows: TextRows) -> float:
    """The share of rows that have the usual number of cells, where that is more than one."""
    widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
    several = [count for width, count in widths.items() if width > 1]
    return max(several, default=0) / (widths.total() or 1)


def _delimiter(head: str, names: Sequence[str]) -> str:
    first_line = head.lstrip().partition("\n")[0].strip('"\r ')
    if [name_key(first_line)] == [name_key(name) for name in names]:
        return "\t"  # a single column, whose commas and spaces belong to its cells
    rows = {delimiter: _head_rows(head, delimiter) for delimiter in DELIMITERS + SPACES}
    shares = {delimiter: _regularity(own) for delimiter, own in rows.items()}
    best = max(DELIMITERS, key=shares.__getitem__)
    # Spaces are in titles and in cells too, so they separate only where nothing else explains it.
    if shares[best] < 0.5:
        return SPACES if shares[SPACES] >= 0.5 else best
    if shares[SPACES] < shares[best] or shares[SPACES] < 0.9:
        return best
    last_row = next(row for row in reversed(rows[best]) if len(row) > 1)
    has_runs = any(re.fullmatch(r"\s*([-+\d.e]+\s+){2,}[-+\d.e]+\s*", cell) for cell in last_row)
    are_tabs_padding = best == "\t" and shares[SPACES] == 1 > shares[best]
    return SPACES if are_tabs_padding or (best == "\t" and has_runs) else best


def _words(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    spaced = line.replace("\t", " ").strip()
    return next(csv.reader([spaced], delimiter=" ", skipinitialspace=True))


def _spaced_batches(file: TextFile, width: int, above: int) -> Iterator[Rows]:
    with file.open() as text:
        lines = ((n, line) for n, line in enumerate(text, 1) if n > above and line.strip())
        while part := list(islice(lines, batch_rows(4 * width))):
            rows = [_words(line) for _, line in part]
            for (number, line), row in zip(part, rows, strict=True):
                if len(row) != width:
                    raise _ragged(file.path, number, len(row), width, line.strip(), SPACES)
            cells = [from_texts(column) for column in zip(*rows, strict=True)]
            yield Rows(np.array([number for number, _ in part]), cells)


def _ragged(path: Path, row: int, cells: int, width: int, text: str, delimiter: str) -> InputError:
    fix = f"Mend or remove it; a cell that holds {delimiter!r} needs quotes."
    if text.count('"') % 2 or re.search(r"[\r\n].", text):
        fix = "A quote there is probably never closed: close it or remove it."
    return InputError(
        f"{path}: row {row} has {cells} cells, and the others have {width}: {text[:60]!r}. {fix}"
    )


def _csv_batches(file: TextFile, delimiter: str, width: int, above: TextRows) -> Iterator[Rows]:
    ragged, blank = [], []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(f" \t\x1a{delimiter}"):
            blank.append(row.number)
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(index) for index in range(width)]
    # Arrow skips lines, and a quoted title or heading may span several.
    breaks = sum(len(re.findall(r"\r\n|\r|\n", cell)) for row in above for cell in row)
    reading = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=max(BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * width),
        skip_rows=len(above) + breaks,
        column_names=names,
        encoding=file.encoding,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=on_ragged,
    )
    converting = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        check_utf8=False,  # text_file did
    )
    start = len(above) + 1
    try:
        with byte_stream(file.path) as stream:
            for batch in pyarrow.csv.open_csv(stream, reading, parsing, converting):
                skipped = [number - breaks for number in blank if number - breaks >= start]
                numbers = np.arange(start, start + len(batch) + len(skipped))
                rows = Rows(numbers[~np.isin(numbers, skipped)][: len(batch)], batch.columns)
                start = rows.numbers[-1] + 1 if len(batch) else start
                check_quotes(str(file.path), rows, delimiter)
                yield without_blank_rows(rows)
    except pa.ArrowInvalid as error:
        if ragged:
            row = ragged[0]
            cells = row.actual_columns
            raise _ragged(
                file.path, row.number - breaks, cells, width, row.text, delimiter
            ) from None
        if "straddl" in str(error):
            raise InputError(
                f"{file.path}: row {start} or one soon after runs on for megabytes. "
                "A quote there is probably never closed: close it or remove it."
            ) from None
        if "Empty CSV" not in str(error) and "Could not skip" not in str(error):
            raise


def _one_ahead(batches: Iterator[Rows]) -> Iterator[Rows]:
    """Split the next block of text on another core while the caller converts this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
