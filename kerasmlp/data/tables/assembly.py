"""Labelled tables as a source: which column is the label, and of what kind the others are."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from kerasmlp.config.data_section import Data
from kerasmlp.data.readers.arrays import label_text, label_vector
from kerasmlp.data.readers.formats import open_table
from kerasmlp.data.recipe import CATEGORY_KINDS
from kerasmlp.data.selection import ID_NAME
from kerasmlp.data.source import (
    Column,
    Source,
    aligned_empty,
    category_key,
    check_discrete,
    name_key,
    natural_key,
    sorted_classes,
)
from kerasmlp.data.tables import cells
from kerasmlp.data.tables.columns import CellError, ColumnReader, GrowingColumn, with_keys
from kerasmlp.data.tables.raw import Table
from kerasmlp.errors import InputError, listed
from kerasmlp.system import free_memory

LABEL_NAMES = ("label", "class", "target", "y")
_PIXEL_NAME = re.compile(r"(?i)(pixel|pix|px)[ _.-]?\d+|\d+x\d+")
_NUMBERED = re.compile(r"\D*\d+(x\d+)?")


def labelled_table(item: Any, label: str | None, usual: str | None = None) -> tuple[Table, int]:
    """A table, and the place of its label column. A (DataFrame, labels) pair gets one.

    `usual` is the label's name in the training table.
    """
    if isinstance(item, tuple | list):
        table, labels = open_table(item[0]), label_vector(item[1], "the labels")
        if len(labels) != len(item[0]):
            raise InputError(f"There are {len(item[0]):,} rows and {len(labels):,} labels.")
        words = pa.array([label_text(label) for label in labels])
        features = table.read

        def read() -> Any:
            start = 0
            for batch in features():
                yield [*batch, words[start : start + len(batch[0])]]
                start += len(batch[0])

        name = str(getattr(item[1], "name", None) or "label")
        table.columns, table.read = [*table.columns, name + "_" * (name in table.columns)], read
        return table, len(table.columns) - 1
    table = open_table(item)
    if label is not None:
        return table, table.find(label, "the label")
    for names in ([name_key(usual or "")], LABEL_NAMES):
        found = [i for i, name in enumerate(table.columns) if name_key(name) in names]
        if len(found) == 1:
            return table, found[0]
    if len(table.columns) == 785 and all(map(_NUMBERED.fullmatch, table.columns[1:-1])):
        return table, label_beside_pixels(table)
    if usual:
        return table, table.find(usual, "the label")
    raise InputError(
        f"{table.name}: say which column holds the class, with --label or data.label. "
        f"The columns are {listed(table.columns, most=30)}."
    )


def label_beside_pixels(table: Table) -> int:
    """The first column or the last: a corner pixel is nearly always 0, and a label seldom."""
    _, batch = next(table.batches(), (None, [pa.array([""])]))
    zeros = [cells.trim(column).to_pylist().count("0") for column in (batch[0], batch[-1])]
    return 0 if zeros[0] <= zeros[1] else len(table.columns) - 1


def read_tables(items: Sequence[Any], data: Data) -> Source:
    """The training table, followed by the test table if there is one."""
    table, label = labelled_table(items[0], data.label)
    dropped = {table.find(name, "data.drop") for name in data.drop}
    stated = {table.find(name, "data.columns"): kind for name, kind in data.columns.items()}
    if label in dropped:
        raise InputError(f"data.drop names the label, '{table.columns[label]}'. Remove it there.")
    group = table.find(data.group, "data.group") if data.group else None
    time = table.find(data.time, "data.time") if data.time else None
    if label in (group, time):
        raise InputError("data.group and data.time cannot name the label. Choose another column.")
    inputs = [i for i in range(len(table.columns)) if i not in {label, group, *dropped}]
    used = sorted({*inputs, *(index for index in (group, time) if index is not None)})
    if group is not None and group != time:
        stated.setdefault(group, "category")
    if not inputs:
        raise InputError(f"{table.name} has no column beside the label. Check its separator.")
    label_kind = "case_sensitive" if stated.get(label) == "case_sensitive" else "category"

    kinds = _infer_kinds(table, [index for index in used if index not in stated]) | stated
    while True:
        growing = {index: GrowingColumn(table.columns[index], kinds[index]) for index in used}
        growing[label] = GrowingColumn(table.columns[label], label_kind)
        try:
            train_rows = _read_into(growing, table, label)
            break
        except CellError as error:
            # The first rows may not be typical: 1, 2 and, much later, "3+" are categories.
            if error.column in stated or not _is_category(table, error.column, kinds):
                raise
            kinds[error.column] = "category"
    for item in items[1:]:
        test, test_label = labelled_table(item, data.label, usual=table.columns[label])
        places = {test.find(growing[i].name, "the training table has it"): growing[i] for i in used}
        _read_into(places | {test_label: growing[label]}, test, test_label)
    pa.default_memory_pool().release_unused()

    labels, classes, notes = _classes(growing[label].whole(), table.name, label not in stated)
    columns = [with_keys(growing[index].whole()) for index in inputs]
    notes += [f"Left out by data.drop: {listed(data.drop, most=30)}"] * bool(dropped)
    name = table.columns[label]
    source = Source(table.name, columns, labels, classes, len(labels) - train_rows, name, [], notes)
    if group is not None:
        values = _complete(with_keys(growing[group].whole()), table.name, "data.group")
        source.groups = np.unique(values, return_inverse=True)[1].astype(np.int32)
    if time is not None:
        if growing[time].kind in CATEGORY_KINDS:
            raise InputError(f"{table.name}: data.time must name a column of dates or numbers.")
        source.times = _complete(growing[time].whole(), table.name, "data.time").astype(np.float64)
    if not stated.keys() - {label, group}:
        _recognise_pixels(source, columns, table.has_header)
    return source


def _complete(column: Column, name: str, key: str) -> np.ndarray:
    empty = column.values < 0 if column.kind in CATEGORY_KINDS else np.isnan(column.values)
    if empty.any():
        raise InputError(f"{name}: '{column.name}' ({key}) has empty cells. Fill them in.")
    return column.values


def _infer_kinds(table: Table, indices: Sequence[int]) -> dict[int, str]:
    kinds: dict[int, str] = {}
    for rows, batch in table.batches():
        for index in indices:
            try:
                if index not in kinds and (kind := cells.infer_kind(batch[index])):
                    kinds[index] = kind
            except cells.BadCell as bad:
                raise ColumnReader(table, {}).error(index, rows, batch, bad) from None
        if len(kinds) == len(indices):
            break
    return {index: kinds.get(index, "number") for index in indices}


def _is_category(table: Table, index: int, kinds: dict[int, str]) -> bool:
    if kinds.get(index, "category") in CATEGORY_KINDS:
        return False
    distinct = [batch[index].unique() for _, batch in table.batches()]
    return cells.infer_kind(pa.concat_arrays(distinct)) == "category"


def _read_into(growing: dict[int, GrowingColumn], table: Table, label: int) -> int:
    """Append the table's rows to the columns, of which the label is the last, and count them."""
    reader = ColumnReader(table, {index: column.kind for index, column in growing.items()})
    count, room = 0, free_memory()
    for rows, batch, parts in reader.batches():
        require_labels(reader, label, rows, batch, parts[-1])
        for column, part in zip(growing.values(), parts, strict=True):
            column.add(part)
        count += len(rows)
        # Training holds the columns and their encoded form.
        if 2.5 * sum(column.size for column in growing.values()) > room:
            raise InputError(
                f"{table.name} is too large for the {room / 1e9:.1f} GB of free memory, from row "
                f"{rows[-1]:,} on. Use fewer rows, or fewer columns with data.drop."
            )
    if not count:
        raise InputError(f"{table.name} has a header and no rows.")
    for index, column in growing.items():
        column.kind = reader.settled_kind(index) if column.kind == "date" else column.kind
    return count


def require_labels(
    reader: ColumnReader, label: int, rows: np.ndarray, batch: Any, column: Column
) -> None:
    if (missing := column.values < 0).any():
        index = int(missing.argmax())
        is_marker = batch[label][index].is_valid and str(batch[label][index]).strip()
        fix = ", or if it is a class, set the column to case_sensitive in data.columns"
        problem = f"is no label. Fill it in or remove the row{fix if is_marker else ''}"
        raise reader.error(label, rows, batch, cells.BadCell(index, problem))


def _classes(column: Column, name: str, checked: bool) -> tuple[np.ndarray, list[str], list[str]]:
    """Spellings of one class are merged, under the commonest."""
    spellings: dict[str, Counter[str]] = {}
    keys = [category_key(word, column.kind == "case_sensitive") for word in column.levels]
    counts = np.bincount(column.values, minlength=len(keys)).tolist()
    for key, word, count in zip(keys, column.levels, counts, strict=True):
        spellings.setdefault(key, Counter())[category_key(word, True)] += count
    names = {key: found.most_common(1)[0][0] for key, found in spellings.items()}
    if checked:
        fix = "Choose another --label, or if these are classes, set it to category in data.columns."
        where = f"{name}: the label '{column.name}'"
        check_discrete(list(names.values()), len(column.values), where, fix)
    merged = [" = ".join(found) for found in spellings.values() if len(found) > 1]
    notes = [f"Read as one class: {listed(merged)}"] if merged else []
    return *sorted_classes(column.values, [names[key] for key in keys]), notes


def pixel_columns(names: Sequence[str], count: int | None = None) -> list[str]:
    """The columns that spell out a square gray image, in pixel order; else none."""
    found = [name for name in names if _PIXEL_NAME.fullmatch(name)]
    if not found:
        # Any numbered columns will do where there are just as many as the image has pixels.
        found = [name for name in names if _NUMBERED.fullmatch(name)]
        count = count or 784
    side = math.isqrt(len(found))
    is_image = len(found) == count if count else side >= 8 and side**2 == len(found)
    return sorted(found, key=natural_key) if is_image else []


def _recognise_pixels(source: Source, columns: list[Column], has_header: bool) -> None:
    by_name = {column.name: column for column in columns}
    names = pixel_columns(list(by_name))
    others = sorted(by_name.keys() - set(names))
    if not names or any(not ID_NAME.search(name) and name != "column_1" for name in others):
        return
    pixels = [by_name[name] for name in names]
    if any(column.kind != "number" or np.isnan(column.values).any() for column in pixels):
        return
    are_bytes = max(column.values.max() for column in pixels) > 1 and all(
        (column.values.clip(0, 255).round() == column.values).all() for column in pixels
    )
    side = math.isqrt(len(names))
    images = aligned_empty((len(source.labels), side**2), np.uint8 if are_bytes else np.float32)
    for start in range(0, len(images), 1024):
        rows = slice(start, start + 1024)
        images[rows] = np.stack([column.values[rows] for column in pixels]).T
    source.inputs, source.pixel_columns = images.reshape(-1, side, side), names * has_header
    source.notes.append(f"Read {len(names)} columns as the pixels of {side} x {side} images")
    source.notes += [f"Left out, since it is no pixel: {listed(others)}"] * bool(others)
