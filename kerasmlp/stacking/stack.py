"""The Keras model that `fit` trains: one or more runs, side by side."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kerasmlp.backend import keras, tf
from kerasmlp.model.factory import hidden_outputs
from kerasmlp.model.schedules import rate_shares
from kerasmlp.stacking.compiled import Compiled
from kerasmlp.stacking.feed import PADDING, Feed
from kerasmlp.stacking.lifted_network import LiftedNetwork
from kerasmlp.stacking.member_losses import MemberLosses
from kerasmlp.stacking.outcomes import Evaluation, Steps, spread
from kerasmlp.stacking.updater import Updater

# A block is about half a second of work, so that progress and Ctrl-C stay prompt.
BLOCK_FLOPS = 6e10
BLOCK_STEPS = 4096


class Stack(keras.Model):
    """Each "batch" that `fit` feeds it is the number of a block of consecutive steps.

    With `joins_weights` off, the plain models' own variables train, so callbacks can use them.
    """

    def __init__(
        self, models: Sequence[keras.Model], feed: Feed, joins_weights: bool = True
    ) -> None:
        super().__init__(name="stack", dtype="float32")
        configs = [member.config for member in feed.members]
        joins_weights = joins_weights and configs[0].optimizer.is_elementwise
        self.network = LiftedNetwork(models, len(feed.lanes), joins_weights)

        optimizers = [config.optimizer for config in configs]
        updaters = []
        if joined := self.network.joined_variables():
            updaters.append(Updater(optimizers, joined))
        for member in range(len(models)):
            layers = self.network.plain_layers(member)
            if variables := [v for layer in layers for v in layer.trainable_weights]:
                updaters.append(Updater(optimizers, variables, member))
        self.built = True
        # Eagerly, because train_step only hands a block to XLA.
        optimizer = updaters[0].optimizer if len(updaters) == 1 else _Together(updaters)
        self.compile(optimizer, MemberLosses(configs), run_eagerly=True, jit_compile=False)
        hidden = hidden_outputs(configs[0].model)
        self.functions = Compiled(self.network, self.loss, updaters, feed.layout, hidden)
        self.load(models, feed)

    def load(self, models: Sequence[keras.Model], feed: Feed) -> None:
        """Start afresh, with other members of the same design."""
        self.feed, self.step = feed, 0
        self.network.load(models)
        if self.network.joined_variables():
            self.functions.updaters[0].load([member.config.optimizer for member in feed.members])
        self.total_steps = feed.epoch_steps * feed.members[0].config.train.epochs
        weights = sum(math.prod(variable.shape) for variable in self.network.trainable_weights)
        self.limit_blocks(
            min(BLOCK_STEPS, math.ceil(BLOCK_FLOPS / (6 * feed.batch_size * weights)))
        )

    def limit_blocks(self, steps: int) -> None:
        self.epoch_blocks = math.ceil(self.feed.epoch_steps / steps)
        self.block_steps = math.ceil(self.feed.epoch_steps / self.epoch_blocks)

    @property
    def metrics(self) -> list[Any]:
        return []  # the compiled loop counts the hits, and train_step returns them

    def train_step(self, block_number: Any) -> dict[str, Any]:
        """The block's mean `loss` and `accuracy`, and under `members` each one's Steps."""
        epoch, block = divmod(int(block_number), self.epoch_blocks)
        start = self.step - epoch * self.feed.epoch_steps
        stop = min((block + 1) * self.block_steps, self.feed.epoch_steps)
        if start >= stop:  # done before the checkpoint that this fit resumes from
            return {}
        members = self.take_steps(self.feed.batches(epoch)[start:stop])
        rows = sum(steps.rows.sum() for steps in members)
        return {
            "loss": sum(steps.losses @ steps.rows for steps in members) / rows,
            "accuracy": sum(steps.hits.sum() for steps in members) / rows,
            "members": members,
        }

    def take_steps(self, batches: np.ndarray) -> list[Steps]:
        """Train on up to a block of batches, given as (steps, lanes, batch)."""
        configs, first, count = [m.config for m in self.feed.members], self.step, len(batches)
        numbers = first + np.arange(count)
        schedules = [config.optimizer.schedule for config in configs]
        by_name = {name: rate_shares(name, numbers, self.total_steps) for name in set(schedules)}
        shares = np.stack([by_name[name] for name in schedules], axis=1)
        sizes = (batches != PADDING).sum(axis=2)

        last = sizes[-1].max()
        if self.network.sees_batches() and last < self.feed.batch_size:
            # Batch statistics would count the padding, so the short batch gets a call of its own.
            parts = [self._run(batches[:-1], shares[:-1], self.block_steps)] if count > 1 else []
            parts.append(self._run(batches[-1:, :, :last], shares[-1:], 1))
        else:
            parts = [self._run(batches, shares, self.block_steps)]
        log = np.concatenate([log for log, _ in parts]).astype(np.float64)
        losses, hits, rates = log.transpose(1, 2, 0)
        sizes = np.broadcast_to(sizes.T, losses.shape)
        records = zip(sizes, losses, hits, rates, parts[-1][1], strict=True)
        return [Steps(first, *record) for record in records]

    def _run(self, batches: np.ndarray, shares: np.ndarray, length: int) -> tuple[np.ndarray, ...]:
        """One XLA call. Its arguments always have `length` steps, so that it compiles once."""
        count = len(batches)
        padded = [np.resize(array, (length, *array.shape[1:])) for array in (batches, shares)]
        arguments = map(tf.constant, (np.int32(self.step), np.int32(count), *padded))
        log, finite = self.functions.train_block(self.feed.data, *arguments)
        self.step += count
        return log.numpy()[:count], finite.numpy()

    def evaluate_split(self, split: str, most_rows: int | None = None) -> list[Evaluation]:
        """Each member on its own rows of a split, or on an even spread of `most_rows` of them."""
        members, lanes = self.feed.members, self.feed.lanes
        rows = [lane.dataset.rows[split] for lane in lanes]
        if most_rows:
            rows = [spread(own, most_rows) for own in rows]
        size = max(lane.dataset.evaluation_rows(lane.config) for lane in lanes)
        if len(lanes) > 1:
            size = min(size, max(len(d.rows.get("val", d.rows["train"])) for _, d in lanes))
        # Repeated rows fill the last chunk: one shape compiles once, and ranges are unchanged.
        count = math.ceil(max(map(len, rows)) / size)
        chunks = np.stack([np.resize(own, (count, size)) for own in rows], axis=1)
        is_train = split == "train"
        by_row, scores, ranges = [], [], []
        for chunk in chunks:
            found = self.functions.evaluate_chunk(
                self.feed.data, tf.constant(chunk), tf.constant(is_train)
            )
            by_row.append(found[0])
            scores.append(found[1][:, :0] if is_train else found[1])
            ranges.append(found[2] if is_train else [])
        losses, classes = np.concatenate(by_row, axis=2)
        predictions, all_scores = classes.astype(np.int32), np.concatenate(scores, axis=1)
        spans = [np.ptp(np.concatenate(layer), axis=0) for layer in zip(*ranges, strict=True)]
        evaluations = []
        for index, member in enumerate(members):
            own = rows[index % len(lanes)]
            part = (index, slice(len(own)))
            evaluations.append(
                Evaluation(
                    member.dataset.labels[own],
                    predictions[part],
                    losses[part],
                    all_scores[part],
                    [span[index] for span in spans],
                    member.dataset.row_weights(member.config, own),
                )
            )
        return evaluations

    def optimizer_state(self) -> list[np.ndarray]:
        return [v.numpy() for updater in self.functions.updaters for v in updater.state]

    def set_optimizer_state(self, arrays: Sequence[np.ndarray]) -> None:
        variables = [v for updater in self.functions.updaters for v in updater.state]
        for variable, array in zip(variables, arrays, strict=True):
            variable.assign(array)


class _Together(keras.optimizers.Optimizer):
    """Stands for several optimizers before `fit`. The compiled loop steps each of them itself."""

    def __init__(self, updaters: Sequence[Updater]) -> None:
        super().__init__(learning_rate=0.0)
        self.updaters = updaters

    def finalize_variable_values(self, var_list: Any) -> None:
        for updater in self.updaters:
            updater.optimizer.finalize_variable_values(updater.variables)
