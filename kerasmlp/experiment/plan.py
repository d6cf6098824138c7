"""The plan of an experiment: its runs, their folders, and which of them train together."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel

from kerasmlp.config.grid import VARIANT, Grid
from kerasmlp.config.labels import distinct_labels
from kerasmlp.config.schema import Config
from kerasmlp.store import FORMAT_VERSION

OWN_FOLDER = "."  # of a run that is the whole experiment


class PlannedRun(BaseModel):
    folder: str = OWN_FOLDER  # relative to the experiment's, so that it can move
    swept: dict[str, Any]
    config: Config
    data_hash: str
    labels_hash: str
    finds_rate: bool = False  # its rate is `auto`
    trial: int | None = None  # its place in the plan's draws

    @property
    def identity(self) -> str:
        """Equal for runs that would train alike, under one name."""
        return f"{self.swept.get(VARIANT)} {self.finds_rate} {self.config.resolved()}"


class Plan(BaseModel):
    """experiment.json. It only grows, so a resumed stack has the same members and rounding."""

    format_version: int = FORMAT_VERSION
    name: str
    is_sweep: bool
    ensemble: bool = False
    searches: list[Literal["rates", "trials"]] = []
    is_settled: bool = True  # False while a search may still add a round
    grid: Grid | None = None  # what was asked for; format 1 kept no record of it
    # Of each trial: a number for each range, and a place in each list.
    draws: list[dict[str, int | float]] = []
    templates: list[PlannedRun] = []  # the runs whose rate is `auto`, at the rate to start from
    runs: list[PlannedRun] = []
    stacks: list[list[int]] = []
    stack_bytes: int = 0  # the memory that the largest stack needs
    code: dict[str, int] = {}  # a checksum of each part that is the user's own
    is_moving: bool = False  # a single run became a sweep, and its files are yet to move to runs/


def give_folders(runs: Sequence[PlannedRun]) -> None:
    """Name a folder for each run that has none yet."""
    # Some file systems ignore letter case.
    taken = {run.folder.lower() for run in runs}
    labels = distinct_labels([run.swept for run in runs])
    for number, (run, label) in enumerate(zip(runs, labels, strict=True)):
        if run.folder != OWN_FOLDER:
            continue
        name = re.sub(r"[^A-Za-z0-9_.=+-]+", "-", label.replace(", ", "_"))
        run.folder = f"runs/{name[:120].strip('-.') or 'run'}"
        if run.folder.lower() in taken:
            run.folder += f"~{number}"
        taken.add(run.folder.lower())
