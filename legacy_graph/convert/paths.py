"""The way from a graph's input to its scores, as the nodes that all data passes through."""

import re
from collections.abc import Sequence
from itertools import takewhile

from kerasmlp.errors import listed
from legacy_graph.convert.old_graph import OldGraph
from legacy_graph.convert.operations import (
    ARITHMETIC,
    LAYOUT,
    PRODUCTS,
    CannotConvert,
    Node,
    upstream,
)

LINKS = ("Softmax", "Sigmoid")

_REDUCTIONS = {"L2Loss", "Mean", "Sum"}
_CONSUMES_SCORES = re.compile("ArgM|TopK|CrossEntropy|Multinomial")
_ONLY_WATCHES = re.compile("Summary|Assert")
_OTHER_LAYER = re.compile("Conv|MatMul|Einsum|LSTM|GRU|RNN|Enter|While")


def is_dense(node: Node) -> bool:
    return node.op in PRODUCTS and len(node.data_inputs) == 1


def last_layers(graph: OldGraph) -> list[Node]:
    """The products of data and weights that no other such product follows."""
    products = [node for node in graph.nodes if is_dense(node)]
    if not products:
        others = {node.op for node in graph.nodes if node.is_data and _OTHER_LAYER.search(node.op)}
        found = f", but has {listed(sorted(others))}" if others else ""
        raise CannotConvert(
            f"This is no dense network: no MatMul in it multiplies an input by weights{found}."
        )
    earlier = set(upstream(i for product in products for i in product.inputs))
    return sorted((node for node in products if node not in earlier), key=lambda node: node.name)


def path_to(end: Node) -> list[Node]:
    """From the input to `end`."""
    path = _bottlenecks(end)
    start = path[0]
    between = upstream([end], stop=[start], data_only=True)[1:]
    before = upstream([start], data_only=True)[:-1]
    if before and not _joins_columns(start, before):
        between = [node for node in before if node.inputs] + [start, *between]

    foreign = [node for node in between if node.op not in ARITHMETIC]
    if loop := next((node for node in foreign if node.op == "Enter"), None):
        raise CannotConvert(f"This is no dense network: it has a loop, which starts at {loop}.")
    if foreign:
        kinds = {node.op: node for node in foreign}
        raise CannotConvert(
            f"This is no dense network: it has {listed(kinds.values(), most=4)}."
            + _offer_the_rest(path, foreign[-1])
        )
    if before and not _joins_columns(start, before):
        inputs = listed(node.name for node in before if not node.inputs)
        raise CannotConvert(
            f"This network has several inputs: {inputs} meet in {start}."
            + _offer_the_rest(path, start)
        )
    for node in between:
        if node.op in PRODUCTS and not (is_dense(node) and node in path):
            join = next(later for later in path if later.order >= node.order)
            raise CannotConvert(f"This is no plain stack of layers: two branches meet in {join}.")
    if not any(map(is_dense, path)):
        raise CannotConvert(f"No dense layer stands between the input and {end.name}.")
    return path


def path_after(product: Node, graph: OldGraph) -> list[Node]:
    """What follows the last product, up to where the losses and the predictions part ways."""
    own, later = {product}, {product}  # `own` depends on no other data, such as labels
    ends: list[Node] = []
    for node in graph.nodes:
        if not node.is_data or later.isdisjoint(node.inputs):
            continue
        later.add(node)
        if _OTHER_LAYER.search(node.op):
            raise CannotConvert(
                f"This is no dense network: {node} follows its dense layers. "
                "To convert those alone, name their last tensor with --output."
            )
        if own.issuperset(node.data_inputs) and not _CONSUMES_SCORES.search(node.op):
            own.add(node)
        else:
            ends += own.intersection(node.inputs)
    used = {source for node in graph.nodes for source in node.inputs}.difference(graph.served)
    ends += [node for node in own - used if not _ONLY_WATCHES.search(node.op)]

    path = _bottlenecks(Node("", "", ends), stop=[product])[1:-1]
    if any(node.op in _REDUCTIONS for node in path):
        # With labels built into the graph, the way leads on into the loss.
        path = list(takewhile(lambda node: not _starts_loss(node), path))
    for position, node in enumerate(path):
        if node.op in LINKS:
            return path[: position + 1]
    return path + _link_beside(path[-1] if path else product, own)


def _starts_loss(node: Node) -> bool:
    return node.op in _REDUCTIONS | {"Abs", "Log", "Mul", "Square", "SquaredDifference", "Sub"}


def _link_beside(scores: Node, own: set[Node]) -> list[Node]:
    """The softmax or sigmoid that predicts, where the loss takes the scores before it."""
    found = {}
    for node in sorted(own, key=lambda node: node.order):
        if node.op in LINKS:
            first, *between, _ = upstream([node], stop=[scores], data_only=True)
            if first is scores and all(other.op in LAYOUT for other in between):
                found[node.op] = [*between, node]
    return found.popitem()[1] if len(found) == 1 else []


def _bottlenecks(end: Node, stop: Sequence[Node] = ()) -> list[Node]:
    """The nodes that lie on every way to `end`, in order."""
    found, front = [], {end}
    for node in reversed(upstream([end], stop, data_only=True)):
        if front == {node}:
            found.append(node)
        if node.data_inputs:
            front = front.union(node.data_inputs) - {node}
    return found[::-1]


def _joins_columns(start: Node, before: Sequence[Node]) -> bool:
    """Whether inputs are only laid side by side, as an Estimator's numeric columns are."""
    is_plain = all(not node.inputs or node.op in LAYOUT for node in before)
    return start.op in ("Concat", "ConcatV2") and is_plain


def _offer_the_rest(path: Sequence[Node], obstacle: Node) -> str:
    for position, node in enumerate(path):
        if is_dense(node) and position and path[position - 1].order >= obstacle.order:
            return f" To convert the dense layers after that, add --input {path[position - 1].name}"
    return ""
