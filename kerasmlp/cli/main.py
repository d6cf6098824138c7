"""The entry points `kerasmlp` and `kerasmlp-train`."""

from importlib.metadata import version
from typing import NoReturn

from kerasmlp.cli import samples, train, use
from kerasmlp.cli.shell import Parser, run_and_exit

_COMMANDS = {
    "train": (train.add_train, "train a run or a sweep"),
    "configs": (train.add_configs, "list the bundled configs, or print one"),
    "samples": (samples.add_samples, "copy sample tables and pictures into this folder"),
    "report": (use.add_report, "rebuild a report, or compare runs"),
    "evaluate": (use.add_evaluate, "score a run on labelled data"),
    "predict": (use.add_predict, "classify pictures or rows"),
    "export": (use.add_export, "write a SavedModel, LiteRT or ONNX model"),
}


def build_parser() -> Parser:
    parser = Parser(
        prog="kerasmlp",
        description="Train and compare MLP classifiers.",
        epilog="Start with: kerasmlp-train --config relu_ce.yaml",
    )
    parser.add_argument("--version", action="version", version=version("kerasmlp"))
    parser.commands = list(_COMMANDS)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, (add_options, summary) in _COMMANDS.items():
        add_options(commands.add_parser(name, help=summary))
    return parser


def main() -> NoReturn:
    run_and_exit(build_parser())


def train_main() -> NoReturn:
    parser = Parser(prog="kerasmlp-train")
    train.add_train(parser)
    run_and_exit(parser)
