"""From what the user asked for to a plan: defaults that follow the data, folds, and checks."""

from collections.abc import Iterator, Sequence

import numpy as np

from kerasmlp.analysis.metrics import default_metric, needs_folds
from kerasmlp.config.defaults import is_own_data, resolve
from kerasmlp.config.parts import ACTIVATIONS, OUR_LOSSES, is_own
from kerasmlp.config.schema import Config
from kerasmlp.config.settings import Settings
from kerasmlp.config.sweep import MAX_RUNS, Request, Wish
from kerasmlp.data.datasets import Datasets
from kerasmlp.data.scale_choice import suitable_scale
from kerasmlp.data.source import Source
from kerasmlp.data.sources import Sources
from kerasmlp.errors import InputError
from kerasmlp.experiment.grouping import group_into_stacks
from kerasmlp.experiment.materials import Materials
from kerasmlp.experiment.plan import Plan, PlannedRun, folder_names
from kerasmlp.model.own_code import fingerprint

DEFAULT_FOLDS = 5
# These need no trial, which would cost a compilation.
_PROVEN = {*ACTIVATIONS, *OUR_LOSSES, "sgd", "adam", "adamw", "muon_adamw"} - {"glu", "threshold"}


def make_plan(wish: Wish, materials: Materials, workers: int, has_callbacks: bool = False) -> Plan:
    """Raises where any run could not train."""
    sources, datasets = materials.sources, materials.datasets
    compares = len(wish.requests) > 1 or wish.ensemble
    runs = [
        run
        for request in wish.requests
        for run in _runs(request, sources, datasets, compares, has_callbacks)
    ]
    if len(runs) > MAX_RUNS:
        raise InputError(
            f"With its folds the sweep has {len(runs):,} runs, and the limit is {MAX_RUNS:,}. "
            "Split it, or set data.folds: 0."
        )
    is_sweep = len(runs) > 1 or bool(runs[0].swept) or wish.ensemble
    if is_sweep:
        for run, folder in zip(runs, folder_names([run.swept for run in runs]), strict=True):
            run.folder = folder
    configs = [run.config for run in runs]
    _check_parts(configs, datasets)
    stacks, stack_bytes = group_into_stacks(configs, datasets, workers, stacked=not has_callbacks)
    own = {name for config in configs for name in config.parts().values() if is_own(name)}
    return Plan(
        name=wish.name,
        is_sweep=is_sweep,
        ensemble=wish.ensemble,
        runs=runs,
        stacks=stacks,
        stack_bytes=stack_bytes,
        code={name: fingerprint(name) for name in own},
    )


def _runs(
    request: Request, sources: Sources, datasets: Datasets, compares: bool, has_callbacks: bool
) -> Iterator[PlannedRun]:
    """The request's run, or its run for each fold."""
    source = sources.read(request.config.data)
    given = _from_the_data(request, source, datasets, compares)
    if "data.test_seed" in request.swept:
        # Replicates that shared their first weights would share their luck too.
        given["seed"] = (request.config.seed + 1000 * request.config.data.test_seed) % 2**31
    folds = given["data.folds"]
    numbers = range(1, folds + 1) if folds and not request.config.data.fold else []
    for fold in [{"data.fold": number} for number in numbers] or [{}]:
        config = resolve(given | fold, rows=len(source.labels), pixels=source.has_pixels)
        if "train.early_stopping" not in given and not has_callbacks:
            config = _keeping_the_best_epoch(config, datasets)
        hashes = {"data_hash": source.hash, "labels_hash": source.labels_hash}
        yield PlannedRun(folder=".", swept=request.swept | fold, config=config, **hashes)


def _from_the_data(
    request: Request, source: Source, datasets: Datasets, compares: bool
) -> Settings:
    data, given = request.config.data, dict(request.given)
    labels = source.labels[: len(source.labels) - source.own_test_rows]
    given["data.scale"] = suitable_scale(source, data.scale if "data.scale" in given else None)
    given["train.metric"] = request.config.train.metric or default_metric(labels)
    given["data.folds"] = data.folds or 0
    asks_for_a_split = given.keys() & {"data.validation", "data.validation_from"}
    may_fold = compares and data.folds is None and is_own_data(data.source) and not asks_for_a_split
    if may_fold and needs_folds(labels):
        unsplit = data.model_copy(update={"validation": 0, "scale": "none"})
        dataset = datasets.get(Config(data=unsplit))
        units = len(np.unique(dataset.units[dataset.rows["train"]]))
        given["data.folds"] = min(DEFAULT_FOLDS, units) if units > 1 else 0
    return given


def _keeping_the_best_epoch(config: Config, datasets: Datasets) -> Config:
    """On users' data a run goes to its end, for the schedule's sake, and keeps its best epoch."""
    if not is_own_data(config.data.source) or "val" not in datasets.get(config).rows:
        return config
    train = config.train.model_copy(update={"early_stopping": config.train.epochs})
    return config.model_copy(update={"train": train})


def _check_parts(configs: Sequence[Config], datasets: Datasets) -> None:
    tried = set()
    for config in configs:
        datasets.get(config).class_weights(config)  # raises where it names no class
        arguments = {
            "model.activation": config.model.activation_args,
            "loss.name": config.loss.args,
            "optimizer.name": config.optimizer.args,
        }
        for key, name in config.parts().items():
            trial = (key, name, repr(arguments.get(key)), config.model.output_activation)
            if (name not in _PROVEN or arguments.get(key)) and trial not in tried:
                from kerasmlp.training.checks import check_part

                check_part(key, config, datasets.get(config))
                tried.add(trial)
