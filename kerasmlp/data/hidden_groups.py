"""Noticing a column that says whose rows they are, where data.group names none."""

import re
from typing import NamedTuple

import numpy as np

from kerasmlp.config.data_section import Data
from kerasmlp.data.selection import ID_NAME
from kerasmlp.data.source import Column, Source
from kerasmlp.data.spelling import CATEGORY_KINDS, name_key

_FEWEST_GROUPS = 20
_STUDIED = re.compile(
    r"(patient|subject|subj|participant|speaker|person|individual|respondent|volunteer|donor)"
    r" ?(id|no|nr|num|number|code|name|#)?\.?"
)


class HiddenGroup(NamedTuple):
    name: str
    groups: np.ndarray  # per row: the first row with the same value
    is_certain: bool  # false where the column may well be an ordinary input


def find_hidden_group(source: Source, data: Data) -> HiddenGroup | None:
    """A model that meets the same patient in training and in the test can score from memory."""
    if isinstance(source.inputs, np.ndarray) or data.group or data.time:
        return None
    stated = {name_key(name) for name in data.columns}
    judged = (_judge(c, source) for c in source.inputs if name_key(c.name) not in stated)
    # Of nested columns, such as patient and visit, the coarsest keeps the others together.
    return min(
        filter(None, judged),
        key=lambda found: (not found.is_certain, len(np.unique(found.groups))),
        default=None,
    )


def _judge(column: Column, source: Source) -> HiddenGroup | None:
    is_studied = bool(_STUDIED.fullmatch(name_key(column.name)))
    is_named = is_studied or bool(ID_NAME.search(column.name))
    if column.kind in CATEGORY_KINDS and len(column.levels) >= _FEWEST_GROUPS:
        is_empty = column.values < 0
    elif column.kind == "number" and is_named and not (column.values % 1 > 0).any():
        is_empty = np.isnan(column.values)
    else:
        return None
    rows = np.arange(len(is_empty))
    _, firsts, places = np.unique(column.values, return_index=True, return_inverse=True)
    groups = np.where(is_empty, rows, firsts[places])
    own = len(rows) - source.own_test_rows
    repeats = np.flatnonzero(groups[:own] != rows[:own])
    if np.count_nonzero(firsts < own) < _FEWEST_GROUPS or len(repeats) < max(10, own / 20):
        return None
    labels = source.labels
    shares = np.bincount(labels[:own]) / own
    disagreement = np.mean(labels[repeats] != labels[groups[repeats]])
    fixes_the_label = bool(disagreement <= 0.2 * (1 - shares @ shares))
    if not is_named and not fixes_the_label:
        return None
    is_certain = is_studied or (is_named and fixes_the_label)
    # A test file that shares the column's values asks for predictions about known ones.
    is_same_file = np.array_equal(np.sort(groups[:own]), np.sort(groups[own:]))
    if (groups[own:] < own).any() and not is_same_file:
        is_certain = False
    return HiddenGroup(column.name, groups, is_certain)
