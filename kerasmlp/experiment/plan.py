"""The plan of an experiment: its runs, their folders, and which of them train together."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from kerasmlp.config.labels import distinct_labels
from kerasmlp.config.schema import Config
from kerasmlp.store import FORMAT_VERSION


class PlannedRun(BaseModel):
    folder: str  # relative to the experiment's, so that it can move
    swept: dict[str, Any]
    config: Config
    data_hash: str
    labels_hash: str


class Plan(BaseModel):
    """experiment.json. A resumed stack has the same members, and so the same rounding."""

    format_version: int = FORMAT_VERSION
    name: str
    is_sweep: bool
    ensemble: bool = False
    runs: list[PlannedRun]
    stacks: list[list[int]]
    stack_bytes: int  # the memory that the largest stack needs
    code: dict[str, int] = {}  # a checksum of each part that is the user's own


def folder_names(all_swept: Sequence[Mapping[str, Any]]) -> list[str]:
    folders: dict[str, str] = {}
    for label in distinct_labels(all_swept):
        name = re.sub(r"[^A-Za-z0-9_.=+-]+", "-", label.replace(", ", "_"))
        name = name[:120].strip("-.") or "run"
        # Some file systems ignore letter case.
        if name.lower() in folders:
            name += f"~{len(folders)}"
        folders[name.lower()] = f"runs/{name}"
    return list(folders.values())
