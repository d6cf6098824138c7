"""What a stored plan needs again: its data, unchanged, and the parts that were Python objects."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kerasmlp import store
from kerasmlp.config.parts import PART_KEYS, LivePart
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.datasets import restored
from kerasmlp.data.sources import Sources
from kerasmlp.errors import InputError
from kerasmlp.experiment.continuing import ContinuingDatasets
from kerasmlp.experiment.plan import Plan, PlannedRun
from kerasmlp.model.own_code import fingerprint
from kerasmlp.store.migrate import format_1_rows


class Materials:
    """Reads each source of an experiment once, and makes each run's dataset."""

    def __init__(self, data: Any = None, test_data: Any = None) -> None:
        self.sources = Sources(data, test_data)
        self.datasets = ContinuingDatasets(self.sources)

    def check_unchanged(self, run: PlannedRun) -> None:
        source = self.sources.read(run.config.data)
        if source.hash != run.data_hash:
            names = [name for name in (source.name, run.config.data.test) if isinstance(name, str)]
            raise InputError(
                f"The data in {' or '.join(names)} has changed since this experiment started. "
                "Restore it, or start a new experiment."
            )

    def of_stack(self, folder: Path, plan: Plan, planned: Sequence[PlannedRun]) -> list[Dataset]:
        if plan.format_version > 1:
            return [self.datasets.get(run.config) for run in planned]
        # The members of a format 1 stack share their rows.
        config, path = planned[0].config, folder / planned[0].folder
        source = self.sources.read(config.data)
        rows = format_1_rows(source.labels, source.own_test_rows, config)
        is_started = all((path / name).exists() for name in (store.RECIPE, store.RESULT))
        recipe = store.StoredRun(path).recipe if is_started else None
        return [restored(source, rows, recipe, config.data)] * len(planned)


def with_parts(config: Config, parts: Sequence[LivePart]) -> Config:
    """The config with each of `parts` in the place of the name that equals it."""
    for key, name in config.parts().items():
        if name in parts:
            section, field = key.split(".")
            changed = getattr(config, section).model_copy(update={field: parts[parts.index(name)]})
            config = config.model_copy(update={section: changed})
    return config


def restore_parts(plan: Plan, objects: Sequence[Any], pending: Sequence[PlannedRun]) -> None:
    """Give the runs their objects back, and refuse code that is not what they started with."""
    parts = [LivePart.of(value) for value in objects]
    for run in (*plan.runs, *plan.templates):
        run.config = with_parts(run.config, parts)
    for settings in plan.grid.all_settings() if plan.grid else []:
        for key in settings.keys() & PART_KEYS:
            if settings[key] in parts:
                settings[key] = parts[parts.index(settings[key])]
    for name in {name for run in pending for name in run.config.parts().values()}:
        if name in plan.code and plan.code[name] not in (0, now := fingerprint(name)) and now:
            raise InputError(
                f"{name} has changed since this experiment started. "
                "Restore it, or start a new experiment."
            )
