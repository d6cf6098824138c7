"""Keras layers with a members axis, each made from one plain layer per member.

A plain layer maps (rows, ...) to (rows, ...), and a lifted one (members, rows, ...) to the same.
While all members still see equal values, that first axis has the size 1 and broadcasts.

    dense = lift([model.get_layer("hidden_1") for model in nine_models], lanes=1)
    dense(x)    # (1, 100, 784) -> (9, 100, 64), by one wide matrix product
"""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from kerasmlp.backend import keras, tf
from kerasmlp.model.weights import Weights, layer_variables
from kerasmlp.stacking import noise


def by_member(
    function: Callable[..., tf.Tensor], choices: Sequence[Any], *inputs: tf.Tensor
) -> tf.Tensor:
    """`function(choice, *rows)` for each member, in one call for neighbours that share a choice.

    The function sees ordinary rows, with no members axis, so it must treat each row by itself.
    """

    def on_rows(choice: Any, *parts: tf.Tensor) -> tf.Tensor:
        y = function(choice, *(tf.reshape(part, (-1, *part.shape[2:])) for part in parts))
        return tf.reshape(y, (*parts[0].shape[:2], *y.shape[1:]))

    groups = [(choice, len(list(members))) for choice, members in groupby(choices)]
    if len(groups) == 1 and len(inputs) == 1:
        return on_rows(choices[0], *inputs)
    sizes = [size for _, size in groups]
    parts = zip(*(tf.split(for_all(x, len(choices)), sizes) for x in inputs), strict=True)
    return tf.concat([on_rows(c, *part) for (c, _), part in zip(groups, parts, strict=True)], 0)


def for_all(x: tf.Tensor, members: int) -> tf.Tensor:
    return x if x.shape[0] == members else tf.broadcast_to(x, (members, *x.shape[1:]))


class Lifted(keras.Layer):
    """The base class, and by itself the lifted Flatten."""

    def __init__(self, plain: Sequence[Any], lanes: int) -> None:
        super().__init__(name=next(filter(None, plain)).name, dtype="float32")
        self.built = True

    def load(self, plain: Sequence[Any]) -> None:
        """Take the settings of other plain layers of the same design, without compiling again."""

    def weight_reader(self) -> Callable[[int], Weights]:
        """From a member to its weights in the plain layer's shapes. Use it before the next step."""
        return lambda member: {}

    def set_member_weights(self, weights: Sequence[Weights]) -> None: ...

    def call(self, x: tf.Tensor, key: tf.Tensor | None = None) -> tf.Tensor:
        """`key` is the step's source of random numbers in training, and None in evaluation."""
        return tf.reshape(x, (*x.shape[:2], -1))

    def constant(self, name: str, shape: Sequence[int]) -> keras.Variable:
        return self.add_weight(tuple(shape), "zeros", trainable=False, name=name)


class LiftedRescaling(Lifted):
    """Members that share their rows also share their scaling."""

    def __init__(self, plain: Sequence[Any], lanes: int) -> None:
        super().__init__(plain, lanes)
        self.scale = self.constant("scale", (lanes, 1, np.size(plain[0].scale)))
        self.offset = self.constant("offset", (lanes, 1, np.size(plain[0].offset)))

    def load(self, plain: Sequence[Any]) -> None:
        for variable in (self.scale, self.offset):
            values = [getattr(layer, variable.name) for layer in plain[: variable.shape[0]]]
            variable.assign(np.array(values, np.float32).reshape(variable.shape))

    def call(self, x: tf.Tensor, key: tf.Tensor | None = None) -> tf.Tensor:
        return x * self.scale + self.offset


class LiftedFunction(Lifted):
    """Activation and Lambda layers: each member may have its own function."""

    def __init__(self, plain: Sequence[Any], lanes: int) -> None:
        super().__init__(plain, lanes)
        choices: list[Any] = [
            (layer.function, layer.arguments)
            if hasattr(layer, "function")
            else (layer.activation, {})
            for layer in plain
        ]
        self.apply = lambda x: by_member(lambda choice, x: choice[0](x, **choice[1]), choices, x)

    def call(self, x: tf.Tensor, key: tf.Tensor | None = None) -> tf.Tensor:
        return self.apply(x)


class LiftedDropout(Lifted):
    """A member that has no such layer stands as None, and drops nothing."""

    def __init__(self, plain: Sequence[Any], lanes: int) -> None:
        super().__init__(plain, lanes)
        self.depth = int(self.name.rpartition("_")[2])
        self.rate = self.constant("rate", (len(plain), 1, 1))

    def load(self, plain: Sequence[Any]) -> None:
        rates = [layer.rate if layer else 0 for layer in plain]
        self.rate.assign(np.array(rates, np.float32)[:, None, None])

    def call(self, x: tf.Tensor, key: tf.Tensor | None = None) -> tf.Tensor:
        if key is None:
            return x
        kept = noise.uniform(noise.derive(key, self.depth), x.shape[1:]) >= self.rate
        return tf.where(kept, x * (1 / (1 - self.rate)), 0.0)


class LiftedConcatenate(Lifted):
    def call(self, x: list[tf.Tensor], key: tf.Tensor | None = None) -> tf.Tensor:
        members = max(part.shape[0] for part in x)
        return tf.concat([for_all(part, members) for part in x], axis=-1)


class LiftedWeights(Lifted):
    """Joins each weight of the members in one variable with three axes, the members first."""

    is_transposed = False

    def __init__(self, plain: Sequence[Any], lanes: int) -> None:
        super().__init__(plain, lanes)
        self.activation = LiftedFunction(plain, lanes)
        self.plain_shapes = {v.name: tuple(v.shape) for v in plain[0].weights}
        self.stacked = {
            v.name: self.add_weight(
                (len(plain), *self._turned(np.empty(v.shape, bool)).shape),
                "zeros",
                trainable=plain[0].trainable,
                name=f"{self.name}.{v.name}",
            )
            for v in plain[0].weights
        }

    def _turned(self, weight: np.ndarray) -> np.ndarray:
        return np.atleast_2d(weight.T if self.is_transposed else weight)

    def weight_reader(self) -> Callable[[int], Weights]:
        arrays = {name: np.asarray(v.value.read_value()) for name, v in self.stacked.items()}
        return lambda member: {
            f"{self.name}/{name}": self._turned(array[member])
            .reshape(self.plain_shapes[name])
            .copy()
            for name, array in arrays.items()
        }

    def set_member_weights(self, weights: Sequence[Weights]) -> None:
        for name, variable in self.stacked.items():
            variable.assign(np.stack([self._turned(own[f"{self.name}/{name}"]) for own in weights]))


class LiftedEinsum(LiftedWeights):
    """The embeddings' EinsumDense layers, which weigh each input by itself."""

    def __init__(self, plain: Sequence[Any], lanes: int) -> None:
        super().__init__(plain, lanes)
        self.has_features = "k" in plain[0].equation.partition("->")[2]

    def call(self, x: tf.Tensor, key: tf.Tensor | None = None) -> tf.Tensor:
        # As (members, rows, features, inputs), with one feature where the plain layer has none.
        y = (x if len(x.shape) == 4 else x[:, :, None]) * self.stacked["kernel"][:, None]
        if not self.has_features:
            y = tf.reduce_sum(y, axis=2, keepdims=True)
        if "bias" in self.stacked:
            y += self.stacked["bias"][:, None]
        return self.activation.apply(y if self.has_features else y[:, :, 0])


class LiftedDense(LiftedWeights):
    """The kernel is (members, units, inputs) and the bias (members, 1, units).

    First layers on shared rows are then one wide product, in the layout that XLA runs fastest.
    """

    is_transposed = True

    def call(self, x: tf.Tensor, key: tf.Tensor | None = None) -> tf.Tensor:
        kernel = self.stacked["kernel"]
        members, units, inputs = kernel.shape
        if x.shape[0] == 1:
            wide = tf.matmul(x[0], tf.reshape(kernel, (-1, inputs)), transpose_b=True)
            sums = tf.transpose(tf.reshape(wide, (-1, members, units)), (1, 0, 2))
        else:
            sums = tf.matmul(x, kernel, transpose_b=True)
        return self.activation.apply(sums + self.stacked["bias"])


class EachMember(Lifted):
    """Any other layer: the members' plain layers themselves run, one after another."""

    def __init__(self, plain: Sequence[Any], lanes: int) -> None:
        super().__init__(plain, lanes)
        self.members = list(plain)

    def weight_reader(self) -> Callable[[int], Weights]:
        return lambda member: {
            name: v.numpy() for name, v in layer_variables(self.members[member]).items()
        }

    def set_member_weights(self, weights: Sequence[Weights]) -> None:
        for layer, own in zip(self.members, weights, strict=True):
            for name, variable in layer_variables(layer).items():
                variable.assign(own[name])

    def call(self, x: tf.Tensor, key: tf.Tensor | None = None) -> tf.Tensor:
        rows = tf.unstack(for_all(x, len(self.members)))
        pairs = zip(self.members, rows, strict=True)
        return tf.stack([layer(own, training=key is not None) for layer, own in pairs])


_WITHOUT_WEIGHTS: dict[type, type[Lifted]] = {
    keras.layers.Flatten: Lifted,
    keras.layers.Rescaling: LiftedRescaling,
    keras.layers.Activation: LiftedFunction,
    keras.layers.Lambda: LiftedFunction,
    keras.layers.Concatenate: LiftedConcatenate,
    keras.layers.Dropout: LiftedDropout,
}
_WITH_WEIGHTS: dict[type, type[Lifted]] = {
    keras.layers.Dense: LiftedDense,
    keras.layers.EinsumDense: LiftedEinsum,
}


def lift(plain: Sequence[Any], lanes: int, joins_weights: bool = True) -> Lifted:
    """One layer for the members' layers of one name.

    `lanes` is 1 where the members share their rows, and else their number. Without
    `joins_weights`, every weight stays in its plain layer.
    """
    kinds = {type(layer) for layer in plain if layer}
    known = _WITHOUT_WEIGHTS | _WITH_WEIGHTS if joins_weights else _WITHOUT_WEIGHTS
    lifted = known.get(kinds.pop(), EachMember) if len(kinds) == 1 else EachMember
    return lifted(plain, lanes)
