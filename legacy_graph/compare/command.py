"""python -m legacy_graph.compare: Keras and the TF1 graph from the same weights and batches."""

import argparse
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kerasmlp.cli.options import add_experiment_options, overrides
from kerasmlp.cli.shell import DONE, FAILED, Parser, show, show_json, show_table
from kerasmlp.progress import say, showing_progress

if TYPE_CHECKING:
    from kerasmlp.config.sweep import ConfigLike
    from legacy_graph.compare.findings import Findings


def compare(
    config: "ConfigLike" = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    verbose: bool = True,
) -> "Findings":
    from kerasmlp.experiment.api import train
    from kerasmlp.store.folders import new_folder
    from legacy_graph.experiment import read_one_run

    name, resolved, dataset = read_one_run(config, overrides)
    with new_folder(Path(out) if out else None, f"{name}-compare") as folder:
        keras_run = train(resolved.resolved(), out=folder / "keras", verbose=verbose).runs[0]
        from legacy_graph.compare.findings import Findings
        from legacy_graph.compare.probe import probe
        from legacy_graph.pipeline import train_graph

        if verbose:
            say(f"Training the TF1 graph into {folder / 'graph'}")
        with showing_progress(1, resolved.train.epochs, verbose) as listener:
            graph_run = train_graph(resolved, dataset, folder / "graph", listener)
        findings = Findings(folder, keras_run, graph_run, *probe(resolved, dataset))
        findings.write_report(f"{name}: Keras beside the TF1 graph")
    return findings


def _command(arguments: argparse.Namespace) -> int:
    findings = compare(arguments.config, overrides=overrides(arguments), out=arguments.out)
    if arguments.json:
        first = findings.first_disagreement
        show_json(
            {
                "folder": str(findings.folder),
                "agree": first is None,
                "verdict": findings.verdict,
                "first_disagreement": first and asdict(first),
                "largest_differences": [*map(asdict, findings.largest())],
                "keras": findings.keras_run.result.model_dump(mode="json"),
                "graph": findings.graph_run.result.model_dump(mode="json"),
            }
        )
    else:
        for table in (findings.step_table(), findings.run_table()):
            show("")
            show_table(table)
        show(f"\n{findings.verdict}\n\nReport  {findings.folder / 'report.html'}")
    both_finished = findings.keras_run.finished and findings.graph_run.finished
    return DONE if both_finished and not findings.first_disagreement else FAILED


def build_parser() -> Parser:
    description = "Train a config in Keras and as a TF1 graph, and check that their steps agree."
    parser = Parser(prog="python -m legacy_graph.compare", description=description)
    add_experiment_options(parser)
    parser.set_defaults(command=_command)
    return parser
