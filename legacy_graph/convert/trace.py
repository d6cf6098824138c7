"""A path of the old graph, run on rows of our choice, whatever shapes it gives them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kerasmlp.backend import tf
from legacy_graph.convert.operations import CannotConvert, Node, constant, run
from legacy_graph.convert.paths import is_dense

BATCH = 64


def kernel_of(product: Node) -> tuple[Node, np.ndarray]:
    """The weights as Keras holds them: a row for each input, and a column for each unit."""
    left, right = product.inputs
    weights = right if left.is_data else left
    kernel = constant(weights)
    if kernel.ndim != 2:
        raise CannotConvert(f"This is no dense network: {product} has weights of {kernel.shape}.")
    if left.is_data:
        return weights, kernel.T if product.flag("transpose_b", "adj_y") else kernel
    return weights, kernel if product.flag("transpose_a", "adj_x") else kernel.T


class Trace:
    """Some graphs compute `W @ x` and keep an example in each column. Here it is always a row."""

    def __init__(self, path: Sequence[Node]) -> None:
        self.start = path[0]
        self.by_column = _layouts(path)
        first = next(filter(is_dense, path))
        width = kernel_of(first)[1].shape[0]

        declared = _declared_shape(self.start)
        shape = declared[::-1] if self.by_column[self.start] else declared
        if -1 not in shape[1:] and math.prod(shape[1:]) == width and shape:
            self.batch, self.input_shape = shape[0] if shape[0] > 0 else BATCH, shape[1:] or (1,)
            shape = (self.batch, *shape[1:])
        elif -1 not in shape and math.prod(shape) == width and shape:  # it takes one example
            self.batch, self.input_shape = 1, shape
        elif -1 in shape[1:] or len(shape) < 2:
            self.batch, self.input_shape, shape = BATCH, (width,), (BATCH, width)
        else:
            raise CannotConvert(
                f"This is no dense network: {first} takes {width} values at a time, after a "
                f"Reshape of {self.start.name}, whose examples have the shape {shape[1:]}."
            )
        dtype = _declared_type(self.start)
        self.is_fed_bytes = dtype == tf.uint8
        zeros = np.zeros(shape, "float64" if dtype == tf.float64 else "float32")
        self._feed = {self.start: zeros.T if self.by_column[self.start] else zeros}
        self._values: dict[Node, Any] = {}
        self.reach(first)

    def reach(self, node: Node) -> Any:
        """The node's value for a batch of zeros, which tells its shape and type."""
        if node not in self._values:
            self._values |= run([node], self._values or self._feed)
        return self._values[node].numpy()

    def width(self, node: Node) -> int:
        return int(np.size(self.reach(node))) // self.batch

    def per_unit(self, value: Node, beside: Node) -> np.ndarray | None:
        """A constant as it meets each example of `beside`, unless it differs between examples."""
        rows = self._as_rows(beside, np.broadcast_to(self.reach(value), self.reach(beside).shape))
        return rows[0] if (rows == rows[0]).all() else None

    def between(self, start: Node, ends: Sequence[Node], rows: np.ndarray) -> list[np.ndarray]:
        """What each of `ends` is where `start` is `rows`."""
        like = self.reach(start)
        for end in ends:
            self.reach(end)
        fixed = {node: value for node, value in self._values.items() if not node.is_data}
        batches = []
        for first in range(0, len(rows), self.batch):
            batch = np.resize(rows[first : first + self.batch], (self.batch, rows.shape[1]))
            batch = batch.T if self.by_column[start] else batch
            values = run(ends, fixed | {start: batch.reshape(like.shape).astype(like.dtype)})
            batches.append([self._as_rows(end, values[end].numpy()) for end in ends])
        return [np.concatenate(parts)[: len(rows)] for parts in zip(*batches, strict=True)]

    def _as_rows(self, node: Node, value: np.ndarray) -> np.ndarray:
        if value.size % self.batch:
            raise CannotConvert(f"This is no dense network: {node} mixes the examples of a batch.")
        return (
            value.reshape(-1, self.batch).T
            if self.by_column[node]
            else value.reshape(self.batch, -1)
        )


def _layouts(path: Sequence[Node]) -> dict[Node, bool]:
    """For each node, whether its examples are columns."""
    first = next(filter(is_dense, path))
    if first.inputs[0].is_data:
        by_column = first.flag("transpose_a", "adj_x")
    else:
        by_column = not first.flag("transpose_b", "adj_y")
    by_column ^= sum(map(_swaps_axes, path[1 : path.index(first)])) % 2 == 1
    layouts = {path[0]: by_column}
    for node in path[1:]:
        by_column = node.inputs[1].is_data if is_dense(node) else by_column ^ _swaps_axes(node)
        layouts[node] = by_column
    return layouts


def _swaps_axes(node: Node) -> bool:
    if node.op != "Transpose":
        return False
    # Without `perm`, TF1 works the reversed order out from the tensor's rank.
    return node.inputs[1].op != "Const" or constant(node.inputs[1]).tolist() == [1, 0]


def _declared_shape(node: Node) -> tuple[int, ...]:
    """With -1 for an unknown side, and empty where nothing is known."""
    position = int(node.name.partition(":")[2] or 0)
    for key in ("_output_shapes", "output_shapes"):
        if key in node.attr and position < len(node.attr[key].list.shape):
            return tuple(dim.size for dim in node.attr[key].list.shape[position].dim)
    return tuple(dim.size for dim in node.attr["shape"].shape.dim) if "shape" in node.attr else ()


def _declared_type(node: Node) -> Any:
    position = int(node.name.partition(":")[2] or 0)
    for key in ("dtype", "out_type", "T"):
        if key in node.attr:
            return tf.as_dtype(node.attr[key].type)
    for key in ("output_types", "component_types"):
        if key in node.attr:
            return tf.as_dtype(node.attr[key].list.type[position])
    return tf.float32
