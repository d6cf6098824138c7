"""Labelled rows as a reader found them, before any split or statistic."""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from kerasmlp.data.spelling import Spelling, TableForm
from kerasmlp.errors import InputError

MAX_CLASSES = 10_000

LabelType = Literal["text", "integer", "float", "boolean"]


@dataclass
class Column:
    """One parsed table column.

    Numbers, booleans, durations and dates (days since 1970) are floats, NaN where empty.
    A category is an index into `levels`, with -1 for an empty cell.
    """

    name: str
    kind: str
    values: np.ndarray
    levels: list[str] = field(default_factory=list)
    spelling: Spelling | None = None


@dataclass
class Source:
    name: str
    inputs: np.ndarray | list[Column]
    labels: np.ndarray  # indices into `classes`
    classes: list[str]
    own_test_rows: int = 0  # the last rows, where the source has a test split
    label_name: str | None = None
    pixel_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    groups: np.ndarray | None = None  # per row, under data.group: a number for its value
    times: np.ndarray | None = None  # per row, under data.time: float64, later is larger
    label_type: LabelType | None = None  # None: integers where every class is one, else text
    gray_range: tuple[float, float] | None = None  # black and white of pictures deeper than 8 bits
    row_weights: np.ndarray | None = None  # how much each row counts in training
    table: TableForm | None = None
    class_keys: list[str] | None = None  # what identifies the classes, where not their names

    @cached_property
    def has_pixels(self) -> bool:
        """Whether the inputs are 0-255 pixels. Flags, counts and codes are also saved as bytes."""
        x = self.inputs
        if not isinstance(x, np.ndarray) or x.dtype != np.uint8:
            return False
        return (x.ndim > 2 or x.shape[1] >= 64) and int(x.max()) >= 64

    @cached_property
    def labels_hash(self) -> str:
        classes = self.class_keys or self.classes
        digest = hashlib.sha256(repr((classes, self.own_test_rows)).encode())
        digest.update(np.ascontiguousarray(self.labels, np.int32).data)
        # They decide the splits, so runs that differ in them share no rows.
        for name, values in (("groups", self.groups), ("times", self.times)):
            if values is not None:
                digest.update(name.encode() + values.tobytes())
        return digest.hexdigest()

    @cached_property
    def hash(self) -> str:
        digest = hashlib.sha256(self.labels_hash.encode())
        if isinstance(self.inputs, np.ndarray):
            stored = np.float32 if self.inputs.dtype == np.float64 else None  # as in format 1
            digest.update(np.ascontiguousarray(self.inputs, stored).data)
        else:
            for column in self.inputs:
                digest.update(repr((column.name, column.levels)).encode())
                digest.update(np.ascontiguousarray(column.values).data)
        return digest.hexdigest()


def natural_key(text: str) -> list[tuple[float, str]]:
    """Sorts `fc2` before `fc10`, and -1 before 1."""
    if re.fullmatch(r"-?\d{1,18}(\.\d+)?", text):
        return [(float(text), "")]
    parts = re.findall(r"(\d{1,18})|(\D+)", text)
    return [(int(digits), "") if digits else (np.inf, rest) for digits, rest in parts]


def sorted_classes(codes: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Renumber labels so that the classes are distinct and in natural order."""
    classes = sorted(set(names), key=lambda name: (natural_key(name), name))
    index = {name: position for position, name in enumerate(classes)}
    return np.array([index[name] for name in names], np.int32)[codes], classes


def check_discrete(names: Sequence[str], rows: int, where: str, fix: str) -> None:
    """Refuse labels that are measurements or identifiers."""
    numbers = [name for name in names if re.fullmatch(r"-?[\d.,]+(e[-+]?\d+)?", name)]
    numeric = len(numbers) == len(names)
    fractional = numeric and not all(re.fullmatch(r"-?\d+", name) for name in numbers)
    scarce = len(names) > rows / (5 if numeric else 2)
    if (len(names) > 20 and (fractional or scarce)) or (fractional and scarce and len(names) > 5):
        raise InputError(
            f"{where} has {len(names):,} different values in {rows:,} rows, so it looks "
            f"{'continuous' if numeric else 'like an identifier'}, not like classes. {fix}"
        )


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array on a 64-byte boundary, which TensorFlow can use without a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(size + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype).reshape(shape)


def aligned(*parts: np.ndarray) -> np.ndarray:
    """The parts joined in an array that TensorFlow can share. One that it can is not copied."""
    first = parts[0]
    if len(parts) == 1 and first.flags.carray and first.ctypes.data % 64 == 0:
        return first
    shape = (sum(map(len, parts)), *first.shape[1:])
    return np.concatenate(parts, out=aligned_empty(shape, np.result_type(*parts)))
