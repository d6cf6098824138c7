"""Finding one setting's learning rate: which rates to try next, and on how many replicates.

Rates are the rungs of a ladder: ..., 0.01, 0.03, 0.1, 0.3, ... The search widens until the best
rung lies inside. Then the rungs that are still close get a second replicate, and then all.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

REACH = 8  # rungs each way from the start, which is a factor of 10,000
TRYOUT_REPLICATES = 2


def rate_of(rung: int) -> float:
    return float(f"{3 if rung % 2 else 1}e{rung // 2}")


def rung_of(rate: float) -> int:
    return round(2 * math.log10(rate))


def next_rungs(
    tried: Mapping[int, Sequence[float]], start: int, replicates: int, noise: float
) -> dict[int, int]:
    """The rungs to train, each with the number of replicates that it should then have.

    `tried` has each rung's scores on the first replicates. Higher is better, and a run that
    diverged scores minus infinity. `noise` is the standard error of one score.
    """
    if not tried:
        return dict.fromkeys((start - 1, start, start + 1), 1)
    sound = {rung: scores for rung, scores in tried.items() if min(scores) > -math.inf}
    lowest, highest = min(tried), max(tried)
    if not sound:
        return {rung: 1 for rung in (lowest - 1, lowest - 2) if start - rung <= REACH}

    lags = _lags(sound, noise)
    # Rates that all score alike may all be far too small, or far too large.
    is_flat = max(lags.values()) <= 2 * noise
    beyond = [
        outer
        for edge, outer in ((lowest, lowest - 1), (highest, highest + 1))
        if edge in sound and (is_flat or lags[edge] <= 0) and abs(outer - start) <= REACH
    ]
    if beyond:
        return dict.fromkeys(beyond, 1)
    return {
        rung: TRYOUT_REPLICATES if len(scores) < TRYOUT_REPLICATES else replicates
        for rung, scores in sound.items()
        if len(scores) < replicates and lags[rung] <= noise / len(scores)
    }


def _lags(sound: Mapping[int, Sequence[float]], noise: float) -> dict[int, float]:
    """How far each rung is behind the best of those with the most replicates."""
    leader = max(sound.values(), key=lambda scores: (len(scores), fmean(scores)))
    lags = {}
    for rung, scores in sound.items():
        # A leader that collapses on later replicates lets the dropped rungs back in.
        bar = min(fmean(leader[: len(scores)]), fmean(leader) + noise)
        lags[rung] = round(bar - fmean(scores), 12)
    return lags
