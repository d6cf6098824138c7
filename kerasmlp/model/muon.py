"""Muon for the hidden kernels, and AdamW for every other weight."""

from typing import Any

from kerasmlp.backend import keras

ops = keras.ops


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
    dominate the step. Only the dense kernels decay."""

    def __init__(
        self,
        learning_rate: float,
        steps: int = 3,
        momentum: float = 0.95,
        beta_2: float = 0.95,
        kernel_rate: float = 4.0,
        embedding_rate: float = 5.0,
        wave_rate: float = 6.28,
        first: bool = True,
        l1: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.steps, self.momentum, self.beta_2 = steps, momentum, beta_2
        self.kernel_rate, self.embedding_rate, self.wave_rate, self.first, self.l1 = (
            kernel_rate,
            embedding_rate,
            wave_rate,
            first,
            l1,
        )

    def build(self, variables: list[Any]) -> None:
        self._paths = [v.path.replace(".", "/") for v in variables]
        dense = [
            v
            for v, p in zip(variables, self._paths, strict=True)
            if p.endswith("kernel") and ("hidden_" in p or "scores" in p)
        ]
        self.exclude_from_weight_decay([v for v in variables if not any(v is d for d in dense)])
        super().build(variables)
        self.means, self.squares = self.add_optimizer_variables(variables, ["mean", "square"])

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        path = self._paths[index]
        if (
            "hidden_" in path
            and path.endswith("kernel")
            and self.steps
            and (self.first or "hidden_1" not in path)
        ):
            mean = self.momentum * self.means[index] + gradient
            self.assign(self.means[index], mean)
            step = self.kernel_rate * orthogonalized(gradient + self.momentum * mean, self.steps)
        else:
            count = ops.cast(self.iterations + 1, "float32")
            mean = 0.9 * self.means[index] + 0.1 * gradient
            square = self.beta_2 * self.squares[index] + (1 - self.beta_2) * gradient * gradient
            self.assign(self.means[index], mean)
            self.assign(self.squares[index], square)
            step = mean / (1 - 0.9**count) / (ops.sqrt(square / (1 - self.beta_2**count)) + 1e-8)
            if "amplitudes" in path or "input_weights" in path:
                step *= self.embedding_rate
                if self.l1 and "input_weights" in path:
                    step += self.l1 * ops.sign(variable)
            elif "waves" in path:
                step *= self.wave_rate
        self.assign_sub(variable, learning_rate * step)
