"""The MLP as a plain Keras functional model."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from kerasmlp.backend import keras
from kerasmlp.config.schema import Model
from kerasmlp.config.settings import flatten, validate
from kerasmlp.data.scaling import Scaling
from kerasmlp.model.weights import Weights, initial_weights


def build_model(
    input_shape: int | Sequence[int] = (28, 28),
    classes: int = 10,
    *,
    seed: int = 0,
    **settings: Any,
) -> keras.Model:
    """An untrained MLP that maps inputs to one score per class.

    `settings` are the keys of a config's `model` section: `hidden=[256, 100]`,
    `activation="gelu"`, `init`, `dropout` and so on. `hidden=[]` is softmax regression,
    `[100]` has one hidden layer and `[256, 100]` two. The model takes inputs as they come,
    so scale them first.
    """
    config = validate(flatten({"model": settings, "seed": seed})).model
    shape = (input_shape,) if isinstance(input_shape, int) else tuple(input_shape)
    widths = (math.prod(shape), *config.hidden, classes)
    return assemble(config, shape, initial_weights(config, widths, seed), seed=seed)


def assemble(
    config: Model,
    input_shape: Sequence[int],
    weights: Weights,
    scaling: Scaling | None = None,
    seed: int = 0,
) -> keras.Model:
    """The network that `config` describes, holding `weights`."""
    layers = keras.layers
    x = inputs = keras.Input(tuple(input_shape), dtype="float32", name="inputs")
    if len(input_shape) > 1:
        x = layers.Flatten("channels_last", name="flatten", dtype="float32")(x)
    if scaling:
        x = layers.Rescaling(scaling.factor, scaling.offset, name="scale", dtype="float32")(x)
    if scaling and scaling.limit:
        x = layers.Rescaling(1 / scaling.limit, name="shrink", dtype="float32")(x)
        x = layers.Activation("tanh", name="clip", dtype="float32")(x)
        x = layers.Rescaling(scaling.limit, name="restore", dtype="float32")(x)

    for depth, units in enumerate(config.hidden, start=1):
        x = _dense(units, config.activation, f"hidden_{depth}")(x)
        if config.dropout:
            name = f"dropout_{depth}"
            x = layers.Dropout(config.dropout, seed=seed + depth, name=name, dtype="float32")(x)
    scores = _dense(len(weights[-1]), config.output_activation, "scores")(x)

    model = keras.Model(inputs, scores, name="mlp")
    model.set_weights(weights)
    return model


def _dense(units: int, activation: str, name: str) -> keras.layers.Dense:
    function = activation_function(activation)
    # Zeros cost nothing to draw, and `assemble` replaces them.
    return keras.layers.Dense(
        units, function, kernel_initializer="zeros", name=name, dtype="float32"
    )


def activation_function(name: str) -> Callable[..., Any]:
    # Keras's activation named "gelu" is the exact form, and its operation the tanh form.
    return keras.ops.gelu if name == "gelu" else keras.activations.get(name)
