"""Arrays as batches for a model, if they have the form that it was trained on."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.data.fitting import encode_array
from kerasmlp.data.readers.arrays import are_pixels, numeric_rows, read_arrays
from kerasmlp.data.recipe import Recipe
from kerasmlp.errors import InputError, listed
from kerasmlp.inference.batch import Batch, batch_rows


def input_array(path: Path) -> np.ndarray:
    arrays = read_arrays(path)
    usable: list[str] = [name for name in ("x", "x_test", "x_train") if name in arrays]
    if not usable and len(arrays) != 1:
        raise InputError(f"{path} holds {listed(arrays)}. Name the inputs x or x_test.")
    return arrays[(usable or list(arrays))[0]]


def array_batches(values: Any, recipe: Recipe, name: str) -> Iterator[Batch]:
    x = _shaped(numeric_rows(values, name), recipe, name)
    if recipe.scaled_outside:
        x = x.astype(np.uint8) if are_pixels(x) else x
    elif x.size:
        check_range(x, recipe, name)
    rows = batch_rows(recipe)
    for start in range(0, len(x), rows):
        part = x[start : start + rows]
        names = range(start, start + len(part))
        yield Batch(encode_array(part, recipe), names, partial(_shown, part))


def _shaped(x: np.ndarray, recipe: Recipe, name: str) -> np.ndarray:
    """Flat rows, a lone row and a channel of one are the same data; another layout is not."""
    shape = tuple(recipe.shape)
    forms = (_squeezed(shape), _squeezed([recipe.width]))
    if _squeezed(x.shape[1:]) in forms or _squeezed(x.shape) in forms:
        return x.reshape(-1, *shape)
    fix = ""
    if len(shape) == 3 and x.shape[-3:] == (shape[2], *shape[:2]):
        fix = " Put the channels last, with numpy.moveaxis(x, -3, -1)."
    elif len(shape) == 3 and x.shape[-3:] == (*shape[1:], shape[0]):
        fix = " Put the channels first, with numpy.moveaxis(x, -1, -3)."
    raise InputError(f"{name} has shape {x.shape}, and the model takes rows of shape {shape}.{fix}")


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [side for side in shape if side != 1]


def check_range(x: np.ndarray, recipe: Recipe, name: str) -> None:
    """Refuse pictures on another scale than the training ones, such as 0-255 for 0-1."""
    trained = recipe.value_range
    if trained is None:
        if not recipe.takes_pixels or x.dtype.kind != "f":
            return
        trained = (0, 255)
    peaks = x.reshape(len(x), -1).max(axis=1)
    low, high = float(x.min()), float(peaks.max())
    largest = max(abs(trained[0]), abs(trained[1]))
    is_too_large = np.median(peaks) > 4 * largest and x.mean() > largest
    # Dark pictures are legitimate, but fractions or negative values are rescaled pixels.
    took_bytes = trained[0] >= 0 and 64 <= trained[1] <= 255
    is_rescaled = 0 < high <= 1 or (low < 0 and high < 10)
    is_too_small = took_bytes and is_rescaled and (recipe.takes_pixels or (x % 1).any())
    if not is_too_large and not is_too_small:
        return
    fix = "Give it values on that scale."
    if is_too_small and low >= 0:
        fix = "Multiply by 255."
    elif is_too_large and trained[0] >= 0 and trained[1] <= 1 and high <= 255:
        fix = "Divide by 255."
    raise InputError(
        f"{name} has values from {low:.4g} to {high:.4g}, and this model was trained on values "
        f"from {trained[0]:.4g} to {trained[1]:.4g}, which it scales itself. {fix}"
    )


def _shown(x: np.ndarray, row: int) -> np.ndarray | str:
    if x.ndim == 3 or (x.ndim == 4 and x.shape[-1] == 3):
        values = x[row].astype(float) - x[row].min()
        return (255 * values / (values.max() or 1)).astype(np.uint8)
    return "\n".join(f"{value:g}" for value in x[row].ravel()[:20])
