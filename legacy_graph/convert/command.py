"""python -m legacy_graph.convert: a TF1 checkpoint of a dense stack as a plain Keras model."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from kerasmlp.cli.shell import DONE, FAILED, Parser, show, show_json
from kerasmlp.errors import InputError

if TYPE_CHECKING:
    from legacy_graph.convert.conversion import Conversion


def convert(
    checkpoint: str | os.PathLike[str],
    out: str | os.PathLike[str],
    activation: str,
    output_activation: str = "linear",
    layers: Sequence[str] | None = None,
) -> "Conversion":
    from kerasmlp.config.settings import validate
    from legacy_graph.convert.conversion import convert_checkpoint, find_prefix

    settings = {"model.activation": activation, "model.output_activation": output_activation}
    config = validate(settings).model
    if Path(out).suffix != ".keras":
        raise InputError(f"--out must end in .keras, and {out} does not.")
    if Path(out).exists():
        raise InputError(f"{out} exists, and is never overwritten. Choose another --out.")
    return convert_checkpoint(find_prefix(Path(checkpoint)), config, Path(out), layers)


def _command(arguments: argparse.Namespace) -> int:
    result = convert(
        arguments.checkpoint,
        arguments.out,
        arguments.activation,
        arguments.output_activation,
        arguments.layers,
    )
    if arguments.json:
        layers = [layer._asdict() for layer in result.layers]
        show_json(asdict(result) | {"layers": layers, "written": result.agrees})
    else:
        for number, (layer, shape) in enumerate(zip(result.layers, result.shapes, strict=True), 1):
            show(f"{number}. {shape[0]} -> {shape[1]}: {layer.kernel}, {layer.bias or 'no biases'}")
        show(result.note + f"\nWrote {arguments.out}" * result.agrees)
    return DONE if result.agrees else FAILED


def build_parser() -> Parser:
    description = "Turn a TF1 checkpoint of a dense stack into a plain .keras model."
    parser = Parser(prog="python -m legacy_graph.convert", description=description)
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="its folder, prefix or any file")
    parser.add_argument("--activation", required=True, metavar="NAME", help="of the hidden layers")
    parser.add_argument(
        "--output-activation", default="linear", metavar="NAME", help="default: linear"
    )
    parser.add_argument("--out", required=True, metavar="FILE.keras")
    parser.add_argument(
        "--layers",
        nargs="+",
        metavar="LAYER",
        help="the layers from input to output, each as WEIGHTS:BIASES, WEIGHTS or a scope",
    )
    parser.add_json()
    parser.set_defaults(command=_command)
    return parser
