"""Reading cells as lengths of time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kerasmlp.data.tables.cells import BadCell, Cells, filled, matches, to_mask, to_numpy

_NANOSECONDS = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0}
_DAYS = r"(?P<days>-?\d+) days?,?"
_CLOCK = r"(?P<sign>[-+]?)(?P<hours>\d+):(?P<minutes>\d\d):(?P<seconds>\d\d(?:\.\d+)?)"
DURATION = rf"^{_DAYS} {_CLOCK}$"  # as pandas writes one; 1:30:00 alone may be a time of day


def read_durations(cells: Cells, unit: str) -> np.ndarray:
    """Floats in `unit`, NaN where empty."""
    if pa.types.is_duration(cells.type):
        counts = to_numpy(cells.cast(pa.int64()), np.float64)
        return counts * (_NANOSECONDS[cells.type.unit] / _NANOSECONDS[unit])
    text = filled(cells)
    pattern = rf"^(?:{_DAYS})? ?(?:{_CLOCK})?$"
    if (wrong := to_mask(text.is_valid()) & ~matches(text, pattern)).any():
        raise BadCell(wrong.argmax(), "is not a duration. Write it as 0 days 01:30:00")
    days, sign, hours, minutes, seconds = pc.extract_regex(text, pattern).flatten()
    clock = 3600 * _count(hours) + 60 * _count(minutes) + _count(seconds)
    total = 86_400 * _count(days) + np.where(matches(sign, "-"), -clock, clock)
    return total * (_NANOSECONDS["s"] / _NANOSECONDS[unit])


def _count(digits: Cells) -> np.ndarray:
    return to_numpy(pc.utf8_lpad(digits, 1, "0"), np.float64)
