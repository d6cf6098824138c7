"""The independent units of a source: its groups, and the copies of a row."""

from typing import NamedTuple

import numpy as np

from kerasmlp.config.data_section import Data
from kerasmlp.data.copies import copy_numbers
from kerasmlp.data.selection import fit_columns
from kerasmlp.data.source import Source
from kerasmlp.errors import InputError

_SAMPLE_ROWS = 50_000


class Units(NamedTuple):
    numbers: np.ndarray  # per row: the first row of its unit
    notes: list[str]


def find_units(source: Source, data: Data) -> Units:
    """They are a fact of the source, the same for every seed and fold."""
    labels, inputs = source.labels, _compared_inputs(source, data)
    own = len(labels) - source.own_test_rows
    if _is_given_twice(inputs, own):
        first = inputs[:own] if isinstance(inputs, np.ndarray) else [x[:own] for x in inputs]
        numbers = np.tile(copy_numbers(first, labels[:own]), 2)
    else:
        numbers = copy_numbers(inputs, labels)
        if not isinstance(data.test, float):
            _check_own_test(source, data)
    notes = []
    if copies := np.count_nonzero(numbers[:own] != np.arange(own)):
        notes.append(f"Copies of an earlier row: {copies:,}. Each stays on that row's side.")
    if source.groups is not None:
        numbers = _joined(numbers, source.groups)
    return Units(numbers, notes)


def _compared_inputs(source: Source, data: Data) -> np.ndarray | list[np.ndarray]:
    """What the model sees of a row. Copies may differ in a column that is left out, like an ID."""
    if isinstance(source.inputs, np.ndarray):
        return source.inputs.reshape(len(source.inputs), -1)
    own = len(source.labels) - source.own_test_rows
    recipes, _ = fit_columns(source, np.arange(0, own, 1 + own // _SAMPLE_ROWS), data)
    used = {recipe.name for recipe in recipes}
    return [column.values for column in source.inputs if column.name in used]


def _is_given_twice(inputs: np.ndarray | list[np.ndarray], own: int) -> bool:
    """Whether the test rows are just the training rows again."""
    parts = [inputs] if isinstance(inputs, np.ndarray) else inputs
    return all(np.array_equal(part[:own], part[own:], equal_nan=True) for part in parts)


def _check_own_test(source: Source, data: Data) -> None:
    if not source.own_test_rows:
        return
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
