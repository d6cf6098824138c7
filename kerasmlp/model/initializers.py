"""The first weights of the dense layers: the same for Keras and for the TF1 graph."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kerasmlp.config.schema import Model
from kerasmlp.data.randomness import Stream, generator


def dense_weights(model: Model, inputs: int, units: int, seed: int, depth: int) -> list[np.ndarray]:
    """The kernel (inputs, units) and the bias of the layer at `depth`, counted from 0."""
    random = generator(seed, Stream.WEIGHTS, depth)
    shape = (inputs + 1, units)  # the last row is the bias
    match model.init:
        case "he":
            drawn = random.normal(0, np.sqrt(2 / inputs), shape)
        case "prior":
            drawn = random.normal(0, np.sqrt(1 / inputs), shape)
        case "normal":
            drawn = random.normal(0, model.std, shape)
        case "glorot":
            drawn = random.uniform(-1, 1, shape) * np.sqrt(6 / (inputs + units))
        case "torch":
            drawn = random.uniform(-1, 1, shape) / np.sqrt(inputs)
    if not (model.random_biases or model.init == "torch"):
        drawn[-1] = 0
    return [drawn[:-1].astype(np.float32), drawn[-1].astype(np.float32)]


def initial_weights(model: Model, widths: Sequence[int], seed: int) -> list[np.ndarray]:
    """Kernel, bias, kernel and so on, for `widths` = (inputs, *hidden, classes)."""
    return [
        weight
        for depth, (inputs, units) in enumerate(pairwise(widths))
        for weight in dense_weights(model, inputs, units, seed, depth)
    ]
