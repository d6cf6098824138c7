"""The MLP as a Keras functional model. What is trained, saved and exported comes from here."""

import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from kerasmlp.backend import keras
from kerasmlp.config.schema import Config, Model
from kerasmlp.config.settings import flatten, validate
from kerasmlp.data.continued import ContinuedDataset
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.numbers import Numbers, numbers_of
from kerasmlp.data.scaling import Scaling
from kerasmlp.errors import InputError
from kerasmlp.model.activations import activation_function, activation_layer, is_layer
from kerasmlp.model.earlier_weights import load_earlier_weights
from kerasmlp.model.embeddings import embedded
from kerasmlp.model.initializers import dense_weights
from kerasmlp.model.own_code import load_part
from kerasmlp.model.scaling_layers import scaled

layers = keras.layers
NORMALIZATIONS = {"batch": layers.BatchNormalization, "layer": layers.LayerNormalization}
_building = threading.RLock()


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
    if config.start_from or config.embedding:
        raise InputError("start_from and embedding need data, so they are for kerasmlp.train.")
    shape = (input_shape,) if isinstance(input_shape, int) else tuple(input_shape)
    return _network(config, shape, classes, seed)


def model_for(config: Config, dataset: Dataset) -> keras.Model:
    """The untrained model of a run, with the scaling of its data inside."""
    recipe = dataset.recipe
    shape, classes = tuple(recipe.shape), len(recipe.classes)
    numbers = numbers_of(config.model, dataset) if config.model.embedding else None
    model = _network(config.model, shape, classes, config.draw_seed, recipe.scaling, numbers)
    if config.model.init == "prior" and not config.model.factory:
        shares = dataset.class_shares(config, dataset.rows["train"])
        model.get_layer("scores").bias.assign(np.log(shares * classes))
    if isinstance(dataset, ContinuedDataset):
        load_earlier_weights(model, dataset.model_file, config)
    return model


def _network(
    config: Model,
    shape: tuple[int, ...],
    classes: int,
    seed: int,
    scaling: Scaling | None = None,
    numbers: Numbers | None = None,
) -> keras.Model:
    with repeatable(seed):
        x = inputs = keras.Input(shape, dtype="float32", name="inputs")
        if len(shape) > 1:
            x = layers.Flatten("channels_last", name="flatten")(x)
        if scaling:
            x = scaled(x, scaling)
        if numbers:
            x = embedded(x, numbers, config.frequency, seed)
        if config.factory:
            own = load_part(config.factory)(shape, classes)
            own.name = "network"
            scores = own(layers.Reshape(shape, name="unflatten")(x))
        else:
            scores = _mlp(x, config, classes, seed)
        return keras.Model(inputs, scores, name="mlp")


def _mlp(x: Any, config: Model, classes: int, seed: int) -> Any:
    def dense(x: Any, units: int, activation: str, depth: int, name: str) -> Any:
        # Zeros cost nothing to draw, and are replaced at once.
        function = activation_function(activation)
        layer = layers.Dense(units, function, kernel_initializer="zeros", name=name)
        y = layer(x)
        layer.set_weights(dense_weights(config, x.shape[-1], units, seed, depth - 1))
        return y

    for depth, units in enumerate(config.hidden, start=1):
        if activates_apart(config):
            x = dense(x, units, "linear", depth, f"hidden_{depth}")
            if config.normalization:
                x = NORMALIZATIONS[config.normalization](name=f"normalization_{depth}")(x)
            name = f"activation_{depth}"
            x = activation_layer(config.activation, config.activation_args, name)(x)
        else:
            x = dense(x, units, config.activation, depth, f"hidden_{depth}")
        if config.dropout:
            x = layers.Dropout(config.dropout, seed=seed + depth, name=f"dropout_{depth}")(x)
    return dense(x, classes, config.output_activation, len(config.hidden) + 1, "scores")


def activates_apart(config: Model) -> bool:
    """Whether the activation is a layer of its own, and not an argument of the dense one."""
    is_plain = not (
        config.activation_args or config.activation == "glu" or is_layer(config.activation)
    )
    return bool(config.normalization) or not is_plain


def hidden_outputs(config: Model) -> list[str]:
    """The names of the layers whose outputs are the hidden units."""
    if config.factory:
        return []
    kind = "activation" if activates_apart(config) else "hidden"
    return [f"{kind}_{depth}" for depth in range(1, len(config.hidden) + 1)]


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Layers made inside are float32 whatever keras.json says, and draw their weights by `seed`.

    Keras seeds an initialiser from Python's own generator.
    """
    with _building:
        policy, state = keras.config.dtype_policy(), random.getstate()
        keras.config.set_dtype_policy("float32")
        random.seed(seed)
        try:
            yield
        finally:
            keras.config.set_dtype_policy(policy)
            random.setstate(state)
