"""python -m legacy_graph.convert: a TF1 model of dense layers as a plain Keras model."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from kerasmlp.cli.shell import DONE, FAILED, Parser, show, show_json
from kerasmlp.errors import InputError
from legacy_graph.convert.files import find_files
from legacy_graph.convert.request import Request, check_activation

if TYPE_CHECKING:
    from legacy_graph.convert.conversion import Conversion


def convert(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    activation: str | None = None,
    output_activation: str | None = None,
    layers: Sequence[str] | None = None,
    *,
    input: str | None = None,
    output: str | None = None,
) -> "Conversion":
    """Write `source` as a Keras model, unless the result's `written` says otherwise."""
    check_activation("--activation", activation)
    check_activation("--output-activation", output_activation)
    if Path(out).suffix != ".keras":
        raise InputError(f"--out must end in .keras, and {out} does not.")
    if Path(out).exists():
        raise InputError(f"{out} exists, and is never overwritten. Choose another --out.")
    files = find_files(Path(source))
    if activation and not output_activation and not output:
        output_activation = "linear"
    # TensorFlow is imported only now, so a mistyped command fails at once.
    from legacy_graph.convert.conversion import convert_files

    request = Request(activation, output_activation, layers, input, output)
    return convert_files(files, request, Path(out))


def _command(arguments: argparse.Namespace) -> int:
    result = convert(
        arguments.source,
        arguments.out,
        arguments.activation,
        arguments.output_activation,
        arguments.layers,
        input=arguments.input,
        output=arguments.output,
    )
    if arguments.json:
        show_json(asdict(result) | {"layers": [layer._asdict() for layer in result.layers]})
    else:
        rows = zip(result.layers, result.shapes, result.activations, strict=True)
        for number, (layer, (inputs, units), activation) in enumerate(rows, start=1):
            names = f"{layer.kernel}, {layer.bias or 'no biases'}"
            show(f"{number}. {inputs} -> {units} {activation}: {names}")
        show(result.note)
        if result.written:
            show(f"Wrote {arguments.out}")
    return DONE if result.written else FAILED


def build_parser() -> Parser:
    description = "Turn a TF1 model of dense layers into a plain .keras model."
    parser = Parser(prog="python -m legacy_graph.convert", description=description)
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a checkpoint, Estimator folder, SavedModel or frozen graph",
    )
    parser.add_argument("--out", required=True, metavar="FILE.keras")
    graph = parser.add_argument_group("where the graph leaves a choice")
    graph.add_argument("--input", metavar="TENSOR", help="where the model starts")
    graph.add_argument("--output", metavar="TENSOR", help="where the model ends")
    bare = parser.add_argument_group("where there is no graph")
    bare.add_argument("--activation", metavar="NAME", help="of the hidden layers")
    bare.add_argument("--output-activation", metavar="NAME", help="default: linear")
    bare.add_argument(
        "--layers",
        nargs="+",
        metavar="LAYER",
        help="the layers from input to output, each as WEIGHTS:BIASES, WEIGHTS or a scope",
    )
    parser.add_json()
    parser.set_defaults(command=_command)
    return parser
