"""Whatever a user wants classified, as a stream of batches that the model takes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kerasmlp.data.digits import WORKING_SIDE, to_digit
from kerasmlp.data.readers import idx, pictures
from kerasmlp.data.readers.formats import TABLE_SUFFIXES, format_of, is_table
from kerasmlp.data.recipe import Recipe
from kerasmlp.data.sources import locate
from kerasmlp.errors import InputError, listed
from kerasmlp.inference.array_inputs import array_batches, check_range, input_array
from kerasmlp.inference.batch import Batch

PICTURE_BATCH = 512


def read_batches(item: Any, recipe: Recipe, id_column: str | None = None) -> Iterator[Batch]:
    if isinstance(item, str | os.PathLike):
        item = locate(Path(item))
    elif isinstance(item, Image.Image):
        item = [item]
    if is_table(item) or isinstance(item, Mapping) or recipe.kind == "table":
        from kerasmlp.inference.table_inputs import table_batches  # pyarrow is slow to import

        yield from table_batches(item, recipe, id_column)
    elif id_column:
        raise InputError(f"--id names a table's column, and {_name(item)} is no table.")
    elif isinstance(item, Path):
        yield from _path_batches(item, recipe)
    elif isinstance(item, list | tuple) and item and _is_picture_or_path(item[0]):
        for place, inner in enumerate(item):
            if isinstance(inner, Image.Image):
                _require_pictures(recipe, "a picture")
                name = getattr(inner, "filename", "") or f"Picture {place} (counted from 0)"
                yield _picture_batch(["picture"], [_prepared(inner, recipe, name)])
            else:
                yield from read_batches(inner, recipe)
    else:
        yield from array_batches(item, recipe, "the array")


def _name(item: Any) -> str:
    return str(item) if isinstance(item, Path) else "the input"


def _is_picture_or_path(item: Any) -> bool:
    return isinstance(item, Image.Image | str | os.PathLike)


def _path_batches(path: Path, recipe: Recipe) -> Iterator[Batch]:
    if format_of(path) == "folder":
        if files := idx.idx_files(path):
            file = files.get(("test", "images")) or files.get(("train", "images"))
            if file:
                images = idx.read_idx(file) if recipe.is_sideways else idx.read_images(file)
                return array_batches(images, recipe, str(file))
        found, _ = pictures.pictures_in(path)
        if not found:
            raise InputError(f"{path} holds no pictures ({listed(pictures.SUFFIXES)}).")
        return picture_batches(found, recipe)
    if format_of(path) == "arrays":
        return array_batches(input_array(path), recipe, str(path))
    if path.suffix.lower() in pictures.SUFFIXES:
        return picture_batches([path], recipe)
    raise InputError(
        f"{path} is not a kind of file that kerasmlp reads. Give pictures, a folder, "
        f"an .npy or .npz, or a table ({', '.join(TABLE_SUFFIXES)})."
    )


def _require_pictures(recipe: Recipe, name: object) -> None:
    if not recipe.takes_pixels:
        raise InputError(
            f"{name} cannot be classified: this model was trained on numbers of shape "
            f"{tuple(recipe.shape)}, not on 0-255 pixels. Give it an array or a table like those."
        )


def picture_batches(paths: Sequence[Path], recipe: Recipe) -> Iterator[Batch]:
    _require_pictures(recipe, paths[0])
    side = 2 * WORKING_SIDE if recipe.kind == "digit" else max(recipe.shape)

    def read(path: Path) -> np.ndarray:
        return _prepared(pictures.open_picture(path, side), recipe, str(path))

    prepared = pictures.map_files(read, paths)
    for start in range(0, len(paths), PICTURE_BATCH):
        names = [*map(str, paths[start : start + PICTURE_BATCH])]
        yield _picture_batch(names, [*islice(prepared, PICTURE_BATCH)])


def _prepared(picture: Image.Image, recipe: Recipe, name: str) -> np.ndarray:
    if recipe.kind == "digit":
        return _digit(picture, name)
    if pictures.is_deep(picture):
        _check_depth(picture, recipe, name)
    pixels = pictures.fit_picture(pictures.as_seen(picture, recipe.gray_range), recipe.shape)
    if pixels.max() > 1:  # a nearly black picture is no rescaled one
        check_range(pixels[None], recipe, name)
    return pixels


def _digit(picture: Image.Image, name: str) -> np.ndarray:
    gray_range = None
    if pictures.is_deep(picture):
        # Only the contrast of a digit counts, so it may use every gray level.
        black, white = pictures.value_range(picture)
        gray_range = (black, white) if white > black else None
    digit = to_digit(pictures.as_seen(picture, gray_range))
    if digit is None:
        raise InputError(f"{name} shows no digit: it is blank, or too faint. Replace or remove it.")
    return digit


def _check_depth(picture: Image.Image, recipe: Recipe, name: str) -> None:
    """Refuse a deep picture that would come out all white, or all but black."""
    low, high = pictures.value_range(picture)
    if recipe.gray_range:
        black, white = recipe.gray_range
        fits = np.nanmean(np.asarray(picture)) < white + (white - black)
        trained = f"pictures from {black:g} to {white:g}"
    else:
        is_dark = high > 0 and np.asarray(pictures.as_seen(picture)).max() <= 16
        fits = not (is_dark and recipe.value_range)
        trained = "8-bit pictures"
    if not fits:
        raise InputError(
            f"{name} has values from {low:g} to {high:g}, and this model was trained on {trained}. "
            "Save it like those."
        )


def _picture_batch(names: Sequence[str], pixels: Sequence[np.ndarray]) -> Batch:
    return Batch(np.stack(pixels), names, pixels.__getitem__)
