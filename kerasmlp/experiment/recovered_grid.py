"""What a format 1 sweep was asked for, worked out from its runs."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from kerasmlp.config.defaults import resolve
from kerasmlp.config.grid import VARIANT, Grid, choice
from kerasmlp.config.schema import PARAMETERS
from kerasmlp.config.settings import Settings, flatten, without
from kerasmlp.data.sources import Sources
from kerasmlp.experiment.plan import PlannedRun

_FOLLOW_THE_OPTIMIZER = ("optimizer.learning_rate", "optimizer.weight_decay")


def recovered_grid(runs: Sequence[PlannedRun], sources: Sources) -> Grid:
    keys = dict.fromkeys(key for run in runs for key in run.swept)
    settings = [_settings(run, sources.read(run.config.data).has_pixels) for run in runs]
    grid = Grid(_shared(settings))
    for key in keys:
        choices = []
        if key == VARIANT:
            by_name = defaultdict(list)
            for run, own in zip(runs, settings, strict=True):
                by_name[run.swept[key]].append(own)
            for name, group in by_name.items():
                unshared = without(_shared(group), keys)
                choices.append((name, {k: v for k, v in unshared.items() if k not in grid.base}))
        else:
            for run in runs:
                # The config holds the value that was used, which the data may have overruled.
                value = run.swept[key] if key == "seed" else run.config.value(key)
                if value is not None or key not in PARAMETERS:
                    choices.append(choice(key, value, Path.cwd()))
        grid.axes[key] = list({repr(own): own for own in choices}.values())
    return grid


def _settings(run: PlannedRun, pixels: bool) -> Settings:
    settings = flatten(run.config.model_dump())
    if "data.test_seed" in run.swept:
        settings["seed"] = (run.config.seed - 1000 * run.config.data.test_seed) % 2**31
    # A default stays one, so that another optimizer gets its own.
    for key in _FOLLOW_THE_OPTIMIZER:
        unset = without(settings, {key: None})
        if resolve(unset, rows=1, pixels=pixels).value(key) == settings[key]:
            settings = unset
    return settings


def _shared(group: Sequence[Settings]) -> Settings:
    return {
        key: value
        for key, value in group[0].items()
        if all(key in other and other[key] == value for other in group)
    }
