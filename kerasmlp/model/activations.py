"""Activations: Keras's by name, or the user's own function or layer."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from kerasmlp.backend import keras
from kerasmlp.config.parts import is_own
from kerasmlp.model.own_code import load_part


def activation_function(name: str) -> Callable[..., Any]:
    if is_own(name):
        return _saveable(load_part(name))
    # Keras's activation named "gelu" is the exact form, and its operation the tanh form.
    return keras.ops.gelu if name == "gelu" else keras.activations.get(name)


@functools.lru_cache(maxsize=64)
def _saveable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keras saves a function by its bare name, so that must be one, and none of Keras's own."""
    name = getattr(function, "__name__", type(function).__name__)
    is_stock = str(getattr(function, "__module__", "")).startswith("keras.")
    is_free = name.isidentifier() and not hasattr(keras.activations, name)
    if inspect.isfunction(function) and (is_stock or is_free):
        return function

    def activation(x: Any, **arguments: Any) -> Any:
        return function(x, **arguments)

    activation.__name__ = f"own_{name.strip('<>')}"
    return activation


def is_layer(name: str) -> bool:
    """Whether the activation is a Keras layer, such as PReLU, which may have weights."""
    if not is_own(name):
        return False
    part = load_part(name)
    return issubclass(part if inspect.isclass(part) else type(part), keras.layers.Layer)


def activation_layer(name: str, arguments: Mapping[str, Any], layer_name: str) -> keras.Layer:
    if not is_layer(name):
        function = activation_function(name)
        if arguments or name == "glu":  # glu halves the units, which only Lambda notices
            return keras.layers.Lambda(function, arguments=dict(arguments), name=layer_name)
        return keras.layers.Activation(function, name=layer_name)
    part = load_part(name)
    # Each use gets a new layer, so that no two share their weights.
    layer: Any = part(**arguments) if inspect.isclass(part) else part.from_config(part.get_config())
    layer.name = layer_name
    return layer
