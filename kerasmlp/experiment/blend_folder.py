"""Writing a sweep's blend into the sweep's own folder, which makes that an ordinary run."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from kerasmlp import store
from kerasmlp.analysis.metrics import row_losses
from kerasmlp.config.files import to_yaml
from kerasmlp.config.schema import Config, Loss
from kerasmlp.config.settings import flatten
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.recipe import expand
from kerasmlp.experiment.blending import Candidate, Choice, choose_members
from kerasmlp.experiment.dispatch import Dispatcher
from kerasmlp.experiment.importance import column_importance
from kerasmlp.experiment.plan import Plan
from kerasmlp.experiment.recording import RunFolder
from kerasmlp.experiment.state import has_ended
from kerasmlp.model.factory import model_for
from kerasmlp.stacking.feed import Member
from kerasmlp.stacking.outcomes import Evaluation, spread
from kerasmlp.store.board import Board, EventFile
from kerasmlp.system import write_whole
from kerasmlp.training.tracker import RunState

TRAINING_ROWS_SCORED = 4000


def write_blend(plan: Plan, runs: Sequence[store.StoredRun], dispatcher: Dispatcher) -> bool:
    """False where no setting finished on all its folds."""
    folder, materials = dispatcher.folder, dispatcher.materials
    if (
        has_ended(folder)
        and store.StoredRun(folder).result.stack_size == len(runs)
        and not dispatcher.models
    ):
        return True
    for planned in plan.runs:
        materials.check_unchanged(planned)
    datasets = [materials.datasets.get(run.config) for run in runs]
    choice = choose_members(
        [
            Candidate(run.config, dataset, run.held_out("val") if run.finished else None)
            for run, dataset in zip(runs, datasets, strict=True)
        ]
    )
    if choice is None:
        return False

    members = {place: Member(runs[place].config, datasets[place]) for place in choice.factors}
    models: dict[int, Any] = {
        place: dispatcher.models.get(plan.runs[place].folder) for place in members
    }
    for place, member in members.items():
        if models[place] is None:
            models[place] = model_for(*member)
            models[place].load_weights(runs[place].folder / store.MODEL)
    main = next(iter(members))
    folds = [place for place in members if _same_setting(members[place], members[main])]
    importance = column_importance([(members[place], models[place]) for place in folds[:5]])

    dataset, total = _all_rows(list(members.values()), choice), sum(choice.factors.values())
    config = _described_as(members[main].config)
    shares = {plan.runs[place].folder: factor / total for place, factor in choice.factors.items()}
    own = RunFolder.start(folder, config, dataset, blend=shares, stack_size=len(runs))
    write_whole(folder / store.CONFIG, _as_a_sweep(config, [run.config for run in runs]))
    model = choice.model(models)
    own.save_model(model)
    state = RunState(
        seconds=sum(run.result.train_seconds for run in runs),
        history=runs[main].history,
        best_epoch=runs[main].result.saved_epoch,
    )
    board = Board(EventFile(folder / store.EVENTS))
    board.settings(config, str(folder))
    own.finish(state, _evaluations(choice, runs, dataset, model), board, importance)
    return True


def _same_setting(one: Member, other: Member) -> bool:
    sections = ("model", "loss", "optimizer", "train")
    return all(getattr(one.config, name) == getattr(other.config, name) for name in sections)


def _all_rows(members: Sequence[Member], choice: Choice) -> Dataset:
    """The blend trains on every row that a member trains on, and validates out of fold."""
    dataset = members[0].dataset
    train = np.unique(np.concatenate([member.dataset.rows["train"] for member in members]))
    return dataclasses.replace(
        dataset, rows=dataset.rows | {"train": train, "val": choice.validation.rows}
    )


def _described_as(main: Config) -> Config:
    """The main member's settings, but for the scores: a blend's always suit a softmax."""
    return main.model_copy(
        update={
            "data": main.data.model_copy(update={"fold": None}),
            "model": main.model.model_copy(update={"output_activation": "linear"}),
            "loss": Loss(class_weight=main.loss.class_weight),
        }
    )


def _as_a_sweep(base: Config, members: Sequence[Config]) -> str:
    """A config that trains the same members again, and blends them."""
    shared = flatten(base.resolved())
    variants: list[dict[str, Any]] = []
    for config in members:
        own = flatten(config.resolved()) | {"data.fold": None}
        changes = {key: value for key, value in own.items() if shared.get(key) != value}
        changes |= {
            key.rpartition(".")[0]: {} for key in shared.keys() - own.keys() if "args." in key
        }
        if changes not in variants:
            variants.append(changes)
    named = [{"name": f"member_{n}", **changes} for n, changes in enumerate(variants, start=1)]
    return to_yaml(base.resolved() | {"sweep": {"ensemble": True, "variants": named}})


def _evaluations(
    choice: Choice, runs: Sequence[store.StoredRun], dataset: Dataset, model: Any
) -> dict[str, Evaluation]:
    rows = dataset.rows | {"train": spread(dataset.rows["train"], TRAINING_ROWS_SCORED)}
    x = dataset.encoded[rows["train"]].astype(np.float32)
    if dataset.recipe.columns:
        x = expand(x, dataset.recipe.expansion)
    scores = {
        "train": model(x.reshape(-1, *dataset.recipe.shape)).numpy(),
        "val": choice.validation.scores,
    }
    if "test" in rows:
        held_out: Any = {place: runs[place].held_out("test") for place in choice.factors}
        scores["test"] = choice.scores(lambda place: held_out[place].scores)
    evaluations = {}
    for split, own in scores.items():
        labels = dataset.labels[rows[split]]
        losses = row_losses(labels, own, "softmax")
        evaluations[split] = Evaluation(labels, own.argmax(axis=1), losses, own, [])
    return evaluations
