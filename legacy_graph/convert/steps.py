"""Reading a path of the old graph as the steps of a network.

Weights are read from the graph's structure. Activations and scalings are told by what they do to
test values, since people wrote each in many ways: `tf.maximum(0.1 * x, x)`, `1 / (1 + exp(-x))`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from kerasmlp.errors import listed
from legacy_graph.convert.network import (
    Activation,
    BatchNorm,
    Dense,
    Layer,
    Network,
    Scaling,
    Step,
    activation,
)
from legacy_graph.convert.operations import (
    ADDITIONS,
    FUSED_NORMS,
    CannotConvert,
    Node,
    upstream,
)
from legacy_graph.convert.paths import is_dense
from legacy_graph.convert.request import ACTIVATIONS
from legacy_graph.convert.trace import BATCH, Trace, kernel_of


@dataclass
class Reading:
    network: Network
    trace: Trace
    scores: Node  # before a last softmax or sigmoid
    output: Node


def read_network(path: Sequence[Node], after: Sequence[Node] = ()) -> Reading:
    """All of `path`, and as much of `after` as still has a number for each class."""
    trace = Trace([*path, *after])
    nodes = [*path, *_same_size(trace, path[-1], after)]
    steps: list[Step] = []
    position, before_last = 0, nodes[0]
    while position + 1 < len(nodes):
        rest = nodes[position:]
        try:
            step, length = _dense(trace, rest) or _batch_norm(trace, rest) or _function(trace, rest)
        except CannotConvert as error:
            if position + 1 < len(path):
                raise
            raise _with_way_out(error, rest[0]) from None
        if step:
            steps.append(step)
            before_last = rest[0]
        position += length
    network = Network(trace.input_shape, steps, trace.is_fed_bytes)
    return Reading(network, trace, before_last if network.link else nodes[-1], nodes[-1])


def _same_size(trace: Trace, product: Node, after: Sequence[Node]) -> Iterator[Node]:
    for previous, node in pairwise([product, *after]):
        try:
            value = np.asarray(trace.reach(node))
        except CannotConvert as error:
            raise _with_way_out(error, previous) from None
        if value.dtype.kind != "f" or value.size != trace.reach(product).size:
            return
        yield node


def _with_way_out(error: CannotConvert, previous: Node) -> CannotConvert:
    return CannotConvert(f"{error} To end the model before it, add --output {previous.name}")


def _dense(trace: Trace, nodes: Sequence[Node]) -> tuple[Step, int] | None:
    if not is_dense(nodes[1]):
        return None
    weights, kernel = kernel_of(nodes[1])
    if not np.isfinite(kernel).all():
        raise CannotConvert(
            f"{_stored_name(weights)} holds NaN or infinity: the training diverged."
        )
    if len(nodes) > 2 and nodes[2].op in ADDITIONS and nodes[2].data_inputs == [nodes[1]]:
        biases = next(node for node in nodes[2].inputs if not node.is_data)
        bias = trace.per_unit(biases, nodes[2])
        if bias is not None and len(bias) == kernel.shape[1]:
            return Dense(kernel, bias, Layer(_stored_name(weights), _stored_name(biases))), 2
    return Dense(kernel, None, Layer(_stored_name(weights), None)), 1


def _stored_name(weights: Node) -> str:
    variables = [node for node in upstream([weights]) if node.op == "Variable"]
    return (variables or [weights])[0].name


def _batch_norm(trace: Trace, nodes: Sequence[Node]) -> tuple[Step, int] | None:
    """The fused operation, or tf.nn.batch_normalization's `x * gain + (beta - mean * gain)`."""
    first = nodes[1]
    if first.op in FUSED_NORMS:
        if "is_training" not in first.attr or first.flag("is_training"):
            raise _uses_batch_statistics(first)
        gamma, beta, mean, variance = (trace.reach(node) for node in first.inputs[1:])
        if len(gamma) != trace.width(first):  # one value for each colour: a plain scaling
            return None
        epsilon = first.attr["epsilon"].f if "epsilon" in first.attr else 1e-4
        return BatchNorm(gamma, beta, mean, variance, epsilon), 1

    if len(nodes) < 3 or first.op != "Mul" or nodes[2].op not in ADDITIONS:
        return None
    gain, shift = first.inputs[1], nodes[2].inputs[1]
    root = gain.inputs[0] if gain.op == "Mul" else gain
    product = shift.inputs[1] if shift.op == "Sub" else shift
    is_pattern = root.op == "Rsqrt" and root.inputs[0].op in ADDITIONS and product.op == "Mul"
    if not is_pattern or gain.is_data or shift.is_data or product.inputs[1] is not gain:
        return None

    def values(node: Node) -> np.ndarray:
        return np.asarray(trace.per_unit(node, first))

    variance, epsilons = map(values, root.inputs[0].inputs)
    gamma = np.ones_like(variance) if gain is root else values(gain.inputs[1])
    if shift is product:  # without beta, it is `-mean * gain`
        beta, mean = np.zeros_like(variance), -values(product.inputs[0])
    else:
        beta, mean = values(shift.inputs[0]), values(product.inputs[0])
    return BatchNorm(gamma, beta, mean, variance, float(epsilons[0])), 2


def _function(trace: Trace, nodes: Sequence[Node]) -> tuple[Step | None, int]:
    """The activation that spans most of the next nodes, or else the scaling that the first is."""
    start, ends = nodes[0], []
    block = upstream([nodes[1]], stop=[start], data_only=True)[1:]
    batch_axes = (1, -1) if trace.by_column[start] else (0,)
    for node in block:
        if (
            node.op in ("Max", "Mean", "Sum")
            and np.isin(trace.reach(node.inputs[1]), batch_axes).any()
        ):
            raise _uses_batch_statistics(node)

    for node in nodes[1:]:
        if is_dense(node) or trace.reach(node).size != trace.reach(start).size:
            break
        ends.append(node)
    x = _test_rows(trace.width(start))
    outputs = trace.between(start, ends, x) if ends else []
    for length, y in reversed(list(enumerate(outputs, start=1))):
        if found := _activation(x, y):
            return found, length
    if outputs:
        # The first two test rows are 0 and a large power of two.
        offset, factor = outputs[0][0], (outputs[0][1] - outputs[0][0]) / x[1]
        if _is_close(x * factor + offset, outputs[0], np.abs(offset)):
            is_identity = (factor == 1).all() and not offset.any()
            return None if is_identity else Scaling(factor, offset), 1

    raise CannotConvert(
        f"This is no dense network: {listed(dict.fromkeys(node.op for node in block))} "
        f"({nodes[1].name}) is no activation, scaling or batch normalisation that can be converted."
    )


def _activation(x: np.ndarray, y: np.ndarray) -> Activation | None:
    if y.dtype.kind != "f":
        return None
    for name in ACTIVATIONS:
        is_constant = name.endswith("softmax") and x.shape[1] == 1
        if not is_constant and _is_close(_activated(name, x.shape[1]), y):
            return Activation(name)
    slope = -y[2]  # the third test row is -1
    if (slope != 1).any() and _is_close(np.where(x > 0, x, slope * x), y):
        return Activation("prelu" if np.ptp(slope) else f"leaky_relu({slope[0]:g})", slope)
    return None


@cache
def _test_rows(width: int) -> np.ndarray:
    """Of every size, so that a limit far from zero shows too."""
    sizes = np.concatenate([np.geomspace(0.1, 8, BATCH - 16), np.geomspace(10, 1e6, 16)])
    rows = np.random.default_rng(0).normal(size=(BATCH, width)) * sizes[:, None]
    rows[:4] = [[0], [2.0**40], [-1], [-(2.0**40)]]
    return rows.astype(np.float32)


@cache
def _activated(name: str, width: int) -> np.ndarray:
    return np.asarray(activation(name)(_test_rows(width)))


def _is_close(ours: np.ndarray, theirs: np.ndarray, size: np.ndarray | float = 0) -> bool:
    # A hand-written softmax overflows on the largest rows.
    rows = np.isfinite(theirs).all(axis=1)
    limit = 2e-6 * (1 + np.abs(theirs[rows]) + size)
    return bool(rows.mean() > 0.7 and (np.abs(ours[rows] - theirs[rows]) <= limit).all())


def _uses_batch_statistics(node: Node) -> CannotConvert:
    return CannotConvert(
        f"{node} normalises by the statistics of each batch, and nothing switches that off. "
        "Save the graph as it is built for predicting, with training=False."
    )
