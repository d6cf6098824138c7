"""`train` and `resume`: from settings to a finished folder."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kerasmlp import store
from kerasmlp.analysis.ranking import best_run
from kerasmlp.config.sweep import ConfigLike, read_experiment
from kerasmlp.config.values import MEMORY
from kerasmlp.data.dataset import describe
from kerasmlp.data.source import Source
from kerasmlp.data.sources import Sources
from kerasmlp.errors import InputError
from kerasmlp.experiment import cluster, state
from kerasmlp.experiment.dispatch import train_stacks
from kerasmlp.experiment.interruptions import resumable
from kerasmlp.experiment.plan import Plan, PlannedRun, make_plan
from kerasmlp.progress import say
from kerasmlp.report.document import REPORT
from kerasmlp.report.single import write_run_report
from kerasmlp.store import Result, StoredRun, folders
from kerasmlp.system import core_count

PathLike = str | os.PathLike[str]


@dataclass
class Experiment:
    """What `train` and `resume` return. It can stand wherever a folder's path can."""

    folder: Path
    runs: list[StoredRun]
    is_sweep: bool
    conclusion: str | None = None  # of a sweep's report

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    @property
    def best(self) -> StoredRun | None:
        """The only run, or a sweep's best by validation. None where none can be named."""
        return best_run(self.runs)

    @property
    def result(self) -> Result:
        """The scores of the only run, or of a sweep's best."""
        run = self.runs[0] if len(self.runs) == 1 else self.best
        if run is None:
            raise InputError("No run of this sweep ranks by validation. Choose one from `.runs`.")
        return run.result


def train(
    config: ConfigLike = None,
    *,
    data: Any = None,
    test_data: Any = None,
    label: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    callbacks: Sequence[Any] = (),
    scheduler: Any = None,
    verbose: bool = True,
) -> Experiment:
    """Train a run or a sweep, and write its folder.

    `config` is a path, a bundled config's name, a dict or a `Config`, and `overrides` maps
    dotted keys to values, like `--set`. `data` and `test_data` are each a path, `(x, y)` or
    a DataFrame with the column `label`. `scheduler` is a Dask address or client.
    """
    changes = dict(overrides or {}) | ({} if label is None else {"data.label": label})
    for key, given in (("data.source", data), ("data.test", test_data)):
        if given is not None:
            changes[key] = given if isinstance(given, str | os.PathLike) else MEMORY
    name, requests = read_experiment(config, changes)
    target = None if out is None else Path(out)
    if target:
        folders.check_unused(target)
    sources = Sources(data, test_data)
    with _client(scheduler, callbacks) as client:
        workers = max(1, cluster.worker_slots(client)) if client else core_count()
        plan, dataset = make_plan(name, requests, sources, workers, stacked=not callbacks)
        if verbose:
            say(describe(dataset))
        with folders.new_folder(target, name) as folder:
            with resumable(folder, verbose=False):
                store.write_json(folder / folders.PLAN, plan)
            return _complete(folder, plan, sources, callbacks, client, verbose)


def resume(
    folder: PathLike,
    *,
    data: Any = None,
    test_data: Any = None,
    callbacks: Sequence[Any] = (),
    scheduler: Any = None,
    verbose: bool = True,
) -> Experiment:
    """Finish an interrupted run or sweep. Data that was in memory must be passed again."""
    path = Path(folder)
    plan = state.read_plan(path)
    if callbacks and any(len(stack) > 1 for stack in plan.stacks):
        raise InputError(f"{path} started without callbacks, so it cannot resume with them.")
    with folders.held(path), _client(scheduler, callbacks) as client:
        return _complete(path, plan, Sources(data, test_data), callbacks, client, verbose)


def _client(scheduler: Any, callbacks: Sequence[Any]) -> Any:
    if scheduler is None:
        return nullcontext()
    if callbacks:
        raise InputError("Callbacks run in this process, so they cannot go with a scheduler.")
    return cluster.connected(scheduler)


def _complete(
    folder: Path,
    plan: Plan,
    sources: Sources,
    callbacks: Sequence[Any],
    client: Any,
    verbose: bool,
) -> Experiment:
    stacks: dict[int, tuple[list[PlannedRun], Source]] = {}
    for number, members in enumerate(plan.stacks):
        planned = [plan.runs[index] for index in members]
        if not all(state.has_ended(folder / run.folder) for run in planned):
            stacks[number] = (planned, _unchanged_source(planned[0], sources))
    with resumable(folder, verbose):
        if verbose and stacks:
            count = sum(len(planned) for planned, _ in stacks.values())
            what = f"{count} runs in {len(stacks)} stacks" if count > 1 else "one run"
            say(f"Training {what} into {folder}")
        if stacks:
            train_stacks(folder, plan, stacks, sources, callbacks, client, verbose)
        stored = [StoredRun(folder / run.folder) for run in plan.runs]
        # A kill can come between a run's result and its report, or its checkpoint's removal.
        for run in stored:
            if not (run.folder / REPORT).exists():
                write_run_report(run)
        for number in set(range(len(plan.stacks))) - stacks.keys():
            state.remove_checkpoint(folder, number)
        experiment = Experiment(folder, stored, plan.is_sweep)
        if plan.is_sweep:
            from kerasmlp.report.comparison import write_comparison

            experiment.conclusion = write_comparison(stored, folder, plan.name)
        return experiment


def _unchanged_source(run: PlannedRun, sources: Sources) -> Source:
    source = sources.read(run.config.data)
    if source.hash != run.data_hash:
        names = [name for name in (source.name, run.config.data.test) if isinstance(name, str)]
        raise InputError(
            f"The data in {' or '.join(names)} has changed since this experiment started. "
            "Restore it, or start a new experiment."
        )
    return source
