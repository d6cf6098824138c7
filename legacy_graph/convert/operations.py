"""A graph's nodes, and running them one by one with TensorFlow's own kernels.

Only the operations listed here ever run. They compute a tensor from tensors, so a stranger's
graph cannot reach a file, the network or Python.
"""

import inspect
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import Any

from kerasmlp.backend import tf
from kerasmlp.errors import InputError

PRODUCTS = {"MatMul", "BatchMatMul", "BatchMatMulV2"}
ADDITIONS = {"Add", "AddV2", "BiasAdd"}
LAYOUT = {"Cast", "ExpandDims", "Reshape", "Squeeze", "Transpose"}
FUSED_NORMS = {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}
# What may stand between the input and the scores.
ARITHMETIC = PRODUCTS | ADDITIONS | LAYOUT | FUSED_NORMS | {
    "Abs", "AddN", "ClipByValue", "Div", "Elu", "Erf", "Erfc", "Exp", "Expm1", "Greater",
    "GreaterEqual", "Inv", "LeakyRelu", "Less", "LessEqual", "Log", "Log1p", "LogSoftmax", "Max",
    "Maximum", "Mean", "Minimum", "Mul", "Neg", "Pow", "RealDiv", "Reciprocal", "Relu", "Relu6",
    "Rsqrt", "Select", "SelectV2", "Selu", "Sigmoid", "Softmax", "Softplus", "Softsign", "Sqrt",
    "Square", "SquaredDifference", "Sub", "Sum", "Tanh",
}  # fmt: skip
# These look at their input's shape, and not at its values.
MEASUREMENTS = {"OnesLike", "Rank", "Shape", "Size", "ZerosLike"}
# What may also work out shapes, switches and weights.
RUNNABLE = ARITHMETIC | MEASUREMENTS | {
    "Concat", "ConcatV2", "Equal", "Fill", "FloorDiv", "Gather", "GatherV2", "LogicalAnd",
    "LogicalNot", "LogicalOr", "NotEqual", "Pack", "Prod", "Range", "Slice", "StridedSlice",
}  # fmt: skip

_births = count()


class CannotConvert(InputError):
    """The graph is healthy, but this part of it is no dense network."""


@dataclass(eq=False, repr=False)
class Node:
    """One tensor of the graph, with the operation that makes it."""

    name: str
    op: str
    inputs: list["Node"] = field(default_factory=list)
    attr: Mapping[str, Any] = field(default_factory=dict)
    value: Any = None  # of a variable or a switch
    is_data: bool = False  # whether it depends on the values of an input
    order: int = field(default_factory=lambda: next(_births))  # higher than any input's

    def __str__(self) -> str:
        return f"{self.op} ({self.name})"

    @property
    def data_inputs(self) -> list["Node"]:
        return [node for node in self.inputs if node.is_data]

    def flag(self, *names: str) -> bool:
        return any(name in self.attr and self.attr[name].b for name in names)


def upstream(
    targets: Iterable[Node], stop: Container[Node] = (), data_only: bool = False
) -> list[Node]:
    """The targets and all that they need, inputs first. It includes `stop`, and ends there."""
    seen: set[Node] = set()
    waiting = list(targets)
    while waiting:
        node = waiting.pop()
        if node not in seen and node not in stop:
            waiting += node.data_inputs if data_only else node.inputs
        seen.add(node)
    return sorted(seen, key=lambda node: node.order)


def run(targets: Iterable[Node], feed: Mapping[Node, Any]) -> dict[Node, Any]:
    """The values of the targets, and of all that they need."""
    values: dict[Node, Any] = {}
    # A GPU may round products to fewer digits than the check allows.
    with tf.device("CPU:0"):
        for node in upstream(targets, stop=feed):
            found = feed[node] if node in feed else _apply(node, [values[i] for i in node.inputs])
            values[node] = tf.convert_to_tensor(found)
    return values


def constant(node: Node) -> Any:
    return run([node], {})[node].numpy()


def _apply(node: Node, inputs: list[Any]) -> Any:
    if node.value is not None:
        return node.value
    if node.op == "Variable":
        raise CannotConvert(
            f"The graph's variable {node.name} has no stored value. "
            "Keep the graph and its own checkpoint in one folder, and give the checkpoint."
        )
    if node.op != "Const" and node.op not in RUNNABLE:
        raise CannotConvert(f"This is no dense network: its scores depend on {node}.")
    try:
        if node.op == "Const":
            return tf.make_ndarray(node.attr["value"].tensor)
        parameters = _parameters(node.op)
        arguments = dict(zip(parameters, _grouped(node.op, inputs), strict=False))
        arguments |= {name: _plain(node.attr[name]) for name in parameters if name in node.attr}
        result = getattr(tf.raw_ops, node.op)(**arguments)
    except (tf.errors.OpError, TypeError, ValueError) as error:
        reason = str(error).splitlines()[0].rpartition("}} ")[2][:200]
        raise CannotConvert(f"The graph does not run at {node}: {reason}") from None
    return result[0] if node.op in FUSED_NORMS else result


@cache
def _parameters(op: str) -> list[str]:
    """The operation's inputs in order, and then its attributes."""
    return list(inspect.signature(getattr(tf.raw_ops, op)).parameters)


def _grouped(op: str, inputs: list[Any]) -> list[Any]:
    """A graph lists inputs flat, where these operations take a list as one argument."""
    if op in ("AddN", "Pack"):
        return [inputs]
    if op == "ConcatV2":
        return [inputs[:-1], inputs[-1]]
    if op == "Concat":
        return [inputs[0], inputs[1:]]
    return inputs


def _plain(attribute: Any) -> Any:
    kind = attribute.WhichOneof("value")
    return list(attribute.list.i) if kind == "list" else getattr(attribute, kind)
