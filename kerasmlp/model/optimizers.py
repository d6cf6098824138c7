"""The optimizer that a config names, and the one update rule that Keras lacks."""

import inspect
from typing import Any

from kerasmlp.backend import keras
from kerasmlp.config.parts import bare, is_own
from kerasmlp.config.schema import Optimizer
from kerasmlp.model.muon import MuonAdamW
from kerasmlp.model.own_code import load_part

# These shrink the weights themselves. For the others, weight_decay * w joins the gradient.
DECOUPLED_DECAY = ("adamw", "muon_adamw")


@keras.saving.register_keras_serializable("kerasmlp")
class Momentum(keras.optimizers.Optimizer):
    """v = momentum * v + gradient, then w -= learning_rate * v.

    This is the form of TF1's MomentumOptimizer and of PyTorch. Keras's SGD keeps the rate inside
    the velocity, so the two part as soon as the rate changes.
    """

    def __init__(
        self, learning_rate: float, momentum: float = 0.9, nesterov: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.momentum, self.nesterov = momentum, nesterov

    def build(self, variables: list[Any]) -> None:
        super().build(variables)
        self.velocities = self.add_optimizer_variables(variables, "velocity")

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        stored = self.velocities[self._get_variable_index(variable)]
        velocity = self.momentum * stored + gradient
        self.assign(stored, velocity)
        direction = gradient + self.momentum * velocity if self.nesterov else velocity
        self.assign_sub(variable, keras.ops.cast(learning_rate, variable.dtype) * direction)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "momentum": self.momentum, "nesterov": self.nesterov}


def build_optimizer(config: Optimizer) -> keras.optimizers.Optimizer:
    arguments: dict[str, Any] = {**config.args, "learning_rate": config.learning_rate}
    if config.name in DECOUPLED_DECAY:
        arguments["weight_decay"] = config.weight_decay
    if config.name == "sgd" and config.momentum:
        return Momentum(momentum=config.momentum, nesterov=config.nesterov, **arguments)
    kind = optimizer_kind(config.name)
    if isinstance(kind, keras.optimizers.Optimizer):
        return kind.from_config(kind.get_config() | arguments)  # a copy, with no state
    return kind(**arguments)


def optimizer_kind(name: str) -> Any:
    if is_own(name):
        return load_part(name)
    classes = {bare(key): kind for key, kind in inspect.getmembers(keras.optimizers)}
    return MuonAdamW if name == "muon_adamw" else classes[bare(name)]


def penalty(config: Optimizer) -> float:
    """The share of each weight that is added to its gradient."""
    return 0.0 if config.name in DECOUPLED_DECAY else config.weight_decay
