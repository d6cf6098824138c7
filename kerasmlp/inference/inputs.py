"""Whatever a user wants classified, as a stream of batches that the model takes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kerasmlp.data.digits import WORKING_SIDE, to_digit
from kerasmlp.data.readers import idx, images
from kerasmlp.data.recipe import Recipe
from kerasmlp.data.sources import TABLE_SUFFIXES, is_table, locate
from kerasmlp.errors import InputError, listed
from kerasmlp.inference.array_inputs import array_batches, input_array
from kerasmlp.inference.batch import BATCH_VALUES, Batch  # noqa: F401

PICTURE_BATCH = 512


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
