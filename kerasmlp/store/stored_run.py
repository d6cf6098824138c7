"""Reading run folders."""

import csv
import os
from functools import cached_property
from pathlib import Path

import numpy as np

from kerasmlp.config.files import read_config
from kerasmlp.config.schema import Config
from kerasmlp.config.settings import flatten, validate
from kerasmlp.data.held_out import HeldOut
from kerasmlp.data.recipe import Recipe
from kerasmlp.errors import InputError
from kerasmlp.store.format import (
    CONFIG,
    DETAILS,
    HELD_OUT,
    HISTORY,
    HISTORY_COLUMNS,
    RECIPE,
    RESULT,
    Details,
    Result,
    read_versioned,
    reading,
)
from kerasmlp.store.migrate import format_1_config, format_1_recipe
from kerasmlp.system import latest_sheet
from kerasmlp.training.tracker import Epoch


class StoredRun:
    """A run folder, read on demand."""

    def __init__(self, folder: Path, config: Config | None = None) -> None:
        """`config` spares reading it back, where the caller has it."""
        self.folder = folder
        if config:
            self.config = config
        content = read_versioned(folder / RESULT)
        with reading(folder / RESULT):
            self.result = Result.model_validate(content)

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    def __repr__(self) -> str:
        return f"StoredRun({str(self.folder)!r}, {self.result.status})"

    @property
    def finished(self) -> bool:
        return self.result.status == "finished"

    @cached_property
    def config(self) -> Config:
        with reading(self.folder / CONFIG) as path:
            tree = read_config(path)
            tree.pop("sweep", None)  # a blend's members
            config = validate(flatten(tree))
        return format_1_config(config, self.folder) if self.result.format_version == 1 else config

    @cached_property
    def recipe(self) -> Recipe:
        with reading(self.folder / RECIPE) as path:
            recipe = Recipe.model_validate_json(path.read_bytes())
        return format_1_recipe(recipe, self.config) if self.result.format_version == 1 else recipe

    @cached_property
    def details(self) -> Details:
        with reading(self.folder / DETAILS) as path:
            return Details.model_validate_json(path.read_bytes())

    def held_out(self, split: str) -> HeldOut | None:
        """The scores of each `val` or `test` row. None without that split, and in format 1."""
        if not (self.folder / HELD_OUT).exists():
            return None
        with reading(self.folder / HELD_OUT) as path, np.load(path, allow_pickle=False) as arrays:
            if f"{split}_rows" not in arrays:
                return None
            return HeldOut(*(arrays[f"{split}_{name}"] for name in HeldOut._fields))

    @cached_property
    def history(self) -> list[Epoch]:
        if not self.finished and not (self.folder / HISTORY).exists():
            return []
        with reading(latest_sheet(self.folder / HISTORY)) as path:
            rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
            return [
                {key: float(row[key]) if row[key] else None for key in HISTORY_COLUMNS}
                | {"epoch": int(row["epoch"])}
                for row in rows
            ]


def find_runs(folder: str | os.PathLike[str]) -> list[StoredRun]:
    """The run in a folder, the runs of a sweep, or those of a folder such as logs/."""
    path = Path(folder)
    if (path / RESULT).is_file():
        return [StoredRun(path)]
    results = [*path.glob(f"*/{RESULT}"), *path.glob(f"runs/*/{RESULT}")]
    results += path.glob(f"*/runs/*/{RESULT}")
    if not results:
        problem = f"holds no run (no {RESULT})" if path.is_dir() else "is not a run folder"
        raise InputError(f"{path} {problem}. Give the folder that training printed.")
    return [StoredRun(result.parent) for result in sorted(results)]
