"""An experiment's settings: the file, the overrides, and the runs that its sweep stands for."""

import itertools
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from kerasmlp.config.files import find_config, parse_yaml, read_config
from kerasmlp.config.grid import (
    MAX_RUNS,
    UNNAMED,
    VARIANT,
    Choice,
    Grid,
    blaming,
    combined,
    read_grid,
)
from kerasmlp.config.parts import LivePart
from kerasmlp.config.schema import PARAMETERS, Config
from kerasmlp.config.settings import Settings, overridden, validate, without
from kerasmlp.errors import InputError

RATE = "optimizer.learning_rate"

ConfigLike = str | os.PathLike[str] | Mapping[str, Any] | Config | None


@dataclass
class Request:
    """One run as the user asked for it, before the data fills in the defaults."""

    given: Settings
    swept: dict[str, Any]
    config: Config
    finds_rate: bool = False  # its rate is `auto`, and left out of `given`


class Wish(NamedTuple):
    """An experiment as the user asked for it. With ranges, the requests are their ends."""

    name: str
    requests: list[Request]
    ensemble: bool = False
    grid: Grid | None = None

    @property
    def is_search(self) -> bool:
        """Whether the results of some runs choose the next."""
        has_trials = bool(self.grid and self.grid.trials)
        return has_trials or any(request.finds_rate for request in self.requests)


def parse_assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    with blaming(f"--set {text[:80]}"):
        if not equals:
            raise InputError("write KEY=VALUE, such as train.epochs=10.")
        return key, parse_yaml(value)


def read_experiment(config: ConfigLike, overrides: Mapping[str, Any] | None = None) -> Wish:
    """The experiment's name, and its runs, every one of them checked."""
    name, origin, folder = "run", "config", Path.cwd()
    tree: Any = config.model_dump(exclude_unset=True) if isinstance(config, Config) else config
    if isinstance(config, str | os.PathLike):
        origin = os.fspath(config)
        path = find_config(origin)
        name, folder = path.stem, path.parent
        with blaming(origin):
            if (tree := read_config(path)) is None:
                raise InputError("is empty. `kerasmlp configs relu_ce` shows a config.")
    with blaming(origin):
        grid = read_grid({} if tree is None else tree, folder)
    with blaming("override"):
        changes = read_grid(overrides or {}, Path.cwd())
    if overrides and overrides.get("sweep", True) is None:
        grid = Grid(grid.base)
    with blaming(f"{origin} with its overrides" if overrides and config else origin):
        grid = combined(grid, changes)
        _check_trials(grid)
        runs = expand(grid)
        _check_parameters(runs, changes)
    return Wish(name, runs, bool(grid.ensemble), grid)


def expand(grid: Grid) -> list[Request]:
    """A request for each combination of the lists. Ranges are all at one end, then at the other."""
    count = math.prod(len(axis) for axis in grid.axes.values())
    if count > MAX_RUNS:
        raise InputError(
            f"the sweep has {count:,} runs, and the limit is {MAX_RUNS:,}. "
            "Split it, and compare the parts with `kerasmlp report`."
        )
    for name, settings in grid.axes.get(VARIANT, []):
        if clash := settings.keys() - without(settings, grid.axes | grid.ranges).keys():
            raise InputError(f"variant '{name}' sets {min(clash)}, which is also swept. Keep one.")
    if any(_is_auto(settings) for _, settings in grid.axes.get(RATE, [])):
        raise InputError(f"auto cannot be one of sweep.{RATE}. Write `{RATE}: auto` instead.")
    _check_objects_differ(grid)
    if grid.ranges:
        lows = {key: span.low for key, span in grid.ranges.items()}
        highs = {key: span.high for key, span in grid.ranges.items()}
        return [*expand(at_values(grid, lows)), *expand(at_values(grid, highs))]
    runs: dict[str, Request] = {}
    for choices in itertools.product(*grid.axes.values()):
        request = _request(grid.base, dict(zip(grid.axes, choices, strict=True)))
        # A swept margin would otherwise repeat every run whose loss has none.
        runs.setdefault(repr(request.swept), request)
    return list(runs.values())


def at_values(grid: Grid, values: Mapping[str, Any]) -> Grid:
    """The grid with one number for each range, and one of its choices for some lists, by place."""
    axes = {key: [axis[values[key]]] for key, axis in grid.axes.items() if key in values}
    axes |= {key: [(None, {key: values[key]})] for key in grid.ranges}
    return replace(grid, axes=axes | without(grid.axes, axes), ranges={})


def _request(given: Settings, choices: Mapping[str, Choice]) -> Request:
    for _, settings in choices.values():
        given = overridden(given, settings)
    if finds_rate := _is_auto(given):
        given = without(given, {RATE: None})
    config = validate(given)
    swept = {}
    for key, (name, _) in choices.items():
        if name != UNNAMED:
            swept[key] = name if key == VARIANT else config.value(key)
    return Request(given, swept, config, finds_rate)


def _is_auto(settings: Settings) -> bool:
    return str(settings.get(RATE)).lower() == "auto"


def _check_trials(grid: Grid) -> None:
    if grid.ranges and not grid.trials:
        raise InputError(
            f"sweep.{min(grid.ranges)} is a range. Say how many settings to draw, "
            "such as `sweep.trials: 40`."
        )
    if grid.trials and not grid.ranges:
        raise InputError(
            "sweep.trials draws from ranges, and there is none. Remove it, or add one such as "
            "`sweep.model.dropout: {low: 0, high: 0.5}`."
        )


def _check_objects_differ(grid: Grid) -> None:
    """Runs are told apart by their settings' names, so two objects must not share one."""
    named: dict[str, Any] = {}
    for axis in grid.axes.values():
        for key, part in (item for _, settings in axis for item in settings.items()):
            if isinstance(part, LivePart) and named.setdefault(part, part.value) is not part.value:
                raise InputError(
                    f"two objects for {key} are both called {part.partition(':')[2]}. "
                    "Define each under its own name, or sweep the arguments of one."
                )


def _check_parameters(runs: list[Request], changes: Grid) -> None:
    overrides = changes.base | changes.axes | changes.ranges
    for key, (chooser, _) in PARAMETERS.items():
        asking = [run for run in runs if run.given.get(key)]
        # `--loss hinge` on a cross-entropy file need not also remove its label smoothing.
        left_behind = chooser in overrides and key not in overrides
        if asking and not left_behind:
            check_in_use(key, asking)


def check_in_use(key: str, runs: list[Request]) -> None:
    if key in PARAMETERS and all(run.config.value(key) is None for run in runs):
        chooser, choice = PARAMETERS[key]
        raise InputError(
            f"{key} applies only where {chooser} is {choice}, and no run has that. "
            f"Remove it, or set {chooser}."
        )
