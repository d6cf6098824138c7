"""Folders with a subfolder of pictures per class."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kerasmlp.data.readers import pictures
from kerasmlp.data.readers.pictures import SUFFIXES, GrayRange
from kerasmlp.data.source import Source, aligned_empty, sorted_classes
from kerasmlp.errors import InputError, listed
from kerasmlp.system import require_memory

_SPLIT_NAME = r"(?i)(.+[ _-])?({})([ _-]?(set|data|dataset|images|imgs|files|split))?"
_TRAIN, _TEST, _VALIDATION = (
    re.compile(_SPLIT_NAME.format(words))
    for words in ("train|training", "test|testing", "val|valid|validation|dev|eval|evaluation")
)


class _Header(NamedTuple):
    size: tuple[int, int]
    is_gray: bool
    deep_range: GrayRange | None


def read_class_folders(folder: Path, side: int | None, like: Source | None = None) -> Source:
    """Test pictures are read `like` the source that the model trains on."""
    splits, skipped = labelled_pictures(folder)
    paths, names = zip(*(entry for split in splits for entry in split), strict=True)
    if like and isinstance(like.inputs, np.ndarray) and like.inputs.ndim > 2:
        shape, gray_range = like.inputs.shape[1:], like.gray_range
    else:
        headers = [*filter(None, pictures.map_files(_header, paths[: len(splits[0])]))]
        shape, gray_range = _common_shape(headers, side), _common_range(headers)
    require_memory(2.0 * len(paths) * np.prod(shape), str(folder), "Lower data.image_size.")
    pixels = aligned_empty((len(paths), *shape), np.uint8)

    def read(path: Path) -> np.ndarray:
        picture = pictures.open_picture(path, max(shape))
        return pictures.fit_picture(pictures.as_seen(picture, gray_range), shape)

    for row, image in enumerate(pictures.map_files(read, paths)):
        pixels[row] = image
    if len(shape) == 3 and not like and 0 < pixels.max() < 16:
        raise InputError(
            f"The pictures in {folder} are all but black. Of 16-bit colour, only the upper 8 bits "
            "are read: stretch them to the full range, or give them as an array in an .npz."
        )
    labels, classes = sorted_classes(np.arange(len(names)), names)
    source = Source(str(folder), pixels, labels, classes, len(paths) - len(splits[0]))
    source.gray_range = gray_range
    if skipped:
        shown = listed((path.relative_to(folder) for path in skipped), most=4)
        source.notes.append(
            f"Not used, since they are no pictures in a training or test class folder: {shown}"
        )
    if gray_range and not like:
        black, white = gray_range
        source.notes.append(f"In deep pictures, {black:g} is read as black and {white:g} as white")
    return source


def labelled_pictures(folder: Path) -> tuple[list[list[tuple[Path, str]]], list[Path]]:
    """Each split's pictures with their classes, and the files that belong to none.

    The layout is `folder/CLASS/*`, or `folder/train/CLASS/*` with `folder/test/CLASS/*`.
    """
    roots = _split_folders(folder)
    found, skipped = pictures.pictures_in(folder)
    splits: list[list[tuple[Path, str]]] = [[] for _ in roots]
    for path in found:
        index = next((i for i, root in enumerate(roots) if root in path.parent.parents), None)
        if index is None:
            skipped.append(path)
        else:
            splits[index].append((path, path.relative_to(roots[index]).parts[0]))
    if not splits[0]:
        raise InputError(
            f"{folder} holds neither IDX files nor class folders of pictures. "
            f"Put each class in its own folder, such as {folder.name}/cat/1.png."
        )
    return [split for split in splits if split], skipped


def _subfolders(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_dir() and not pictures.is_hidden(p))


def _holds_pictures(folder: Path) -> bool:
    return any(p.suffix.lower() in SUFFIXES and not pictures.is_hidden(p) for p in folder.iterdir())


def _unwrapped(folder: Path) -> Path:
    """Unzipping often puts the real folder inside one that holds nothing else."""
    inner = _subfolders(folder)
    if len(inner) == 1 and _subfolders(inner[0]) and not _holds_pictures(inner[0]):
        is_loop = folder.resolve().is_relative_to(inner[0].resolve())
        return folder if is_loop else _unwrapped(inner[0])
    return folder


def _split_folders(folder: Path) -> list[Path]:
    """The folder of the training classes, and that of the test classes if there is one."""
    folder = _unwrapped(folder)
    inner = _subfolders(folder)
    trains = [path for path in inner if _TRAIN.fullmatch(path.name)]
    held_out = [p for name in (_TEST, _VALIDATION) for p in inner if name.fullmatch(p.name)]
    if trains and held_out and len(trains + held_out) == len(inner) and not _subfolders(trains[0]):
        raise InputError(
            f"{trains[0]} has no class folders. Put each class in its own folder, such as "
            f"{trains[0].name}/cat/1.png."
        )
    # A class may be called `train` too, but then it holds pictures and has no test folder.
    trains = [p for p in trains if _subfolders(p) and (held_out or not _holds_pictures(p))]
    if not held_out:
        trains = [path for path in trains if path.name.lower() in ("train", "training")]
    if not trains:
        return [folder]
    if len(trains) > 1:
        raise InputError(
            f"{folder} has several training folders: {listed(path.name for path in trains)}. "
            "Give one as the data, and the test folder as data.test."
        )
    train = _unwrapped(trains[0])
    classes = {path.name for path in _subfolders(train)}
    tests = [
        path if classes & {own.name for own in _subfolders(path)} else _unwrapped(path)
        for path in held_out
    ]
    # A test folder without class folders has no labels; the validation folder then serves.
    return [train, *[path for path in tests if _subfolders(path)][:1]]


def _header(path: Path) -> _Header | None:
    try:
        with pictures.opened(path) as picture:
            deep_range = pictures.value_range(picture) if pictures.is_deep(picture) else None
            return _Header(picture.size, picture.mode.startswith(("1", "L", "I", "F")), deep_range)
    except InputError:
        return None  # it is reported with the others that fail when they are decoded


def _common_shape(headers: Sequence[_Header], side: int | None) -> tuple[int, ...]:
    sizes = Counter(header.size for header in headers)
    usual_size = max(sizes, key=sizes.__getitem__, default=(1, 1))
    shape = (side, side) if side else pictures.usual_shape(*usual_size)
    return shape if all(header.is_gray for header in headers) else (*shape, 3)


def _common_range(headers: Sequence[_Header]) -> GrayRange | None:
    """Black and white for all deep pictures, whatever the dead or hot pixels in a few."""
    ranges = np.array([header.deep_range for header in headers if header.deep_range])
    if not len(ranges):
        return None
    black = float(np.quantile(ranges[:, 0], 0.05, method="lower"))
    white = float(np.quantile(ranges[:, 1], 0.95, method="higher"))
    for full in (1.0, 255.0, 65535.0):
        if black >= 0 and white <= full and white - black > full / 2:
            return 0.0, full
    return black, white if white > black else black + 1
