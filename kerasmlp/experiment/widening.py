"""Adding values to a stored sweep, so that only the new runs are trained."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kerasmlp.config.grid import UNNAMED, VARIANT, Choice, Grid, blaming, choice, read_grid
from kerasmlp.config.sweep import RATE, check_in_use, expand
from kerasmlp.errors import InputError, listed
from kerasmlp.experiment import search
from kerasmlp.experiment.plan import OWN_FOLDER, Plan, PlannedRun
from kerasmlp.experiment.planner import Planner, check_count
from kerasmlp.experiment.recovered_grid import recovered_grid

_NEW_EXPERIMENT = "Train that as a new experiment; `kerasmlp report` compares folders."
_NOT_IN_FORMAT_1 = ("data.folds", "data.fold", "data.group", "data.time", "model.start_from")


def read_additions(overrides: Mapping[str, Any]) -> Grid:
    """Refuses all that would change the runs that are there."""
    with blaming("override"):
        added = read_grid(overrides, Path.cwd())
    refused = [*added.base, *(f"sweep.{key} to a range" for key in added.ranges)]
    if added.ensemble is not None:
        refused.append("sweep.ensemble")
    if overrides.get("sweep", True) is None:
        refused.append("sweep")
    if refused:
        raise InputError(
            f"Resuming goes on with the stored settings, so it cannot set {listed(refused)}. "
            "It can add values to a sweep, as in sweep.seed=[3, 4]. "
            "To train a finished run longer, see model.start_from."
        )
    return added


def widen(planner: Planner, added: Grid) -> None:
    """Plan the runs that the added values call for. Nothing is written here."""
    plan = planner.plan
    old = [*plan.templates, *(run for run in plan.runs if not run.finds_rate)]
    _check_allowed(plan, added)
    asked = plan.grid or recovered_grid(old, planner.materials.sources)
    plan.grid = grid = _widened(asked, added, old)
    requests = expand(grid)
    for key in added.axes:
        check_in_use(key, requests)
    runs = planner.resolve(requests)
    check_count(search.run_count(plan, runs))
    if any(run.finds_rate for run in runs) and "rates" not in plan.searches:
        plan.searches.append("rates")
    planner.check(runs)
    if grid.trials:
        runs = [run for n in range(len(plan.draws)) for run in search.trial_runs(planner, n)]

    new = {run.identity: run for run in reversed(runs)}
    if not new.keys() >= {run.identity for run in old}:
        raise InputError(
            f"With {listed(f'sweep.{key}' for key in added.axes) or 'more trials'}, the stored "
            f"runs would get other settings than they had. {_NEW_EXPERIMENT}"
        )
    matches = {run.identity: new.pop(run.identity, None) for run in reversed(old)}
    plan.is_settled = not plan.searches
    if not new:
        return
    if plan.runs[0].folder == OWN_FOLDER:
        match = matches[plan.runs[0].identity]
        plan.runs[0].swept = match.swept if match else {}
        plan.is_sweep = plan.is_moving = True
    planner.add([run for run in runs if new.get(run.identity) is run])


def _check_allowed(plan: Plan, added: Grid) -> None:
    trials = plan.grid.trials if plan.grid else None
    if added.trials and not trials:
        raise InputError(f"sweep.trials needs ranges, and this sweep has none. {_NEW_EXPERIMENT}")
    if added.trials and trials and added.trials < trials:
        raise InputError(f"sweep.trials is {trials} already. Give the new total.")
    for key in added.axes:
        if trials and key not in ("seed", "data.test_seed"):
            raise InputError(
                f"A search can get more seeds and more sweep.trials, but not sweep.{key}. "
                f"{_NEW_EXPERIMENT}"
            )
        if key == RATE and plan.templates:
            raise InputError(f"The rate is auto, so sweep.{RATE} cannot be set. {_NEW_EXPERIMENT}")
    keys = {key for settings in added.all_settings() for key in settings}
    if plan.format_version == 1 and (later := keys.intersection(_NOT_IN_FORMAT_1)):
        raise InputError(f"This folder is older than {min(later)}. {_NEW_EXPERIMENT}")


def _widened(grid: Grid, added: Grid, old: Sequence[PlannedRun]) -> Grid:
    base, axes = dict(grid.base), dict(grid.axes)
    # Whether there are folds by default depends on whether there is anything to compare.
    if len(folds := {run.config.data.folds for run in old}) == 1:
        base.setdefault("data.folds", folds.pop())
    for key, choices in added.axes.items():
        axis = axes.get(key) or [_as_it_was(key, old)]
        axes[key] = axis + [own for own in choices if own not in axis]
    names = [name for name, _ in axes.get(VARIANT, [])]
    if twice := [repr(name) for name in set(names) if names.count(name) > 1]:
        raise InputError(f"There is a variant {listed(twice)} with other settings. Rename yours.")
    return replace(grid, base=base, axes=axes, trials=added.trials or grid.trials)


def _as_it_was(key: str, old: Sequence[PlannedRun]) -> Choice:
    """The choice that stands for the stored runs in a list that they did not have."""
    values = [run.config.parts().get(key) or run.config.value(key) for run in old]
    if values[0] is None or any(value != values[0] for value in values):
        return UNNAMED, {}
    return choice(key, values[0], Path.cwd())
