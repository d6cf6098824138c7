"""Classification scores from a confusion matrix given as (true, predicted, rows) triples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Confusion = Sequence[tuple[int, int, int]]


def confusion(labels: np.ndarray, predictions: np.ndarray, classes: int) -> Confusion:
    cells, counts = np.unique(labels.astype(np.int64) * classes + predictions, return_counts=True)
    return [
        (*divmod(cell, classes), count)
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
    ]


def dense(cells: Confusion, classes: int) -> np.ndarray:
    matrix = np.zeros((classes, classes), np.int64)
    true, predicted, counts = np.array(cells).T
    matrix[true, predicted] = counts
    return matrix


def per_class(cells: Confusion, names: Sequence[str]) -> list[dict[str, Any]]:
    """Precision, recall and F1 of each class; None where the figure has no rows behind it."""
    true, predicted, counts = np.array(cells).T
    rows = np.bincount(true, counts, len(names))
    chosen = np.bincount(predicted, counts, len(names))
    hits = np.bincount(true, counts * (true == predicted), len(names))
    return [
        {
            "class": name,
            "rows": int(size),
            "precision": hit / picks if picks else None,
            "recall": hit / size if size else None,
            "f1": 2 * hit / (size + picks) if size + picks else None,
        }
        for name, size, picks, hit in zip(
            names, rows.tolist(), chosen.tolist(), hits.tolist(), strict=True
        )
    ]


def balanced_accuracy(labels: np.ndarray, predictions: np.ndarray) -> float:
    """The mean recall of the classes that have rows."""
    rows = np.bincount(labels)
    return float(np.mean(np.bincount(labels, labels == predictions)[rows > 0] / rows[rows > 0]))
