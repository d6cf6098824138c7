"""Picture files: finding them, and reading them as a person would see them."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps

from kerasmlp.data.source import natural_key
from kerasmlp.errors import InputError, listed
from kerasmlp.system import core_count

DEFAULT_LARGEST_SIDE = 64
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
# HEIC is listed so that such photos get an error, instead of passing for stray files.
SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp",
    ".pgm", ".ppm", ".pbm", ".avif", ".heic",
)  # fmt: skip

GrayRange = tuple[float, float]  # the values of black and white in pictures deeper than 8 bits
T = TypeVar("T")


def is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name == "__MACOSX"


def pictures_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The picture files below a folder in natural order, and the other files."""
    pictures: list[Path] = []
    others: list[Path] = []
    for path in sorted(folder.iterdir(), key=lambda path: (natural_key(path.stem), path.name)):
        if is_hidden(path):
            continue
        if not path.is_dir():
            (pictures if path.suffix.lower() in SUFFIXES else others).append(path)
        elif not folder.resolve().is_relative_to(path.resolve()):  # a link that loops
            inner = pictures_in(path)
            pictures += inner[0]
            others += inner[1]
    return pictures, others


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=FORMATS) as picture:
            yield picture
    except Image.DecompressionBombError:
        raise InputError(f"{path} has over 178 million pixels, the limit. Shrink it.") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise InputError(
            f"{path} is broken, or not a picture in a known format ({listed(FORMATS)}). "
            "Convert, replace or remove it."
        ) from None


def open_picture(path: Path, side: int) -> Image.Image:
    """A picture file. A large JPEG is decoded no finer than a result of `side` pixels needs."""
    with opened(path) as picture:
        picture.draft(None, (2 * side, 2 * side))
        return ImageOps.exif_transpose(picture)  # a decoded copy


def is_deep(picture: Image.Image) -> bool:
    return picture.mode.startswith(("I", "F"))


def value_range(picture: Image.Image) -> GrayRange:
    """The lowest and the highest value. Float pictures mark gaps with NaN."""
    values = np.asarray(picture, np.float32)
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)


def as_seen(picture: Image.Image, gray_range: GrayRange | None = None) -> Image.Image:
    """8-bit gray or colour, upright, and on a background where it was transparent."""
    picture = ImageOps.exif_transpose(picture)
    if is_deep(picture):
        # Pillow's own conversion clips deep pixels.
        black, white = gray_range or (0, _usual_white(picture))
        pixels = np.nan_to_num((np.asarray(picture, np.float32) - black) * (255 / (white - black)))
        return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        gray, alpha = np.moveaxis(np.asarray(picture.convert("LA"), np.float32), -1, 0)
        is_white_ink = (gray * alpha).sum() > 200 * alpha.sum()
        background = Image.new("RGBA", picture.size, "black" if is_white_ink else "white")
        picture = Image.alpha_composite(background, picture)
    return picture if picture.mode == "L" else picture.convert("RGB")


def _usual_white(picture: Image.Image) -> int:
    """For a deep picture that comes without a set to compare it with."""
    _, highest = value_range(picture)
    if picture.mode.startswith("I;16") or highest > 255:
        return 65535
    return 1 if picture.mode == "F" and highest <= 1 else 255


def usual_shape(width: int, height: int) -> tuple[int, int]:
    """The height and width that pictures of this size get, unless data.image_size is set."""
    shrink = min(1, DEFAULT_LARGEST_SIDE / max(width, height))
    return max(1, round(height * shrink)), max(1, round(width * shrink))


def fit_picture(picture: Image.Image, shape: Sequence[int]) -> np.ndarray:
    """Pixels of shape (height, width) or (height, width, 3)."""
    picture = picture.convert("RGB" if len(shape) == 3 else "L")
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.LANCZOS))


def map_files(function: Callable[[Path], T], paths: Sequence[Path]) -> Iterator[T]:
    """The result for each file. From a bad file on there are none, and all bad ones are counted."""

    def attempt(path: Path) -> T | InputError:
        try:
            return function(path)
        except InputError as error:
            return error

    failures: list[tuple[Path, InputError]] = []
    # Pillow releases the GIL while it decodes, so threads use every core.
    with ThreadPoolExecutor(core_count()) as pool:
        for start in range(0, len(paths), 1024):
            part = paths[start : start + 1024]
            groups = [part[first : first + 32] for first in range(0, len(part), 32)]
            with warnings.catch_warnings(action="ignore"):
                done = list(pool.map(lambda group: [*map(attempt, group)], groups))
            for path, result in zip(part, (one for group in done for one in group), strict=True):
                if isinstance(result, InputError):
                    failures.append((path, result))
                elif not failures:
                    yield result
    if len(failures) == 1:
        raise failures[0][1]
    if failures:
        raise InputError(
            f"{failures[0][1]} In all, {len(failures):,} of {len(paths):,} pictures cannot be "
            f"used: {listed((path for path, _ in failures), most=20)}."
        )
