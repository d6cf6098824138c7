"""Muon for the hidden kernels, and AdamW for every other weight."""

import re
from typing import Any

from kerasmlp.backend import keras

ops = keras.ops
BETA_1, BETA_2 = 0.9, 0.95
# The input weights move fastest, so that useless inputs fade before the kernels fit their noise.
RATE_FACTORS = {"hidden": 6.0, "input_weights": 15.0, "waves": 3.0, "amplitudes": 2.0}


def orthogonalized(matrix: Any, steps: int) -> Any:
    """The matrix with its singular values pushed towards 1, by Newton-Schulz steps.

    Any leading axes are a batch. The coefficients are from Jordan and others, "Muon: an optimizer
    for hidden layers in neural networks" (2024).
    """
    is_tall = matrix.shape[-2] > matrix.shape[-1]
    x = ops.swapaxes(matrix, -1, -2) if is_tall else matrix
    x = x / (ops.sqrt(ops.sum(x * x, axis=(-2, -1), keepdims=True)) + 1e-12)
    for _ in range(steps):
        gram = x @ ops.swapaxes(x, -1, -2)
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * (gram @ gram)) @ x
    return ops.swapaxes(x, -1, -2) if is_tall else x


@keras.saving.register_keras_serializable("kerasmlp")
class MuonAdamW(keras.optimizers.Optimizer):
    """Muon moves a hidden kernel along its orthogonalised momentum, so that no few directions
    dominate the step. AdamW moves the other weights. Only the dense kernels decay.

    Each step also pulls the waves' amplitudes towards zero by `sparsity` times the rate, which
    silences the waves that only fit noise.
    """

    def __init__(
        self,
        learning_rate: float,
        momentum: float = 0.8,
        steps: int = 3,
        sparsity: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.momentum, self.steps, self.sparsity = momentum, steps, sparsity

    def build(self, variables: list[Any]) -> None:
        self._roles = [_role(variable.path) for variable in variables]
        pairs = zip(variables, self._roles, strict=True)
        self.exclude_from_weight_decay([v for v, role in pairs if role not in ("hidden", "scores")])
        super().build(variables)
        self.means, self.squares = self.add_optimizer_variables(variables, ["mean", "square"])

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        role = self._roles[index]
        step = self._muon(gradient, index) if role == "hidden" else self._adam(gradient, index)
        weight = variable
        if role == "amplitudes":
            weight = ops.sign(weight) * ops.relu(ops.abs(weight) - learning_rate * self.sparsity)
        self.assign(variable, weight - learning_rate * RATE_FACTORS.get(role, 1.0) * step)

    def _muon(self, gradient: Any, index: int) -> Any:
        mean = self.momentum * self.means[index] + gradient
        self.assign(self.means[index], mean)
        return orthogonalized(gradient + self.momentum * mean, self.steps)

    def _adam(self, gradient: Any, index: int) -> Any:
        mean = BETA_1 * self.means[index] + (1 - BETA_1) * gradient
        square = BETA_2 * self.squares[index] + (1 - BETA_2) * gradient * gradient
        self.assign(self.means[index], mean)
        self.assign(self.squares[index], square)
        count = ops.cast(self.iterations + 1, "float32")
        correction = ops.sqrt(1 - BETA_2**count) / (1 - BETA_1**count)
        return correction * mean / (ops.sqrt(square) + 1e-8)

    def get_config(self) -> dict[str, Any]:
        own = {"momentum": self.momentum, "steps": self.steps, "sparsity": self.sparsity}
        return {**super().get_config(), **own}


def _role(path: str) -> str:
    """From a weight's name: `hidden` or `scores` for a dense kernel, or its embedding layer."""
    found = re.search(r"(hidden|scores)(_\d+)?.kernel$|(input_weights|amplitudes|waves).\w+$", path)
    return (found[1] or found[3]) if found else "other"
