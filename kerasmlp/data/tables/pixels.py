"""Tables whose columns spell out an image or an array."""

import math
import re
from collections.abc import Sequence

import numpy as np

from kerasmlp.data.selection import ID_NAME
from kerasmlp.data.source import Column, Source, aligned_empty, natural_key
from kerasmlp.data.tables.cells import trimmed
from kerasmlp.data.tables.raw import RawTable
from kerasmlp.errors import listed

_PIXEL_NAME = re.compile(r"(?i)(pixel|pix|px)[ _.-]?\d+|\d+x\d+")
_NUMBERED = re.compile(r"(\D*)(\d+)(x\d+)?")


def label_beside_pixels(table: RawTable) -> int | None:
    """Of 785 columns, the first or the last: a corner pixel is nearly always 0, a label seldom."""
    if len(table.columns) != 785 or not all(map(_NUMBERED.fullmatch, table.columns[1:-1])):
        return None
    for _, cells in table.batches():
        first, last = (trimmed(own).to_pylist().count("0") for own in (cells[0], cells[-1]))
        return 0 if first <= last else 784
    return 0


def numbered_columns(names: Sequence[str], count: int) -> list[str]:
    """`count` columns that are numbered like x0, x1 and x2, in that order; else none."""
    if len(pixels := [name for name in names if _PIXEL_NAME.fullmatch(name)]) == count:
        return sorted(pixels, key=natural_key)
    found = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    numbers = [int(match[2]) for match in found]
    # The digits in pm25, no2 and o3 say nothing of an order.
    if len(found) != count or len({match[1].lower() for match in found}) > 1:
        return []
    if min(numbers) > 2 or max(numbers) > count + 1:
        return []
    return sorted((match[0] for match in found), key=natural_key)


def recognise_pixels(source: Source, columns: Sequence[Column], has_header: bool) -> None:
    """Where the columns are the pixels of square gray images, make those the source's inputs."""
    by_name = {column.name: column for column in columns}
    count = sum(bool(_PIXEL_NAME.fullmatch(name)) for name in by_name) or 784
    side = math.isqrt(count)
    names = numbered_columns(list(by_name), count) if side >= 8 and side**2 == count else []
    others = sorted(by_name.keys() - set(names))
    if not names or any(not ID_NAME.search(name) and name != "column_1" for name in others):
        return
    pixels = [by_name[name] for name in names]
    if any(column.kind != "number" or np.isnan(column.values).any() for column in pixels):
        return
    are_bytes = max(column.values.max() for column in pixels) > 1 and all(
        (column.values.clip(0, 255).round() == column.values).all() for column in pixels
    )
    images = aligned_empty((len(source.labels), count), np.uint8 if are_bytes else np.float32)
    for start in range(0, len(images), 1024):
        rows = slice(start, start + 1024)
        images[rows] = np.stack([column.values[rows] for column in pixels]).T
    source.inputs = images.reshape(-1, side, side)
    source.pixel_columns = names if has_header else []
    source.notes.append(f"Read {count} columns as the pixels of {side} x {side} images")
    if others:
        source.notes.append(f"Left out, since it is no pixel: {listed(others)}")
