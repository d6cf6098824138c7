"""The learning rate at each step."""

import numpy as np

from kerasmlp.config.schema import Optimizer

WARM_UP = 1 / 8


def learning_rates(optimizer: Optimizer, steps: np.ndarray, total_steps: int) -> np.ndarray:
    """Rates for `steps`, counted from 0. None is zero, so that every step moves the weights."""
    match optimizer.schedule:
        case "constant":
            share = np.ones(len(steps))
        case "cosine":
            share = (1 + np.cos(np.pi * steps / total_steps)) / 2
        case "one_cycle":
            progress = (steps + 0.5) / total_steps
            share = np.minimum(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
    return (optimizer.learning_rate * share).astype(np.float32)
