"""Tables as batches for a model: columns matched by name, and read as in training."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kerasmlp.data.readers.formats import open_table
from kerasmlp.data.recipe import Recipe, expand
from kerasmlp.data.source import Column
from kerasmlp.data.sources import is_table
from kerasmlp.data.tables import cells
from kerasmlp.data.tables.assembly import (
    LABEL_NAMES,
    label_beside_pixels,
    labelled_table,
    pixel_columns,
    require_labels,
)
from kerasmlp.data.tables.columns import ColumnReader, with_keys
from kerasmlp.data.tables.raw import Table
from kerasmlp.errors import InputError, listed
from kerasmlp.inference.inputs import BATCH_VALUES, Batch, array_batches, input_array


def table_batches(item: Any, recipe: Recipe, id_column: str | None) -> Iterator[Batch]:
    return _batches(open_table(_as_table(item, recipe)), recipe, id_column, None)


def labelled_batches(item: Any, recipe: Recipe, label: str | None) -> Iterator[Batch]:
    if isinstance(item, tuple | list):
        item = (_as_table(item[0], recipe), item[1])
    table, index = labelled_table(item, label, usual=recipe.label)
    return _batches(table, recipe, None, index)


def _as_table(item: Any, recipe: Recipe) -> Any:
    if isinstance(item, Mapping):
        is_one_row = not any(np.ndim(value) for value in item.values())
        columns = {name: [cells] if is_one_row else cells for name, cells in item.items()}
        return pa.table({str(name): [*map(_text, cells)] for name, cells in columns.items()})
    if isinstance(item, list) and item and isinstance(item[0], Mapping):
        names = dict.fromkeys(name for row in item for name in row)
        return _as_table({name: [row.get(name) for row in item] for name in names}, recipe)
    if isinstance(item, Path) and item.suffix.lower() in (".npy", ".npz"):
        item = input_array(item)
    if is_table(item):
        return item
    wanted = [column.name for column in recipe.columns]
    rows = np.atleast_2d(np.asarray(item))
    if isinstance(item, Path) or rows.shape[1:] != (len(wanted),):
        raise InputError(
            f"{item if isinstance(item, Path) else 'The input'} is no table, and this model "
            f"takes one with the columns {listed(wanted, most=30)}."
        )
    is_mixed = rows.dtype == object
    return pa.table([[*map(_text, column)] if is_mixed else column for column in rows.T], wanted)


def _text(value: Any) -> str:
    return "" if value is None else str(value)


def _batches(
    table: Table, recipe: Recipe, id_column: str | None, label: int | None
) -> Iterator[Batch]:
    carried = table.find(id_column, "the ID") if id_column else None
    if recipe.columns:
        purpose = "the model uses it"
        kinds = {table.find(column.name, purpose): column.kind for column in recipe.columns}
    else:
        kinds = dict.fromkeys(_plain_columns(table, recipe, {label, carried}), "number")
    reader = ColumnReader(table, kinds)
    labeller = ColumnReader(table, {} if label is None else {label: "case_sensitive"})
    done = 0
    for rows, raw, columns in reader.batches():
        names: Sequence[Any] = range(done + 1, done + len(rows) + 1)
        done += len(rows)
        if carried is not None:
            names = cells.trim(raw[carried]).fill_null("").to_pylist()
        labels = None
        if label is not None:
            column = labeller.parse(label, rows, raw)
            require_labels(labeller, label, rows, raw, column)
            labels = [column.levels[place] for place in column.values]
        if recipe.columns:
            parts = _expanded(recipe, columns, partial(_row_text, table, kinds, raw))
        else:
            x = np.stack([column.values for column in columns]).T
            if np.isnan(x).any():
                row, place = np.argwhere(np.isnan(x))[0]
                bad = cells.BadCell(row, "is empty. This model needs every value")
                raise reader.error(list(kinds)[place], rows, raw, bad)
            parts = array_batches(x, recipe, table.name)
        for part in parts:
            own = slice(part.names[0], part.names[-1] + 1)
            yield Batch(part.x, names[own], part.show, labels and labels[own])


def _expanded(
    recipe: Recipe, columns: Sequence[Column], text: Callable[[int, int], str]
) -> Iterator[Batch]:
    for column, own in zip(columns, recipe.columns, strict=True):
        column.name = own.name
    encoded = recipe.encode([with_keys(column) for column in columns])
    size = max(1, BATCH_VALUES // recipe.width)
    for start in range(0, len(encoded), size):
        x = expand(encoded[start : start + size], recipe.expansion)
        yield Batch(x, range(start, start + len(x)), partial(text, start))


def _row_text(table: Table, used: Mapping[int, str], raw: Any, start: int, row: int) -> str:
    return "\n".join(f"{table.columns[i]}: {_text(raw[i][start + row].as_py())}" for i in used)


def _plain_columns(table: Table, recipe: Recipe, aside: set[int | None]) -> list[int]:
    """The columns that hold the pixels or numbers of a model that was not trained on a table."""
    if recipe.pixel_columns and recipe.pixel_columns[0] in table.columns:
        return [table.find(name, "a pixel") for name in recipe.pixel_columns]
    rest = {
        name: index
        for index, name in enumerate(table.columns)
        if index not in aside and name.lower() not in LABEL_NAMES
    }
    if len(rest) == recipe.width + 1 == 785 and not table.has_header:
        del rest[table.columns[label_beside_pixels(table)]]
    names = pixel_columns(list(rest), recipe.width) or list(rest)
    if len(names) != recipe.width:
        raise InputError(
            f"{table.name} has {len(names)} input columns, and the model takes {recipe.width}."
        )
    return [rest[name] for name in names]
