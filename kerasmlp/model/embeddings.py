"""Further views of each number, which let a small network follow the sharp turns of tabular data.

All are stock EinsumDense layers. In their equations, b counts rows, i inputs, and k the features
that are made from one input.
"""

from typing import Any

import numpy as np

from kerasmlp.backend import keras
from kerasmlp.config.schema import MAX_LAYERS
from kerasmlp.data.numbers import Numbers
from kerasmlp.data.randomness import Stream, generator

layers = keras.layers
NARROWEST_RAMP = 1e-3  # a steeper one would turn rounding errors into changes of rank


def embedded(x: Any, numbers: Numbers, frequency: float, seed: int) -> Any:
    """The scaled inputs beside the numbers' ranks and waves, each times a learned weight."""
    if numbers.places:
        values = x
        if len(numbers.places) < x.shape[-1]:
            chosen = {"indices": numbers.places, "axis": -1}
            values = layers.Lambda(keras.ops.take, arguments=chosen, name="numbers")(x)
        x = layers.Concatenate(name="with_ranks")([x, _ranks(values, numbers.quantiles)])
    x = _einsum(x, "bi,i->bi", [np.ones(x.shape[-1])], "input_weights")
    if numbers.waves:
        waves = _waves(values, numbers.waves, frequency, seed)
        x = layers.Concatenate(name="with_waves")([x, waves])
    return x


def _ranks(x: Any, quantiles: np.ndarray) -> Any:
    """Each value's place among the training values, with mean 0 and variance 1.

    Between two quantiles a ramp rises from 0 to 1, and the rank is the ramps' weighted sum.
    """
    # Equal quantiles share their mean rank.
    below = (quantiles[:, None] > quantiles).sum(axis=1)
    equal = (quantiles[:, None] == quantiles).sum(axis=1)
    ranks = ((below + (equal - 1) / 2) / (len(quantiles) - 1) - 0.5) * 12**0.5
    # hard_sigmoid rises from -3 to 3.
    slopes = 6 / np.diff(quantiles, axis=0).clip(NARROWEST_RAMP)
    middles = (quantiles[1:] + quantiles[:-1]) / 2
    ramps = _einsum(x, "bi,ki->bki", [slopes, -slopes * middles], "ramps", "hard_sigmoid", False)
    return _einsum(ramps, "bki,ki->bi", [np.diff(ranks, axis=0), ranks[0]], "ranks", None, False)


def _waves(x: Any, count: int, frequency: float, seed: int) -> Any:
    """amplitude * cos(2 pi (frequency * x + phase)), all three learned.

    The amplitudes start at zero, so a wave enters only where it helps. After Gorishniy and others,
    "On embeddings for numerical features in tabular deep learning" (2022).
    """
    random, shape = generator(seed, Stream.WEIGHTS, MAX_LAYERS + 1), (count, x.shape[-1])
    drawn = [random.normal(0, frequency, shape), random.uniform(0, 1, shape)]
    waves = _einsum(x, "bi,ki->bki", [2 * np.pi * w for w in drawn], "waves", keras.ops.cos)
    waves = _einsum(waves, "bki,ki->bki", [np.zeros(shape)], "amplitudes")
    return layers.Flatten("channels_last", name="flat_waves")(waves)


def _einsum(
    x: Any,
    equation: str,
    weights: list[np.ndarray],
    name: str,
    activation: Any = None,
    trainable: bool = True,
) -> Any:
    """A layer that holds `weights`: a kernel, and perhaps a bias of the output's shape."""
    axes = equation.partition("->b")[2]
    layer = layers.EinsumDense(
        equation,
        weights[0].shape[-len(axes) :],
        activation,
        bias_axes=axes if len(weights) > 1 else None,
        kernel_initializer="zeros",
        name=name,
    )
    y = layer(x)
    layer.set_weights(weights)
    layer.trainable = trainable
    return y
