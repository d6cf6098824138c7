"""Arrays, from Python or from .npz and .npy files."""

import math
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.data.source import Source, aligned, check_discrete, sorted_classes
from kerasmlp.errors import InputError, listed
from kerasmlp.system import require_memory


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an .npz by lower-case name; that of an .npy is `x`."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"x": loaded}
        with loaded:
            size = sum(entry.file_size for entry in loaded.zip.infolist())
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
    if x.dtype != np.uint8:
        x = x.astype(np.uint8 if are_pixels(x) else np.float32, copy=False)
    if x.shape[1:] == (784,) and x.dtype == np.uint8:
        x = x.reshape(-1, 28, 28)
    y = np.concatenate(labels)
    if class_names:
        codes, classes = y.astype(np.int32), list(class_names)
    else:
        codes, classes = encode_labels(y, name)
    return Source(name, aligned(x), codes, classes, own_test_rows=len(x) - len(inputs[0]))


def are_pixels(x: np.ndarray) -> bool:
    if not x.size or (x.ndim == 2 and x.shape[1] != 784):
        return False
    return bool(x.min() >= 0 and 1 < x.max() <= 255 and (x.astype(np.uint8) == x).all())


def numeric_rows(values: Any, name: str) -> np.ndarray:
    """An array of finite numbers with a row per example."""
    try:
        x = np.asarray(values)
        if x.dtype.kind not in "biuf":
            x = x.astype(np.float32, casting="unsafe" if x.dtype == object else "safe")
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
    y = np.asarray(values)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)
    if y.ndim != 1:
        raise InputError(f"{name}: labels have shape {y.shape}. Give one label per row.")
    if y.dtype == object:
        absent = ("None", "nan", "<NA>")
        y = np.array(["" if repr(label) in absent else label_text(label) for label in y])
    if y.dtype.kind in "fU":
        missing = ~np.isfinite(y) if y.dtype.kind == "f" else y == ""
        if missing.any():
            raise InputError(
                f"{name}: row {missing.argmax()} (counted from 0) has no label. "
                "Label it or remove it."
            )
    return y


def label_text(label: Any) -> str:
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def encode_labels(labels: np.ndarray, name: str) -> tuple[np.ndarray, list[str]]:
    values, codes = np.unique(labels, return_inverse=True)
    names = [label_text(value) for value in values]
    if labels.dtype.kind == "f" or len(names) > len(labels) / 2:
        check_discrete(names, len(labels), f"{name}: the label", "Group it into classes first.")
    return sorted_classes(codes, names)
