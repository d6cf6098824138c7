"""What a stack reports of each member. The TF1 graph reports the same."""

import math
from typing import NamedTuple

import numpy as np

from kerasmlp.data.dataset import Dataset
from kerasmlp.data.held_out import HeldOut


class Steps(NamedTuple):
    """Consecutive training steps of one run, with an array entry per step."""

    first: int
    rows: np.ndarray
    losses: np.ndarray
    hits: np.ndarray
    rates: np.ndarray
    weights_finite: bool


class Evaluation(NamedTuple):
    """One run on one split, with an array entry per row."""

    labels: np.ndarray
    predictions: np.ndarray
    losses: np.ndarray
    scores: np.ndarray  # (rows, classes); may be empty for training rows, where nothing needs them
    unit_spans: list[np.ndarray]  # per hidden layer: each unit's highest minus lowest output
    weights: np.ndarray | None = None  # of the rows in training, where they are not all equal

    @property
    def loss(self) -> float:
        return float(self.losses.sum(dtype=np.float64)) / len(self.losses)

    @property
    def weighted_loss(self) -> float:
        """What training minimises. The plain loss would favour ignoring the rare classes."""
        if self.weights is None or not self.weights.any():
            return self.loss
        return float(np.average(self.losses, weights=self.weights))

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.loss)

    @property
    def accuracy(self) -> float:
        return np.count_nonzero(self.labels == self.predictions) / len(self.labels)


def spread(rows: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the rows, evenly spaced."""
    if count >= len(rows):
        return rows
    return rows[np.linspace(0, len(rows) - 1, count).astype(int)]


def held_out(dataset: Dataset, split: str, found: Evaluation) -> HeldOut:
    rows = dataset.rows[split]
    return HeldOut(rows, dataset.units[rows], found.labels, found.scores)
