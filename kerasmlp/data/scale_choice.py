"""Which scaling suits a source."""

import numpy as np

from kerasmlp.config.data_section import ScaleName
from kerasmlp.data.source import Source

_SAMPLE_ROWS = 200


def suitable_scale(source: Source, asked: ScaleName | None) -> ScaleName:
    """The value of `data.scale` to train with. `asked` is the config's own, if it has one.

    `unit` and `centered` divide by 255, so they are overruled for anything but 0-255 pixels.
    """
    if asked is not None and asked not in ("unit", "centered"):
        return asked
    if source.has_pixels:
        return asked or "unit"
    x = source.inputs
    if isinstance(x, np.ndarray) and _are_like_pictures(x[: len(x) - source.own_test_rows]):
        return "standard"
    return "robust"


def _are_like_pictures(x: np.ndarray) -> bool:
    """Whether these grids hold one bounded quantity, which one scale serves best.

    In that case most rows, and most lines along each axis, span much of the whole range.
    """
    if sum(side >= 8 for side in x.shape[1:]) < 2:
        return False
    x = x.reshape(len(x), *(side for side in x.shape[1:] if side > 1))
    sample = x[:: 1 + len(x) // _SAMPLE_ROWS].astype(np.float32)
    enough = (float(x.max()) - float(x.min())) / 4
    for axis in range(x.ndim):
        spans = np.ptp(sample, axis=tuple(other for other in range(x.ndim) if other != axis))
        is_narrow = spans < enough
        # The edges of a picture may be nearly empty, but a narrow line within is another unit.
        if axis and len(spans) >= 16:
            is_narrow = is_narrow[len(spans) // 8 : -(len(spans) // 8)]
        if is_narrow.mean() > (0.5 if axis == 0 else 0):
            return False
    return True
