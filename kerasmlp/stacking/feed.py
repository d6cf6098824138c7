"""The data in device memory, and the rows of each step."""

import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kerasmlp.backend import keras, tf
from kerasmlp.config.data_section import Augment
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.randomness import Stream, batch_order, generator
from kerasmlp.data.recipe import ColumnRecipe, expand, expansion
from kerasmlp.stacking import noise
from kerasmlp.stacking.augment import distort

PADDING = -1  # fills the last short batch, so that every step has one shape and compiles once


class Member(NamedTuple):
    """One run to train."""

    config: Config
    dataset: Dataset

    @property
    def lane(self) -> tuple[int, int | None, int]:
        """Members of one lane see the same rows in the same order."""
        return self.config.seed, self.config.data.fold, self.config.data.test_seed


class DeviceData(NamedTuple):
    """An argument of the compiled functions, so that other members can reuse them."""

    encoded: tf.Tensor
    labels: tf.Tensor
    fill: tf.Tensor  # (lanes, inputs)
    keys: tf.Tensor  # (lanes,)
    class_weights: tf.Tensor  # (members, classes)
    row_weights: tf.Tensor | None


@dataclass(frozen=True)
class RowLayout:
    """What compiled code has to know about the rows."""

    shape: tuple[int, ...]
    columns: tuple[ColumnRecipe, ...]
    augment: Augment | None

    def inputs(self, data: DeviceData, rows: tf.Tensor, key: tf.Tensor | None = None) -> tf.Tensor:
        """The model's inputs, as (lanes, rows, inputs). Training passes a key."""
        lanes, count = rows.shape
        x = tf.cast(tf.gather(data.encoded, tf.reshape(rows, [-1])), tf.float32)
        if self.augment and key is not None:
            x = distort(x, self.shape, self.augment, noise.derive(key[0], 0))
        if self.columns:
            fill = data.fill if lanes == 1 else tf.repeat(data.fill, count, axis=0)
            x = expand(x, expansion(self.columns)._replace(fill=fill), keras.ops)
        return tf.reshape(x, (lanes, count, -1))


class Feed:
    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members
        config, dataset = members[0]
        self.lanes = members if len({member.lane for member in members}) > 1 else members[:1]
        self.epoch_steps = dataset.batching(config)[1]
        self.batch_size = max(lane.dataset.batching(config)[0] for lane in self.lanes)
        recipe = dataset.recipe
        columns = tuple(column.layout() for column in recipe.columns)
        self.layout = RowLayout(tuple(recipe.shape), columns, config.data.augment)
        fills = [lane.dataset.recipe.expansion.fill if columns else [0] for lane in self.lanes]
        keys = [
            generator(lane.config.draw_seed, Stream.NOISE).integers(2**32, dtype=np.uint32)
            for lane in self.lanes
        ]
        row_weights = dataset.source.row_weights
        self.data = DeviceData(
            encoded=_on_device(dataset.encoded),
            labels=tf.constant(dataset.labels),
            fill=tf.constant(np.array(fills, np.float32)),
            keys=tf.constant(np.array(keys)),
            class_weights=tf.constant(np.stack([d.class_weights(c) for c, d in members])),
            row_weights=None if row_weights is None else tf.constant(row_weights, tf.float32),
        )
        self._order: tuple[int, np.ndarray] | None = None

    def batches(self, epoch: int) -> np.ndarray:
        """The row numbers of an epoch, as (steps, lanes, batch)."""
        if self._order is None or self._order[0] != epoch:
            rows = np.full((len(self.lanes), self.epoch_steps * self.batch_size), PADDING, np.int32)
            distinct = {member.lane: member for member in self.lanes}
            orders = {
                lane: batch_order(config.draw_seed, epoch, dataset.rows["train"])
                for lane, (config, dataset) in distinct.items()
            }
            for own, member in zip(rows, self.lanes, strict=True):
                own[: len(orders[member.lane])] = orders[member.lane]
            self._order = epoch, rows.reshape(len(rows), self.epoch_steps, -1).swapaxes(0, 1)
        return self._order[1]


_copies: weakref.WeakValueDictionary[int, tf.Tensor] = weakref.WeakValueDictionary()
_copying = threading.Lock()


def _on_device(array: np.ndarray) -> tf.Tensor:
    """One copy for all the stacks that are training on this array."""
    with _copying:
        if (tensor := _copies.get(id(array))) is None:
            # On the CPU this shares the array's memory; identity copies it to any GPU.
            tensor = tf.identity(tf.experimental.dlpack.from_dlpack(array.__dlpack__()))
            _copies[id(array)] = tensor
            weakref.finalize(array, _copies.pop, id(array), None)
        return tensor
