"""Which table columns the model uses and how, judged on the training rows alone."""

import re
from typing import Any

import numpy as np

from kerasmlp.config.data_section import Data
from kerasmlp.data.recipe import ColumnRecipe
from kerasmlp.data.source import Column, Source
from kerasmlp.data.spelling import CATEGORY_KINDS, name_key
from kerasmlp.errors import InputError, listed

COMMON_LEVELS = 256  # so many values of a column get an input, however rare
LEVEL_ROWS = 3  # a further value needs so many rows
_YEAR, _WEEK, _DAY = 365.2425, 7.0, 1.0
ID_NAME = re.compile(r"(?i:^(.*[\W_])?(id|uuid)$|^(index|row|rowid|unnamed.*)$)|[a-z](Id|ID)$")


def fit_columns(
    source: Source, train: np.ndarray, data: Data
) -> tuple[list[ColumnRecipe], list[str]]:
    """Recipes for the columns to use, and a line on every column."""
    insisted = {name_key(name) for name in data.columns}
    labels = source.labels[train]
    recipes, notes = [], []
    for column in source.inputs:
        values = column.values[train]
        reason = None
        if name_key(column.name) not in insisted:
            reason = _reason_to_leave_out(column, values, labels, train)
        if reason:
            notes.append(f"  {column.name}: left out, {reason}")
        else:
            recipes.append(_fit(column, values, data.max_categories))
            notes.append(f"  {column.name}: {_describe(recipes[-1], column, values)}")
    if not recipes:
        raise InputError(
            f"{source.name} has no column to learn from ({listed(map(str.strip, notes))}). "
            "Name a column in data.columns to keep it."
        )
    return recipes, ["Columns (data.columns and data.drop overrule this):", *notes]


def _filled(column: Column, values: np.ndarray) -> np.ndarray:
    return values >= 0 if column.kind in CATEGORY_KINDS else ~np.isnan(values)


def _reason_to_leave_out(
    column: Column, values: np.ndarray, labels: np.ndarray, train: np.ndarray
) -> str | None:
    filled = _filled(column, values)
    if not filled.any():
        return "it is empty"
    present = values[filled]
    if filled.all() and present.min() == present.max():
        return "it has one value only"
    if column.kind in CATEGORY_KINDS:
        counts = np.bincount(present)
        if len(present) >= 10 and (counts == 1).sum() > 0.6 * len(present):
            if _carry_units(column.levels[:100]):
                return "its numbers carry units: remove those to use it"
            return "it is an identifier or free text: most values occur once"
    elif column.kind == "number" and _numbers_the_rows(column.name, present, train[filled]):
        return "it numbers or identifies the rows"
    classes = np.count_nonzero(np.bincount(labels))
    if filled.mean() > 0.5 and _renames_the_label(present, labels[filled], int(classes)):
        return "it is the label under other names"
    return None


def _carry_units(levels: list[str]) -> bool:
    """Units repeat, as the letters of a code such as 6630-AADAC do not."""
    found = [re.fullmatch(r"-?[\d.,]+ ?(\D{1,6})", level) for level in levels]
    return all(found) and len({match[1] for match in found if match}) <= 3


def _numbers_the_rows(name: str, values: np.ndarray, rows: np.ndarray) -> bool:
    if len(values) < 5 or (values != np.round(values)).any():
        return False
    steps = np.diff(values)
    # A counter keeps pace with the rows, with a few gaps where rows were deleted.
    if len(values) >= 10 and (steps > 0).all() and np.mean(steps == np.diff(rows)) > 0.5:
        return True
    distinct = len(np.unique(values))
    if ID_NAME.search(name):
        return distinct > 0.9 * len(values)
    is_shuffled_counter = distinct == len(values) and np.ptp(values) < 2 * len(values)
    return bool(len(values) >= 30 and is_shuffled_counter)


def _renames_the_label(values: np.ndarray, labels: np.ndarray, classes: int) -> bool:
    """True where values and classes pair off one to one."""
    if len(np.unique(values[:1000])) > classes:
        return False
    example = np.zeros(labels.max() + 1, values.dtype)
    example[labels] = values
    if len(values) < 2 * classes or (example[labels] != values).any():
        return False
    return len(np.unique(values)) == classes


def _fit(column: Column, values: np.ndarray, most_levels: int) -> ColumnRecipe:
    filled = _filled(column, values)
    present = values[filled]
    fitted: dict[str, Any] = {}
    if column.kind in CATEGORY_KINDS:
        codes, counts = np.unique(present, return_counts=True)
        ranked = sorted(zip(-counts, (column.levels[code] for code in codes), strict=True))
        kept = min(most_levels, max(COMMON_LEVELS, int((counts >= LEVEL_ROWS).sum())))
        fitted["levels"] = sorted(level for _, level in ranked[:kept])
    elif len(present):
        origin = float(np.floor(present.min())) if present.dtype == np.float64 else 0.0
        fitted = {"origin": origin, "fill": float(np.median(present)) - origin}
        if column.kind.startswith("date"):
            periods = [_YEAR, _WEEK, _DAY] if (present % 1).any() else [_YEAR, _WEEK]
            fitted["periods"] = [period for period in periods if np.ptp(present) > period]
    fitted |= {"spelling": column.spelling, "flags_empty": not filled.all()}
    return ColumnRecipe(name=column.name, kind=column.kind, **fitted)


def _describe(recipe: ColumnRecipe, column: Column, values: np.ndarray) -> str:
    filled = _filled(column, values)
    text = recipe.kind
    if recipe.kind in CATEGORY_KINDS:
        distinct = len(np.unique(values[filled]))
        text += f", {distinct:,} values"
        if distinct > len(recipe.levels):
            text += f" (the {len(recipe.levels):,} commonest are told apart)"
    elif recipe.kind.startswith("date") and filled.any():
        first, last = np.floor([np.nanmin(values), np.nanmax(values)]).astype("datetime64[D]")
        text += f", {first} to {last}"
    elif recipe.spelling and recipe.spelling.decimal == ",":
        text += ", with a decimal comma"
    if recipe.flags_empty:
        text += f", {(~filled).sum():,} empty"
    return text
