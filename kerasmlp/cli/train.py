"""`kerasmlp train` and `kerasmlp configs`."""

import argparse
from typing import TYPE_CHECKING, Any

from kerasmlp.cli.options import add_experiment_options, overrides
from kerasmlp.cli.shell import DONE, FAILED, Parser, show, show_json, show_table
from kerasmlp.errors import InputError
from kerasmlp.progress import say

if TYPE_CHECKING:
    from kerasmlp.store import StoredRun

DESCRIPTION = "Train a run, or every run of a sweep, and write its folder and report."
EXAMPLES = """examples:
  kerasmlp-train --config relu_ce.yaml
  kerasmlp-train --config relu_ce.yaml --activation gelu --set optimizer.learning_rate=0.03
  kerasmlp-train --data parcels.csv --label kind
  kerasmlp-train --config activation_loss_grid.yaml --set "sweep.seed=[0, 1, 2]"
  kerasmlp-train --resume logs/compare-20270102-120000

`kerasmlp configs` lists the bundled configs.
Exit status: 0 done, 1 a run failed or diverged, 2 bad input, 130 interrupted."""


def add_train(parser: Parser) -> None:
    parser.description, parser.epilog = DESCRIPTION, EXAMPLES
    add_experiment_options(parser)
    parser.add_argument("--resume", metavar="DIR", help="finish an interrupted run or sweep")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    parser.set_defaults(command=_train)


def _train(arguments: argparse.Namespace) -> int:
    from kerasmlp.config.sweep import read_experiment

    changes = overrides(arguments)
    if arguments.resume and (changes or arguments.config or arguments.out):
        raise InputError("--resume goes on with the stored settings. Remove the other options.")
    # Before the slower imports, so that a mistake in the config is answered at once.
    read_experiment(arguments.config, changes)
    from kerasmlp.experiment.api import resume, train

    if arguments.resume:
        experiment = resume(arguments.resume, scheduler=arguments.scheduler)
    else:
        experiment = train(
            arguments.config, overrides=changes, out=arguments.out, scheduler=arguments.scheduler
        )
    if not experiment.is_sweep:
        return summarise_run(experiment.runs[0], arguments.json)
    folder, best = experiment.folder, experiment.best
    if arguments.json:
        show_json(
            {
                "folder": str(folder),
                "conclusion": experiment.conclusion,
                "best": best and str(best.folder),
                "runs": [*map(_as_json, experiment.runs)],
            }
        )
    else:
        show(f"\n{experiment.conclusion}\n")
        if best:
            show(f"Best run     {best.folder}")
        show(f"Results      {folder / 'results.csv'}")
        _show_places(folder)
    return DONE if all(run.finished for run in experiment.runs) else FAILED


def summarise_run(run: "StoredRun", as_json: bool) -> int:
    from kerasmlp.report.single import score_table
    from kerasmlp.store import MODEL

    result = run.result
    if as_json:
        show_json(_as_json(run))
    elif run.finished:
        kept = ""
        if result.saved_epoch != result.epochs:
            kept = f", keeping the weights of epoch {result.saved_epoch}"
        show(f"\nFinished at epoch {result.epochs} after {result.train_seconds:.1f} s{kept}.\n")
        show_table(score_table(result))
        show(f"\nModel        {run.folder / MODEL}")
        _show_places(run.folder)
    if not run.finished:
        say(f"The run {result.status}. {result.message}\nIts record is in {run.folder}")
    return DONE if run.finished else FAILED


def _show_places(folder: Any) -> None:
    from kerasmlp.system import command_line

    show(f"Report       {folder / 'report.html'}")
    show(f"TensorBoard  {command_line('tensorboard', '--logdir', folder)}")


def _as_json(run: "StoredRun") -> dict[str, Any]:
    return {"folder": str(run.folder), **run.result.model_dump(mode="json")}


def add_configs(parser: Parser) -> None:
    parser.description = "List the bundled configs, or print one to start from."
    parser.add_argument("name", nargs="?", metavar="NAME")
    parser.add_json()
    parser.set_defaults(command=_configs)


def _configs(arguments: argparse.Namespace) -> int:
    from kerasmlp.config.files import bundled_config, bundled_configs, read_config

    if arguments.name and arguments.json:
        show_json(read_config(bundled_config(arguments.name)))
    elif arguments.name:
        print(bundled_config(arguments.name).read_text("utf-8"), end="")
    else:
        summaries = {
            path.name: path.read_text("utf-8").splitlines()[0].removeprefix("# ")
            for path in bundled_configs().values()
        }
        if arguments.json:
            show_json(summaries)
        else:
            show("\n".join(f"{name:27}{summary}" for name, summary in summaries.items()))
    return DONE
