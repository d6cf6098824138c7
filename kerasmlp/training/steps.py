"""The two compiled functions: a block of training steps, and the evaluation of a chunk of rows."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from kerasmlp.backend import tf
from kerasmlp.training import noise
from kerasmlp.training.network import DeviceData, Network
from kerasmlp.training.optimizers import Rule

PADDING = -1  # fills the last short batch, so that every step has one shape and compiles once

Tensors = list[tf.Tensor]


class Knobs(NamedTuple):
    """Settings that differ between members or seeds without a new compilation."""

    momentum: tf.Tensor  # these three: (members, 1, 1)
    decay: tf.Tensor
    dropout: tf.Tensor
    class_weights: tf.Tensor  # (members, classes)
    key: tf.Tensor


class Block(NamedTuple):
    first_step: tf.Tensor
    step_count: tf.Tensor
    rows: tf.Tensor  # (steps, batch)
    rates: tf.Tensor  # (steps, members, 1, 1)


def batch_gradients(
    network: Network,
    weights: Tensors,
    knobs: Knobs,
    data: DeviceData,
    rows: tf.Tensor,
    step: tf.Tensor,
) -> tuple[Tensors, tf.Tensor, tf.Tensor, Tensors]:
    """Each layer's outputs, each member's mean loss and count of hits, and the gradients."""
    is_real = tf.cast(rows != PADDING, tf.float32)
    rows = tf.where(rows == PADDING, rows[0], rows)
    labels = tf.gather(data.labels, rows)
    shares = tf.gather(knobs.class_weights, labels, axis=1) * (is_real / tf.reduce_sum(is_real))
    key = noise.derive(knobs.key, step)
    x = network.inputs(data, rows, key)
    with tf.GradientTape() as tape:
        tape.watch(weights)
        outputs = network.outputs(weights, x, knobs.dropout, key)
        losses = tf.reduce_sum(network.row_losses(outputs[-1], labels) * shares, axis=1)
    # The gradient of the members' summed losses is each member's own: they share no weight.
    gradients = tape.gradient(losses, weights)
    is_hit = tf.argmax(outputs[-1], axis=2, output_type=tf.int32) == labels
    return outputs, losses, tf.reduce_sum(tf.where(is_hit, is_real, 0.0), axis=1), gradients


@lru_cache(maxsize=8)
def compiled_block(network: Network, rule: Rule) -> Callable[..., Any]:
    @tf.function(jit_compile=True, autograph=False)
    def train_block(
        weights: Tensors, slots: list[Tensors], knobs: Knobs, data: DeviceData, block: Block
    ) -> tuple[Tensors, list[Tensors], tf.Tensor, tf.Tensor]:
        def one_step(index: tf.Tensor, weights: Tensors, slots: list[Tensors], log: Any) -> Any:
            step = block.first_step + index
            rows, rate = tf.gather(block.rows, index), tf.gather(block.rates, index)
            _, losses, hits, gradients = batch_gradients(network, weights, knobs, data, rows, step)
            updates = [
                rule.apply(*parts, rate=rate, momentum=knobs.momentum, decay=knobs.decay, step=step)
                for parts in zip(weights, gradients, slots, strict=True)
            ]
            log = log.write(index, tf.stack([losses, hits]))
            return index + 1, [new for new, _ in updates], [new for _, new in updates], log

        steps, members = block.rates.shape[:2]
        log = tf.TensorArray(tf.float32, steps, element_shape=(2, members))
        _, weights, slots, log = tf.while_loop(
            lambda index, *_: index < block.step_count, one_step, (0, weights, slots, log)
        )
        # XLA's relu turns NaN into 0, so a finite loss does not prove finite weights.
        finite = [tf.reduce_all(tf.math.is_finite(weight), axis=(1, 2)) for weight in weights]
        return weights, slots, log.stack(), tf.reduce_all(finite, axis=0)

    return train_block


@lru_cache(maxsize=8)
def compiled_evaluation(network: Network) -> Callable[..., Any]:
    @tf.function(jit_compile=True, autograph=False)
    def evaluate_chunk(
        weights: Tensors, data: DeviceData, rows: tf.Tensor, with_units: tf.Tensor
    ) -> Any:
        *hidden, scores = network.outputs(weights, network.inputs(data, rows))
        losses = network.row_losses(scores, tf.gather(data.labels, rows))
        # One tensor, since each output costs Python time. Class numbers are exact as floats.
        by_row = tf.stack([losses, tf.cast(tf.argmax(scores, axis=2), tf.float32)])
        # A branch, so that the one evaluation that needs it costs no second compilation.
        ranges = tf.cond(
            with_units,
            lambda: [
                tf.stack([tf.reduce_min(h, axis=1), tf.reduce_max(h, axis=1)]) for h in hidden
            ],
            lambda: [tf.zeros((2, h.shape[0], h.shape[2])) for h in hidden],
        )
        return by_row, scores, ranges

    return evaluate_chunk
