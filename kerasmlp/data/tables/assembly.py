"""From a training table, and perhaps a test table, to a source."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kerasmlp.config.data_section import Data
from kerasmlp.data.source import Column, Source, check_discrete, sorted_classes
from kerasmlp.data.spelling import CATEGORY_KINDS, TableForm, category_key
from kerasmlp.data.tables.cells import BadCell
from kerasmlp.data.tables.columns import ColumnReader, Reading
from kerasmlp.data.tables.label_column import find_classes, labelled_table, require_labels, type_of
from kerasmlp.data.tables.pixels import recognise_pixels
from kerasmlp.data.tables.raw import Hints, RawTable
from kerasmlp.data.tables.scan import GrowingColumn, Scan, require_room
from kerasmlp.data.tables.words import with_keys
from kerasmlp.errors import InputError, listed, suggest
from kerasmlp.system import free_memory


class Roles(NamedTuple):
    """Columns, by their place in the training table."""

    inputs: list[int]
    label: int
    group: int | None
    time: int | None


def read_tables(items: Sequence[Any], data: Data) -> Source:
    """The training table, followed by the test table if there is one."""
    hints = Hints([data.label] if data.label else [], data.header, data.sheet, data.encoding)
    table, label = labelled_table(items[0], hints, data.label)
    roles = _roles(table, label, data)
    stated = {table.find(name, "data.columns"): kind for name, kind in data.columns.items()}
    scan = Scan(table, _kinds(roles, stated), table.decimal or data.decimal)
    label_type = table.label_type or (type_of(scan.raw[label][0]) if table.is_typed else None)
    growing = scan.finish()
    for index, column in growing.items():
        if index in roles[1:]:
            with table.locating(index, scan.row_numbers):
                _require_values(column.whole(), index, roles)
    if label not in stated:
        _check_label(table, growing[label].whole())
    notes = list(table.notes)
    for item in items[1:]:
        notes += _append_test_rows(item, table, growing, roles, data)
    pa.default_memory_pool().release_unused()

    classes = find_classes(growing[label].whole(), label_type)
    columns = [with_keys(growing[index].whole()) for index in roles.inputs]
    if data.drop:
        notes.append(f"Left out by data.drop: {listed(data.drop, most=30)}")
    source = Source(
        table.name,
        columns,
        classes.labels,
        classes.names,
        own_test_rows=len(classes.labels) - len(scan.row_numbers),
        label_name=table.columns[label],
        notes=notes + classes.notes,
        label_type=classes.type,
        class_keys=classes.keys,
        table=TableForm(
            width=len(table.columns),
            has_header=table.has_header,
            sheet=table.sheet,
            encoding=table.encoding,
        ),
    )
    if roles.group is not None:
        values = with_keys(growing[roles.group].whole()).values
        source.groups = np.unique(values, return_inverse=True)[1].astype(np.int32)
    if roles.time is not None:
        source.times = _times(table, with_keys(growing[roles.time].whole()))
    if stated.keys().isdisjoint(roles.inputs):
        recognise_pixels(source, columns, table.has_header)
    return source


def _roles(table: RawTable, label: int, data: Data) -> Roles:
    dropped = {table.find(name, "data.drop") for name in data.drop}
    group = table.find(data.group, "data.group") if data.group else None
    time = table.find(data.time, "data.time") if data.time else None
    for key, named in (("drop", dropped), ("group", {group}), ("time", {time})):
        if label in named:
            name = table.columns[label]
            raise InputError(f"data.{key} names the label, '{name}'. Remove it there.")
    aside = {label, group, table.row_names, *dropped}
    inputs = [index for index in range(len(table.columns)) if index not in aside]
    if not inputs:
        raise InputError(f"{table.name} has no column beside the label. Check its separator.")
    return Roles(inputs, label, group, time)


def _kinds(roles: Roles, stated: Mapping[int, str]) -> dict[int, str | None]:
    """The kind of each column to read; None where its cells are to decide."""
    kinds = {index: stated.get(index) for index in roles.inputs}
    for index in (roles.label, roles.group):
        if index is not None:
            kinds[index] = "case_sensitive" if stated.get(index) == "case_sensitive" else "category"
    if roles.time is not None:
        kinds[roles.time] = stated.get(roles.time)
    return kinds


def _require_values(column: Column, index: int, roles: Roles) -> None:
    if index == roles.label:
        require_labels(column)
    elif index in (roles.group, roles.time):
        empty = column.values < 0 if column.kind in CATEGORY_KINDS else np.isnan(column.values)
        if empty.any():
            key = "data.group" if index == roles.group else "data.time"
            raise BadCell(empty.argmax(), f"is empty, and {key} needs a value. Fill it in")


def _check_label(table: RawTable, column: Column) -> None:
    names = sorted({category_key(word) for word in column.levels})
    fix = "Choose another --label, or if these are classes, set it to category in data.columns."
    check_discrete(names, len(column.values), f"{table.name}: the label '{column.name}'", fix)


def _append_test_rows(
    item: Any, train: RawTable, growing: Mapping[int, GrowingColumn], roles: Roles, data: Data
) -> list[str]:
    """Read a test table as the training table was read. Returns notes."""
    label = growing[roles.label]
    others = {index: column for index, column in growing.items() if index != roles.label}
    hints = Hints(
        [column.name for column in others.values()],
        header=None if train.has_header else False,
        sheet=train.sheet,
        encoding=data.encoding or train.encoding,
        is_preference=True,
    )
    test, own_label = labelled_table(item, hints, data.label, usual=label.name)
    # Its place in the training table, by a column's place in the test table.
    places = {test.find(own.name, "the training table has it"): i for i, own in others.items()}
    places[own_label] = roles.label
    readings = {own: Reading(growing[i].kind, growing[i].spelling) for own, i in places.items()}
    classes, count, room = label.whole().levels, 0, free_memory()
    for rows, parts in ColumnReader(test, readings).batches():
        for (own, index), part in zip(places.items(), parts, strict=True):
            with test.locating(own, rows.numbers):
                _require_values(part, index, roles)
                if index == roles.label and roles.time is None:
                    _require_known(part, classes, train.name)
            growing[index].add(part.values, part.levels)
        count += len(rows.numbers)
        require_room(test, 10 * len(places) * count, room, rows.numbers[-1])
    if not count:
        raise InputError(f"{test.name} has a header and no rows.")
    return test.notes


def _require_known(column: Column, classes: Sequence[str], train_name: str) -> None:
    is_exact = column.kind == "case_sensitive"
    known = {category_key(name, is_exact) for name in classes}
    for place, word in enumerate(column.levels):
        if category_key(word, is_exact) not in known:
            hint = suggest(word, classes, otherwise="Check its spelling.")
            problem = f"is no class of {train_name}. {hint}"
            raise BadCell((column.values == place).argmax(), problem)


def _times(table: RawTable, column: Column) -> np.ndarray:
    if column.kind not in CATEGORY_KINDS:
        return column.values.astype(np.float64)
    # Months, quarters and weeks that start with their year, such as 2024-01 and 2024Q1.
    for level in column.levels:
        if not re.fullmatch(r"\d+|\d{4}[-/ ]?[mqw]?\d\d?|\d{4}-\d\d-\d\d", level, re.IGNORECASE):
            raise InputError(
                f"{table.name}: data.time needs dates or numbers, and '{column.name}' holds "
                f"{level!r}. Write its dates as 2024-01-31, or choose another column."
            )
    return sorted_classes(column.values, column.levels)[0].astype(np.float64)
