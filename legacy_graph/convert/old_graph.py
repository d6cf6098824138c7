"""A checkpoint's .meta graph: the true order of its layers, and its outputs on test inputs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from kerasmlp.errors import InputError
from legacy_graph.convert.bare_weights import Layer, Variables
from legacy_graph.graph import tf

_READS = ("Identity", "ReadVariableOp")
_ADDS = ("BiasAdd", "Add", "AddV2")
_PLACEHOLDERS = ("Placeholder", "PlaceholderWithDefault")
_ACTIVATIONS = ("Relu", "Relu6", "Elu", "Selu", "LeakyRelu", "Softplus", "Tanh")


class CannotRun(Exception):
    """The old graph is there, but it cannot serve as a check."""


class OldGraph:
    def __init__(self, path: Path, variables: Variables) -> None:
        self.variables = variables
        try:
            definition = tf.MetaGraphDef.FromString(path.read_bytes()).graph_def
            for node in definition.node:
                node.device = ""
            with tf.Graph().as_default() as self.graph:
                tf.import_graph_def(definition, name="")
        except (DecodeError, ValueError, tf.errors.OpError) as error:
            raise CannotRun(f"it does not load ({str(error).splitlines()[0][:150]})") from None
        # The first use of each kernel is the forward pass; gradients use it transposed.
        self.products: dict[str, Any] = {}
        for op in self.graph.get_operations():
            is_plain = op.type == "MatMul" and not op.get_attr("transpose_b")
            if is_plain and (kernel := self._variable(op.inputs[1])):
                self.products.setdefault(kernel, op)

    def _variable(self, tensor: Any) -> str | None:
        op = tensor.op
        while op.type in _READS:
            op = op.inputs[0].op
        return op.name if op.name in self.variables else None

    def _biased(self, kernel: str) -> tuple[Any, Any, str | None]:
        """The layer's sum, the tensor that brings its bias, and the bias's name."""
        product = self.products[kernel].outputs[0]
        for op in product.consumers():
            for tensor in op.inputs if op.type in _ADDS else ():
                if bias := self._variable(tensor):
                    return op.outputs[0], tensor, bias
        return product, None, None

    def layers(self) -> list[Layer] | None:
        """In the order that data flows, where the graph uses every variable in a dense layer."""
        above = {k: _upstream([op.inputs[0]]) for k, op in self.products.items()}
        depth = {k: sum(op in ops for op in self.products.values()) for k, ops in above.items()}
        layers = [
            Layer(kernel, self._biased(kernel)[2])
            for kernel in sorted(depth, key=depth.__getitem__)
        ]
        if {name for layer in layers for name in layer} - {None} != self.variables.keys():
            return None
        if sorted(depth.values()) != list(range(len(depth))):
            raise InputError("This is not a dense stack: its graph has layers side by side.")
        return layers

    def outputs(self, layers: Sequence[Layer], x: np.ndarray, is_linear: bool) -> list[np.ndarray]:
        """Each tensor that could be the network's output for `x`."""
        if any(layer.kernel not in self.products for layer in layers):
            raise CannotRun("its layers are no plain matrix products")
        feeds = {}
        for kernel in self.products:
            feeds[self.products[kernel].inputs[1]] = self.variables[kernel]
            _, tensor, bias = self._biased(kernel)
            if bias:
                feeds[tensor] = self.variables[bias]
        used = [self.products[layer.kernel] for layer in layers]
        used.sort(key=lambda op: len(_upstream(op.outputs)))
        last = next(layer.kernel for layer in layers if self.products[layer.kernel] is used[-1])
        scores = self._biased(last)[0]
        feeds |= self._input_feed(used[0].inputs[0], x)

        following = {op.type: op.outputs[0] for op in scores.consumers()}
        if is_linear:
            # Scores before a softmax are an output in their own right; before a relu they are not.
            targets = [following[name] for name in _ACTIVATIONS if name in following] or [scores]
        else:
            targets = _pure_descendants(scores)
        for op in _upstream(targets, stop=feeds):
            if op.type == "Placeholder":
                feeds[op.outputs[0]] = _resting_value(op)
            elif op.op_def.is_stateful and op.type != "RandomUniform":
                # Nothing from a stranger's graph runs that could touch a file. Dropout may.
                raise CannotRun(f"its output depends on the operation {op.type}")
        try:
            with tf.Session(graph=self.graph) as session:
                first, again = (session.run(targets, feeds) for _ in range(2))
        except (tf.errors.OpError, ValueError) as error:
            raise CannotRun(f"it does not run ({str(error).splitlines()[0][:150]})") from None
        if not np.array_equal(first[0], again[0], equal_nan=True):
            raise CannotRun("its dropout cannot be switched off")
        return list(first)

    def _input_feed(self, first_input: Any, x: np.ndarray) -> dict[Any, np.ndarray]:
        """At the placeholder if there is one, so that any scaling inside the graph counts."""
        for op in _upstream([first_input]):
            shape = op.outputs[0].shape if op.type in _PLACEHOLDERS else None
            if shape and shape[1:].num_elements() == x.shape[1] and op.outputs[0].dtype.is_floating:
                return {op.outputs[0]: x[: shape[0] or len(x)].reshape(-1, *shape[1:])}
        return {first_input: x[: first_input.shape[0] or len(x)] if first_input.shape.rank else x}


def _upstream(tensors: Iterable[Any], stop: Iterable[Any] = ()) -> set[Any]:
    fed = {tensor.op for tensor in stop}
    seen: set[Any] = set()
    waiting = [tensor.op for tensor in tensors]
    while waiting:
        op = waiting.pop()
        if op not in seen and op not in fed:
            seen.add(op)
            waiting += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    return seen


def _pure_descendants(scores: Any) -> list[Any]:
    """The tensors of the scores' shape that are computed from the scores and constants alone."""
    found = {scores.op: scores}
    for op in scores.graph.get_operations():
        sources = [tensor.op for tensor in op.inputs if tensor.op.type != "Const"]
        is_pure = sources and all(source in found for source in sources)
        if is_pure and len(op.outputs) == 1 and op.outputs[0].shape[1:] == scores.shape[1:]:
            found[op] = op.outputs[0]
    return list(found.values())


def _resting_value(op: Any) -> Any:
    """What a switch such as keep_prob or is_training is when the network predicts."""
    tensor = op.outputs[0]
    if tensor.shape.rank:
        raise CannotRun(f"it has a second input, {op.name}")
    is_off = tensor.dtype.is_bool or (re.search("rate|drop", op.name) and "keep" not in op.name)
    return not is_off
