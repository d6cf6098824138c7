"""What a run made of rows that it did not train on."""

from typing import NamedTuple

import numpy as np


class HeldOut(NamedTuple):
    """An entry per row of one split. Verdicts, blends and calibration all stand on these."""

    rows: np.ndarray  # row numbers in the source, ascending
    units: np.ndarray  # equal for rows that are not independent: one group, or copies of one row
    labels: np.ndarray
    scores: np.ndarray  # (rows, classes), as the model gives them
