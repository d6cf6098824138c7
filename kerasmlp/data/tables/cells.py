"""A column's cells as an Arrow array, and the ways into and out of it.

`pa.array`, `to_numpy` and Python scalars in Arrow's functions all import pandas, which takes longer
than a whole prediction. The functions here do without them.
"""

import datetime
import numbers
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kerasmlp.data.spelling import EMPTY

Cells: TypeAlias = pa.Array

SHEET_ERROR = r"^(#{3,}|#\pL[\pL/0]*[!?]|Err:\d+)$"  # ####, #REF!, #DIV/0!, #WERT!


class BadCell(Exception):
    def __init__(self, index: int | np.integer, problem: str) -> None:
        self.index, self.problem = int(index), problem


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type))


def is_numeric(cells: Cells) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(check(cells.type) for check in checks)


def from_texts(texts: Sequence[str]) -> Cells:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


_EMPTY_CELLS = from_texts(EMPTY)


def from_numbers(values: np.ndarray) -> Cells:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_values(values: Sequence[Any]) -> Cells:
    """Cells from Python objects, which may be of mixed types."""
    present = [None if _is_missing(value) else value for value in values]
    types = {type(value) for value in present if value is not None}
    are_numbers = all(issubclass(own, numbers.Real) and own is not bool for own in types)
    if types and types != {str} and (len(types) == 1 or are_numbers):
        try:
            return pa.array(present)
        except (pa.ArrowException, OverflowError, TypeError):
            pass  # such as intervals, which Arrow has no type for
    return from_texts(["" if value is None else _unmistakable(value) for value in present])


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value
    return value is None or str(value) in ("nan", "NaT", "<NA>")


def _unmistakable(value: Any) -> str:
    """A value as text that no decimal mark or unit of the training file can bend."""
    if isinstance(value, datetime.timedelta):
        rest = value - datetime.timedelta(value.days)
        return f"{value.days} days {datetime.timedelta(seconds=rest.total_seconds())}"
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    if isinstance(value, numbers.Number) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text):
        return text + "0"
    return text


def to_numpy(cells: Cells, dtype: Any, empty: float = np.nan) -> np.ndarray:
    cells = cells.cast(pa.from_numpy_dtype(dtype), safe=False)
    if not len(cells):
        return np.empty(0, dtype)
    values = np.frombuffer(cells.buffers()[1], dtype, cells.offset + len(cells))[cells.offset :]
    return np.where(to_mask(cells.is_valid()), values, empty) if cells.null_count else values


def to_mask(flags: Cells) -> np.ndarray:
    return to_numpy(flags, np.uint8, empty=0).astype(bool)


def matches(cells: Cells, pattern: str) -> np.ndarray:
    return to_mask(pc.match_substring_regex(cells, pattern))


def may_hold(text: Cells, signs: str) -> bool:
    """False where no cell holds one of these ASCII signs. Bytes are searched faster than cells."""
    _, offsets, data = text.buffers()
    if data is None or not len(text):
        return False
    ends = np.frombuffer(offsets, np.int32, text.offset + len(text) + 1)
    content = data[ends[text.offset] : ends[-1]].to_pybytes()
    return any(sign in content for sign in signs.encode())


def trimmed(cells: Cells) -> Cells:
    """The cells as text, without padding."""
    if pa.types.is_nested(cells.type):
        raise BadCell(0, "holds a list or a record. Spread it over columns, or add it to data.drop")
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    if pc.starts_with(text, '"').true_count:
        # Quotes that follow padding are left in place by the CSV reader.
        return pc.replace_substring_regex(text, r'^"(.*)"$', r"\1")
    return text


def filled(cells: Cells) -> Cells:
    """Trimmed text, null where the cell is empty or says that it is."""
    text = trimmed(cells)
    is_empty = pc.is_in(pc.ascii_lower(text), _EMPTY_CELLS)
    return pc.if_else(is_empty, pa.nulls(len(text), text.type), text)


def distinct(cells: Cells | pa.ChunkedArray) -> tuple[Cells, np.ndarray]:
    """The different cells in order of appearance, and each cell's place there; -1 for null."""
    if pa.types.is_nested(cells.type):
        trimmed(cells)
    encoded = cells.dictionary_encode()
    chunks = encoded.chunks if isinstance(encoded, pa.ChunkedArray) else [encoded]
    places = [to_numpy(chunk.indices, np.int32, empty=-1) for chunk in chunks]
    return chunks[-1].dictionary, np.concatenate(places)
