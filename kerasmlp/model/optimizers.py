"""The update rules. Rates, momenta and decays may hold one value per member of a stack.

Keras's own SGD keeps the rate inside the velocity and decouples weight decay. These rules keep
the rate outside, as TF1's MomentumOptimizer and PyTorch do. Adam and AdamW equal Keras's.
"""

from dataclasses import dataclass

from kerasmlp.backend import tf

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7


@dataclass(frozen=True)
class Rule:
    """An update rule, without the terms that no member of the stack needs."""

    name: str
    has_momentum: bool
    nesterov: bool
    has_decay: bool

    @property
    def slot_count(self) -> int:
        return int(self.has_momentum) if self.name == "sgd" else 2

    def apply(
        self,
        weight: tf.Tensor,
        gradient: tf.Tensor,
        slots: list[tf.Tensor],
        *,
        rate: tf.Tensor,
        momentum: tf.Tensor,
        decay: tf.Tensor,
        step: tf.Tensor,
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """The weight and its slots after `step`, counted from 0."""
        if self.has_decay and self.name == "adamw":
            weight -= rate * decay * weight
        elif self.has_decay:
            gradient += decay * weight

        if self.name == "sgd":
            if not self.has_momentum:
                return weight - rate * gradient, []
            velocity = momentum * slots[0] + gradient
            direction = gradient + momentum * velocity if self.nesterov else velocity
            return weight - rate * direction, [velocity]

        mean = slots[0] + (1 - BETA_1) * (gradient - slots[0])
        square = slots[1] + (1 - BETA_2) * (tf.square(gradient) - slots[1])
        count = tf.cast(step + 1, tf.float32)
        rate *= tf.sqrt(1 - BETA_2**count) / (1 - BETA_1**count)
        return weight - rate * mean / (tf.sqrt(square) + EPSILON), [mean, square]
