"""Random shifts, turns, zooms and elastic warps of a batch of images."""

from collections.abc import Sequence

import numpy as np

from kerasmlp.backend import tf
from kerasmlp.config.data_section import Augment
from kerasmlp.stacking import noise

BUMPS = 7  # along each axis; their width of a seventh of the image is 4 pixels on MNIST


def distort(images: tf.Tensor, shape: Sequence[int], how: Augment, key: tf.Tensor) -> tf.Tensor:
    """Distort flat float images of the given shape, each in its own way."""
    count, (height, width) = images.shape[0], shape[:2]
    bumps = BUMPS**2 if how.elastic else 0
    draws = 2 * noise.uniform(key, (2, count, 3 + bumps)) - 1
    angle = draws[0, :, 0] * np.deg2rad(how.rotate)
    cos, sin = tf.cos(angle), tf.sin(angle)
    rotation = tf.stack([tf.stack([cos, -sin], -1), tf.stack([sin, cos], -1)])
    center = np.array([height - 1, width - 1], np.float32).reshape(2, 1, 1) / 2
    coefficients = tf.concat(
        [
            rotation * (1 + how.zoom * draws[..., 1:2]),
            center + how.shift * draws[..., 2:3],
            how.elastic * 3**0.5 * draws[..., 3:],  # uniform draws have a variance of 1/3
        ],
        axis=-1,
    )
    # Every distortion is linear in these coefficients, so one product places all pixels.
    places = tf.reshape(coefficients, (2 * count, -1)) @ _basis(height, width)[: 3 + bumps]
    return _sample(images, places[:count], places[count:], height, width)


def _basis(height: int, width: int) -> np.ndarray:
    rows, columns = np.indices((height, width)).reshape(2, -1)
    affine = [rows - (height - 1) / 2, columns - (width - 1) / 2, np.ones(rows.shape)]
    return np.vstack([*affine, np.kron(_bumps(height), _bumps(width))]).astype(np.float32)


def _bumps(side: int) -> np.ndarray:
    centers = np.linspace(0, side - 1, BUMPS)[:, None]
    bumps = np.exp(-0.5 * ((np.arange(side) - centers) * BUMPS / side) ** 2)
    return bumps / np.linalg.norm(bumps, axis=0)


def _sample(
    images: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor, height: int, width: int
) -> tf.Tensor:
    """Bilinear samples, with the edge continuing outward."""
    count = images.shape[0]
    pixels = tf.reshape(images, (count * height * width, -1))
    rows, columns = tf.clip_by_value(rows, 0, height - 1), tf.clip_by_value(columns, 0, width - 1)
    top = tf.minimum(tf.floor(rows), max(height - 2, 0))
    left = tf.minimum(tf.floor(columns), max(width - 2, 0))
    down, right = (rows - top)[..., None], (columns - left)[..., None]
    corner = tf.cast(top * width + left, tf.int32) + tf.range(count)[:, None] * (height * width)

    def along_row(start: tf.Tensor) -> tf.Tensor:
        near = tf.gather(pixels, start)
        return near + right * (tf.gather(pixels, start + int(width > 1)) - near)

    upper = along_row(corner)
    lower = along_row(corner + width * (height > 1))
    return tf.reshape(upper + down * (lower - upper), (count, -1))
