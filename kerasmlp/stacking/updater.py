"""Keras optimizers for a stack, whose members each have their own rate, momentum and decay."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kerasmlp.backend import tf
from kerasmlp.config.schema import Optimizer
from kerasmlp.model.optimizers import DECOUPLED_DECAY, Momentum, build_optimizer, penalty


class Updater:
    """One optimizer, with the variables that it moves and the members that those belong to."""

    def __init__(
        self, configs: Sequence[Optimizer], variables: list[Any], member: int | None = None
    ) -> None:
        """For all members' joined variables or, given a `member`, for its plain ones."""
        self.variables, self.member = variables, member
        own = configs if member is None else [configs[member]]
        self.optimizer = build_optimizer(max(own, key=lambda config: config.momentum))
        self.optimizer.build(variables)
        self.state = [v for v in self.optimizer.variables if v is not self.optimizer.learning_rate]
        self.penalty: Any
        self.has_penalty = any(map(penalty, own))
        if member is not None:
            self.rate, self.penalty = self.optimizer.learning_rate.value, penalty(own[0])
            return
        # Each slot of an elementwise optimizer starts with one value throughout.
        self._first_values = [np.asarray(v.value.read_value()).flat[0] for v in self.state]
        # Variables of the shape (members, 1, 1) broadcast through Keras's own update rules.
        self.rate, self.penalty, self._momentum, self._decay = (
            tf.Variable(np.zeros((len(configs), 1, 1), np.float32)) for _ in range(4)
        )
        self.optimizer.learning_rate = self.rate.read_value
        if isinstance(self.optimizer, Momentum):
            self.optimizer.momentum = self._momentum
        if own[0].name in DECOUPLED_DECAY:
            self.optimizer.weight_decay = self._decay

    def load(self, configs: Sequence[Optimizer]) -> None:
        """Start the joined variables' optimizer afresh, with these members' settings."""
        for variable, values in (
            (self.rate, [config.learning_rate for config in configs]),
            (self.penalty, [penalty(config) for config in configs]),
            (self._momentum, [config.momentum for config in configs]),
            (self._decay, [config.weight_decay for config in configs]),
        ):
            variable.assign(np.array(values, np.float32)[:, None, None])
        for variable, value in zip(self.state, self._first_values, strict=True):
            variable.value.assign(np.full(variable.shape, value))

    def trainable(self) -> list[Any]:
        return [variable for variable in self.variables if variable.trainable]

    def step(self, gradients: list[Any], peak: tf.Tensor, shares: tf.Tensor) -> None:
        """Apply gradients of `trainable()`, at each member's share of the `peak` rate."""
        share = shares[:, None, None] if self.member is None else shares[self.member]
        self.rate.assign(peak * tf.cast(share, peak.dtype))
        pairs = [(g, v) for g, v in zip(gradients, self.trainable(), strict=True) if g is not None]
        if self.has_penalty:
            pairs = [(g + self.penalty * v, v) for g, v in pairs]
        if pairs:
            self.optimizer.apply_gradients(pairs)
