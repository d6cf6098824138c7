"""From `data.source` to labelled rows, each distinct source read once."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.config.data_section import Data
from kerasmlp.config.values import MEMORY
from kerasmlp.data.readers import arrays, idx
from kerasmlp.data.readers.formats import TABLE_SUFFIXES, format_of, is_table
from kerasmlp.data.source import Source, aligned, sorted_classes
from kerasmlp.errors import InputError, suggest

TABLE_KEYS = ("label", "drop", "columns", "group", "time", "header", "sheet", "encoding", "decimal")


class Sources:
    """Reads each distinct source of an experiment once."""

    def __init__(self, data: Any = None, test_data: Any = None) -> None:
        self._in_memory = {"source": data, "test": test_data}
        self._read: dict[str, Source] = {}

    def read(self, data: Data) -> Source:
        keys = {"source", "image_size", "archives", *TABLE_KEYS}
        key = data.model_dump_json(include=keys | {"test"} if isinstance(data.test, str) else keys)
        if key not in self._read:
            names = ["source", "test"] if isinstance(data.test, str) else ["source"]
            self._read[key] = read_source([self._item(data, name) for name in names], data)
            if data.source in ("mnist", "fashion_mnist") and Path(data.source).exists():
                note = f"This is the standard dataset. For the folder here, write ./{data.source}"
                self._read[key].notes.append(note)
        return self._read[key]

    def _item(self, data: Data, key: str) -> Any:
        if getattr(data, key) != MEMORY:
            return locate(getattr(data, key))
        if self._in_memory[key] is None:
            raise InputError(
                f"data.{key} was data in memory. Pass it again from Python, "
                f"as {'data' if key == 'source' else 'test_data'}=..., or give a path instead."
            )
        return self._in_memory[key]


def locate(name: str | os.PathLike[str]) -> str | Path:
    """A dataset's name as it is, or a path that exists."""
    if isinstance(name, str) and (name in ("mnist", "fashion_mnist") or name.startswith("tfds:")):
        return name
    path = Path(name)
    if not path.exists():
        beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = suggest(path.name, ["mnist", "fashion_mnist", *beside], otherwise="Check the path.")
        raise InputError(f"{path} does not exist. {hint}")
    return path


def read_source(items: list[Any], data: Data) -> Source:
    """Read the training data and, where there is a second item, the test data."""
    try:
        if all(map(is_table, items)):
            from kerasmlp.data.tables.assembly import read_tables

            return read_tables(items, data)
        if not is_table(items[0]):
            for key in TABLE_KEYS:
                if getattr(data, key) not in (None, (), {}):
                    raise InputError(
                        f"data.{key} is for tables, and {data.source} is none. Remove it."
                    )
        source = read_one(items[0], data)
        if len(items) == 1:
            return source
        return _with_test_rows(source, read_one(items[1], data, source))
    except OSError as error:
        raise InputError(
            f"{error.filename or data.source} cannot be read: {error.strerror or error}."
        ) from None


def read_one(item: Any, data: Data, like: Source | None = None) -> Source:
    """`like` is the training data, where this is its test data."""
    if is_table(item):
        return read_source([item], data)
    format = format_of(item)
    if format == "name":
        if item == "mnist":
            return idx.read_idx_folder(idx.MNIST, item)
        from kerasmlp.data.readers.tfds import read_tfds

        return read_tfds(item, data)
    if format == "pair":
        return arrays.from_arrays("the data in memory", (item[0], item[1]))
    if format == "folder":
        if idx.idx_files(item):
            return idx.read_idx_folder(item, str(item))
        from kerasmlp.data.readers.images import read_class_folders

        return read_class_folders(item, data.image_size, like)
    if format == "arrays":
        return arrays.read_npz(item)
    if not isinstance(item, Path):
        raise InputError("Data in memory should be a pair (x, y) or a DataFrame.")
    raise InputError(
        f"{item} is not a kind of file that kerasmlp reads. Give a table "
        f"({', '.join(TABLE_SUFFIXES)}), an .npz, a folder of IDX files or of class folders."
    )


def _with_test_rows(source: Source, test: Source) -> Source:
    """`test` replaces the source's own test split. Of a `test` that has one, that is taken."""
    if not isinstance(source.inputs, np.ndarray) or not isinstance(test.inputs, np.ndarray):
        raise InputError(f"{source.name} and {test.name} must both be tables, or neither.")
    if source.inputs.shape[1:] != test.inputs.shape[1:]:
        raise InputError(
            f"{test.name} has rows of shape {test.inputs.shape[1:]}, and {source.name} "
            f"{source.inputs.shape[1:]}. They must match."
        )
    kept, taken = slice(len(source.labels) - source.own_test_rows), slice(-test.own_test_rows, None)
    codes = np.concatenate([source.labels[kept], test.labels[taken] + len(source.classes)])
    labels, classes = sorted_classes(codes, source.classes + test.classes)
    return dataclasses.replace(
        source,
        inputs=aligned(source.inputs[kept], test.inputs[taken]),
        labels=labels,
        classes=classes,
        own_test_rows=len(test.labels[taken]),
        notes=source.notes + test.notes,
    )
