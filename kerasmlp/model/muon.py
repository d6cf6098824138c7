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
class MuonAdamW(keras.optimizers.AdamW):
    def __init__(self, learning_rate: float, steps: int = 3, **kwargs: Any) -> None:
        super().__init__(learning_rate, **kwargs)
        self.steps = steps
