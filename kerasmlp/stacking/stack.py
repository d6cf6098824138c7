"""The Keras model that `fit` trains: one or more runs that share their batches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from kerasmlp.backend import keras, tf
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.randomness import Stream, batch_order, generator
from kerasmlp.model.weights import Weights, initial_weights
from kerasmlp.training import steps
from kerasmlp.training.network import DeviceData, Network
from kerasmlp.training.optimizers import Rule
from kerasmlp.training.run import Evaluation, Steps
from kerasmlp.training.schedules import learning_rates

# A block is about half a second of work, so that progress and Ctrl-C stay prompt.
BLOCK_FLOPS = 6e10
BLOCK_STEPS = 4096


@dataclass
class _Parts:
    """Held apart from the model's attributes, which Keras would wrap and try to save."""

    configs: Sequence[Config]
    dataset: Dataset
    network: Network
    rule: Rule
    knobs: steps.Knobs
    data: DeviceData
    order: tuple[int, np.ndarray] | None = None  # an epoch and its batches
    last_steps: list[Steps] | None = None


class Stack(keras.Model):
    """Each "batch" that `fit` feeds it is the number of a block of consecutive steps."""

    def __init__(self, configs: Sequence[Config], dataset: Dataset, stepwise: bool = False) -> None:
        super().__init__(name="stack", dtype="float32")
        self.parts = _parts(configs, dataset)
        widths = dataset.widths(configs[0])
        self.batch_size, self.epoch_steps = dataset.batching(configs[0])
        self.total_steps = self.epoch_steps * configs[0].train.epochs
        step_flops = 6 * len(configs) * self.batch_size * sum(map(math.prod, pairwise(widths)))
        longest = 1 if stepwise else min(BLOCK_STEPS, math.ceil(BLOCK_FLOPS / step_flops))
        self.epoch_blocks = math.ceil(self.epoch_steps / longest)
        self.block_steps = math.ceil(self.epoch_steps / self.epoch_blocks)
        self.step = 0
        self.rate_factor = 1.0

        first = _stacked([initial_weights(config.model, widths, config.seed) for config in configs])
        self.parameters = [keras.Variable(weight, dtype="float32") for weight in first]
        self.slots = [
            [
                keras.Variable(np.zeros_like(weight), dtype="float32", trainable=False)
                for _ in range(self.parts.rule.slot_count)
            ]
            for weight in first
        ]
        self.built = True
        # Eagerly, because train_step only hands a block to XLA.
        self.compile(optimizer=None, run_eagerly=True, jit_compile=False)

    @property
    def metrics(self) -> list[Any]:
        return []

    def train_step(self, block_number: Any) -> dict[str, float]:
        parts = self.parts
        epoch, block = divmod(int(block_number), self.epoch_blocks)
        start = self.step - epoch * self.epoch_steps
        stop = min((block + 1) * self.block_steps, self.epoch_steps)
        parts.last_steps = None
        if start >= stop:  # done before the checkpoint that this fit resumes from
            return {}
        parts.last_steps = self.take_steps(self.batches(epoch)[start:stop])
        return {}

    def take_steps(self, batches: np.ndarray) -> list[Steps]:
        """Train on up to a block of batches in one XLA call, and return each member's record."""
        parts, count = self.parts, len(batches)
        rows = np.zeros((self.block_steps, self.batch_size), np.int32)
        rows[:count] = batches
        numbers = self.step + np.arange(self.block_steps)
        rates = np.float32(self.rate_factor) * np.stack(
            [learning_rates(c.optimizer, numbers, self.total_steps) for c in parts.configs], axis=1
        )
        arguments = (np.int32(self.step), np.int32(count), rows, rates[..., None, None])
        weights, slots, log, finite = steps.compiled_block(parts.network, parts.rule)(
            _read(self.parameters),
            [_read(variables) for variables in self.slots],
            parts.knobs,
            parts.data,
            steps.Block(*map(tf.constant, arguments)),
        )
        _assign(self.parameters, weights)
        for variables, values in zip(self.slots, slots, strict=True):
            _assign(variables, values)

        losses, hits = log.numpy()[:count].astype(np.float64).transpose(1, 2, 0)
        sizes = (rows[:count] != steps.PADDING).sum(axis=1)
        self.step += count
        return [
            Steps(self.step - count, sizes, *member)
            for member in zip(losses, hits, rates[:count].T, finite.numpy(), strict=True)
        ]

    def batches(self, epoch: int) -> np.ndarray:
        """The row numbers of an epoch, as (steps, batch)."""
        parts = self.parts
        if parts.order is None or parts.order[0] != epoch:
            order = batch_order(parts.configs[0].seed, epoch, parts.dataset.rows["train"])
            padded = np.full(self.epoch_steps * self.batch_size, steps.PADDING, np.int32)
            padded[: len(order)] = order
            parts.order = (epoch, padded.reshape(self.epoch_steps, -1))
        return parts.order[1]

    def evaluate_split(self, split: str) -> list[Evaluation]:
        """Each member's losses and predictions on a split, and its units' spans on `train`."""
        parts = self.parts
        rows = parts.dataset.rows[split]
        size = parts.dataset.evaluation_rows(parts.configs[0])
        # Repeated rows fill the last chunk: one shape compiles once, and ranges are unchanged.
        chunks = np.resize(rows, (math.ceil(len(rows) / size), size))
        evaluate, weights = steps.compiled_evaluation(parts.network), _read(self.parameters)
        with_units = tf.constant(split == "train")
        by_row, scores, ranges = zip(
            *(evaluate(weights, parts.data, tf.constant(chunk), with_units) for chunk in chunks),
            strict=True,
        )
        losses, classes = np.concatenate(by_row, axis=2)[..., : len(rows)]
        predictions = classes.astype(np.int32)
        layers = zip(*ranges, strict=True) if split == "train" else ()
        spans = [np.ptp(np.concatenate(layer), axis=0) for layer in layers]
        labels = parts.dataset.labels[rows]
        return [
            Evaluation(
                labels,
                predictions[member],
                losses[member],
                np.concatenate([s[member] for s in scores])[: len(rows)],
                [s[member] for s in spans],
            )
            for member in range(len(parts.configs))
        ]

    def member_weights(self, member: int) -> Weights:
        return unstacked(_read(self.parameters), member)

    def set_member_weights(self, weights: Sequence[Weights]) -> None:
        _assign(self.parameters, _stacked(weights))

    def state(self) -> list[np.ndarray]:
        """The stacked weights, then each weight's optimizer slots."""
        return [np.asarray(tensor) for tensor in _read([*chain(self.parameters, *self.slots)])]

    def set_state(self, arrays: Sequence[np.ndarray]) -> None:
        _assign([*chain(self.parameters, *self.slots)], arrays)


def _read(variables: Sequence[keras.Variable]) -> list[tf.Tensor]:
    return [variable.value.read_value() for variable in variables]


def _assign(variables: Sequence[keras.Variable], values: Sequence[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.value.assign(value, read_value=False)


def _stacked(members: Sequence[Weights]) -> list[np.ndarray]:
    """Kernels become (members, units, inputs), and biases (members, 1, units)."""
    return [
        np.stack([np.atleast_2d(weight.T) for weight in layer])
        for layer in zip(*members, strict=True)
    ]


def unstacked(tensors: Sequence[Any], member: int) -> Weights:
    arrays = [np.asarray(tensor)[member] for tensor in tensors]
    return [array[0].copy() if i % 2 else array.T.copy() for i, array in enumerate(arrays)]


def _parts(configs: Sequence[Config], dataset: Dataset) -> _Parts:
    shared, recipe = configs[0], dataset.recipe
    momentum, decay, dropout = np.array(
        [(c.value("optimizer.momentum") or 0, c.optimizer.weight_decay, c.model.dropout)
         for c in configs],
        np.float32,
    ).T[..., None, None]  # fmt: skip
    network = Network(
        activations=tuple(config.model.activation for config in configs),
        output_activations=tuple(config.model.output_activation for config in configs),
        losses=tuple(config.loss for config in configs),
        input_shape=tuple(recipe.shape),
        columns=tuple(column.layout() for column in recipe.columns),
        limit=recipe.scaling.limit,
        augment=shared.data.augment,
        has_dropout=bool(dropout.any()),
    )
    rule = Rule(shared.optimizer.name, bool(momentum.any()), shared.optimizer.nesterov, decay.any())
    class_weights = np.stack([dataset.class_weights(config) for config in configs])
    key = generator(shared.seed, Stream.NOISE).integers(2**32, dtype=np.uint32)
    knobs = steps.Knobs(*map(tf.constant, (momentum, decay, dropout, class_weights, key)))
    data = DeviceData(
        encoded=_on_device(dataset.encoded),
        labels=tf.constant(dataset.labels),
        fill=tf.constant(recipe.expansion.fill if recipe.columns else 0.0),
        factor=tf.constant(recipe.scaling.factor, tf.float32),
        offset=tf.constant(recipe.scaling.offset, tf.float32),
    )
    return _Parts(configs, dataset, network, rule, knobs, data)


def _on_device(array: np.ndarray) -> tf.Tensor:
    # On the CPU this shares the array's memory; identity copies it to a GPU if there is one.
    return tf.identity(tf.experimental.dlpack.from_dlpack(array.__dlpack__()))
