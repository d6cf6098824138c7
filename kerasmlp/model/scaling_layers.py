"""The layers between a raw row and the first dense layer."""

from typing import Any

from kerasmlp.backend import keras
from kerasmlp.data.scaling import Scaling

layers = keras.layers


def scaled(x: Any, scaling: Scaling) -> Any:
    """x * factor + offset, and then limit * tanh(x / limit) where outliers are held in."""
    x = layers.Rescaling(scaling.factor, scaling.offset, name="scale")(x)
    if scaling.limit:
        x = layers.Rescaling(1 / scaling.limit, name="shrink")(x)
        x = layers.Activation("tanh", name="clip")(x)
        x = layers.Rescaling(scaling.limit, name="restore")(x)
    return x
