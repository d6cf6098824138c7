"""Three classification losses, for any Keras model whose output is one score per class.

Below, z is a row of scores, y its true class and t the one-hot form of y. Labels may be
integers, flat or as a column, or one-hot rows. Keras applies sample weights and the batch mean.
"""

from typing import Any

import keras
from keras import ops

Tensor = Any


class _ClassLoss(keras.losses.Loss):
    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        classes = y_pred.shape[-1]
        if len(y_true.shape) == len(y_pred.shape):
            if y_true.shape[-1] == classes:
                return self.per_row(y_true, y_pred)
            if y_true.shape[-1] not in (1, None):
                raise ValueError(
                    f"y_true should hold integer labels or one-hot rows of {classes} classes. "
                    f"Received: y_true.shape={y_true.shape}, y_pred.shape={y_pred.shape}"
                )
            y_true = ops.squeeze(y_true, -1)
        matches = ops.equal(ops.expand_dims(y_true, -1), ops.arange(classes, dtype=y_true.dtype))
        losses = self.per_row(ops.cast(matches, y_pred.dtype), y_pred)
        # Compiled code cannot raise, and a label that is no class must not pass for a small loss.
        return ops.where(ops.any(matches, axis=-1), losses, float("nan"))

    def per_row(self, targets: Tensor, scores: Tensor) -> Tensor:
        raise NotImplementedError


@keras.saving.register_keras_serializable("kerasmlp")
class EuclideanLoss(_ClassLoss):
    """scale * sum over classes of (z - t)^2."""

    def __init__(self, scale: float = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not scale > 0:
            raise ValueError(f"scale should be above 0. Received: scale={scale}")
        self.scale = float(scale)

    def per_row(self, targets: Tensor, scores: Tensor) -> Tensor:
        return self.scale * ops.sum(ops.square(scores - targets), axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale": self.scale}


@keras.saving.register_keras_serializable("kerasmlp")
class SoftmaxCrossEntropyLoss(_ClassLoss):
    """-log softmax(z)[y]. Label smoothing moves that share of t evenly onto all classes."""

    def __init__(self, label_smoothing: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 0 <= label_smoothing < 1:
            raise ValueError(
                f"label_smoothing should be in [0, 1). Received: label_smoothing={label_smoothing}"
            )
        self.label_smoothing = float(label_smoothing)

    def per_row(self, targets: Tensor, scores: Tensor) -> Tensor:
        share = self.label_smoothing
        targets = targets * (1 - share) + share / scores.shape[-1]
        # A score of minus infinity costs nothing where its target is zero.
        terms = ops.where(targets > 0, targets * ops.log_softmax(scores, axis=-1), 0.0)
        return -ops.sum(terms, axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "label_smoothing": self.label_smoothing}


@keras.saving.register_keras_serializable("kerasmlp")
class HingeLoss(_ClassLoss):
    """Sum over k != y of max(0, margin - z[y] + z[k])."""

    def __init__(self, margin: float = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not margin >= 0:
            raise ValueError(f"margin should be 0 or more. Received: margin={margin}")
        self.margin = float(margin)

    def per_row(self, targets: Tensor, scores: Tensor) -> Tensor:
        true_score = ops.sum(targets * scores, axis=-1, keepdims=True)
        return ops.sum((1 - targets) * ops.relu(self.margin - true_score + scores), axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "margin": self.margin}
