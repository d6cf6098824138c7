"""Input scaling, fitted on training rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import BaseModel

from kerasmlp.config.data_section import ScaleName

ROBUST_LIMIT = 4.0


class Scaling(BaseModel):
    """x * factor + offset, then limit * tanh(x / limit) where there is a limit."""

    factor: float | list[float] = 1.0
    offset: float | list[float] = 0.0
    limit: float | None = None


def apply_scaling(x: Any, factor: Any, offset: Any, limit: float | None, ops: Any = np) -> Any:
    """Scale flat rows with NumPy, in place, or with any `ops` of the same vocabulary."""
    x *= factor
    x += offset
    return limit * ops.tanh(x / limit) if limit else x


def fit_scaling(name: ScaleName, inputs: Iterable[np.ndarray | None]) -> Scaling:
    """`inputs` yields the training values of each input, or None for one to leave alone.

    A single array stands for all inputs, as the pixels of an image do.
    """
    if name == "unit":
        return Scaling(factor=1 / 255)
    if name == "centered":
        return Scaling(factor=1 / 255, offset=-128 / 255)
    if name == "none":
        return Scaling()
    fitted = [(0.0, 1.0) if x is None else _center_and_spread(x, name) for x in inputs]
    factors = [1 / spread for _, spread in fitted]
    offsets = [-center / spread for center, spread in fitted]
    limit = ROBUST_LIMIT if name == "robust" else None
    if len(fitted) == 1:
        return Scaling(factor=factors[0], offset=offsets[0], limit=limit)
    return Scaling(factor=factors, offset=offsets, limit=limit)


def _center_and_spread(values: np.ndarray, name: ScaleName) -> tuple[float, float]:
    # In pieces, so that no float64 copy of a large image set is ever made.
    flat = values.reshape(-1)
    pieces = np.array_split(flat, 1 + flat.size // 2**18)
    center = sum(piece.sum(dtype=np.float64) for piece in pieces) / flat.size
    squares = sum(np.square(piece.astype(np.float64) - center).sum() for piece in pieces)
    spread = np.sqrt(squares / flat.size) if flat.min() < flat.max() else 1.0
    if name == "robust":
        low, center, high = np.quantile(flat, [0.25, 0.5, 0.75])
        # The quartiles of a mostly constant input coincide.
        spread = high - low or spread
    return float(center), float(spread)
