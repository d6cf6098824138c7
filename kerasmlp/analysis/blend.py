"""Choosing a blend of runs on their held-out rows.

The blend's scores are a weighted sum of its members' scores, plus an offset per class. Scaling
that sum calibrates it: where the members have learned nothing, it shrinks to the class shares.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kerasmlp.data.held_out import HeldOut

PICKS = 6
MOST_SCORES = 200_000  # rows times classes that the choice looks at


class Blend(NamedTuple):
    factors: dict[int, float]  # by a setting's place among the candidates
    offset: np.ndarray
    held_out: HeldOut  # each row as scored by the members that did not train on it


def pooled(runs: Sequence[HeldOut]) -> HeldOut:
    """The folds and seeds of one setting as one: each row's mean over the runs that held it out."""
    rows, units, labels, scores = (np.concatenate(parts) for parts in zip(*runs, strict=True))
    distinct, first, place = np.unique(rows, return_index=True, return_inverse=True)
    totals = np.zeros((len(distinct), scores.shape[1]), np.float32)
    np.add.at(totals, place, scores)
    return HeldOut(distinct, units[first], labels[first], totals / np.bincount(place)[:, None])


def choose_blend(
    settings: Sequence[HeldOut], shares: np.ndarray, weights: np.ndarray | None = None
) -> Blend:
    """Pick settings one by one, with replacement, each time the one that lowers the log loss most.

    All `settings` hold the same rows. `shares` are the classes' shares in training, and `weights`
    say how much each row counts. After Caruana and others, "Ensemble selection" (2004).
    """
    prior, first = np.log(shares), settings[0]
    sample = slice(None, None, 1 + first.scores.size // MOST_SCORES)
    weights = np.ones(len(first.labels)) if weights is None or not weights.any() else weights
    judge = _Judge(first.labels[sample], weights[sample], prior)
    evidence = [own.scores[sample] - prior for own in settings]
    # Scores of different losses have different sizes, so each is calibrated by itself first.
    scales = [judge.best_scale(own) for own in evidence]
    evidence = [scale * own for scale, own in zip(scales, evidence, strict=True)]

    picks: list[int] = []
    total: np.ndarray = np.zeros_like(evidence[0])
    for count in range(1, PICKS + 1):
        picks.append(int(np.argmin([judge.loss((total + own) / count) for own in evidence])))
        total += evidence[picks[-1]]
    scale = judge.best_scale(total / PICKS)
    factors = {i: scale * scales[i] * times / PICKS for i, times in Counter(picks).most_common()}
    offset = (1 - sum(factors.values())) * prior
    scores = sum(factor * settings[i].scores for i, factor in factors.items()) + offset
    return Blend(factors, offset, first._replace(scores=scores.astype(np.float32)))


class _Judge:
    """The log loss of `prior + evidence` on the held-out rows."""

    def __init__(self, labels: np.ndarray, weights: np.ndarray, prior: np.ndarray) -> None:
        self.prior, self.weights = prior, weights / weights.sum()
        # A little doubt, or a few rows that are all right would call for infinite confidence.
        doubt = 1 / (len(labels) + 2)
        self.targets = np.tile(doubt * np.exp(prior), (len(labels), 1))
        self.targets[np.arange(len(labels)), labels] += 1 - doubt

    def _log_probabilities(self, evidence: np.ndarray) -> np.ndarray:
        scores = self.prior + evidence
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    def loss(self, evidence: np.ndarray) -> float:
        return float(-self.weights @ (self.targets * self._log_probabilities(evidence)).sum(axis=1))

    def best_scale(self, evidence: np.ndarray) -> float:
        """The loss is convex in the scale, so bisection on its slope finds the lowest point."""
        low, high = 1e-3, 1e2
        for _ in range(12):
            middle = (low * high) ** 0.5
            errors = np.exp(self._log_probabilities(middle * evidence)) - self.targets
            is_rising = self.weights @ (errors * evidence).sum(axis=1) > 0
            low, high = (low, middle) if is_rising else (middle, high)
        return float((low * high) ** 0.5)
