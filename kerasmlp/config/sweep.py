"""An experiment's settings: the file, the overrides, and the runs that its sweep stands for."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from kerasmlp.config.files import find_config, parse_yaml, read_config
from kerasmlp.config.parts import PART_KEYS, LivePart
from kerasmlp.config.schema import PARAMETERS, Config
from kerasmlp.config.settings import (
    MAPPINGS,
    SECTIONS,
    Settings,
    anchored,
    flatten,
    known_key,
    overridden,
    validate,
    without,
)
from kerasmlp.errors import InputError

MAX_RUNS = 2000
VARIANT = "variant"

ConfigLike = str | os.PathLike[str] | Mapping[str, Any] | Config | None
Axis = list[tuple[Any, Settings]]  # for each value: how it is shown, and what it sets


@dataclass
class Request:
    """One run as the user asked for it, before the data fills in the defaults."""

    given: Settings
    swept: dict[str, Any]
    config: Config


class Wish(NamedTuple):
    """An experiment as the user asked for it."""

    name: str
    requests: list[Request]
    ensemble: bool = False


@dataclass
class _Grid:
    base: Settings = field(default_factory=dict)
    axes: dict[str, Axis] = field(default_factory=dict)
    ensemble: bool | None = None


@contextmanager
def _blaming(origin: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def parse_assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    with _blaming(f"--set {text[:80]}"):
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
        with _blaming(origin):
            if (tree := read_config(path)) is None:
                raise InputError("is empty. `kerasmlp configs relu_ce` shows a config.")
    with _blaming(origin):
        grid = _read_grid({} if tree is None else tree, folder)
    with _blaming("override"):
        changes = _read_grid(overrides or {}, Path.cwd())
    if overrides and overrides.get("sweep", True) is None:
        grid.axes, grid.ensemble = {}, None
    with _blaming(f"{origin} with its overrides" if overrides and config else origin):
        grid = _combined(grid, changes)
        runs = _expand(grid)
        _check_parameters(runs, changes)
    return Wish(name, runs, bool(grid.ensemble))


def _read_grid(tree: Any, folder: Path) -> _Grid:
    if not isinstance(tree, Mapping):
        raise InputError("should hold `key: value` lines. `kerasmlp configs relu_ce` shows some.")
    plain, swept = {}, {}
    for key, value in tree.items():
        first, _, rest = str(key).partition(".")
        if first.lower() != "sweep":
            plain[key] = value
        elif rest:
            swept[rest] = value
        elif isinstance(value, Mapping):
            swept |= value
        elif value is not None:
            raise InputError("sweep should map keys to lists, such as `seed: [0, 1, 2]`.")
    ensemble = swept.pop("ensemble", None)
    if not isinstance(ensemble, bool | None):
        raise InputError("sweep.ensemble should be true or false.")
    return _Grid(anchored(flatten(plain), folder), _read_axes(swept, folder), ensemble)


def _read_axes(tree: Mapping[Any, Any], folder: Path, prefix: str = "") -> dict[str, Axis]:
    axes: dict[str, Axis] = {}
    for written, values in tree.items():
        key = VARIANT if f"{prefix}{written}" == "variants" else known_key(f"{prefix}{written}")
        if hasattr(values, "tolist"):
            values = values.tolist()
        if key in (*SECTIONS, *MAPPINGS) and isinstance(values, Mapping):
            found = _read_axes(values, folder, f"{key}.")
        elif not isinstance(values, list | tuple | range) or not values:
            raise InputError(f"sweep.{prefix}{written} should be a list of one or more values.")
        elif len(values) > MAX_RUNS:
            raise InputError(f"sweep.{key} has {len(values):,} values; the limit is {MAX_RUNS:,}.")
        elif key == VARIANT:
            found = {key: _read_variants(values, folder)}
        else:
            found = {key: [(value, _choice(key, value, folder)) for value in values]}
        if twice := found.keys() & axes.keys():
            raise InputError(f"'sweep.{min(twice)}' is given twice. Keep one.")
        axes |= found
    return axes


def _choice(key: str, value: Any, folder: Path) -> Settings:
    # An empty mapping flattens to nothing, and would then not replace the file's own entries.
    return anchored(flatten({key: value}), folder) or ({key: {}} if key in MAPPINGS else {})


def _read_variants(entries: Any, folder: Path) -> Axis:
    variants: dict[str, Settings] = {}
    for entry in entries:
        if not isinstance(entry, Mapping) or not isinstance(entry.get("name"), str | int | float):
            raise InputError(
                "each of sweep.variants needs a name beside its settings, "
                "such as `- {name: deep, model.hidden: [256, 100]}`."
            )
        settings = dict(entry)
        name = str(settings.pop("name"))
        if name in variants:
            raise InputError(f"two of sweep.variants are named '{name}'. Rename one.")
        with _blaming(f"variant '{name}'"):
            variants[name] = anchored(flatten(settings), folder)
    return list(variants.items())


def _combined(grid: _Grid, changes: _Grid) -> _Grid:
    """An override wins everywhere: it pins a swept key, and overrules the variants."""
    axes = without(grid.axes, changes.base)
    if VARIANT in axes:
        winners = changes.base | changes.axes
        axes[VARIANT] = [(name, without(settings, winners)) for name, settings in axes[VARIANT]]
    ensemble = grid.ensemble if changes.ensemble is None else changes.ensemble
    return _Grid(overridden(grid.base, changes.base), axes | changes.axes, ensemble)


def _expand(grid: _Grid) -> list[Request]:
    count = math.prod(len(axis) for axis in grid.axes.values())
    if count > MAX_RUNS:
        raise InputError(
            f"the sweep has {count:,} runs, and the limit is {MAX_RUNS:,}. "
            "Split it, and compare the parts with `kerasmlp report`."
        )
    for name, settings in grid.axes.get(VARIANT, []):
        if clash := settings.keys() - without(settings, grid.axes).keys():
            raise InputError(f"variant '{name}' sets {min(clash)}, which is also swept. Keep one.")
    _check_objects_differ(grid)
    runs: dict[str, Request] = {}
    for choices in itertools.product(*grid.axes.values()):
        given = grid.base
        for _, settings in choices:
            given = overridden(given, settings)
        config = validate(given)
        swept = {
            key: shown if key == VARIANT else config.value(key)
            for key, (shown, _) in zip(grid.axes, choices, strict=True)
        }
        # A swept margin would otherwise repeat every run whose loss has none.
        runs.setdefault(repr(swept), Request(given, swept, config))
    return list(runs.values())


def _check_objects_differ(grid: _Grid) -> None:
    """Runs are told apart by their settings' names, so two objects must not share one."""
    named: dict[str, Any] = {}
    for settings in (settings for axis in grid.axes.values() for _, settings in axis):
        for key in settings.keys() & PART_KEYS:
            part = validate({key: settings[key]}).parts().get(key)
            if isinstance(part, LivePart) and named.setdefault(part, part.value) is not part.value:
                raise InputError(
                    f"two objects for {key} are both called {part.partition(':')[2]}. "
                    "Define each under its own name, or sweep the arguments of one."
                )


def _check_parameters(runs: list[Request], changes: _Grid) -> None:
    overrides = changes.base | changes.axes
    for key, (chooser, choice) in PARAMETERS.items():
        asking = [run for run in runs if run.given.get(key)]
        # `--loss hinge` on a cross-entropy file need not also remove its label smoothing.
        left_behind = chooser in overrides and key not in overrides
        if asking and not left_behind and all(run.config.value(key) is None for run in asking):
            raise InputError(
                f"{key} applies only where {chooser} is {choice}, and no run has that. "
                f"Remove it, or set {chooser}."
            )
