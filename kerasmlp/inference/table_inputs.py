"""Tables as batches for a model: columns matched by name, and read as in training."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.data.readers.formats import format_of, is_table, open_table
from kerasmlp.data.readers.frames import open_columns
from kerasmlp.data.recipe import UNSEEN, Recipe, expand
from kerasmlp.data.selection import ID_NAME
from kerasmlp.data.source import Column
from kerasmlp.data.spelling import CATEGORY_KINDS
from kerasmlp.data.tables.cells import BadCell, trimmed
from kerasmlp.data.tables.columns import ColumnReader, Reading
from kerasmlp.data.tables.header import LABEL_NAMES
from kerasmlp.data.tables.label_column import find_label, require_labels, with_labels
from kerasmlp.data.tables.pixels import label_beside_pixels, numbered_columns
from kerasmlp.data.tables.raw import Hints, RawTable, Rows
from kerasmlp.data.tables.words import with_keys
from kerasmlp.errors import InputError, listed
from kerasmlp.inference.array_inputs import array_batches, input_array
from kerasmlp.inference.batch import Batch, batch_rows


def table_batches(item: Any, recipe: Recipe, id_column: str | None) -> Iterator[Batch]:
    return _batches(_open(item, recipe), recipe, id_column, None)


def labelled_batches(item: Any, recipe: Recipe, label: str | None) -> Iterator[Batch]:
    if isinstance(item, tuple | list) and len(item) == 2 and not _are_records(item):
        table, index = with_labels(_open(item[0], recipe), item[1])
    else:
        table = _open(item, recipe)
        index = find_label(table, label, usual=recipe.label)
    return _batches(table, recipe, None, index)


def _open(item: Any, recipe: Recipe) -> RawTable:
    names = [column.name for column in recipe.columns]
    if format_of(item) == "arrays":
        item = input_array(item)
    if not is_table(item):
        return open_columns(_as_columns(item, names))
    if isinstance(item, tuple | list):
        raise InputError("Give one table at a time, without its labels.")
    form = recipe.table
    hints = Hints(
        names or recipe.pixel_columns,
        header=False if form and not form.has_header and names else None,
        sheet=form.sheet if form else None,
        encoding=recipe.code_page,
        is_preference=True,
    )
    if names and not form:
        hints = hints._replace(sheet="1", is_preference=False)  # as format 1 chose
    table = open_table(item, hints)
    return _numbered_as_in_training(table, recipe) if names else table


def _are_records(item: Any) -> bool:
    return isinstance(item, list) and bool(item) and all(isinstance(r, Mapping) for r in item)


def _as_columns(item: Any, names: Sequence[str]) -> Mapping[Any, Any]:
    if isinstance(item, Mapping):
        return item
    if _are_records(item):
        keys = dict.fromkeys(key for row in item for key in row)
        return {key: [row.get(key) for row in item] for key in keys}
    if hasattr(item, "iloc") and item.index.dtype.kind == "O":
        return item.to_dict()  # one row of a DataFrame
    if fields := getattr(getattr(item, "dtype", None), "names", None):
        return {field: item[field] for field in fields}
    # As objects, or the numbers in a mixed row would turn into text.
    rows = np.atleast_2d(item if isinstance(item, np.ndarray) else np.array(item, object))
    if isinstance(item, Path) or rows.shape[1:] != (len(names),):
        raise InputError(
            f"{item if isinstance(item, Path) else 'The input'} is no table, and this model "
            f"takes one with the columns {listed(names, most=30)}."
        )
    return dict(zip(names, rows.T, strict=True))


def _numbered_as_in_training(table: RawTable, recipe: Recipe) -> RawTable:
    """Without a header, columns are known by their place, which shifts if the label is left out."""
    form, label = recipe.table, re.fullmatch(r"column_(\d+)", recipe.label or "")
    if table.has_header or not form or not label or len(table.columns) == form.width:
        return table
    if len(table.columns) != form.width - 1:
        raise InputError(
            f"{table.name} has {len(table.columns)} columns and no header. Give it the "
            f"{form.width} of the training file, or all of those but the label."
        )
    numbers = (number for number in range(1, form.width + 1) if number != int(label[1]))
    return dataclasses.replace(table, columns=[f"column_{number}" for number in numbers])


def _batches(
    table: RawTable, recipe: Recipe, id_column: str | None, label: int | None
) -> Iterator[Batch]:
    carried = table.find(id_column, "the ID") if id_column else None
    if recipe.columns:
        readings = {
            table.find(column.name, "the model uses it"): Reading(column.kind, column.spelling)
            for column in recipe.columns
        }
        if len(readings) < len(recipe.columns):
            raise InputError(f"{table.name} has one column for two of the model's. Add the other.")
    else:
        readings = dict.fromkeys(_plain_columns(table, recipe, {label, carried}), Reading("number"))
    for rows, columns in ColumnReader(table, readings).batches():
        names = (rows.numbers - table.first_row + 1).tolist()
        if carried is not None:
            with table.locating(carried, rows.numbers):
                names = [name or "" for name in trimmed(rows.cells[carried]).to_pylist()]
        labels = None if label is None else _labels(table, label, rows)
        if recipe.columns:
            parts = _expanded(recipe, columns, partial(_row_text, table, readings, rows))
        else:
            parts = array_batches(_complete(table, readings, rows, columns), recipe, table.name)
        for part in parts:
            own = slice(part.names[0], part.names[-1] + 1)
            yield dataclasses.replace(part, names=names[own], labels=labels and labels[own])


def _labels(table: RawTable, label: int, rows: Rows) -> list[str]:
    column = ColumnReader(table, {label: Reading("case_sensitive")}).parse(label, rows)
    with table.locating(label, rows.numbers):
        require_labels(column)
    return [column.levels[place] for place in column.values.tolist()]


def _expanded(
    recipe: Recipe, columns: Sequence[Column], text: Callable[[int, int], str]
) -> Iterator[Batch]:
    for column, own in zip(columns, recipe.columns, strict=True):
        column.name = own.name
    encoded = recipe.encode([with_keys(column) for column in columns])
    is_category = np.array([column.kind in CATEGORY_KINDS for column in columns])
    size = batch_rows(recipe)
    for start in range(0, len(encoded), size):
        part = encoded[start : start + size]
        yield Batch(
            expand(part, recipe.expansion),
            range(start, start + len(part)),
            partial(text, start),
            encoded=part,
            unseen=_by_column(recipe, (part == UNSEEN) & is_category),
            empty=_by_column(recipe, np.isnan(part)),
        )


def _by_column(recipe: Recipe, flags: np.ndarray) -> Counter[str]:
    counts = np.bincount(flags.nonzero()[1])
    return Counter({recipe.columns[i].name: int(counts[i]) for i in np.flatnonzero(counts)})


def _row_text(table: RawTable, used: Iterable[int], rows: Rows, start: int, row: int) -> str:
    cells = {table.columns[index]: rows.cells[index][start + row].as_py() for index in used}
    return "\n".join(f"{name}: {'' if cell is None else cell}" for name, cell in cells.items())


def _complete(
    table: RawTable, used: Iterable[int], rows: Rows, columns: Sequence[Column]
) -> np.ndarray:
    x = np.stack([column.values for column in columns]).T
    if np.isnan(x).any():
        row, place = np.argwhere(np.isnan(x))[0]
        with table.locating(list(used)[place], rows.numbers):
            raise BadCell(row, "is empty. This model needs every value")
    return x


def _plain_columns(table: RawTable, recipe: Recipe, aside: set[int | None]) -> list[int]:
    """The columns that hold the pixels or numbers of a model that was not trained on a table."""
    if recipe.pixel_columns and recipe.pixel_columns[0] in table.columns:
        return [table.find(name, "a pixel") for name in recipe.pixel_columns]
    aside = aside | {table.row_names}
    rest = {name: index for index, name in enumerate(table.columns) if index not in aside}
    labels = {name for name in rest if name.lower() in LABEL_NAMES}
    inputs = [name for name in rest if name not in labels and not ID_NAME.search(name)]
    if "x" in map(str.lower, inputs) and len(inputs) < recipe.width:
        labels -= {"y", "Y"}  # a coordinate
    rest = {name: index for name, index in rest.items() if name not in labels}
    if len(rest) == recipe.width + 1 == 785 and not table.has_header:
        del rest[table.columns[label_beside_pixels(table) or 0]]
    names = numbered_columns(list(rest), recipe.width) or list(rest)
    if len(names) > recipe.width:
        names = [name for name in names if not ID_NAME.search(name)]
    if len(names) != recipe.width:
        raise InputError(
            f"{table.name} has {len(rest)} input columns, and the model takes {recipe.width}."
        )
    return [rest[name] for name in names]
