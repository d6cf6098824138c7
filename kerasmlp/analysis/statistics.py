"""Tests and intervals that allow for the rows, the runs, and the picking of a winner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np
from scipy import special

LEVEL = 0.05
MOST_BORROWED_FREEDOM = 10
SHUFFLES = 10_000

# Quantiles for averaging over a distribution, dense in its tails, with the share of each.
_QUANTILES = special.expit(np.linspace(-24, 12, 145))
_SHARES = _QUANTILES * (1 - _QUANTILES) / np.sum(_QUANTILES * (1 - _QUANTILES))


@dataclass(frozen=True)
class Estimate:
    """A gap, and the parts of its variance with their degrees of freedom."""

    value: float
    of_rows: float  # other rows would give another gap
    rows_freedom: float
    of_runs: float  # so would other runs
    runs_freedom: float
    of_both: float  # the part of `of_runs` that the runs' own rows explain, and `of_rows` holds
    with_endless_seeds: float

    @property
    def error(self) -> float:
        return float(np.sqrt(self.of_rows + max(self.of_runs - self.of_both, 0)))

    @cached_property
    def _possible_errors(self) -> np.ndarray:
        """Both variances are estimates too. These are the true errors that could lie behind them.

        Satterthwaite's formula would trust a few runs that agree by luck.
        """
        of_rows = self.of_rows / _chi_square_ratios(self.rows_freedom)
        of_runs = self.of_runs / _chi_square_ratios(self.runs_freedom)
        return np.sqrt(of_rows + np.maximum(of_runs - self.of_both, 0))

    def in_normal_errors(self, distance: float) -> float:
        """How many errors a distance would be if it were as rare, and the error known exactly.

        With one part of the variance alone, this follows Student's t distribution.
        """
        chance = _SHARES @ special.ndtr(-distance / self._possible_errors)
        return float(-special.ndtri(max(chance, 1e-300)))

    def margin(self, normal_errors: float) -> float:
        return _solve(self.in_normal_errors, normal_errors)


@lru_cache(maxsize=64)
def _chi_square_ratios(freedom: float) -> np.ndarray:
    return special.gammaincinv(freedom / 2, _QUANTILES) / (freedom / 2)


def _solve(rising: Callable[[float], float], target: float) -> float:
    low, high = 1e-9, 1e6
    for _ in range(28):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if rising(middle) < target else (low, middle)
    return high


def moderated(gaps: Sequence[Estimate]) -> list[Estimate]:
    """Five runs say little about how runs differ, but those of twenty settings say much.

    Each gap borrows degrees of freedom from the others. In return, runs that agree better than
    the typical setting's are taken to be lucky.
    """
    ratios = [
        gap.of_runs / gap.of_both / (special.chdtri(gap.runs_freedom, 0.5) / gap.runs_freedom)
        for gap in gaps
        if gap.of_both > 0
    ]
    if len(ratios) < 2:
        return list(gaps)
    typical, borrowed = float(np.median(ratios)), min(len(ratios) - 1, MOST_BORROWED_FREEDOM)

    def moderate(gap: Estimate) -> Estimate:
        freedom = gap.runs_freedom + borrowed
        mixed = (gap.runs_freedom * gap.of_runs + borrowed * typical * gap.of_both) / freedom
        return replace(gap, of_runs=max(gap.of_runs, mixed), runs_freedom=freedom)

    return [moderate(gap) if gap.of_both > 0 else gap for gap in gaps]


def chance_of_lead(normal_errors: float, settings: int, tries: float) -> float:
    """How often the highest of equal settings leads the lowest by this much: Tukey's range.

    Settings that were tried at several rates had more `tries` at being the highest.
    """
    lowest, step = np.linspace(-9, 9, 361, retstep=True)
    under = special.ndtr(lowest + max(normal_errors, 0) * np.sqrt(2))
    between = under - special.ndtr(lowest)
    density = np.exp(-(lowest**2) / 2) / np.sqrt(2 * np.pi)
    rivals_further_tries = (tries - settings) * (settings - 1) / settings
    within = settings * density * between ** (settings - 1) * under**rivals_further_tries
    return float(np.clip(1 - within.sum() * step, 0, 1))


@cache
def lead_needed(settings: int, tries: float) -> float:
    """In normal errors: 1.96 between two settings, and 3.54 among twenty."""
    return _solve(lambda lead: -chance_of_lead(lead, settings, tries), -LEVEL)


def mean_ranks(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each setting's mean rank in (data sets, settings) scores, and its p-value against the first.

    The test is Nemenyi's, made exact for ties and few data sets: it shuffles each data set's
    ranks, and counts how often the first and the last mean rank are then as far apart.
    """
    rounded = scores.round(12)
    above = (rounded[:, None, :] > rounded[:, :, None]).sum(axis=2)
    equal = (rounded[:, None, :] == rounded[:, :, None]).sum(axis=2)
    ranks = above + (equal + 1) / 2
    random = np.random.default_rng(0)
    shuffled = sum(random.permuted(np.tile(row, (SHUFFLES, 1)), axis=1) for row in ranks)
    totals = ranks.sum(axis=0)
    as_far = np.ptp(shuffled, axis=1)[:, None] >= totals - totals.min()
    return totals / len(ranks), (as_far.sum(axis=0) + 1) / (SHUFFLES + 1)
