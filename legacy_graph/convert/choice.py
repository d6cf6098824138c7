"""Which of a graph's networks is meant. Where the graph cannot tell, the user chooses."""

import numpy as np

from kerasmlp.errors import InputError, listed
from legacy_graph.convert.artefact import Artefact
from legacy_graph.convert.old_graph import OldGraph
from legacy_graph.convert.operations import CannotConvert, Node, upstream
from legacy_graph.convert.paths import last_layers, path_after, path_to
from legacy_graph.convert.steps import Reading, read_network


def choose_network(
    artefact: Artefact, entrance: str | None, output: str | None, last_kernel: str | None
) -> tuple[Reading, list[str]]:
    """The network, and a sentence for each decision that was taken on the way."""
    graph = OldGraph(artefact, False, entrance)
    try:
        reading, notes = _choose(graph, output, last_kernel)
    except CannotConvert as error:
        if not graph.switches:
            raise
        # The switch may be an `is_test`, and not an `is_training`.
        graph = OldGraph(artefact, True, entrance)
        try:
            reading, notes = _choose(graph, output, last_kernel)
        except CannotConvert:
            raise error from None
    if entrance and reading.trace.start is not graph.named(entrance, "--input"):
        raise InputError(
            f"--input: {reading.output.name} is computed from {reading.trace.start.name}, "
            f"not from {entrance}. Name the output too, with --output."
        )
    if graph.switches:
        notes.append(f"It is read with {listed(graph.switches)} set to {graph.switch}.")
    return reading, notes


def _choose(
    graph: OldGraph, output: str | None, last_kernel: str | None
) -> tuple[Reading, list[str]]:
    if output:
        return read_network(path_to(graph.named(output, "--output"))), []
    products = last_layers(graph)
    # A Saver may have stored only one of the networks.
    products = [p for p in products if _is_stored(p)] or products
    products = [p for p in products if last_kernel in _weights_of(p)] or products

    readings: list[Reading] = []
    failures: dict[Node, CannotConvert] = {}
    for product in products:
        try:
            reading = read_network(path_to(product), path_after(product, graph))
        except CannotConvert as error:
            failures[product] = error
        else:
            _add_unless_known(readings, reading)
    if not readings:
        raise failures[products[0]]

    # A copy that shares its weights with a readable one is that network, built for training.
    kernels = {reading.network.dense[-1].names.kernel for reading in readings}
    failures = {p: error for p, error in failures.items() if kernels.isdisjoint(_weights_of(p))}
    if len(readings) == 1 and not failures:
        return readings[0], []
    trained = [r for r in readings if r.network.dense[-1].names.kernel in graph.optimized]
    if len(trained) > 1:
        trained = [reading for reading in trained if not _is_untouched(reading, graph)]
    if len(trained) == 1 and not failures:
        others = listed(reading.output.name for reading in readings if reading is not trained[0])
        return trained[0], [f"The graph also computes {others}, which it has not trained."]

    lines = [_offer(reading) for reading in readings]
    lines += [f"  {product.name} cannot be chosen. {error}" for product, error in failures.items()]
    raise InputError("\n".join(["The graph has several outputs. Choose one:", *lines]))


def _is_stored(product: Node) -> bool:
    return all(node.value is not None for node in upstream([product]) if node.op == "Variable")


def _weights_of(product: Node) -> set[str]:
    weights = upstream(node for node in product.inputs if not node.is_data)
    return {node.name for node in weights if not node.inputs}


def _add_unless_known(readings: list[Reading], new: Reading) -> None:
    """A network is often built once for each split, with a softmax on some of the copies."""
    for position, known in enumerate(readings):
        if known.network.without_link().equals(new.network.without_link()):
            readings[position] = max(known, new, key=lambda reading: len(reading.network.steps))
            return
    readings.append(new)


def _is_untouched(reading: Reading, graph: OldGraph) -> bool:
    """A notebook cell that ran twice leaves a copy whose optimizer never took a step."""
    last = reading.network.dense[-1]
    slots = graph.optimized[last.names.kernel]
    if slots and not any(slot.any() for slot in slots):
        return True
    return last.bias is not None and last.bias.size > 1 and np.ptp(last.bias) == 0


def _offer(reading: Reading) -> str:
    dense = reading.network.dense
    widths = "-".join(map(str, [dense[0].kernel.shape[0], *(d.kernel.shape[1] for d in dense)]))
    return f"  --output {reading.output.name}  ({widths}, from {reading.trace.start.name})"
