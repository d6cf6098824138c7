"""ROC, precision-recall and calibration curves, each with at most a few hundred points."""

from typing import NamedTuple

import numpy as np

MOST_THRESHOLDS = 200
MOST_BINS = 10
ROWS_PER_BIN = 20


class Operating(NamedTuple):
    """What each threshold gives, from the strictest down."""

    false_alarms: np.ndarray  # share of the other rows that are taken for the class
    recall: np.ndarray
    precision: np.ndarray  # NaN where no row is taken


def operating_points(is_class: np.ndarray, evidence: np.ndarray) -> Operating:
    own, others = np.sort(evidence[is_class]), np.sort(evidence[~is_class])
    # The curves turn only at the class's own rows: one point lies before each, and one after.
    turns = np.unique(own[np.linspace(0, len(own) - 1, MOST_THRESHOLDS).round().astype(int)])[::-1]

    def taken(ordered: np.ndarray) -> np.ndarray:
        left_out = [np.searchsorted(ordered, turns, side) for side in ("right", "left")]
        return len(ordered) - np.array([len(ordered), *np.ravel(left_out, order="F"), 0])

    hits, alarms = taken(own), taken(others)
    precision = hits / np.where(hits + alarms > 0, hits + alarms, np.nan)
    return Operating(alarms / len(others), hits / len(own), precision)


def calibration(claimed: np.ndarray, came_true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per bin of claimed probabilities: their mean, and the share that came true.

    Bins are equally wide, and one with too few rows to tell joins the next.
    """
    tenths = np.minimum(claimed * MOST_BINS, MOST_BINS - 1).astype(int)
    sizes, bins, number, gathered = np.bincount(tenths), [], 0, 0
    for tenth, size in enumerate(sizes):
        bins.append(number)
        gathered += size
        if min(gathered, sizes[tenth + 1 :].sum()) >= ROWS_PER_BIN:
            number, gathered = number + 1, 0
    of_row = np.array(bins)[tenths]
    rows = np.bincount(of_row)
    return np.bincount(of_row, claimed) / rows, np.bincount(of_row, came_true) / rows
