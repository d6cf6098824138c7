"""Arrays, from Python or from .npz and .npy files."""

import math
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.data.source import LabelType, Source, aligned, check_discrete, sorted_classes
from kerasmlp.errors import InputError, listed
from kerasmlp.system import require_memory

_LABEL_TYPES: dict[str, LabelType] = {"b": "boolean", "i": "integer", "u": "integer", "f": "float"}


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an .npz by lower-case name; that of an .npy or a sparse one is `x`."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"x": loaded}
        with loaded:
            if {"format", "shape", "data"} <= set(loaded.files):
                from scipy import sparse

                return {"x": numeric_rows(sparse.load_npz(path), str(path))}
            with zipfile.ZipFile(path) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
            require_memory(3 * size, str(path), "Use fewer rows.")
            return {name.lower(): loaded[name] for name in loaded.files}
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(
            f"{path} is damaged, or holds Python objects, which are never unpickled. "
            "Save plain number or text arrays with numpy.savez."
        ) from None


def read_npz(path: Path) -> Source:
    arrays = read_arrays(path)
    layouts = [("x_train", "y_train"), ("x", "y"), ("x_test", "y_test")]
    present = [(x, y) for x, y in layouts if x in arrays or y in arrays]
    unpaired = any(name not in arrays for pair in present for name in pair)
    if not present or unpaired or {"x", "x_train"} <= arrays.keys():
        raise InputError(
            f"{path} holds {listed(arrays) or 'nothing'}. It needs x and y, or x_train and "
            "y_train, with x_test and y_test if there is a test split."
        )
    source = from_arrays(str(path), *[(arrays[x], arrays[y]) for x, y in present])
    if unused := arrays.keys() - {name for pair in present for name in pair}:
        source.notes.append(f"Not used from {path.name}: {listed(sorted(unused))}")
    return source


def from_arrays(
    name: str, *splits: tuple[Any, Any], class_names: Sequence[str] | None = None
) -> Source:
    """A source from (inputs, labels) for training and, optionally, for testing."""
    inputs = [numeric_rows(x, name) for x, _ in splits]
    labels = [label_vector(y, name) for _, y in splits]
    for x, y in zip(inputs, labels, strict=True):
        if len(x) != len(y) or not len(x):
            raise InputError(f"{name} has {len(x):,} inputs and {len(y):,} labels. Give one each.")
        if x.shape[1:] != inputs[0].shape[1:]:
            raise InputError(
                f"{name}: test inputs have shape {x.shape[1:]}, but training inputs "
                f"{inputs[0].shape[1:]}. They must match."
            )
    x = aligned(*inputs) if len(inputs) > 1 else inputs[0]
    if x.ndim == 4 and x.shape[-1] == 1:
        x = x[..., 0]
    x = x.astype(_storage_type(x), copy=False)
    if x.shape[1:] == (784,) and x.dtype == np.uint8:
        x = x.reshape(-1, 28, 28)
    y = np.concatenate(labels)
    source = Source(name, aligned(x), y, [], own_test_rows=len(x) - len(inputs[0]))
    if class_names:
        source.labels, source.classes = y.astype(np.int32), list(class_names)
    else:
        source.labels, source.classes = encode_labels(y, name)
        source.label_type = _LABEL_TYPES.get(y.dtype.kind, "text")
    return source


def _storage_type(x: np.ndarray) -> type:
    if x.dtype == np.uint8 or are_pixels(x):
        return np.uint8
    is_finer = x.dtype.itemsize == 8 or (x.dtype.itemsize == 4 and x.dtype.kind != "f")
    return np.float64 if is_finer and origins(x.reshape(len(x), -1)) else np.float32


def origins(rows: np.ndarray) -> list[float]:
    """What to subtract from each input so that float32 keeps its differences; else nothing.

    Timestamps need this: near 1,700,000,000, float32 counts in steps of 128.
    """
    step = 1 + len(rows) // max(100, 2**20 // rows.shape[1])
    low, middle, high = np.quantile(rows[::step].astype(np.float64), [0.25, 0.5, 0.75], axis=0)
    blurs = (high > low) & (np.abs(middle) > 10_000 * (high - low))
    return np.where(blurs, middle, 0).tolist() if blurs.any() else []


def are_pixels(x: np.ndarray) -> bool:
    if not x.size or (x.ndim == 2 and x.shape[1] != 784):
        return False
    return bool(x.min() >= 0 and 1 < x.max() <= 255 and (x.astype(np.uint8) == x).all())


def numeric_rows(values: Any, name: str) -> np.ndarray:
    """An array of finite numbers with a row per example."""
    if hasattr(values, "toarray"):  # a SciPy sparse matrix
        size = math.prod(values.shape) * (values.dtype.itemsize + 4)
        require_memory(size, f"{name}, with its zeros filled in,", "Use fewer rows or columns.")
        values = values.toarray()
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values. Fill them in; a table may have empty cells.")
    try:
        x = np.asarray(values)
        if x.dtype.kind not in "biuf":
            x = x.astype(np.float64, casting="unsafe" if x.dtype == object else "safe")
    except (ValueError, TypeError):
        raise InputError(
            f"{name}: inputs must be numbers in rows of equal length. For text, use a table."
        ) from None
    if x.ndim < 2:
        x = x.reshape(-1, 1)
    if not math.prod(x.shape[1:]):
        raise InputError(f"{name}: inputs have shape {x.shape}, so a row holds no values.")
    largest = np.finfo(np.float32).max
    if x.dtype.kind == "f" and x.size and not (-largest <= x.min() and x.max() <= largest):
        flat = x.reshape(len(x), -1)
        row, column = np.argwhere(~(np.abs(flat) <= largest))[0]
        raise InputError(
            f"{name}: row {row}, column {column} (counted from 0) is {flat[row, column]}. "
            "Arrays must be finite; a table may have empty cells."
        )
    return x


def label_vector(values: Any, name: str) -> np.ndarray:
    """Flat labels, from flat ones, a column or one-hot rows."""
    y = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)
    if y.ndim != 1:
        raise InputError(f"{name}: labels have shape {y.shape}. Give one label per row.")
    if y.dtype.kind in "OS":
        y = _plain_labels(y.tolist(), name)
    if y.dtype.kind in "fU":
        missing = ~np.isfinite(y) if y.dtype.kind == "f" else y == ""
        if missing.any():
            raise InputError(
                f"{name}: row {missing.argmax()} (counted from 0) has no label. "
                "Label it or remove it."
            )
    return y


def _plain_labels(labels: list[Any], name: str) -> np.ndarray:
    """Python objects as numbers or booleans where all are, else as text with "" for none."""
    if all(isinstance(label, int | float | np.number | np.bool_) for label in labels):
        numbers = np.array(labels)
        if numbers.dtype != object:
            return numbers
    absent = ("None", "nan", "<NA>", "NaT")
    try:
        return np.array(["" if repr(label) in absent else label_text(label) for label in labels])
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name}: the label {error.object!r} is not UTF-8. Give the labels as text, such as "
            "numpy.char.decode(y, 'cp1252')."
        ) from None


def label_text(label: Any) -> str:
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return label.decode() if isinstance(label, bytes) else str(label)


def encode_labels(labels: np.ndarray, name: str) -> tuple[np.ndarray, list[str]]:
    values, codes = np.unique(labels, return_inverse=True)
    names = [label_text(value) for value in values]
    if labels.dtype.kind == "f" or len(names) > len(labels) / 2:
        check_discrete(names, len(labels), f"{name}: the label", "Group it into classes first.")
    return sorted_classes(codes, names)
