"""Input scaling, fitted on training rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import BaseModel

from kerasmlp.config.data_section import ScaleName

ROBUST_LIMIT = 4.0
FITTED_SCALES = ("standard", "robust")


class Scaling(BaseModel):
    """x * factor + offset, then limit * tanh(x / limit) where there is a limit."""

    factor: float | list[float] = 1.0
    offset: float | list[float] = 0.0
    limit: float | None = None

    @classmethod
    def fitted(cls, name: ScaleName, centers: np.ndarray, spreads: np.ndarray) -> "Scaling":
        """The scaling that takes each center to 0 and each spread to 1."""
        limit = ROBUST_LIMIT if name == "robust" else None
        factors, offsets = (1 / spreads).tolist(), (-centers / spreads).tolist()
        if len(factors) == 1:
            return cls(factor=factors[0], offset=offsets[0], limit=limit)
        return cls(factor=factors, offset=offsets, limit=limit)


def apply_scaling(x: Any, factor: Any, offset: Any, limit: float | None, ops: Any = np) -> Any:
    """Scale flat rows with NumPy, in place, or with any `ops` of the same vocabulary."""
    x *= factor
    x += offset
    return limit * ops.tanh(x / limit) if limit else x


def fit_scaling(name: ScaleName, inputs: Iterable[np.ndarray]) -> Scaling:
    """One scale for all inputs, as the pixels of an image need. `inputs` holds their values."""
    if name == "unit":
        return Scaling(factor=1 / 255)
    if name == "centered":
        return Scaling(factor=1 / 255, offset=-128 / 255)
    if name == "none":
        return Scaling()
    fitted = [_center_and_spread(x, name) for x in inputs]
    return Scaling.fitted(name, *np.array(fitted).T)


def centers_and_spreads(values: np.ndarray, name: ScaleName) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `values`, which holds the training values of one input."""
    centers = values.mean(axis=1, dtype=np.float64)
    varies = values.min(axis=1) < values.max(axis=1)
    spreads = np.where(varies, values.std(axis=1, dtype=np.float64), 1.0)
    if name == "robust":
        low, centers, high = np.quantile(values, [0.25, 0.5, 0.75], axis=1)
        deviations, spreads = spreads, high - low
        # Where one value fills the middle, the quartiles say little about the other values.
        for place in np.flatnonzero((low == centers) | (high == centers)):
            others = values[place][values[place] != centers[place]]
            typical = np.median(np.abs(others - centers[place])) if len(others) else 1.0
            spreads[place] = max(spreads[place], min(deviations[place], typical))
    return centers, spreads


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
