"""Whatever a user wants classified, as a stream of batches that the model takes."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kerasmlp.data.digits import WORKING_SIDE, to_digit
from kerasmlp.data.readers import idx, images
from kerasmlp.data.readers.arrays import are_pixels, numeric_rows, read_arrays
from kerasmlp.data.recipe import Recipe
from kerasmlp.data.sources import TABLE_SUFFIXES, is_table, locate
from kerasmlp.errors import InputError, listed

BATCH_VALUES = 2**21
PICTURE_BATCH = 512


@dataclass
class Batch:
    x: np.ndarray
    names: Sequence[Any]  # file names, row numbers, or the cells of an ID column
    show: Callable[[int], np.ndarray | str]  # a row as a picture, or as text
    labels: list[str] | None = None


def read_batches(item: Any, recipe: Recipe, id_column: str | None = None) -> Iterator[Batch]:
    if isinstance(item, str | os.PathLike):
        item = locate(Path(item))
    elif isinstance(item, Image.Image):
        item = [item]
    if is_table(item) or isinstance(item, Mapping) or recipe.kind == "table":
        from kerasmlp.inference.table_inputs import table_batches

        yield from table_batches(item, recipe, id_column)
    elif id_column:
        raise InputError(f"--id names a table's column, and {_name(item)} is no table.")
    elif isinstance(item, Path):
        yield from _path_batches(item, recipe)
    elif isinstance(item, list | tuple) and item and _is_picture_or_path(item[0]):
        for inner in item:
            if isinstance(inner, Image.Image):
                _require_pictures(recipe, "a picture")
                yield _picture_batch(["picture"], [_prepared(images.as_seen(inner), recipe)])
            else:
                yield from read_batches(inner, recipe)
    else:
        yield from array_batches(item, recipe, "the array")


def _name(item: Any) -> str:
    return str(item) if isinstance(item, Path) else "the input"


def _is_picture_or_path(item: Any) -> bool:
    return isinstance(item, Image.Image | str | os.PathLike)


def _path_batches(path: Path, recipe: Recipe) -> Iterator[Batch]:
    if path.is_dir():
        if files := idx.idx_files(path):
            file = files.get(("test", "images")) or files.get(("train", "images"))
            if file:
                return array_batches(idx.read_idx(file), recipe, str(file))
        found, _ = images.pictures_in(path)
        if not found:
            raise InputError(f"{path} holds no pictures ({listed(images.SUFFIXES)}).")
        return picture_batches(found, recipe)
    if path.suffix.lower() in (".npy", ".npz"):
        return array_batches(input_array(path), recipe, str(path))
    if path.suffix.lower() in images.SUFFIXES:
        return picture_batches([path], recipe)
    raise InputError(
        f"{path} is not a kind of file that kerasmlp reads. Give pictures, a folder, "
        f"an .npy or .npz, or a table ({', '.join(TABLE_SUFFIXES)})."
    )


def input_array(path: Path) -> np.ndarray:
    arrays = read_arrays(path)
    usable: list[str] = [name for name in ("x", "x_test", "x_train") if name in arrays]
    if not usable and len(arrays) != 1:
        raise InputError(f"{path} holds {listed(arrays)}. Name the inputs x or x_test.")
    return arrays[(usable or list(arrays))[0]]


def _require_pictures(recipe: Recipe, name: object) -> None:
    if not recipe.takes_pixels:
        raise InputError(
            f"{name} cannot be classified: this model was trained on numbers of shape "
            f"{tuple(recipe.shape)}, not on 0-255 pixels. Give it an array or a table like those."
        )


def picture_batches(paths: Sequence[Path], recipe: Recipe) -> Iterator[Batch]:
    _require_pictures(recipe, paths[0])
    side = 2 * WORKING_SIDE if recipe.kind == "digit" else max(recipe.shape)
    for start in range(0, len(paths), PICTURE_BATCH):
        part = paths[start : start + PICTURE_BATCH]
        read = images.map_files(lambda p: _prepared(images.open_picture(p, side), recipe), part)
        yield _picture_batch([*map(str, part)], list(read))


def _prepared(picture: Image.Image, recipe: Recipe) -> np.ndarray:
    if recipe.kind == "digit":
        return to_digit(picture)
    return images.fit_picture(picture, recipe.shape)


def _picture_batch(names: Sequence[str], pixels: Sequence[np.ndarray]) -> Batch:
    return Batch(np.stack(pixels), names, pixels.__getitem__)


def array_batches(values: Any, recipe: Recipe, name: str) -> Iterator[Batch]:
    x, shape = numeric_rows(values, name), tuple(recipe.shape)
    is_one_row = x.size == recipe.width and x.shape[1:] != shape
    # Flat rows and a trailing channel of one are the same data; another layout is not.
    if not is_one_row and _squeezed(x.shape[1:]) not in (
        _squeezed(shape),
        _squeezed([recipe.width]),
    ):
        raise InputError(f"{name} has rows of shape {x.shape[1:]}, and the model takes {shape}.")
    x = x.reshape(-1, *shape)
    if recipe.scaled_outside:
        x = x.astype(np.uint8) if are_pixels(x) else x
    elif recipe.takes_pixels and x.dtype.kind == "f" and x.size and 0 < x.max() <= 1:
        raise InputError(
            f"{name} has values from 0 to 1, and this model takes 0-255 pixels and scales them "
            "itself. Multiply by 255."
        )
    rows = max(1, BATCH_VALUES // recipe.width)
    for start in range(0, len(x), rows):
        part = x[start : start + rows]
        yield Batch(part, range(start, start + len(part)), _shower(part))


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [side for side in shape if side != 1]


def _shower(x: np.ndarray) -> Callable[[int], np.ndarray | str]:
    def show(row: int) -> np.ndarray | str:
        if x.ndim == 3 or (x.ndim == 4 and x.shape[-1] == 3):
            values = x[row].astype(float) - x[row].min()
            return (255 * values / (values.max() or 1)).astype(np.uint8)
        return "\n".join(f"{value:g}" for value in x[row].ravel()[:20])

    return show
