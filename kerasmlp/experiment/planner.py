"""Making runs of requests, with the defaults that follow the data, and stacks of runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kerasmlp.analysis.metrics import default_metric, needs_folds
from kerasmlp.config.data_section import Data
from kerasmlp.config.defaults import is_own_data, resolve
from kerasmlp.config.grid import MAX_RUNS
from kerasmlp.config.parts import ACTIVATIONS, OUR_LOSSES, LivePart, is_own
from kerasmlp.config.schema import Config
from kerasmlp.config.settings import Settings
from kerasmlp.config.sweep import RATE, Request
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.datasets import Datasets
from kerasmlp.data.scale_choice import suitable_scale
from kerasmlp.data.source import Source
from kerasmlp.errors import InputError
from kerasmlp.experiment.blending import check_blendable
from kerasmlp.experiment.grouping import group_into_stacks
from kerasmlp.experiment.inheritance import inherited
from kerasmlp.experiment.materials import Materials
from kerasmlp.experiment.plan import Plan, PlannedRun, give_folders
from kerasmlp.model.own_code import fingerprint

DEFAULT_FOLDS = 5
MOST_ROWS_FOR_BLENDED_FOLDS = 100_000
# These need no trial, which would cost a compilation.
_PROVEN = {*ACTIVATIONS, *OUR_LOSSES, "sgd", "adam", "adamw", "muon_adamw"} - {"glu", "threshold"}


@dataclass
class Planner:
    """Adds runs to a plan: at its start, in each round of a search, and when it is widened."""

    plan: Plan
    materials: Materials
    workers: int
    has_callbacks: bool = False

    def resolve(self, requests: Sequence[Request], trial: int | None = None) -> list[PlannedRun]:
        """Each request's run, or its run for each fold."""
        compares = len(requests) > 1 or self.plan.ensemble or bool(self.plan.searches)
        return [run for request in requests for run in self._runs(request, compares, trial)]

    def check(self, runs: Sequence[PlannedRun]) -> None:
        """Raises where any of them could not train, or not be chosen from."""
        configs, datasets = [run.config for run in runs], self.materials.datasets
        _check_parts(configs, datasets)
        if self.plan.ensemble:
            check_blendable(configs, datasets.get)
        if self.plan.searches and any("val" not in datasets.get(c).rows for c in configs):
            search = "sweep.trials" if "trials" in self.plan.searches else f"{RATE}: auto"
            raise InputError(
                f"{search} chooses on validation rows, and there are none. "
                "Set data.validation, such as 0.1, or data.folds."
            )

    def add(self, runs: Sequence[PlannedRun]) -> None:
        """Those whose rate is `auto` wait as templates, and the others are scheduled."""
        self.plan.templates += [run for run in runs if run.finds_rate]
        self.schedule([run for run in runs if not run.finds_rate])

    def schedule(self, runs: Sequence[PlannedRun]) -> None:
        """Give the runs their folders and stacks."""
        plan = self.plan
        # The members of a format 1 stack share their rows.
        kinds = defaultdict(list)
        for place, run in enumerate(runs, start=len(plan.runs)):
            rows = run.config.model_dump_json(include={"seed", "data"})
            kinds[rows if plan.format_version == 1 else None].append(place)
        plan.runs += runs
        for places in kinds.values():
            stacks, stack_bytes = self._stacks([plan.runs[place].config for place in places])
            plan.stacks += [[places[member] for member in stack] for stack in stacks]
            plan.stack_bytes = max(plan.stack_bytes, stack_bytes)
        own = {name for run in runs for name in run.config.parts().values() if is_own(name)}
        plan.code = {name: fingerprint(name) for name in own} | plan.code
        if plan.is_sweep:
            give_folders(plan.runs)

    def _stacks(self, configs: Sequence[Config]) -> tuple[list[list[int]], int]:
        datasets, stacked = self.materials.datasets, not self.has_callbacks
        stacks, stack_bytes = group_into_stacks(configs, datasets, self.workers, stacked)
        if self.plan.searches and len(stacks) > self.workers:
            # A round waits for its last stack, so the workers should get equally many.
            count = len(stacks) + -len(stacks) % self.workers
            return group_into_stacks(configs, datasets, count, stacked)
        return stacks, stack_bytes

    def _runs(self, request: Request, compares: bool, trial: int | None) -> Iterator[PlannedRun]:
        datasets = self.materials.datasets
        if start := request.config.model.start_from:
            request = inherited(request, datasets.earlier_run(start))
        if request.config.model.factory and "model.factory" not in request.swept:
            for key in request.swept:
                if key.startswith("model."):
                    raise InputError(
                        f"model.factory builds the network, so sweep.{key} does nothing."
                    )
        source = self.materials.sources.read(request.config.data)
        given = dict(request.given)
        # Runs that join a format 1 sweep take every setting from its runs.
        if self.plan.format_version > 1:
            given = _from_the_data(request, source, datasets, compares, self.plan.ensemble)
        if "data.test_seed" in request.swept:
            # Replicates that shared their first weights would share their luck too.
            given["seed"] = (request.config.seed + 1000 * request.config.data.test_seed) % 2**31
        folds = given.get("data.folds")
        numbers = range(1, folds + 1) if folds and not request.config.data.fold else []
        rows, inputs = len(source.labels), source.inputs
        columns = len(inputs) if isinstance(inputs, list) else inputs[0].size
        for fold in [{"data.fold": number} for number in numbers] or [{}]:
            config = resolve(given | fold, rows=rows, pixels=source.has_pixels, columns=columns)
            if "train.early_stopping" not in given and not self.has_callbacks:
                config = _keeping_the_best_epoch(config, datasets)
            yield PlannedRun(
                swept=request.swept | fold,
                config=config,
                data_hash=source.hash,
                labels_hash=source.labels_hash,
                finds_rate=request.finds_rate,
                trial=trial,
            )


def check_count(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(
            f"With its folds the sweep has {runs:,} runs, and the limit is {MAX_RUNS:,}. "
            "Split it, or set data.folds: 0."
        )


def _from_the_data(
    request: Request, source: Source, datasets: Datasets, compares: bool, blends: bool
) -> Settings:
    data, given = request.config.data, dict(request.given)
    labels = source.labels[: len(source.labels) - source.own_test_rows]
    given["data.scale"] = suitable_scale(source, data.scale if "data.scale" in given else None)
    is_chosen = given["data.scale"] == "robust" and data.scale != "robust"
    if (
        is_chosen
        and not request.config.model.start_from
        and not _before_validation(data, datasets).has_outliers
    ):
        given["data.scale"] = "standard"
    given["train.metric"] = request.config.train.metric or default_metric(labels)
    given["data.folds"] = data.folds or 0
    asks_for_a_split = given.keys() & {"data.validation", "data.validation_from"}
    may_fold = data.folds is None and is_own_data(data.source) and not asks_for_a_split
    if may_fold and compares and _gains_from_folds(source, labels, blends):
        dataset = _before_validation(data, datasets)
        units = len(np.unique(dataset.units[dataset.rows["train"]]))
        given["data.folds"] = min(DEFAULT_FOLDS, units) if units > 1 else 0
    return given


def _before_validation(data: Data, datasets: Datasets) -> Dataset:
    """Every row but the test rows, which choose nothing."""
    unsplit = {"validation": 0, "folds": None, "fold": None, "scale": "robust"}
    return datasets.get(Config(data=data.model_copy(update=unsplit)))


def _gains_from_folds(source: Source, labels: np.ndarray, blends: bool) -> bool:
    are_pictures = isinstance(source.inputs, np.ndarray) and source.inputs.ndim > 2
    if blends and not are_pictures and not source.has_pixels:
        return len(labels) <= MOST_ROWS_FOR_BLENDED_FOLDS  # its members then cover every row
    return needs_folds(labels)


def _keeping_the_best_epoch(config: Config, datasets: Datasets) -> Config:
    """On users' data a run goes to its end, for the schedule's sake, and keeps its best epoch."""
    if not is_own_data(config.data.source) or "val" not in datasets.get(config).rows:
        return config
    optimizer = config.optimizer
    live = optimizer.name.value if isinstance(optimizer.name, LivePart) else None
    if optimizer.args.get("use_ema") or getattr(live, "use_ema", False):
        return config  # the averaged weights exist only at the end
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
