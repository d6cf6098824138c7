"""How much each held-out row moves its run's score: the metric's influence function.

A score is, at least nearly, a constant plus the sum of these effects. Their spread therefore tells
how far the score would move on other rows, in the same way for every metric.
"""

from collections.abc import Sequence

import numpy as np

from kerasmlp.analysis import metrics
from kerasmlp.config.schema import MetricName
from kerasmlp.data.held_out import HeldOut


def row_effects(metric: MetricName, runs: Sequence[HeldOut], link: str | None) -> np.ndarray:
    """For the rows of one setting's runs, end to end.

    Effects are centred over all the runs, since one fold may hold a single row of a class.
    """
    labels = np.concatenate([run.labels for run in runs])
    sizes = [len(run.labels) for run in runs]
    weights = np.repeat(1 / np.array(sizes), sizes)
    if metric == "log_loss":
        assert link, "only runs with probabilities are ranked by log loss"
        losses = np.concatenate([metrics.row_losses(run.labels, run.scores, link) for run in runs])
        return weights * (losses - losses.mean())
    if metric == "auc":
        values, weights = np.concatenate([_placements(run, link) for run in runs], axis=1)
        return weights * _centred_by_class(values, labels)
    predictions = np.concatenate([run.scores.argmax(axis=1) for run in runs])
    hits = predictions == labels
    if metric == "accuracy":
        return weights * (hits - hits.mean())
    if metric == "f1":
        return weights * len(labels) * _f1_effects(labels, predictions)
    weights = np.concatenate([_balancing_weights(run.labels) for run in runs])
    return weights * _centred_by_class(hits, labels)


def largest_effect(metric: MetricName, labels: np.ndarray) -> float:
    """About how far one of these rows can move the score."""
    if metric in ("accuracy", "log_loss"):
        return 1 / len(labels)
    return float(_balancing_weights(labels).max())


def _balancing_weights(labels: np.ndarray) -> np.ndarray:
    sizes = np.bincount(labels)
    return 1 / (np.count_nonzero(sizes) * sizes[labels])


def _centred_by_class(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return values - np.bincount(labels, values)[labels] / np.bincount(labels)[labels]


def _placements(run: HeldOut, link: str | None) -> np.ndarray:
    """Per row: the share of its pairs that are in the right order (DeLong's), and its weight."""
    totals, weights, classes = np.zeros(len(run.labels)), np.zeros(len(run.labels)), 0
    for _, is_class, evidence in metrics.one_against_rest(run.labels, run.scores, link):
        for side, signed in ((is_class, evidence), (~is_class, -evidence)):
            totals[side] += metrics.share_below(np.sort(signed[~side]), signed[side]) / side.sum()
            weights[side] += 1 / side.sum()
        classes += 1
    return np.array([totals / weights, weights / classes])


def _f1_effects(labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """A class's F1 is 2 hits / mentions; a row mentions its true and its predicted class."""
    hits = labels == predictions
    mentions = np.bincount(np.concatenate([labels, predictions]))
    f1 = 2 * np.bincount(labels, hits, len(mentions)) / mentions.clip(1)
    effects = (2 * hits - f1[labels]) / mentions[labels] - f1[predictions] / mentions[predictions]
    return effects / np.count_nonzero(mentions)
