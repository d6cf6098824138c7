"""A config as it was written: its plain settings, and the lists and ranges of its sweep."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kerasmlp.config.parts import PART_KEYS, LivePart
from kerasmlp.config.ranges import Range, read_range
from kerasmlp.config.settings import (
    MAPPINGS,
    SECTIONS,
    Settings,
    anchored,
    flatten,
    known_key,
    overridden,
    plain,
    without,
)
from kerasmlp.errors import InputError

MAX_RUNS = 2000
VARIANT = "variant"
UNNAMED = ""  # a choice that stays out of its runs' swept settings

Choice = tuple[str | None, Settings]  # a variant's name, and what the choice sets


@dataclass
class Grid:
    base: Settings = field(default_factory=dict)
    axes: dict[str, list[Choice]] = field(default_factory=dict)
    ranges: dict[str, Range] = field(default_factory=dict)
    trials: int | None = None
    ensemble: bool | None = None

    def all_settings(self) -> list[Settings]:
        return [self.base, *(settings for axis in self.axes.values() for _, settings in axis)]


@contextmanager
def blaming(origin: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def read_grid(tree: Any, folder: Path) -> Grid:
    """Relative paths are taken from `folder`."""
    if not isinstance(tree, Mapping):
        raise InputError("should hold `key: value` lines. `kerasmlp configs relu_ce` shows some.")
    unswept, swept = {}, {}
    for key, value in tree.items():
        first, _, rest = str(key).partition(".")
        if first.lower() != "sweep":
            unswept[key] = value
        elif rest:
            swept[rest] = value
        elif isinstance(value, Mapping):
            swept |= value
        elif value is not None:
            raise InputError("sweep should map keys to lists, such as `seed: [0, 1, 2]`.")
    ensemble, trials = plain(swept.pop("ensemble", None)), plain(swept.pop("trials", None))
    if not isinstance(ensemble, bool | None):
        raise InputError("sweep.ensemble should be true or false.")
    if trials is not None and (type(trials) is not int or not 1 <= trials <= MAX_RUNS):
        raise InputError(f"sweep.trials should be a whole number from 1 to {MAX_RUNS:,}.")
    grid = Grid(_settings(unswept, folder), trials=trials, ensemble=ensemble)
    _add_swept(grid, swept, folder)
    return grid


def _settings(tree: Mapping[Any, Any], folder: Path) -> Settings:
    settings = anchored(flatten(tree), folder)
    for key in settings.keys() & PART_KEYS:
        if callable(settings[key]) or hasattr(settings[key], "get_config"):
            settings[key] = LivePart.of(settings[key])  # so that the grid can be stored
    return settings


def _add_swept(grid: Grid, tree: Mapping[Any, Any], folder: Path, prefix: str = "") -> None:
    for written, given in tree.items():
        key = VARIANT if f"{prefix}{written}" == "variants" else known_key(f"{prefix}{written}")
        if key in grid.axes or key in grid.ranges:
            raise InputError(f"'sweep.{key}' is given twice. Keep one.")
        if isinstance(given, range) and given[MAX_RUNS:]:
            raise InputError(f"sweep.{key} has over {MAX_RUNS:,} values, which is the limit.")
        values = plain(given)
        if isinstance(values, Mapping) and key in (*SECTIONS, *MAPPINGS):
            _add_swept(grid, values, folder, f"{key}.")
        elif isinstance(values, Mapping) and key != VARIANT:
            grid.ranges[key] = read_range(key, values)
        elif values == "auto":
            raise InputError(f"auto is no list. Write `{key}: auto` outside the sweep.")
        elif not isinstance(values, list) or not values:
            raise InputError(f"sweep.{prefix}{written} should be a list of one or more values.")
        elif len(values) > MAX_RUNS:
            raise InputError(f"sweep.{key} has {len(values):,} values; the limit is {MAX_RUNS:,}.")
        elif key == VARIANT:
            grid.axes[key] = _read_variants(values, folder)
        else:
            grid.axes[key] = [choice(key, value, folder) for value in values]


def choice(key: str, value: Any, folder: Path) -> Choice:
    # An empty mapping flattens to nothing, and would then not replace the file's own entries.
    return None, _settings({key: value}, folder) or ({key: {}} if key in MAPPINGS else {})


def _read_variants(entries: Any, folder: Path) -> list[Choice]:
    variants: dict[str | None, Settings] = {}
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
        with blaming(f"variant '{name}'"):
            variants[name] = _settings(settings, folder)
    return list(variants.items())


def combined(grid: Grid, changes: Grid) -> Grid:
    """An override wins everywhere: it pins a swept key, and overrules the variants."""
    axes = without(grid.axes, changes.base | changes.ranges)
    ranges = without(grid.ranges, changes.base | changes.axes) | changes.ranges
    if VARIANT in axes:
        winners = changes.base | changes.axes | changes.ranges
        axes[VARIANT] = [(name, without(settings, winners)) for name, settings in axes[VARIANT]]
    has_lost_its_ranges = grid.ranges and not ranges
    return Grid(
        base=overridden(grid.base, changes.base),
        axes=axes | changes.axes,
        ranges=ranges,
        trials=changes.trials or (None if has_lost_its_ranges else grid.trials),
        ensemble=grid.ensemble if changes.ensemble is None else changes.ensemble,
    )
