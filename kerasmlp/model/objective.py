"""The loss object that a config names: ours, Keras's or the user's own.

Whichever it is, its `call(targets, scores)` takes one-hot rows and gives a loss per row.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from kerasmlp.backend import keras
from kerasmlp.config.parts import PROBABILITY_LOSSES, is_own
from kerasmlp.config.schema import Config
from kerasmlp.model.losses import EuclideanLoss, HingeLoss, SoftmaxCrossEntropyLoss
from kerasmlp.model.own_code import load_part


class FunctionLoss(keras.losses.Loss):
    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        super().__init__(dtype="float32")
        self.function = function

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return self.function(y_true, y_pred)


def build_loss(config: Config) -> keras.losses.Loss:
    name = config.loss.name
    arguments: dict[str, Any] = dict(config.loss.args)
    if name == "cross_entropy":
        arguments.setdefault("label_smoothing", config.loss.label_smoothing)
        return SoftmaxCrossEntropyLoss(**arguments, dtype="float32")
    if name == "euclidean":
        return EuclideanLoss(**{"scale": config.loss.scale, **arguments}, dtype="float32")
    if name == "hinge":
        return HingeLoss(**{"margin": config.loss.margin, **arguments}, dtype="float32")
    if not is_own(name):
        return _keras_loss(name, arguments, config.model.output_activation)
    part: Any = load_part(name)
    if isinstance(part, functools.partial) and not part.args:
        arguments = part.keywords | arguments
        part = part.func
    if inspect.isfunction(part) and part in vars(keras.losses).values():
        return _keras_loss(part.__name__, arguments, config.model.output_activation)
    if inspect.isclass(part):
        part, arguments = part(**arguments), {}
    if not isinstance(part, keras.losses.Loss):
        return FunctionLoss(functools.partial(part, **arguments))
    if arguments:
        part = part.from_config(part.get_config() | arguments)
    if type(part).__module__.startswith("keras."):
        name = part.fn.__name__
        return FunctionLoss(
            _adapted(
                part.call, name, getattr(part, "from_logits", False), config.model.output_activation
            )
        )
    return part


def _keras_loss(name: str, arguments: dict[str, Any], output: str) -> keras.losses.Loss:
    function = getattr(keras.losses, name)
    if "from_logits" in inspect.signature(function).parameters:
        arguments.setdefault("from_logits", output not in ("softmax", "sigmoid"))
    if name in ("dice", "tversky"):
        arguments.setdefault("axis", -1)  # or they pool the batch into one number
    if name == "categorical_generalized_cross_entropy":
        arguments.setdefault("q", 0.5)  # as its class has it
    bound = functools.partial(function, **arguments)
    return FunctionLoss(_adapted(bound, name, bool(arguments.get("from_logits")), output))


def _adapted(function: Any, name: str, takes_logits: bool, output: str) -> Callable[..., Any]:
    """Keras's losses return nonsense, and no error, for inputs of another form than they expect."""
    is_unbounded = output not in ("softmax", "sigmoid") and not takes_logits

    def loss(targets: Any, scores: Any) -> Any:
        if is_unbounded and name in PROBABILITY_LOSSES:
            scores = keras.ops.softmax(scores)
        elif is_unbounded and name.startswith("binary_"):
            scores = keras.ops.sigmoid(scores)
        if name.startswith("sparse_") or name == "categorical_generalized_cross_entropy":
            targets = keras.ops.sum(
                targets * np.arange(targets.shape[-1], dtype="float32"), axis=-1
            )
        return function(targets, scores)

    return loss
