"""The options that describe an experiment, for kerasmlp's commands and legacy_graph's."""

import argparse
from typing import Any

from kerasmlp.cli.shell import Parser
from kerasmlp.errors import InputError

_LETTERS = {
    "activation": {"r": "relu", "s": "sigmoid", "g": "gelu"},
    "loss": {"e": "euclidean", "s": "cross_entropy", "h": "hinge"},
}
# flag: (key, help)
_SHORT_FLAGS = {
    "data": ("data.source", "mnist, fashion_mnist, tfds:NAME, a table, an .npz or a folder"),
    "label": ("data.label", "a table's label column"),
    "activation": ("model.activation", "relu (R), sigmoid (S), gelu (G), tanh, ..."),
    "loss": ("loss.name", "cross_entropy (S), euclidean (E) or hinge (H)"),
    "batch": ("train.batch_size", "rows per step"),
    "epochs": ("train.epochs", "passes over the training rows"),
    "seed": ("seed", "seed of the validation rows, weights and batch order"),
}


def add_experiment_options(parser: Parser) -> None:
    parser.add_argument("--config", metavar="FILE", help="a YAML file, or a bundled config's name")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting, such as optimizer.learning_rate=1e-3; may be repeated",
    )
    parser.add_argument("--out", metavar="DIR", help="a new folder (default: logs/NAME-TIME)")
    parser.add_json()
    short = parser.add_argument_group("short forms of --set")
    for flag, (_, text) in _SHORT_FLAGS.items():
        spellings = ["--epochs", "--epoch"] if flag == "epochs" else [f"--{flag}"]
        short.add_argument(*spellings, help=text)
    short.add_argument(
        "--layer", type=int, metavar="N", help="N hidden layers: 1 is [100], 2 is [256, 100]"
    )


def overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    from kerasmlp.config.schema import MAX_LAYERS
    from kerasmlp.config.sweep import parse_assignment

    changes = dict(map(parse_assignment, arguments.set))
    for flag, (key, _) in _SHORT_FLAGS.items():
        if (value := getattr(arguments, flag)) is not None:
            changes[key] = _LETTERS.get(flag, {}).get(value.lower(), value)
    if (layers := arguments.layer) is not None:
        if not 0 <= layers <= MAX_LAYERS:
            raise InputError(f"--layer cannot be {layers}. Give 0 to {MAX_LAYERS}.")
        changes["model.hidden"] = [256] * (layers - 1) + [100] * (layers > 0)
    return changes
