"""A range of numbers that a search draws a setting from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kerasmlp.config.schema import lookup
from kerasmlp.config.settings import MAPPINGS, validate
from kerasmlp.errors import InputError

# They choose the rows or the luck of a run. A search over them would find only easy rows.
ROW_KEYS = (
    "seed", "data.fold", "data.folds", "data.test", "data.test_seed", "data.validation",
    "data.validation_from",
)  # fmt: skip


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool = False
    is_whole: bool = False

    def value(self, drawn: float) -> float:
        """Short enough to type again."""
        if self.is_whole:
            return int(drawn)
        digits = 4 + max(0, round(math.log10(self._size / (self.high - self.low))))
        return min(max(float(f"{drawn:.{digits}g}"), self.low), self.high)

    @property
    def _size(self) -> float:
        return max(abs(self.low), abs(self.high))


def read_range(key: str, written: Mapping[Any, Any]) -> Range:
    low, high, log = written.get("low", ""), written.get("high", ""), written.get("log", False)
    are_numbers = all(type(end) in (int, float) and math.isfinite(end) for end in (low, high))
    if written.keys() - {"low", "high", "log"} or not are_numbers or not isinstance(log, bool):
        raise InputError(
            f"sweep.{key} should be a list, or a range of numbers such as "
            "{low: 0.001, high: 0.1, log: true}."
        )
    if key in ROW_KEYS:
        raise InputError(f"sweep.{key} cannot be a range, since it has no best value. Give a list.")
    if low >= high:
        raise InputError(f"sweep.{key} has low {low} and high {high}. Give a low below the high.")
    if log and low <= 0:
        raise InputError(f"sweep.{key} has log: true, so its low must be above 0.")
    if key.startswith(MAPPINGS):
        return Range(low, high, log)
    # The schema knows which keys count things.
    taken = lookup(validate({key: low}).model_dump(), key)
    if isinstance(taken, tuple):
        taken = taken[0]
    if type(taken) not in (int, float):
        raise InputError(f"sweep.{key} takes no number, so it cannot be a range. Give a list.")
    return Range(low, high, log, is_whole=isinstance(taken, int))
