"""Turning a photo, scan or drawing of a digit into MNIST's form.

MNIST digits are light on black, fitted to 20 by 20 pixels and centred by mass in 28 by 28.
"""

from statistics import fmean

import numpy as np
from PIL import Image

SIDE, BOX = 28, 20
WORKING_SIDE = 160


def look_like_digits(images: np.ndarray) -> bool:
    """Whether nearly all of these 8-bit images have MNIST's form."""
    return images.shape[1:] == (SIDE, SIDE) and fmean(map(_has_digit_form, images)) > 0.9


def _has_digit_form(image: np.ndarray) -> bool:
    if not image.any():
        return False
    rows, columns = np.nonzero(image)
    weights = image[rows, columns]
    center = np.average(rows, weights=weights), np.average(columns, weights=weights)
    fits = max(np.ptp(rows), np.ptp(columns)) < BOX
    return bool(fits and np.abs(np.subtract(center, SIDE / 2)).max() < 1)


def to_digit(picture: Image.Image) -> np.ndarray | None:
    """The 28 by 28 form of a picture of one digit, or None where it shows nothing."""
    from scipy import ndimage

    gray = picture.convert("L")
    if gray.size == (SIDE, SIDE) and _has_digit_form(np.asarray(gray)):
        return np.asarray(gray)
    ink, box = _find_ink(gray)
    if box is None:
        return None
    extent = max(box[2] - box[0], box[3] - box[1])
    if max(gray.size) > WORKING_SIDE and extent < WORKING_SIDE / 3:
        # A small digit in a large photo deserves a second look at its own resolution.
        around = np.add(box, [-extent, -extent, extent, extent]) * gray.width / ink.shape[1]
        closer, closer_box = _find_ink(gray.crop(tuple(around.clip(0, gray.size * 2).round())))
        if closer_box is not None:
            ink, box = closer, closer_box

    ink = ink[box[1] : box[3], box[0] : box[2]]
    # A pen line is far thinner than MNIST's strokes, which are about a ninth of the box.
    solid = ink > 0.5
    stroke = 2 * solid.sum() / max(1, (solid ^ ndimage.binary_erosion(solid)).sum())
    if (growth := round((max(ink.shape) / 11 - stroke) / 2)) > 0:
        ink = ndimage.grey_dilation(np.pad(ink, growth), size=2 * growth + 1)

    height, width = (max(1, round(side * BOX / max(ink.shape))) for side in ink.shape)
    small = np.asarray(Image.fromarray(ink).resize((width, height), Image.Resampling.LANCZOS))
    small = (small / min(1, small.max())).clip(0, 1)
    row, column = ndimage.center_of_mass(small)
    canvas = Image.new("L", (SIDE, SIDE))
    corner = (round(SIDE / 2 - column), round(SIDE / 2 - row))
    canvas.paste(Image.fromarray((small * 255).round().astype(np.uint8)), corner)
    return np.asarray(canvas)


def _find_ink(gray: Image.Image) -> tuple[np.ndarray, tuple[int, int, int, int] | None]:
    """Ink strength from 0 to 1 with the lighting removed, and the box around the digit."""
    from scipy import ndimage

    scale = WORKING_SIDE / max(gray.size)
    size = (max(1, round(gray.width * scale)), max(1, round(gray.height * scale)))
    pixels = np.asarray(gray.resize(size, Image.Resampling.BICUBIC), np.float32)
    pixels = ndimage.gaussian_filter(pixels, 0.6)

    # Closing wipes out dark strokes and opening light ones. The smoother of the two results
    # has lost the digit, so it is the paper, shadows and all.
    reach = WORKING_SIDE // 3
    padded = np.pad(pixels, reach, mode="edge")
    inner = (slice(reach, -reach),) * 2
    light_paper = ndimage.grey_closing(padded, reach)[inner]
    dark_paper = ndimage.grey_opening(padded, reach)[inner]
    if _roughness(light_paper) <= _roughness(dark_paper):
        ink = (light_paper - pixels) / light_paper.clip(16)
    else:
        ink = (pixels - dark_paper) / 255
    noise = np.median(ink)
    peak = ink.max()
    # Faint ink counts where it stands well clear of the paper's grain, and of rounding.
    grain = np.quantile(ink, 0.6) - np.quantile(ink, 0.1)
    if peak - noise < np.clip(6 * grain, 0.012, 0.15):
        return ink, None
    full = np.quantile(ink[ink > (noise + peak) / 2], 0.75)
    ink = ((ink - noise) / (full - noise) * 1.1 - 0.1).clip(0, 1).astype(np.float32)

    # Specks far smaller than the main stroke are dirt.
    blobs, _ = ndimage.label(ndimage.maximum_filter(ink > 0.35, 5))
    mass = np.bincount(blobs.ravel(), ink.ravel())
    mass[0] = 0
    ink *= (mass > 0.1 * mass.max())[blobs]
    rows, columns = np.nonzero(ink > 0.25)
    return ink, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)


def _roughness(surface: np.ndarray) -> float:
    return float(sum(np.square(np.diff(surface, axis=axis)).sum() for axis in (0, 1)))
