"""A model's weights as arrays that go by name, such as `hidden_1/kernel`."""

from typing import Any

import numpy as np

Weights = dict[str, np.ndarray]


def layer_variables(layer: Any) -> dict[str, Any]:
    """A layer's variables by name, those that hold its random state included."""
    names = [variable.name for variable in layer.variables]
    if len(set(names)) < len(names):
        # A nested model has many a `kernel`, in layers that Keras numbers anew at each build.
        names = [f"{place}_{name}" for place, name in enumerate(names)]
    return {f"{layer.name}/{name}": v for name, v in zip(names, layer.variables, strict=True)}


def named_variables(model: Any) -> dict[str, Any]:
    return {name: v for layer in model.layers for name, v in layer_variables(layer).items()}


def read_weights(model: Any) -> Weights:
    return {name: variable.numpy() for name, variable in named_variables(model).items()}


def write_weights(model: Any, weights: Weights) -> None:
    variables = named_variables(model)
    for name, value in weights.items():
        variables[name].assign(value)
