"""From a TF1 model's files to a Keras model, checked against the old graph where there is one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.backend import keras, tf
from kerasmlp.errors import InputError, RunError, listed
from kerasmlp.system import whole_file
from legacy_graph.convert.artefact import read_artefact
from legacy_graph.convert.bare_weights import given_layers, model_variables, plain_stack
from legacy_graph.convert.choice import choose_network
from legacy_graph.convert.files import Files
from legacy_graph.convert.network import LINKS, Activation, Layer, Network, build_model
from legacy_graph.convert.request import Request
from legacy_graph.convert.steps import Reading

TOLERANCE = 1e-5
TEST_ROWS = 512


@dataclass
class Conversion:
    layers: list[Layer]
    shapes: list[tuple[int, ...]]
    activations: list[str]
    difference: float | None  # from the old graph, relative where scores pass 1; None: unchecked
    note: str
    written: bool


def convert_files(files: Files, request: Request, out: Path) -> Conversion:
    artefact = read_artefact(files)
    variables = model_variables(artefact.variables)
    if request.layers and not variables:
        raise InputError(f"--layers names stored variables, and {files.graph} has none. Omit it.")
    layers = given_layers(request.layers, variables) if request.layers else None
    # A GPU may round products to fewer digits than the check allows.
    with tf.device("CPU:0"), np.errstate(all="ignore"):
        if artefact.meta_graph is None:
            if request.activation is None or request.input or request.output:
                raise InputError(
                    f"{files.prefix} has no graph beside it, so it needs --activation, and takes "
                    "no --input or --output. Or put its .meta file in the same folder."
                )
            ending = request.output_activation or "linear"
            network = plain_stack(variables, layers, request.activation, ending)
            _write(build_model(network), out)
            note = "Not checked, since there is no graph. Make sure of --activation."
            return _result(network, None, [note], written=True)

        try:
            last_kernel = layers[-1].kernel if layers else None
            reading, notes = choose_network(artefact, request.input, request.output, last_kernel)
        except (LookupError, CycleError):
            raise InputError(f"{files.graph} is damaged: its nodes do not fit together.") from None
        return _convert_reading(reading, request, layers, notes, out)


def _convert_reading(
    reading: Reading, request: Request, layers: Sequence[Layer] | None, notes: list[str], out: Path
) -> Conversion:
    network = _with_ending(reading.network, request)
    if objection := _objection(network, request, layers):
        return _result(reading.network, None, [f"{objection} Nothing was written."], written=False)

    model = build_model(network)
    difference = _difference(model, network, reading)
    if not difference <= TOLERANCE:
        note = f"The old graph's scores differ by {difference:.1e}, so nothing was written."
        return _result(network, difference, [note], written=False)
    _write(model, out)

    start = reading.trace.start
    end = reading.output if network.link == reading.network.link else reading.scores
    notes.insert(0, f"The model computes {end.name} from {start.name}.")
    if start.inputs:
        notes.append(f"Its columns are, in order: {', '.join(n.name for n in start.data_inputs)}.")
    if network.takes_raw_values:
        notes.append("It scales its input itself, so give it raw values, such as 0-255 pixels.")
    notes.append(f"The largest difference from the old graph is {difference:.1e}.")
    return _result(network, difference, notes, written=True)


def _with_ending(network: Network, request: Request) -> Network:
    """Scores and their probabilities are both outputs, and graphs often hold only one of them."""
    if request.output_activation == network.without_link().activations[-1]:
        return network.without_link()
    if request.output_activation in LINKS and network.activations[-1] == "linear":
        return replace(network, steps=[*network.steps, Activation(request.output_activation)])
    return network


def _objection(network: Network, request: Request, layers: Sequence[Layer] | None) -> str | None:
    """Where the options describe another network than the graph does."""
    *hidden, last = network.activations
    found = [step.names for step in network.dense]
    if layers and [layer.kernel for layer in layers] != [layer.kernel for layer in found]:
        return "The graph has the layers above, not those of --layers. Leave that option out."
    if request.activation and set(hidden) - {request.activation}:
        return (
            f"The graph's hidden layers use {listed(dict.fromkeys(hidden))}, not "
            f"{request.activation}. Leave out --activation."
        )
    if request.output_activation not in (None, network.link or last):
        return (
            f"The graph ends in {network.link or last}, not {request.output_activation}. "
            "Leave out --activation and --output-activation."
        )
    return None


def _difference(model: Any, network: Network, reading: Reading) -> float:
    """Between the scores, since a softmax can hide a wrong score or magnify a rounded one."""
    factor, offset = network.input_scaling
    random = np.random.default_rng(0)
    size = (TEST_ROWS // 2, len(factor))
    scaled = np.vstack([random.random(size), random.normal(size=size)])
    # Inputs that the graph's own scaling brings to that range, where its layers respond.
    x = ((scaled - offset) / np.where(factor == 0, 1, factor)).astype(np.float32)

    (theirs,) = reading.trace.between(reading.trace.start, [reading.scores], x)
    if not np.isfinite(theirs).all():
        raise RunError("The old graph's scores are NaN or infinite, so nothing can be checked.")
    scores = keras.Model(model.input, model.layers[-1].input) if network.link else model
    ours = scores(x.reshape(-1, *network.input_shape), training=False).numpy()
    return float(np.abs(ours - theirs).max() / max(1.0, np.abs(theirs).max()))


def _write(model: Any, out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(out) as partial:
        model.save(partial)


def _result(
    network: Network, difference: float | None, notes: Sequence[str], written: bool
) -> Conversion:
    return Conversion(
        layers=[step.names for step in network.dense],
        shapes=[step.kernel.shape for step in network.dense],
        activations=network.activations,
        difference=difference,
        note="\n".join(notes),
        written=written,
    )
