"""The plan of an experiment: its runs, their folders, and which of them train together."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import BaseModel

from kerasmlp.config.defaults import resolve
from kerasmlp.config.labels import label
from kerasmlp.config.schema import Config
from kerasmlp.config.sweep import Request
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.sources import Sources
from kerasmlp.errors import InputError
from kerasmlp.store import FORMAT_VERSION
from kerasmlp.system import free_memory, require_memory

# Past this many first-layer units a wider product is no faster, and falls out of the cache.
STACK_UNITS = 1024
STACK_MEMBERS = 32
MAX_STEPS = 2**31 - 1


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
    runs: list[PlannedRun]
    stacks: list[list[int]]
    stack_bytes: int  # the memory that the largest stack needs


def make_plan(
    name: str, requests: Sequence[Request], sources: Sources, workers: int, stacked: bool = True
) -> tuple[Plan, Dataset]:
    """The plan, and the first run's data. Raises where any run could not train."""
    is_sweep = len(requests) > 1 or bool(requests[0].swept)
    runs: list[PlannedRun] = []
    groups: dict[str, list[int]] = {}
    for request, folder in zip(requests, _folders(requests, is_sweep), strict=True):
        source = sources.read(request.config.data)
        config = resolve(request.given, rows=len(source.labels), pixels=source.has_pixels)
        groups.setdefault(_stack_key(config), []).append(len(runs))
        hashes = {"data_hash": source.hash, "labels_hash": source.labels_hash}
        runs.append(PlannedRun(folder=folder, swept=request.swept, config=config, **hashes))

    datasets: dict[tuple[str, bool], Dataset] = {}
    sized = []
    for members in groups.values():
        members.sort(key=lambda index: _neighbours_key(runs[index].config))
        config = runs[members[0]].config
        # Other seeds draw other rows, but pass the same checks and have about the same size.
        stops = any(runs[index].config.train.early_stopping for index in members)
        key = (config.data.model_dump_json(), stops)
        if key not in datasets:
            strictest = max(members, key=lambda index: runs[index].config.train.early_stopping or 0)
            datasets[key] = sources.prepare(runs[strictest].config)
        needed = checked_memory(config, datasets[key])
        first_layer = datasets[key].widths(config)[1]
        largest = min(STACK_MEMBERS, STACK_UNITS // first_layer, free_memory() // (4 * needed))
        sized.append((members, needed, max(1, largest) if stacked else 1))

    stacks, stack_bytes = [], 0
    for members, needed, largest in sized:
        count = max(math.ceil(len(members) / largest), math.ceil(workers / len(sized)))
        parts = np.array_split(members, min(count, len(members)))
        stacks += [part.tolist() for part in parts]
        stack_bytes = max(stack_bytes, needed * len(parts[0]))
    plan = Plan(name=name, is_sweep=is_sweep, runs=runs, stacks=stacks, stack_bytes=stack_bytes)
    return plan, next(iter(datasets.values()))


def _stack_key(config: Config) -> str:
    """Runs with equal keys see the same batches and have weights of the same shapes."""
    shared: Mapping[str, Any] = {
        "seed": True,
        "data": True,
        "model": {"hidden"},
        "optimizer": {"name", "nesterov"},
        "train": {"batch_size", "epochs", "eval_every"},
    }
    return config.model_dump_json(include=shared)


def _neighbours_key(config: Config) -> tuple[str, ...]:
    # Neighbours with the same function are computed in one operation.
    return (config.model.activation, config.model.output_activation, config.loss.name)


def checked_memory(config: Config, dataset: Dataset) -> int:
    """The bytes that training one run takes. Raises where they or its steps are too many."""
    widths = dataset.widths(config)
    batch_size, epoch_steps = dataset.batching(config)
    if epoch_steps * config.train.epochs > MAX_STEPS:
        raise InputError(f"A run is limited to {MAX_STEPS:,} steps. Lower train.epochs.")
    parameters = sum((inputs + 1) * units for inputs, units in pairwise(widths))
    # Weights, their update, gradients, and the copies that are drawn, kept and saved.
    copies = 8 + (4 if config.optimizer.name != "sgd" else 2 * bool(config.optimizer.momentum))
    rows = max(batch_size, dataset.evaluation_rows(config))
    needed = 4 * (copies * parameters + rows * (2 * widths[0] + 4 * sum(widths[1:])))
    network = "-".join(map(str, widths))
    require_memory(
        needed,
        f"The network {network} ({parameters:,} weights, batches of {batch_size:,})",
        "Lower model.hidden or train.batch_size.",
    )
    return needed


def _folders(requests: Sequence[Request], is_sweep: bool) -> list[str]:
    if not is_sweep:
        return ["."]
    folders: dict[str, str] = {}
    for request in requests:
        name = label(request.swept).replace(", ", "_")
        name = re.sub(r"[^A-Za-z0-9_.=+-]+", "-", name)[:120].strip("-.") or "run"
        # Some file systems ignore letter case.
        if name.lower() in folders:
            name += f"~{len(folders)}"
        folders[name.lower()] = f"runs/{name}"
    return list(folders.values())
