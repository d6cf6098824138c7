"""A table's label: which column it is, and its classes."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kerasmlp.data.readers.arrays import label_text, label_vector
from kerasmlp.data.readers.formats import open_table
from kerasmlp.data.source import Column, LabelType, sorted_classes
from kerasmlp.data.spelling import WHOLE_NUMBER, category_key, name_key
from kerasmlp.data.tables.cells import (
    SHEET_ERROR,
    BadCell,
    Cells,
    from_texts,
    from_values,
    is_numeric,
    matches,
)
from kerasmlp.data.tables.header import LABEL_NAMES
from kerasmlp.data.tables.pixels import label_beside_pixels
from kerasmlp.data.tables.raw import Hints, RawTable, Rows
from kerasmlp.errors import InputError, listed


def labelled_table(
    item: Any, hints: Hints, label: str | None, usual: str | None = None
) -> tuple[RawTable, int]:
    """A table, and the place of its label column. `usual` is its name in the training table."""
    if isinstance(item, tuple | list):
        return with_labels(open_table(item[0], hints), item[1])
    table = open_table(item, hints)
    return table, find_label(table, label, usual)


def find_label(table: RawTable, label: str | None, usual: str | None) -> int:
    if label is not None:
        return table.find(label, "the label")
    keys = [name_key(name) for name in table.columns]
    # In a format with a place for the label, a column called y is more likely a coordinate.
    usual_names = [name for name in LABEL_NAMES if name != "y" or table.label is None]
    for names in ([name_key(usual or "")], usual_names):
        found = [index for index, key in enumerate(keys) if key in names]
        if len(found) == 1:
            return found[0]
    if table.label is not None:
        return table.label
    if (beside_pixels := label_beside_pixels(table)) is not None:
        return beside_pixels
    if usual:
        return table.find(usual, "the label")
    message = (
        f"{table.name}: say which column holds the class, with --label or data.label. "
        f"The columns are {listed(table.columns, most=30)}."
    )
    if not table.has_header:
        message += " If its first row names them, set data.header: true."
    elif not table.is_typed:
        message += " If those are data, set data.header: false."
    raise InputError(message)


def with_labels(table: RawTable, given: Any) -> tuple[RawTable, int]:
    """The table with these labels as its last column."""
    labels = label_vector(given, "the labels")
    count = sum(len(rows.numbers) for rows in table.batches())
    if len(labels) != count:
        raise InputError(f"There are {count:,} rows and {len(labels):,} labels.")
    values, places = np.unique(labels, return_inverse=True)
    words = from_texts([label_text(value) for value in values]).take(places)

    def read() -> Iterator[Rows]:
        start = 0
        for numbers, cells in table.batches():
            yield Rows(numbers, [*cells, words[start : start + len(numbers)]])
            start += len(numbers)

    name = str(getattr(given, "name", None) or "label")
    while name in table.columns:
        name += "_"
    examples = np.asarray(given).ravel() if np.size(given) == count else labels
    label_type = type_of(from_values(examples[np.unique(places, return_index=True)[1]].tolist()))
    joined = dataclasses.replace(
        table, columns=[*table.columns, name], read=read, label_type=label_type
    )
    return joined, len(table.columns)


def type_of(cells: Cells) -> LabelType:
    if pa.types.is_boolean(cells.type):
        return "boolean"
    if pa.types.is_integer(cells.type):
        return "integer"
    return "float" if is_numeric(cells) else "text"


def require_labels(column: Column) -> None:
    """Every row needs a label. Raises BadCell."""
    is_error = np.append(matches(from_texts(column.levels), SHEET_ERROR), False)[column.values]
    if column.kind == "category" and is_error.any():
        raise BadCell(is_error.argmax(), "is a spreadsheet's error, not a label. Correct it")
    if (missing := column.values < 0).any():
        problem = "is no label. Fill it in or remove the row"
        if column.kind == "category":
            problem += (
                "; if NA or the like is a class, set the column to case_sensitive in data.columns"
            )
        raise BadCell(missing.argmax(), problem)


class Classes(NamedTuple):
    labels: np.ndarray
    names: list[str]  # as they are written
    keys: list[str]  # in Unicode's normal form, which orders and identifies them
    type: LabelType | None
    notes: list[str]


def find_classes(column: Column, stated_type: LabelType | None) -> Classes:
    """Spellings of one class are merged, under the commonest."""
    keys = [category_key(word, column.kind == "case_sensitive") for word in column.levels]
    counts = np.bincount(column.values, minlength=len(keys)).tolist()
    normal: dict[str, Counter[str]] = defaultdict(Counter)
    written: dict[str, Counter[str]] = defaultdict(Counter)
    for key, word, count in zip(keys, column.levels, counts, strict=True):
        normal[key][category_key(word, case_sensitive=True)] += count
        written[key][word if stated_type == "text" else re.sub(WHOLE_NUMBER, r"\1", word)] += count
    commonest = {key: found.most_common(1)[0][0] for key, found in normal.items()}
    labels, ordered = sorted_classes(column.values, [commonest[key] for key in keys])
    name_of = {commonest[key]: found.most_common(1)[0][0] for key, found in written.items()}
    names = [name_of[key] for key in ordered]
    merged = [" = ".join(found) for found in written.values() if len(found) > 1]
    notes = [f"Read as one class: {listed(merged)}"] if merged else []
    return Classes(labels, names, ordered, _fitting_type(names, stated_type), notes)


def _fitting_type(names: list[str], stated: LabelType | None) -> LabelType | None:
    """A file of text has no types, so its labels get the one that pandas would give them."""
    if stated == "text":
        return stated
    if sorted(name.lower() for name in names) == ["false", "true"]:
        return "boolean"
    if stated == "integer" and all(re.fullmatch(r"-?\d+", name) for name in names):
        return stated
    pattern = r"-?[\d.]+(e[-+]?\d+)?" if stated else r"-?(0|[1-9]\d*)(\.\d*[1-9])?"
    if all(re.fullmatch(pattern, name) for name in names) and (stated or "." in "".join(names)):
        return "float"
    return None
