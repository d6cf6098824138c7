"""A TF1 graph as it is when it predicts: switches set, and dropout and gradients left out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from kerasmlp.backend import tf
from kerasmlp.errors import InputError, suggest
from legacy_graph.convert.artefact import Artefact, is_variable, stored_values
from legacy_graph.convert.operations import (
    ADDITIONS,
    LAYOUT,
    MEASUREMENTS,
    PRODUCTS,
    CannotConvert,
    Node,
    constant,
    run,
    upstream,
)

# Where rows enter a graph. What stands before these is never looked at.
_ENTRANCE = re.compile(
    "Placeholder|IteratorGetNext|QueueDequeue|Parse(Single)?Example|DecodeCSV|DecodeRaw"
)
_GRADIENT = re.compile(r"(^|/)gradients(_\d+)?/")
_PASSES_ON = {"CheckNumerics", "EnsureShape", "Identity", "IdentityN", "PreventGradient", "Print",
              "ReadVariableOp", "Snapshot", "StopGradient"}  # fmt: skip


class OldGraph:
    """`switch` is the value of every true-or-false input, such as `is_training`.

    `entrance` names a tensor to take as the input, whatever stands before it.
    """

    def __init__(self, artefact: Artefact, switch: bool, entrance: str | None = None) -> None:
        graph_def = artefact.meta_graph.graph_def
        self.switch, self.switches = switch, list[str]()
        self._entrance = _tensor_name(entrance) if entrance else None
        self._values = stored_values(artefact)
        functions = {function.signature.name: function for function in graph_def.library.function}
        self.tensors = self._add_nodes(graph_def.node, functions, {}, scope="")
        self.optimized = self._optimized_variables(graph_def.node)
        served = [
            _tensor_name(output.name)
            for signature in artefact.meta_graph.signature_def.values()
            for output in signature.outputs.values()
        ]
        # A SavedModel says what it serves, and the rest of its graph is then of no interest.
        self.served = [self.tensors[name] for name in served if name in self.tensors]
        self.nodes = upstream(self.served or self.tensors.values())
        if entrance:
            self.named(entrance, "--input")

    def named(self, name: str, option: str) -> Node:
        if _tensor_name(name) not in self.tensors:
            names = [name for name, node in self.tensors.items() if node.is_data]
            raise InputError(f"{option}: the graph has no tensor '{name}'. {suggest(name, names)}")
        return self.tensors[_tensor_name(name)]

    def _add_nodes(
        self,
        definitions: Sequence[Any],
        functions: Mapping[str, Any],
        tensors: dict[str, Node],
        scope: str,
    ) -> dict[str, Node]:
        """Fill `tensors`. As in a Session, what hangs on a branch not taken is never made."""
        by_name = {definition.name: definition for definition in definitions}
        used: defaultdict[str, set[int]] = defaultdict(lambda: {0})
        needs: dict[str, list[str]] = {}
        for definition in definitions:
            sources = [_split(text) for text in definition.input]
            for name, position in sources:
                used[name].add(position)
            is_loop_edge = definition.op.endswith("NextIteration")
            needs[definition.name] = [] if is_loop_edge else [n for n, _ in sources if n in by_name]

        reached = set(tensors)
        for name in TopologicalSorter(needs).static_order():
            definition = by_name[name]
            inputs = [tensors.get(_tensor_name(t)) for t in definition.input if t[0] != "^"]
            live = [node for node in inputs if node]
            if definition.op in ("Merge", "RefMerge"):
                is_reached = bool(live)
            else:
                # An operation may wait for a gradient or an update, and still predict.
                pivots = [t[1:] for t in definition.input if re.match(r"\^.*/switch_[tf]$", t)]
                is_reached = len(live) == len(inputs) and reached.issuperset(pivots)
            if not is_reached or _GRADIENT.search(name):
                continue
            reached.add(name)
            outputs = self._outputs(definition, live, functions, scope, used[name])
            for position, node in outputs.items():
                tensor = _tensor_name(f"{name}:{position}")
                if scope + tensor == self._entrance:
                    node = Node(tensor, "Placeholder", attr=node.attr, is_data=True)
                tensors[tensor] = node
        return tensors

    def _outputs(
        self,
        definition: Any,
        inputs: list[Node],
        functions: Mapping[str, Any],
        scope: str,
        positions: Iterable[int],
    ) -> dict[int, Node]:
        name, op, attr = scope + definition.name, definition.op, definition.attr
        if is_variable(definition) or op.startswith("Placeholder"):
            return {0: self._given(definition, inputs)}
        if op in _PASSES_ON or (op in ("Merge", "RefMerge") and len(inputs) == 1):
            return dict(enumerate(inputs))
        if op in ("Switch", "RefSwitch") and (taken := _decision(inputs[1])) is not None:
            return {int(taken): inputs[0]}
        if op in ("Select", "SelectV2") and (taken := _decision(inputs[0])) is not None:
            return {0: inputs[1] if taken else inputs[2]}
        if op in ("If", "StatelessIf") and (taken := _decision(inputs[0])) is not None:
            others = dict(functions)
            branch = others.pop(attr["then_branch" if taken else "else_branch"].func.name)
            names = (argument.name for argument in branch.signature.input_arg)
            arguments = dict(zip(names, inputs[1:], strict=True))
            inside = self._add_nodes(branch.node_def, others, arguments, f"{name}/")
            results = (
                _tensor_name(branch.ret[result.name]) for result in branch.signature.output_arg
            )
            return {i: inside[result] for i, result in enumerate(results) if result in inside}
        if undropped := _without_dropout(op, inputs):
            return {0: undropped}

        if op in PRODUCTS and _is_built_in_data(*inputs):
            inputs[0] = Node(inputs[0].name, "Placeholder", is_data=True)
        is_data = op not in MEASUREMENTS and any(node.is_data for node in inputs)
        if _ENTRANCE.match(op):
            inputs, is_data = [], True
        return {
            position: Node(_tensor_name(f"{name}:{position}"), op, inputs, attr, is_data=is_data)
            for position in sorted(positions)
        }

    def _given(self, definition: Any, default: list[Node]) -> Node:
        """A value from outside the graph: a switch, a variable or an input."""
        name, attr = definition.name, definition.attr
        is_scalar = not attr["shape"].shape.dim
        if is_scalar and attr["dtype"].type == tf.bool.as_datatype_enum:
            self.switches.append(name)
            return Node(name, "Const", value=np.bool_(self.switch))
        if is_variable(definition):
            stored_name, value = self._values.get(name, (name, None))
            return Node(stored_name, "Variable", value=value)
        if is_scalar and default and not default[0].is_data:
            return default[0]
        return Node(name, "Placeholder", attr=attr, is_data=True)

    def _optimized_variables(self, definitions: Sequence[Any]) -> dict[str, list[np.ndarray]]:
        """Those that an optimizer updates, each with its slots, such as Adam's averages."""
        found = {}
        for definition in definitions:
            if "Apply" in definition.op and definition.input[0] in self._values:
                name, value = self._values[definition.input[0]]
                others = [self._values[n][1] for n in definition.input[1:] if n in self._values]
                found[name] = [other for other in others if other.shape == value.shape]
        return found


def _split(text: str) -> tuple[str, int]:
    """`name`, `name:1`, `^name`, and inside a function `name:output:1`."""
    name, *rest = text.removeprefix("^").split(":")
    return name, int(rest[-1]) if rest and rest[-1].isdecimal() else 0


def _tensor_name(text: str) -> str:
    name, position = _split(text)
    return f"{name}:{position}" if position else name


def _decision(condition: Node) -> bool | None:
    """The condition's value, where it is the same for every input."""
    if condition.is_data:
        return None
    try:
        values = np.unique(constant(condition))
    except CannotConvert:
        return None
    return bool(values[0]) if len(values) == 1 else None


def _is_built_in_data(left: Node, right: Node) -> bool:
    """Whether rows stored in the graph itself, as `tf.constant(x_train)`, meet a variable."""
    if left.is_data or right.is_data:
        return False
    is_stored = all(node.op == "Const" or node.op in LAYOUT for node in upstream([left]))
    return is_stored and any(node.op == "Variable" for node in upstream([right]))


def _without_dropout(op: str, inputs: list[Node]) -> Node | None:
    """The `x` of `x / keep_prob * mask`, in the forms that `tf.nn.dropout` has had."""
    if op == "Mul":
        scaled, mask = inputs
    elif op in ("Select", "SelectV2"):
        mask, scaled, _ = inputs
    else:
        return None
    if mask.op == "Cast":
        mask = mask.inputs[0]
    if mask.op == "Floor" and mask.inputs[0].op in ADDITIONS:
        share, noise = mask.inputs[0].inputs
    elif mask.op == "GreaterEqual":
        noise, share = mask.inputs
    else:
        return None
    if noise.is_data or scaled.op not in ("Mul", "Div", "RealDiv"):
        return None
    if not any("RandomUniform" in node.op for node in upstream([noise])):
        return None

    # Whether a placeholder is the share kept or the share dropped, the scaling must undo it.
    x, factor = scaled.inputs
    feed = {
        node: tf.constant(0.75, tf.as_dtype(node.attr["dtype"].type))
        for node in upstream([share, factor])
        if node.op == "Placeholder" and tf.as_dtype(node.attr["dtype"].type).is_floating
    }
    try:
        values = run([share, factor], feed)
    except CannotConvert:
        return None
    kept = values[share] if mask.op == "Floor" else 1 - values[share]
    gain = values[factor] if scaled.op == "Mul" else 1 / values[factor]
    return x if np.allclose(kept * gain, 1) else None
