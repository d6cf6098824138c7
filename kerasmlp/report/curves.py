"""What a run's history shows."""

import numpy as np

from kerasmlp.store import StoredRun

SPLIT_NAMES = {"train": "train", "val": "validation", "test": "test"}
CONVERGED_WITHIN = 0.005


def curve(run: StoredRun, split: str, measure: str) -> tuple[np.ndarray, np.ndarray]:
    """Epochs and values. The training curve is the running mean during each epoch."""
    column = measure if split == "train" else f"{split}_{measure}"
    points = np.array([(row["epoch"], row[column]) for row in run.history], float).reshape(-1, 2)
    epochs, values = points[np.isfinite(points[:, 1])].T
    return epochs, values


def watched_split(runs: list[StoredRun]) -> str:
    """The split whose curves a report describes: validation where every run has it."""
    counts = [run.result.rows for run in runs if run.result.rows]
    return next((split for split in ("val", "test") if all(split in n for n in counts)), "train")


def epochs_to_converge(epochs: np.ndarray, accuracy: np.ndarray) -> float:
    return float(epochs[np.argmax(accuracy >= accuracy.max() - CONVERGED_WITHIN)])


def late_jitter(accuracy: np.ndarray) -> float | None:
    """The mean change between evaluations over the last quarter, and at least three changes."""
    changes = np.abs(np.diff(accuracy))
    return float(changes[-max(3, len(changes) // 4) :].mean()) if len(changes) >= 3 else None
