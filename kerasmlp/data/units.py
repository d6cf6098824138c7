"""The independent units of a source: its groups, and the copies of a row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kerasmlp.config.data_section import Data
from kerasmlp.data.copies import copy_numbers
from kerasmlp.data.hidden_groups import HiddenGroup, find_hidden_group
from kerasmlp.data.selection import fit_columns
from kerasmlp.data.source import Source
from kerasmlp.errors import InputError

_SAMPLE_ROWS = 50_000


class Units(NamedTuple):
    numbers: np.ndarray  # per row: the first row of its unit
    notes: list[str]
    source: Source  # without a column that turned out to name groups


def find_units(source: Source, data: Data) -> Units:
    """They are a fact of the source, the same for every seed and fold."""
    notes = []
    if hidden := find_hidden_group(source, data):
        notes.append(_group_note(hidden))
        if hidden.is_certain:
            source = _grouped_by(hidden, source)
    numbers = copy_numbers(_compared_inputs(source, data), source.labels, source.own_test_rows)
    own = len(numbers) - source.own_test_rows
    # A test split with no new row is not used.
    if (numbers[own:] >= own).any() and not isinstance(data.test, float):
        _check_own_test(source, data)
    if copies := np.count_nonzero(numbers[:own] != np.arange(own)):
        notes.append(f"Copies of an earlier row: {copies:,}. Each stays on that row's side.")
    if source.groups is not None:
        numbers = _joined(numbers, source.groups)
    return Units(numbers, notes, source)


def _group_note(hidden: HiddenGroup) -> str:
    if hidden.is_certain:
        return (
            f"'{hidden.name}' is taken as data.group: rows that share its value stay on one side "
            "of every split, and it is no input. If new rows will have these same values, make it "
            "a category in data.columns."
        )
    return (
        f"Rows share values of '{hidden.name}', and the scores hold for values seen in training. "
        f"To score on new ones, set data.group to {hidden.name}."
    )


def _grouped_by(hidden: HiddenGroup, source: Source) -> Source:
    others = [column for column in source.inputs if column.name != hidden.name]
    if not others:
        raise InputError(
            f"{source.name} has only '{hidden.name}' to learn from, which names groups of rows. "
            "To use it all the same, make it a category in data.columns."
        )
    return replace(source, inputs=others, groups=hidden.groups)


def _compared_inputs(source: Source, data: Data) -> np.ndarray | list[np.ndarray]:
    """What the model sees of a row. Copies may differ in a column that is left out, like an ID."""
    if isinstance(source.inputs, np.ndarray):
        return source.inputs.reshape(len(source.inputs), -1)
    own = len(source.labels) - source.own_test_rows
    recipes, _ = fit_columns(source, np.arange(0, own, 1 + own // _SAMPLE_ROWS), data)
    used = {recipe.name for recipe in recipes}
    return [column.values for column in source.inputs if column.name in used]


def _check_own_test(source: Source, data: Data) -> None:
    own = len(source.labels) - source.own_test_rows
    fix = "Put all rows in one file and remove data.test, so that the test rows are drawn."
    groups, times = source.groups, source.times
    if groups is not None and (shared := np.isin(groups[own:], groups[:own]).sum()):
        raise InputError(
            f"data.group: {shared:,} test rows share their '{data.group}' with training rows. {fix}"
        )
    if times is not None and (early := np.sum(times[own:] < times[:own].max())):
        raise InputError(
            f"data.time: by '{data.time}', {early:,} test rows are earlier than the last training "
            f"row. {fix}"
        )


def _joined(numbers: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Groups that hold copies of the same row become one unit."""
    leaders = _first_rows(groups)
    if np.array_equal(leaders[numbers], leaders):
        return leaders
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(numbers)), (leaders, leaders[numbers])), (len(numbers),) * 2)
    return _first_rows(csgraph.connected_components(links, directed=False)[1][leaders])


def _first_rows(values: np.ndarray) -> np.ndarray:
    _, firsts, places = np.unique(values, return_index=True, return_inverse=True)
    return firsts[places].astype(np.int32)
