"""What the user says about the model to convert."""

from collections.abc import Sequence
from typing import NamedTuple

from kerasmlp.errors import InputError, suggest

ACTIVATIONS = (
    "relu", "tanh", "sigmoid", "softmax", "elu", "selu", "softplus", "softsign", "relu6",
    "leaky_relu", "silu", "gelu", "exact_gelu", "mish", "log_softmax",
)  # fmt: skip


class Request(NamedTuple):
    activation: str | None
    output_activation: str | None
    layers: Sequence[str] | None
    input: str | None
    output: str | None


def check_activation(option: str, name: str | None) -> None:
    names = ("linear", *ACTIVATIONS)
    if name is not None and name not in names:
        raise InputError(f"{option} cannot be '{name}'. {suggest(name, names)}")
