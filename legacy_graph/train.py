"""python -m legacy_graph.train: a kerasmlp config, trained as a TF1 graph."""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kerasmlp.cli.options import add_experiment_options, overrides
from kerasmlp.cli.shell import Parser, run_and_exit
from kerasmlp.cli.train import summarise_run
from kerasmlp.progress import say, showing_progress

if TYPE_CHECKING:
    from kerasmlp.config.sweep import ConfigLike
    from kerasmlp.store import StoredRun


def train(
    config: "ConfigLike" = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    own_init: bool = False,
    verbose: bool = True,
) -> "StoredRun":
    from kerasmlp.data.dataset import describe
    from kerasmlp.store.folders import new_folder
    from legacy_graph.experiment import read_one_run

    name, resolved, dataset = read_one_run(config, overrides)
    with new_folder(Path(out) if out else None, f"{name}-graph") as folder:
        if verbose:
            say(f"{describe(dataset)}\nTraining a TF1 graph into {folder}")
        from legacy_graph.pipeline import train_graph

        with showing_progress(1, resolved.train.epochs, verbose) as listener:
            return train_graph(resolved, dataset, folder, listener, own_init)


def _command(arguments: argparse.Namespace) -> int:
    run = train(
        arguments.config,
        overrides=overrides(arguments),
        out=arguments.out,
        own_init=arguments.own_init,
    )
    return summarise_run(run, arguments.json)


def build_parser() -> Parser:
    description = "Train a kerasmlp config as a TF1 graph, and write an ordinary run folder."
    parser = Parser(prog="python -m legacy_graph.train", description=description)
    add_experiment_options(parser)
    parser.add_argument(
        "--own-init",
        action="store_true",
        help="let the graph draw its first weights, in place of kerasmlp's",
    )
    parser.set_defaults(command=_command)
    return parser


if __name__ == "__main__":
    run_and_exit(build_parser())
