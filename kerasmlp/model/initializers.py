"""The first weights of a network: the same for Keras, a stack and the TF1 graph."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kerasmlp.config.schema import Model
from kerasmlp.data.randomness import Stream, generator

Weights = list[np.ndarray]  # as Keras orders them: kernel (inputs, units), bias, kernel, ...


def initial_weights(model: Model, widths: Sequence[int], seed: int) -> Weights:
    """Weights for `widths` = (inputs, *hidden, classes)."""
    weights = []
    for layer, (fan_in, fan_out) in enumerate(pairwise(widths)):
        random = generator(seed, Stream.WEIGHTS, layer)
        shape = (fan_in + 1, fan_out)  # the last row is the bias
        match model.init:
            case "he":
                drawn = random.normal(0, np.sqrt(2 / fan_in), shape)
            case "normal":
                drawn = random.normal(0, model.std, shape)
            case "glorot":
                drawn = random.uniform(-1, 1, shape) * np.sqrt(6 / (fan_in + fan_out))
            case "torch":
                drawn = random.uniform(-1, 1, shape) / np.sqrt(fan_in)
        if not (model.random_biases or model.init == "torch"):
            drawn[-1] = 0
        weights += [drawn[:-1].astype(np.float32), drawn[-1].astype(np.float32)]
    return weights
