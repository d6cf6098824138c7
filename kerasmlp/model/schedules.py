"""The learning rate at each step."""

import numpy as np

from kerasmlp.config.schema import ScheduleName

WARM_UP = 1 / 8


def rate_shares(schedule: ScheduleName, steps: np.ndarray, total_steps: int) -> np.ndarray:
    """The share of the peak rate at `steps`, counted from 0. None is zero, so every step moves."""
    match schedule:
        case "constant":
            share = np.ones(len(steps))
        case "cosine":
            share = (1 + np.cos(np.pi * steps / total_steps)) / 2
        case "one_cycle":
            progress = (steps + 0.5) / total_steps
            share = np.minimum(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
    return share.astype(np.float32)
