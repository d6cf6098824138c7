"""Tries each part of a run on a few made-up rows, so that a fault shows before any run starts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kerasmlp.backend import keras, tf
from kerasmlp.config.parts import is_own
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.model.activations import activation_layer, is_layer
from kerasmlp.model.factory import model_for, repeatable
from kerasmlp.model.objective import build_loss
from kerasmlp.model.optimizers import build_optimizer
from kerasmlp.model.own_code import blamed, load_part

ROWS, UNITS = 6, 10


def check_part(key: str, config: Config, dataset: Dataset) -> None:
    """Raises InputError, with the user's file and line, where the part at `key` cannot train."""
    name = config.parts()[key]
    part = load_part(name) if is_own(name) else None
    with blamed(f"{key} {name.rpartition(':')[2]} does not work", part), repeatable(0):
        if key == "loss.name":
            _check_loss(config, len(dataset.recipe.classes))
        elif key == "optimizer.name":
            _check_optimizer(config)
        elif key == "model.factory":
            _check_factory(config, dataset)
        elif key == "model.activation":
            _check_activation(name, config.model.activation_args)
        elif is_layer(name) or name == "glu":
            raise TypeError("it should be a function that keeps the number of scores")
        else:
            _check_activation(name, {})


def _rows(*shape: int) -> tf.Tensor:
    return tf.constant(np.random.default_rng(0).normal(size=(ROWS, *shape)), tf.float32)


def _check_activation(name: str, arguments: dict[str, Any]) -> None:
    layer, x = activation_layer(name, arguments, "activation"), _rows(UNITS)
    y = layer(x)
    # A layer may be gated, and give fewer units.
    may_resize = is_layer(name) or name == "glu"
    if y.shape != x.shape and not (may_resize and len(y.shape) == 2 and y.shape[0] == ROWS):
        raise ValueError(f"it turns the shape {tuple(x.shape)} into {tuple(y.shape)}")
    if not is_layer(name):
        _check_row_by_row(layer, x, fix="write it as a Keras layer")
    _compile(lambda x: layer(x, training=True), x)


def _check_loss(config: Config, classes: int) -> None:
    loss, scores = build_loss(config), _rows(classes)
    if config.model.output_activation in ("softmax", "sigmoid"):
        scores = tf.nn.softmax(scores)
    targets = tf.one_hot(np.arange(ROWS) % classes, classes)
    if (shape := tuple(np.shape(loss.call(targets, scores)))) != (ROWS,):
        raise ValueError(
            f"it should give one loss per row, but {ROWS} rows of one-hot targets and scores "
            f"gave the shape {shape}. Reduce over axis=-1 only"
        )
    _check_row_by_row(loss.call, targets, scores, fix="for rare classes, use loss.class_weight")
    _compile(lambda scores: loss.call(targets, scores), scores)


def _check_optimizer(config: Config) -> None:
    optimizer = build_optimizer(config.optimizer)
    if not isinstance(optimizer, keras.optimizers.Optimizer):
        raise TypeError("it should be a subclass of keras.optimizers.Optimizer")
    variables = [keras.Variable(_rows(UNITS), name="kernel"), keras.Variable(_rows(), name="bias")]
    optimizer.build(variables)
    step = tf.function(
        lambda: optimizer.apply([v * 2 for v in variables], variables),
        jit_compile=True,
        autograph=False,
    )
    step()


def _check_factory(config: Config, dataset: Dataset) -> None:
    model, classes = model_for(config, dataset), len(dataset.recipe.classes)
    x = _rows(*dataset.recipe.shape)
    scores = model(x)
    if (shape := getattr(scores, "shape", None)) != (ROWS, classes):
        raise ValueError(f"its model should give {(ROWS, classes)} for {ROWS} rows, not {shape}")
    if not model.trainable_weights:
        raise ValueError("its model has no weights to train")
    are_probabilities = np.min(scores) >= 0 and np.allclose(np.sum(scores, axis=1), 1)
    if are_probabilities and config.link == "softmax":
        raise ValueError("its model ends in a softmax, which the loss applies again. Remove it")
    _compile(lambda x: model(x, training=True), x, model.trainable_weights)


def _check_row_by_row(function: Callable[..., Any], *inputs: tf.Tensor, fix: str) -> None:
    """A stack hands one call the rows of several members, and pads a short batch."""
    together, alone = function(*inputs)[:2], function(*(x[:2] for x in inputs))
    if not np.allclose(together, alone, rtol=1e-4, atol=1e-5, equal_nan=True):
        raise ValueError(f"its result for a row is random, or depends on other rows; {fix}")


def _compile(function: Callable[..., Any], x: tf.Tensor, variables: Sequence[Any] = ()) -> None:
    @tf.function(jit_compile=True, autograph=False)
    def checks_gradient(x: tf.Tensor) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, [x, *variables])

    if all(gradient is None for gradient in checks_gradient(x)):
        raise ValueError("it has no gradient. Build it from keras.ops")
