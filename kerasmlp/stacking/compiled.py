"""The two XLA functions of a stack: a block of training steps, and the scoring of some rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kerasmlp.backend import keras, tf
from kerasmlp.stacking import noise
from kerasmlp.stacking.feed import PADDING, DeviceData, RowLayout
from kerasmlp.stacking.lifted_network import LiftedNetwork
from kerasmlp.stacking.updater import Updater


class Forward(NamedTuple):
    outputs: dict[str, tf.Tensor]  # of every layer
    losses: tf.Tensor  # these two: a value per member
    hits: tf.Tensor
    gradients: list[list[tf.Tensor]]  # per updater


class Compiled:
    def __init__(
        self,
        network: LiftedNetwork,
        loss: keras.losses.Loss,
        updaters: Sequence[Updater],
        layout: RowLayout,
        hidden: Sequence[str],
    ) -> None:
        self.network, self.loss, self.updaters = network, loss, updaters
        self.layout, self.hidden = layout, hidden
        self.evaluate_chunk = tf.function(self._evaluate_chunk, jit_compile=True, autograph=False)
        self.trace_again()

    def trace_again(self) -> None:
        """Needed where a layer was frozen or thawed."""
        self.train_block = tf.function(self._train_block, jit_compile=True, autograph=False)

    def forward_and_back(self, data: DeviceData, rows: tf.Tensor, step: tf.Tensor) -> Forward:
        """One batch of row numbers, given as (lanes, batch)."""
        is_real = tf.cast(rows != PADDING, tf.float32)
        rows = tf.where(rows == PADDING, rows[:, :1], rows)
        labels = tf.gather(data.labels, rows)
        targets = tf.one_hot(labels, data.class_weights.shape[1])
        shares = is_real / tf.reduce_sum(is_real, axis=1, keepdims=True)
        shares *= tf.reduce_sum(targets * data.class_weights[:, None], axis=2)
        if data.row_weights is not None:
            shares *= tf.gather(data.row_weights, rows)
        key = noise.derive(data.keys, step)
        x = self.layout.inputs(data, rows, key)
        with tf.GradientTape() as tape:
            outputs = self.network(x, key=key)
            losses = tf.reduce_sum(self.loss(targets, outputs["scores"]) * shares, axis=1)
            losses += self.network.member_penalties()
        # The gradient of the members' summed losses is each member's own: they share no weight.
        variables = [[v.value for v in updater.trainable()] for updater in self.updaters]
        gradients = tape.gradient(losses, variables)
        is_hit = tf.argmax(outputs["scores"], axis=2, output_type=tf.int32) == labels
        return Forward(outputs, losses, tf.reduce_sum(tf.where(is_hit, is_real, 0.0), 1), gradients)

    def _train_block(
        self,
        data: DeviceData,
        first: tf.Tensor,
        count: tf.Tensor,
        rows: tf.Tensor,
        shares: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Each step's (loss, hits, rate) per member, and whose weights are still finite.

        `rows` is (steps, lanes, batch), and `shares` (steps, members) scales the peak rates.
        """
        peaks = [updater.rate.read_value() for updater in self.updaters]
        # The updater of the joined weights, where there is one, comes first and has every rate.
        member_peaks = tf.concat([tf.cast(tf.reshape(p, [-1]), tf.float32) for p in peaks], 0)
        member_peaks = member_peaks[: shares.shape[1]]

        def one_step(index: tf.Tensor, log: Any) -> Any:
            found = self.forward_and_back(data, tf.gather(rows, index), first + index)
            share = tf.gather(shares, index)
            for updater, gradients, peak in zip(self.updaters, found.gradients, peaks, strict=True):
                updater.step(gradients, peak, share)
            return index + 1, log.write(index, tf.stack([found.losses, found.hits]))

        steps, members = shares.shape
        log = tf.TensorArray(tf.float32, steps, element_shape=(2, members))
        _, log = tf.while_loop(lambda index, _: index < count, one_step, (0, log))
        for updater, peak in zip(self.updaters, peaks, strict=True):
            updater.rate.assign(peak)
        # XLA's relu turns NaN into 0, so a finite loss does not prove finite weights.
        log = tf.concat([log.stack(), (member_peaks * shares)[:, None]], axis=1)
        return log, self.network.are_finite()

    def _evaluate_chunk(self, data: DeviceData, rows: tf.Tensor, with_units: tf.Tensor) -> Any:
        outputs = self.network(self.layout.inputs(data, rows))
        scores, hidden = outputs["scores"], [outputs[name] for name in self.hidden]
        losses = self.loss(tf.one_hot(tf.gather(data.labels, rows), scores.shape[-1]), scores)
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
