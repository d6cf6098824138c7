"""What `evaluate` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kerasmlp.analysis import metrics
from kerasmlp.inference.cell_counts import CellCounts


@dataclass
class Scores:
    """A figure is None where it means nothing, such as a log loss without probabilities."""

    rows: int
    accuracy: float
    balanced_accuracy: float
    auc: float | None
    f1: float | None
    log_loss: float | None
    loss: float | None  # the one that the run trained on
    constant_guess: dict[str, float | None]  # the same metrics, for guessing these rows' shares
    classes: list[str]
    cells: metrics.Confusion
    split: str | None = None  # "test" or "val", where these are the run's own rows
    # Rows that equal one that the run trained or validated on; None if it did not record those.
    seen_rows: int | None = None
    new_accuracy: float | None = None  # on the other rows
    counts: CellCounts = field(default_factory=CellCounts)
    notes: list[str] = field(default_factory=list)  # how the rows or scores were come by

    @property
    def confusion(self) -> np.ndarray:
        """A row per true class, and a column per predicted class."""
        return metrics.dense(self.cells, len(self.classes))

    @property
    def per_class(self) -> list[dict[str, Any]]:
        return metrics.per_class(self.cells, self.classes)


def summarize(
    labels: np.ndarray, scores: np.ndarray, link: str | None, loss: float | None, classes: list[str]
) -> Scores:
    shares = np.bincount(labels, minlength=len(classes)) / len(labels)
    figures: dict[str, Any] = metrics.summary(labels, scores, link)
    predictions = scores.argmax(axis=1)
    # These two mean something for infinite scores too, which `summary` gives up on.
    figures["accuracy"] = float(np.mean(labels == predictions))
    figures["balanced_accuracy"] = metrics.balanced_accuracy(labels, predictions)
    return Scores(
        rows=len(labels),
        **figures,
        loss=loss,
        constant_guess=metrics.summary(labels, np.broadcast_to(shares, scores.shape), "identity"),
        classes=classes,
        cells=metrics.confusion(labels, predictions, len(classes)),
    )
