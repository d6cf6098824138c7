"""Which runs train together as one stack."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from kerasmlp.config.parts import is_own
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.datasets import Datasets
from kerasmlp.data.numbers import embedded_width
from kerasmlp.devices import device_memory
from kerasmlp.errors import InputError
from kerasmlp.system import require_memory

STACK_MEMBERS = 32
# Past this many first-layer units on shared rows, a wider product is no faster.
STACK_UNITS = 1024
# Layers and optimizers that run member by member add their compilation for each.
SEPARATE_MEMBERS = 8
# A run this short gains more from sharing a compilation and Python's time than from shared rows.
SHORT_RUN_FLOPS = 1e11
# A second stack, for a second core, repays its own compilation above this much work.
SECOND_STACK_FLOPS = 1e11
MAX_STEPS = 2**31 - 1

_SHARED: Mapping[str, Any] = {
    "model": {"hidden", "normalization", "factory", "start_from", "embedding", "waves"},
    "optimizer": {"name", "args", "nesterov"},
    "train": {"batch_size", "epochs", "eval_every"},
}


def group_into_stacks(
    configs: Sequence[Config], datasets: Datasets, workers: int, stacked: bool = True
) -> tuple[list[list[int]], int]:
    """The members of each stack, as places in `configs`, and the bytes that the largest needs."""
    groups: dict[Hashable, list[int]] = {}
    for index, config in enumerate(configs):
        groups.setdefault(_stack_key(config, datasets.get(config)), []).append(index)
    stacks, stack_bytes = [], 0
    for members in groups.values():
        config = configs[members[0]]
        dataset = datasets.get(config)
        needed = checked_memory(config, dataset)
        largest = SEPARATE_MEMBERS if _runs_apart(config) else STACK_MEMBERS
        if not _is_short(config, dataset):
            largest = min(largest, STACK_UNITS // _widths(config, dataset)[1])
        largest = (
            min(largest, device_memory() // (4 * needed))
            if stacked and not config.model.factory
            else 1
        )
        count = math.ceil(len(members) / max(1, largest))
        if len(members) * run_flops(config, dataset) > SECOND_STACK_FLOPS:
            count = max(count, math.ceil(workers / len(groups)))
        # Neighbours with the same function are computed in one operation.
        members.sort(key=lambda index: tuple(configs[index].parts().values()))
        count = min(count, len(members))
        parts = [part.tolist() for part in np.array_split(members, count)]
        if _is_short(config, dataset):
            parts = _alike(members, configs, count) or parts
        stacks += parts
        stack_bytes = max(stack_bytes, needed * len(parts[0]))
    return stacks, stack_bytes


def _alike(members: list[int], configs: Sequence[Config], count: int) -> list[list[int]] | None:
    """About `count` stacks with the same functions in each, which then share their compilation."""
    sizes = Counter(tuple(configs[index].parts().values()) for index in members).values()
    for stacks in range(count, 2 * count):
        if all(size % stacks == 0 for size in sizes):
            return [members[start::stacks] for start in range(stacks)]
    return None


def _stack_key(config: Config, dataset: Dataset) -> Hashable:
    """Runs with equal keys have layers of the same shapes, and as many steps on one array."""
    recipe, rows = dataset.recipe, len(dataset.rows["train"])
    key: list[Hashable] = [
        config.model_dump_json(include=_SHARED),
        config.data.model_dump_json(exclude={"fold", "test_seed"}),
        tuple(column.layout() for column in recipe.columns),
        tuple(column.origin for column in recipe.columns),
        tuple(dataset.rows),
        dataset.batching(config)[1],
        _activation_form(config),
    ]
    if config.model.normalization or _activation_form(config) == "layer":
        key.append(rows)  # such layers get their last batch unpadded
    if config.data.augment or not _is_short(config, dataset):
        key.append((config.seed, config.data.fold, config.data.test_seed))
    return tuple(key)


def _activation_form(config: Config) -> str:
    name = config.model.activation
    if is_own(name):
        from kerasmlp.model.activations import is_layer

        if is_layer(name):
            return "layer"
    if name == "glu":
        return "gated"
    return "with arguments" if config.model.activation_args else "function"


def _runs_apart(config: Config) -> bool:
    has_own_layers = config.model.normalization or _activation_form(config) == "layer"
    return bool(has_own_layers) or not config.optimizer.is_elementwise


def _is_short(config: Config, dataset: Dataset) -> bool:
    return run_flops(config, dataset) < SHORT_RUN_FLOPS


def _widths(config: Config, dataset: Dataset) -> tuple[int, ...]:
    return (embedded_width(config.model, dataset), *dataset.widths(config)[1:])


def _parameters(config: Config, dataset: Dataset) -> int:
    return sum((inputs + 1) * units for inputs, units in pairwise(_widths(config, dataset)))


def run_flops(config: Config, dataset: Dataset) -> float:
    return 6.0 * _parameters(config, dataset) * len(dataset.rows["train"]) * config.train.epochs


def checked_memory(config: Config, dataset: Dataset) -> int:
    """The bytes that training one run takes. Raises where they or its steps are too many."""
    widths, parameters = _widths(config, dataset), _parameters(config, dataset)
    batch_size, epoch_steps = dataset.batching(config)
    if epoch_steps * config.train.epochs > MAX_STEPS:
        raise InputError(f"A run is limited to {MAX_STEPS:,} steps. Lower train.epochs.")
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
