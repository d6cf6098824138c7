"""Picture files, and folders with a subfolder of pictures per class."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps

from kerasmlp.data.source import Source, aligned_empty, natural_key, sorted_classes
from kerasmlp.errors import InputError, listed
from kerasmlp.system import core_count, require_memory

DEFAULT_LARGEST_SIDE = 64
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
# HEIC is listed so that such photos get an error, instead of passing for stray files.
SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp",
    ".pgm", ".ppm", ".pbm", ".avif", ".heic",
)  # fmt: skip

T = TypeVar("T")


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name == "__MACOSX"


def pictures_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The picture files below a folder in natural order, and the other files."""
    pictures: list[Path] = []
    others: list[Path] = []
    for path in sorted(folder.iterdir(), key=lambda path: (natural_key(path.stem), path.name)):
        if _is_hidden(path):
            continue
        if not path.is_dir():
            (pictures if path.suffix.lower() in SUFFIXES else others).append(path)
        elif not folder.resolve().is_relative_to(path.resolve()):  # a link that loops
            inner = pictures_in(path)
            pictures += inner[0]
            others += inner[1]
    return pictures, others


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=FORMATS) as picture:
            yield picture
    except Image.DecompressionBombError:
        raise InputError(f"{path} has over 178 million pixels, the limit. Shrink it.") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise InputError(
            f"{path} is broken, or not a picture in a known format ({listed(FORMATS)}). "
            "Replace or remove it."
        ) from None


def open_picture(path: Path, side: int) -> Image.Image:
    """A picture file. A large JPEG is decoded no finer than a result of `side` pixels needs."""
    with _opened(path) as picture:
        picture.draft(None, (2 * side, 2 * side))
        return as_seen(picture)


def as_seen(picture: Image.Image) -> Image.Image:
    """8-bit gray or colour, upright, and on a background where it was transparent."""
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        # Pillow's own conversion clips deep pixels.
        pixels = np.asarray(picture, np.float32)
        white = 1 if picture.mode == "F" and pixels.max() <= 1 else 255
        white = 65535 if picture.mode.startswith("I;16") or pixels.max() > 255 else white
        return Image.fromarray((pixels * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        gray, alpha = np.moveaxis(np.asarray(picture.convert("LA"), np.float32), -1, 0)
        is_white_ink = (gray * alpha).sum() > 200 * alpha.sum()
        background = Image.new("RGBA", picture.size, "black" if is_white_ink else "white")
        picture = Image.alpha_composite(background, picture)
    return picture if picture.mode == "L" else picture.convert("RGB")


def fit_picture(picture: Image.Image, shape: Sequence[int]) -> np.ndarray:
    """Pixels of shape (height, width) or (height, width, 3)."""
    picture = picture.convert("RGB" if len(shape) == 3 else "L")
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.LANCZOS))


def map_files(function: Callable[[Path], T], paths: Sequence[Path]) -> Iterator[T]:
    """Pillow releases the GIL while it decodes, so threads use every core."""
    groups = [paths[start : start + 32] for start in range(0, len(paths), 32)]
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(core_count()) as pool:
        for results in pool.map(lambda group: [*map(function, group)], groups):
            yield from results


def labelled_pictures(folder: Path) -> tuple[list[list[tuple[Path, str]]], list[Path]]:
    """Each split's pictures with their classes, and the files that belong to none.

    The layout is `folder/CLASS/*`, or `folder/train/CLASS/*` with `folder/test/CLASS/*`.
    """
    inner = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    roots = [folder]
    is_split = "train" in inner and not any(
        path.suffix.lower() in SUFFIXES for path in inner["train"].iterdir()
    )
    if is_split:
        held_out = [inner[name] for name in ("test", "val", "valid", "validation") if name in inner]
        roots = [inner["train"], *held_out[:1]]
    pictures, skipped = pictures_in(folder)
    splits: list[list[tuple[Path, str]]] = [[] for _ in roots]
    for path in pictures:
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


def read_class_folders(
    folder: Path, side: int | None, like: Source | Sequence[int] | None = None
) -> Source:
    shape = np.asarray(like.inputs).shape[1:] if isinstance(like, Source) else like
    splits, skipped = labelled_pictures(folder)
    paths, names = zip(*(entry for split in splits for entry in split), strict=True)
    size = shape or _common_shape([path for path, _ in splits[0]], side)
    require_memory(2.0 * len(paths) * np.prod(size), str(folder), "Lower data.image_size.")
    pixels = aligned_empty((len(paths), *size), np.uint8)
    read = map_files(lambda path: fit_picture(open_picture(path, max(size)), size), paths)
    for row, image in enumerate(read):
        pixels[row] = image
    labels, classes = sorted_classes(np.arange(len(names)), names)
    source = Source(str(folder), pixels, labels, classes, len(paths) - len(splits[0]))
    if skipped:
        shown = listed((path.relative_to(folder) for path in skipped), most=4)
        source.notes.append(f"Not used, since they are no pictures in a class folder: {shown}")
    return source


def _common_shape(paths: Sequence[Path], side: int | None) -> tuple[int, ...]:
    def header(path: Path) -> tuple[tuple[int, int], bool]:
        with _opened(path) as picture:
            return picture.size, picture.mode.startswith(("1", "L", "I", "F"))

    sizes, grays = zip(*map_files(header, paths), strict=True)
    width, height = (side, side) if side else Counter(sizes).most_common(1)[0][0]
    shrink = 1 if side else min(1, DEFAULT_LARGEST_SIDE / max(width, height))
    shape = (max(1, round(height * shrink)), max(1, round(width * shrink)))
    return shape if all(grays) else (*shape, 3)
