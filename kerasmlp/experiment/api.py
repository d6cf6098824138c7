"""`train` and `resume`: from settings to a finished folder."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from kerasmlp import store
from kerasmlp.config.sweep import ConfigLike, Wish, read_experiment
from kerasmlp.config.values import MEMORY
from kerasmlp.data.dataset import describe
from kerasmlp.errors import InputError
from kerasmlp.experiment import cluster, state
from kerasmlp.experiment.dispatch import Dispatcher
from kerasmlp.experiment.finishing import finish
from kerasmlp.experiment.first_plan import make_plan
from kerasmlp.experiment.interruptions import resumable
from kerasmlp.experiment.materials import Materials, restore_parts
from kerasmlp.experiment.moving import move_single_run
from kerasmlp.experiment.plan import Plan
from kerasmlp.experiment.planner import Planner
from kerasmlp.experiment.results import Experiment
from kerasmlp.experiment.search import Scores, add_round
from kerasmlp.experiment.table_recipe import with_table_recipe
from kerasmlp.experiment.widening import read_additions, widen
from kerasmlp.progress import say
from kerasmlp.store import folders
from kerasmlp.system import core_count

PathLike = str | os.PathLike[str]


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
    a DataFrame with the column `label`. `scheduler` is a Dask address, client or cluster.
    """
    changes = dict(overrides or {}) | ({} if label is None else {"data.label": label})
    for key, given in (("data.source", data), ("data.test", test_data)):
        if given is not None:
            changes[key] = given if isinstance(given, str | os.PathLike) else MEMORY
    wish = read_experiment(config, changes)
    target = None if out is None else Path(out)
    if target:
        folders.check_unused(target)
    materials = Materials(data, test_data)
    if not callbacks and not wish.is_search:
        wish = with_table_recipe(wish, materials)
    with _client(scheduler, callbacks) as client:
        plan = make_plan(wish, materials, _workers(client), has_callbacks=bool(callbacks))
        if verbose:
            say(_introduction(wish, plan, materials))
        with folders.new_folder(target, wish.name) as folder:
            with resumable(folder, verbose=False):
                store.write_json(folder / folders.PLAN, plan)
            return _complete(plan, Dispatcher(folder, materials, callbacks, client, verbose))


def _introduction(wish: Wish, plan: Plan, materials: Materials) -> str:
    config = plan.runs[0].config
    lines = [describe(materials.datasets.get(config))]
    asked = wish.requests[0]
    if asked.given.get("data.scale") and asked.config.data.scale != config.data.scale:
        lines.append(
            f"The config's data.scale is for 0-255 pixels, so {config.data.scale} is used."
        )
    if config.data.folds and not asked.config.data.fold and not config.model.start_from:
        lines.append(f"The training and validation rows take turns, in {config.data.folds} folds.")
    return "\n".join(lines)


def resume(
    folder: PathLike,
    *,
    overrides: Mapping[str, Any] | None = None,
    data: Any = None,
    test_data: Any = None,
    parts: Sequence[Any] = (),
    callbacks: Sequence[Any] = (),
    scheduler: Any = None,
    verbose: bool = True,
) -> Experiment:
    """Finish an interrupted run, sweep or search, or widen one.

    `overrides` adds values to the sweep, as in `{"sweep.seed": [3, 4]}`, and only the new runs
    are trained. Data that was in memory must be passed again, and so must `parts`: the
    activations, losses, optimizers and factories that were Python objects.
    """
    path, added = Path(folder), read_additions(overrides) if overrides else None
    state.check_resumable(path)
    with folders.held(path), _client(scheduler, callbacks) as client:
        plan = state.read_plan(path)
        if callbacks and any(len(stack) > 1 for stack in plan.stacks):
            raise InputError(f"{path} started without callbacks, so it cannot resume with them.")
        move_single_run(path, plan)
        dispatcher = Dispatcher(path, Materials(data, test_data), callbacks, client, verbose)
        # Runs that are yet to be planned will be set beside all the others.
        needed = [run for planned in dispatcher.pending(plan).values() for run in planned]
        if added or not plan.is_settled:
            needed = plan.runs
        restore_parts(plan, parts, needed)
        for run in needed:
            dispatcher.materials.check_unchanged(run)
        if added:
            widen(_planner(plan, dispatcher), added)
            with resumable(path, verbose=False):
                store.write_json(path / folders.PLAN, plan)
                move_single_run(path, plan)
        return _complete(plan, dispatcher)


def _client(scheduler: Any, callbacks: Sequence[Any]) -> Any:
    if scheduler is None:
        return nullcontext()
    if callbacks:
        raise InputError("Callbacks run in this process, so they cannot go with a scheduler.")
    return cluster.connected(scheduler)


def _workers(client: Any) -> int:
    return max(1, cluster.worker_slots(client)) if client else core_count()


def _planner(plan: Plan, dispatcher: Dispatcher) -> Planner:
    workers = _workers(dispatcher.client)
    return Planner(plan, dispatcher.materials, workers, bool(dispatcher.callbacks))


def _complete(plan: Plan, dispatcher: Dispatcher) -> Experiment:
    folder = dispatcher.folder
    with resumable(folder, dispatcher.verbose):
        _train_pending(plan, dispatcher)
        # A run that failed leaves its round open, for a resume to try again.
        while not plan.is_settled and not dispatcher.pending(plan):
            plan.is_settled = not add_round(_planner(plan, dispatcher), Scores.read(folder, plan))
            store.write_json(folder / folders.PLAN, plan)
            _train_pending(plan, dispatcher)
        return finish(plan, dispatcher)


def _train_pending(plan: Plan, dispatcher: Dispatcher) -> None:
    folder, stacks = dispatcher.folder, dispatcher.pending(plan)
    if dispatcher.verbose and stacks:
        count = sum(map(len, stacks.values()))
        what = "one run"
        if count > 1:
            what = f"{count} runs in " + (
                f"{len(stacks)} stacks" if len(stacks) > 1 else "one stack"
            )
        say(f"{'Searching: training' if plan.searches else 'Training'} {what} into {folder}")
    if stacks:
        dispatcher.train(plan, stacks)
    # A kill can come between a run's result and its checkpoint's removal.
    for number in set(range(len(plan.stacks))) - stacks.keys():
        state.remove_checkpoint(folder, number)
