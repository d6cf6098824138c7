"""Several trained models as one."""

from collections.abc import Sequence

import numpy as np

from kerasmlp.backend import keras
from kerasmlp.model.factory import repeatable


def blended(
    models: Sequence[keras.Model], factors: Sequence[float], offset: np.ndarray
) -> keras.Model:
    """A model whose scores are the sum of factor * member's scores, plus an offset per class."""
    with repeatable(0):
        inputs = keras.Input(models[0].input_shape[1:], dtype="float32", name="inputs")
        parts = []
        for number, (model, factor) in enumerate(zip(models, factors, strict=True), start=1):
            model.name = f"member_{number}"
            parts.append(keras.layers.Rescaling(factor, name=f"share_{number}")(model(inputs)))
        total = keras.layers.Add(name="sum")(parts) if len(parts) > 1 else parts[0]
        scores = keras.layers.Rescaling(1.0, offset.tolist(), name="scores")(total)
        return keras.Model(inputs, scores, name="blend")
