"""The forward pass and losses of a stack: several MLPs of one shape on the same batch.

Outputs are (members, rows, units), and kernels (members, units, inputs). The members' first layers
are then one wide matrix product, in the layout that XLA's CPU kernels run fastest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from kerasmlp.backend import keras, tf
from kerasmlp.config.data_section import Augment
from kerasmlp.config.schema import Loss
from kerasmlp.data.recipe import ColumnRecipe, expand, expansion
from kerasmlp.data.scaling import apply_scaling
from kerasmlp.model.factory import activation_function
from kerasmlp.model.losses import build_loss
from kerasmlp.training import noise
from kerasmlp.training.augment import distort


class DeviceData(NamedTuple):
    """The data, in device memory. It is an argument so that other seeds reuse compiled code."""

    encoded: tf.Tensor
    labels: tf.Tensor
    fill: tf.Tensor
    factor: tf.Tensor
    offset: tf.Tensor


@dataclass(frozen=True)
class Network:
    """What compiled code has to know about a stack. Tuples have an entry per member."""

    activations: tuple[str, ...]
    output_activations: tuple[str, ...]
    losses: tuple[Loss, ...]
    input_shape: tuple[int, ...]
    columns: tuple[ColumnRecipe, ...]
    limit: float | None
    augment: Augment | None
    has_dropout: bool

    def inputs(self, data: DeviceData, rows: tf.Tensor, key: tf.Tensor | None = None) -> tf.Tensor:
        """Scaled rows, as (rows, inputs). Training passes a key, and evaluation none."""
        x = tf.cast(tf.gather(data.encoded, rows), tf.float32)
        if self.augment and key is not None:
            x = distort(x, self.input_shape, self.augment, noise.derive(key, 0))
        if self.columns:
            x = expand(x, expansion(self.columns)._replace(fill=data.fill), keras.ops)
        return apply_scaling(x, data.factor, data.offset, self.limit, tf)

    def outputs(
        self,
        weights: Sequence[tf.Tensor],
        x: tf.Tensor,
        dropout: tf.Tensor | None = None,
        key: tf.Tensor | None = None,
    ) -> list[tf.Tensor]:
        """The output of every layer."""
        members, units, width = weights[0].shape
        wide = tf.matmul(x, tf.reshape(weights[0], (-1, width)), transpose_b=True)
        sums = tf.transpose(tf.reshape(wide, (-1, members, units)), (1, 0, 2)) + weights[1]
        outputs = []
        for depth, (kernel, bias) in enumerate(zip(weights[2::2], weights[3::2], strict=True), 1):
            hidden = _by_member(_activate, self.activations, sums)
            outputs.append(hidden)
            if self.has_dropout and dropout is not None:
                kept = noise.uniform(noise.derive(key, depth), hidden.shape[1:]) >= dropout
                hidden = tf.where(kept, hidden * (1 / (1 - dropout)), 0.0)
            sums = tf.matmul(hidden, kernel, transpose_b=True) + bias
        return [*outputs, _by_member(_activate, self.output_activations, sums)]

    def row_losses(self, scores: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """(members, rows)."""
        targets = tf.one_hot(labels, scores.shape[-1])
        return _by_member(
            lambda loss, part: build_loss(loss).per_row(targets, part), self.losses, scores
        )


def _activate(name: str, sums: tf.Tensor) -> tf.Tensor:
    return activation_function(name)(sums)


def _by_member(
    function: Callable[[Any, tf.Tensor], tf.Tensor], choices: Sequence[Any], x: tf.Tensor
) -> tf.Tensor:
    """Apply each member's own choice, once for all neighbours that share it."""
    groups = [(choice, len(list(members))) for choice, members in groupby(choices)]
    if len(groups) == 1:
        return function(choices[0], x)
    parts = tf.split(x, [size for _, size in groups])
    return tf.concat(
        [function(choice, part) for (choice, _), part in zip(groups, parts, strict=True)], axis=0
    )
