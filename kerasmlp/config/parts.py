"""How a config names an activation, a loss, an optimizer or a factory. No code is imported here."""

import functools
import inspect
import re
from collections.abc import Sequence
from typing import Any

from pydantic import PlainSerializer, PlainValidator
from pydantic_core import PydanticCustomError

from kerasmlp.config.values import MEMORY
from kerasmlp.errors import suggest

# Keras's names are listed so that a misspelt one is answered without importing it.
ACTIVATIONS = (
    "relu", "sigmoid", "tanh", "gelu", "softmax", "linear", "elu", "selu", "silu", "softplus",
    "leaky_relu", "mish", "celu", "exponential", "glu", "hard_shrink", "hard_sigmoid", "hard_silu",
    "hard_tanh", "log_sigmoid", "log_softmax", "relu6", "soft_shrink", "softsign", "sparse_plus",
    "sparse_sigmoid", "sparsemax", "squareplus", "tanh_shrink", "threshold",
)  # fmt: skip
OUR_LOSSES = ("cross_entropy", "euclidean", "hinge")
# These compare probabilities, so unbounded scores go through a softmax first.
PROBABILITY_LOSSES = (
    "categorical_crossentropy", "sparse_categorical_crossentropy", "kl_divergence",
    "categorical_focal_crossentropy", "sparse_categorical_focal_crossentropy",
    "categorical_generalized_cross_entropy", "poisson", "mean_squared_logarithmic_error",
    "dice", "tversky",
)  # fmt: skip
LOSSES = (
    *OUR_LOSSES, *PROBABILITY_LOSSES, "binary_crossentropy", "binary_focal_crossentropy",
    "categorical_hinge", "squared_hinge", "cosine_similarity", "huber", "log_cosh",
    "mean_absolute_error", "mean_absolute_percentage_error", "mean_squared_error",
)  # fmt: skip
ELEMENTWISE_OPTIMIZERS = (
    "sgd", "adam", "adamw", "muon_adamw", "adadelta", "adagrad", "adamax", "lion", "nadam",
    "rmsprop",
)  # fmt: skip
OPTIMIZERS = (*ELEMENTWISE_OPTIMIZERS, "adafactor", "ftrl", "lamb", "muon", "schedule_free_adamw")

PART_KEYS = (
    "model.activation", "model.output_activation", "model.factory", "loss.name", "optimizer.name",
)  # fmt: skip


class LivePart(str):
    """A part that came as a Python object. It is stored and shown as its name."""

    value: Any

    @classmethod
    def of(cls, value: Any, name: str | None = None) -> "LivePart":
        part = cls(name or f"{MEMORY}:{_describe(value)}")
        part.value = value
        return part


def is_own(name: object) -> bool:
    """Whether a part is the user's code, and not a name of Keras's or ours."""
    return isinstance(name, str) and ":" in name


def bare(name: str) -> str:
    """A name without letter case and punctuation, so that `ReLU` and `Cross-Entropy` work."""
    return "".join(filter(str.isalnum, name.lower()))


def compares_probabilities(loss: str) -> bool:
    """Also where one of Keras's came as an object, or as `keras.losses:NAME`."""
    return bare(loss.partition("(")[0].rpartition(":")[2]) in map(bare, PROBABILITY_LOSSES)


def _describe(value: Any) -> str:
    """Such as `Focal(gamma=2)`, so that the objects of a sweep have different names."""
    arguments: dict[str, Any] = {}
    if isinstance(value, functools.partial):
        value, arguments = value.func, value.keywords
    elif inspect.isfunction(value):
        arguments = dict(inspect.getclosurevars(value).nonlocals)
    elif not inspect.isclass(value):
        accepted = inspect.signature(type(value)).parameters
        state = vars(value) if hasattr(value, "__dict__") else {}
        state = state | (value.get_config() if hasattr(value, "get_config") else {})
        arguments = {
            key: state[key]
            for key in accepted.keys() & state.keys() - {"name", "dtype", "learning_rate"}
            if isinstance(state[key], int | float | str) and state[key] != accepted[key].default
        }
    name = getattr(value, "__name__", type(value).__name__).strip("<>")
    shown = [f"{k}={v}" for k, v in sorted(arguments.items()) if isinstance(v, int | float | str)]
    return f"{name}({' '.join(shown)})" if shown else name


def part(names: Sequence[str] = (), **aliases: str) -> tuple[PlainValidator, PlainSerializer]:
    """Annotations for a setting that takes one of `names`, `FILE.py:NAME` or an object."""
    known = {bare(name): name for name in names} | aliases

    def checked(value: Any) -> str:
        if isinstance(value, LivePart):
            return value
        if callable(value) or hasattr(value, "get_config"):
            return LivePart.of(value)
        if isinstance(value, str) and re.fullmatch(rf"{MEMORY}:.+|.+:[\w.]+", value):
            return value
        if isinstance(value, str) and bare(value) in known:
            return known[bare(value)]
        advice = "For your own code, write FILE.py:NAME."
        if names:
            advice = f"{suggest(value, names)} {advice}"
        raise PydanticCustomError("part", "{advice}", {"advice": advice})

    return PlainValidator(checked), PlainSerializer(str, return_type=str, when_used="json")
