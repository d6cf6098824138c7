"""Intervals over seeds, and paired tests that allow for the number of comparisons."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

LEVEL = 0.05


def mean_and_margin(values: Sequence[float]) -> tuple[float, float | None]:
    """The mean, and the half-width of its 95% t interval; None for a single value."""
    if len(values) < 2:
        return values[0], None
    error = np.std(values, ddof=1) / np.sqrt(len(values))
    return float(np.mean(values)), float(special.stdtrit(len(values) - 1, 1 - LEVEL / 2) * error)


def adjusted_p_values(scores: Sequence[Mapping[int, float]], resolution: float) -> np.ndarray:
    """Two-sided paired t-tests between all settings, each given as seed -> score.

    Holm's correction runs over every pair, and not only over those with the winner, because
    the same scores picked the winner. A pair with fewer than two seeds in common gets NaN.
    `resolution` is the step between possible scores: differences that agree exactly on a
    small validation set do so by rounding, so their spread is never taken as less than that.
    """
    seeds = sorted({seed for setting in scores for seed in setting})
    table = np.array([[setting.get(seed, np.nan) for seed in seeds] for setting in scores])
    first, second = np.triu_indices(len(scores), 1)
    differences = table[first] - table[second]
    counts = np.isfinite(differences).sum(axis=1)
    testable = counts > 1
    first, second, differences, counts = (x[testable] for x in (first, second, differences, counts))
    spread = np.maximum(np.nanstd(differences, axis=1, ddof=1), resolution / np.sqrt(6))
    t = np.abs(np.nanmean(differences, axis=1)) / spread * np.sqrt(counts)
    p = 2 * special.stdtr(counts - 1, -t)

    order = np.argsort(p)
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    adjusted = np.full((len(scores), len(scores)), np.nan)
    adjusted[first, second] = adjusted[second, first] = p
    return adjusted
