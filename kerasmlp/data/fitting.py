"""Fitting a recipe on some rows of a source, and encoding all its rows by it."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kerasmlp.config.data_section import Data, ScaleName
from kerasmlp.data.digits import look_like_digits
from kerasmlp.data.readers.arrays import origins
from kerasmlp.data.recipe import Recipe, expansion
from kerasmlp.data.scaling import FITTED_SCALES, Scaling, centers_and_spreads, fit_scaling
from kerasmlp.data.selection import fit_columns
from kerasmlp.data.source import MAX_CLASSES, Source, aligned
from kerasmlp.data.spelling import CATEGORY_KINDS
from kerasmlp.errors import InputError, listed

_BLOCK_VALUES = 2**22
_QUARTILE_ROWS = 200_000


def fit_recipe(source: Source, rows: np.ndarray, data: Data) -> tuple[Recipe, list[str]]:
    """The recipe without its scaling, and notes on what it made of the columns."""
    inputs = source.inputs
    is_image = isinstance(inputs, np.ndarray) and (inputs.ndim == 3 or inputs.shape[3:] == (3,))
    if data.augment and not is_image:
        raise InputError(f"data.augment distorts images, and {source.name} has none. Remove it.")
    recipe_of = partial(
        Recipe,
        classes=source.classes,
        label=source.label_name,
        label_type=source.label_type,
        table=source.table,
    )
    if not isinstance(inputs, np.ndarray):
        columns, notes = fit_columns(source, rows, data)
        width = len(expansion(columns).source)
        return recipe_of(kind="table", shape=[width], columns=columns), notes
    recipe = recipe_of(
        kind="image" if is_image and inputs.dtype == np.uint8 else "array",
        shape=list(inputs.shape[1:]),
        pixel_columns=source.pixel_columns,
        gray_range=source.gray_range,
    )
    flat = inputs.reshape(len(inputs), -1)
    if flat.dtype == np.float64:
        # Origins only shift the inputs, and all splits must agree on them to share encoded rows.
        recipe.origins = origins(flat[: len(flat) - source.own_test_rows])
    if len(recipe.shape) > 1 or recipe.width >= 64:
        lows, highs = flat.min(axis=1)[rows], flat.max(axis=1)[rows]
        recipe.value_range = float(lows.min()), float(highs.max())
    if recipe.kind == "image" and look_like_digits(inputs[rows[:: 1 + len(rows) // 500]]):
        recipe.kind = "digit"
    return recipe, []


def encode(source: Source, recipe: Recipe) -> np.ndarray:
    """Every row, flat and unscaled."""
    if isinstance(source.inputs, np.ndarray):
        return aligned(encode_array(source.inputs.reshape(len(source.inputs), -1), recipe))
    return recipe.encode(source.inputs)


def encode_array(x: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Rows of an array as the model takes them: bytes, or float32 counted from the origins."""
    if recipe.origins:
        x = x - np.reshape(recipe.origins, x.shape[1:])
    return x if x.dtype == np.uint8 else x.astype(np.float32, copy=False)


def with_scaling(recipe: Recipe, encoded: np.ndarray, train: np.ndarray, name: ScaleName) -> Recipe:
    """A copy of the recipe, with its scaling fitted on the training rows."""
    if name not in FITTED_SCALES:
        scaling = fit_scaling(name, [])
    elif recipe.takes_pixels or (name == "standard" and len(recipe.shape) > 1):
        scaling = fit_scaling(name, [encoded[train]])
    else:
        if name == "robust" and len(train) > _QUARTILE_ROWS:
            train = np.sort(np.random.default_rng(0).choice(train, _QUARTILE_ROWS, replace=False))
        places, columns, fills = _amounts(recipe)
        centers, spreads = np.zeros(recipe.width), np.ones(recipe.width)
        for block, values in _blocks(encoded, train, columns):
            values = np.where(np.isnan(values), fills[block, None], values)
            centers[places[block]], spreads[places[block]] = centers_and_spreads(values, name)
        scaling = Scaling.fitted(name, centers, spreads)
    return recipe.model_copy(update={"scaling": scaling})


def _amounts(recipe: Recipe) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The inputs to scale, their encoded columns and their fills. The others lie in [-1, 1]."""
    if not recipe.columns:
        every = np.arange(recipe.width)
        return every, every, np.zeros(recipe.width, np.float32)
    how = recipe.expansion
    is_amount = np.array([own.kind not in (*CATEGORY_KINDS, "boolean") for own in recipe.columns])
    places = np.flatnonzero(is_amount[how.source] & (how.period == 0) & ~how.flag)
    return places, how.source[places], how.fill[places]


def _blocks(
    encoded: np.ndarray, train: np.ndarray, columns: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """The training values of a few columns at a time, with a row per column."""
    step = max(1, _BLOCK_VALUES // len(train))
    for start in range(0, len(columns), step):
        block = slice(start, start + step)
        yield block, np.ascontiguousarray(encoded[np.ix_(train, columns[block])].T)


def check_classes(source: Source, train: np.ndarray) -> list[str]:
    """Refuse labels that cannot be learned from these rows. Returns notes."""
    if len(source.classes) > MAX_CLASSES:
        raise InputError(
            f"{source.name} has {len(source.classes):,} classes; the limit is {MAX_CLASSES:,}."
        )
    counts = np.bincount(source.labels[train], minlength=len(source.classes))
    if np.count_nonzero(counts) < 2:
        where = f"column '{source.label_name}'" if source.label_name else "the label"
        rows = "training rows" if source.times is None else "earliest rows by data.time"
        raise InputError(
            f"{source.name}: {where} has only one class in the {rows}, "
            f"'{source.classes[counts.argmax()]}'. A classifier needs two or more."
        )
    is_untrained = (np.bincount(source.labels, minlength=len(counts)) > 0) & (counts == 0)
    if not is_untrained.any():
        return []
    names = listed(repr(source.classes[label]) for label in np.flatnonzero(is_untrained))
    if source.times is not None:
        return [f"The class {names} first occurs after the training rows, so it is never learned."]
    raise InputError(
        f"{source.name}: the class {names} has no training rows. "
        "Check its spelling in the test data, or use data.validation_from: random."
    )
