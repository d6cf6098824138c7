"""`kerasmlp train` and `kerasmlp configs`."""

import argparse
from typing import TYPE_CHECKING, Any

from kerasmlp.cli.options import add_experiment_options, overrides
from kerasmlp.cli.shell import DONE, FAILED, Parser, show, show_json, show_table
from kerasmlp.errors import InputError
from kerasmlp.progress import say

if TYPE_CHECKING:
    from kerasmlp.experiment.results import Experiment
    from kerasmlp.store import StoredRun

DESCRIPTION = "Train a run, or every run of a sweep, and write its folder and report."
EXAMPLES = """examples:
  kerasmlp-train --config relu_ce.yaml
  kerasmlp-train --config relu_ce.yaml --activation gelu --set optimizer.learning_rate=0.03
  kerasmlp samples
  kerasmlp-train --data parcels.csv --label kind
  kerasmlp-train --config activation_loss_grid.yaml --set "sweep.seed=[0, 1, 2]"
  kerasmlp-train --resume logs/compare-20270102-120000
  kerasmlp-train --resume logs/compare-20270102-120000 --set "sweep.seed=[5, 6]"

`kerasmlp configs` lists the bundled configs.
Exit status: 0 done, 1 a run failed or diverged, 2 bad input, 130 interrupted."""


def add_train(parser: Parser) -> None:
    parser.description, parser.epilog = DESCRIPTION, EXAMPLES
    add_experiment_options(parser)
    parser.add_argument(
        "--resume", metavar="DIR", help="finish an interrupted run or sweep, or widen it with --set"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    parser.set_defaults(command=_train)


def _train(arguments: argparse.Namespace) -> int:
    from kerasmlp.cache import compile_cache
    from kerasmlp.config.sweep import read_experiment

    changes = overrides(arguments)
    if arguments.resume and (arguments.config or arguments.out):
        option = "--config" if arguments.config else "--out"
        raise InputError(f"--resume goes on with the stored settings and folder. Remove {option}.")
    if not arguments.resume:
        # Before the slower imports, so that a mistake in the config is answered at once.
        read_experiment(arguments.config, changes)
    with compile_cache():
        from kerasmlp.experiment.api import resume, train

        if arguments.resume:
            experiment = resume(arguments.resume, overrides=changes, scheduler=arguments.scheduler)
        else:
            experiment = train(
                arguments.config,
                overrides=changes,
                out=arguments.out,
                scheduler=arguments.scheduler,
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
    return DONE if _has_succeeded(experiment) else FAILED


def _has_succeeded(experiment: "Experiment") -> bool:
    from kerasmlp.experiment.state import read_plan

    statuses = {run.result.status for run in experiment.runs}
    if statuses == {"finished", "diverged"}:
        # A search is meant to try rates that are too high.
        return bool(read_plan(experiment.folder).searches and experiment.best)
    return statuses == {"finished"}


def summarise_run(run: "StoredRun", as_json: bool) -> int:
    from kerasmlp.report.diagnosis import problems
    from kerasmlp.report.single import run_score_table
    from kerasmlp.store import MODEL

    result = run.result
    if as_json:
        show_json(_as_json(run))
    elif run.finished:
        show(f"\n{_ending(run)}\n")
        show_table(run_score_table(run))
        for problem in problems(run):
            show(f"\n{problem}")
        show(f"\nModel        {run.folder / MODEL}")
        _show_places(run.folder)
    if not run.finished:
        say(f"The run {result.status}. {result.message}\nIts record is in {run.folder}")
    return DONE if run.finished else FAILED


def _ending(run: "StoredRun") -> str:
    result, kept = run.result, ""
    if result.blend:
        count = len(result.blend)
        return f"Blended {count} networks." if count > 1 else "One network alone did best."
    if result.saved_epoch != result.epochs:
        kept = f", keeping the weights of epoch {result.saved_epoch}"
    return f"Finished at epoch {result.epochs} after {result.train_seconds:.1f} s{kept}."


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
    from kerasmlp.config.files import BUNDLED, bundled_config, bundled_configs, read_config

    if arguments.name in [path.name for path in BUNDLED.glob("*.py")]:
        print((BUNDLED / arguments.name).read_text("utf-8"), end="")
    elif arguments.name and arguments.json:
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
