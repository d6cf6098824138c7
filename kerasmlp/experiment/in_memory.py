"""An experiment that writes no files: the same plan, training and blend, ending in a Classifier."""

import threading
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from kerasmlp.config.sweep import ConfigLike, read_experiment
from kerasmlp.config.values import MEMORY
from kerasmlp.errors import InputError, RunError
from kerasmlp.experiment import local
from kerasmlp.experiment.blending import Candidate, choose_members
from kerasmlp.experiment.first_plan import make_plan
from kerasmlp.experiment.materials import Materials
from kerasmlp.experiment.table_recipe import with_table_recipe
from kerasmlp.inference.classifier import Classifier
from kerasmlp.stacking.feed import Member
from kerasmlp.stacking.outcomes import held_out
from kerasmlp.system import core_count
from kerasmlp.training.fit import Trained, fit_stack


def train_in_memory(
    config: ConfigLike, overrides: Mapping[str, Any], data: Any, row_weights: np.ndarray | None
) -> Classifier:
    """Train on all of `data`, with no test rows. Several runs, such as folds, end in a blend."""
    changes = {**overrides, "data.source": MEMORY, "data.test": 0}
    materials = Materials(data)
    wish = read_experiment(config, changes)
    if wish.is_search:
        raise InputError("A search needs a folder: use kerasmlp.train, or scikit-learn's searches.")
    for request in wish.requests:
        materials.sources.read(request.config.data).row_weights = row_weights
    wish = with_table_recipe(wish, materials)
    if len(wish.requests) > 1 or wish.requests[0].config.data.folds:
        wish = wish._replace(ensemble=True)
    plan = make_plan(wish, materials, core_count())
    members = [Member(run.config, materials.datasets.get(run.config)) for run in plan.runs]
    if left_out := [note.strip() for note in members[0].dataset.notes if ": left out" in note]:
        advice = "To keep one, give its kind: overrides={'data.columns': {NAME: 'number'}}."
        warnings.warn(f"{'. '.join(left_out)}. {advice}", stacklevel=3)
    trained: dict[int, Trained] = {}

    def job(places: list[int]) -> None:
        trained.update(zip(places, fit_stack([members[place] for place in places]), strict=True))

    local.run_all(
        [partial(job, places) for places in plan.stacks],
        min(core_count(), len(plan.stacks)),
        threading.Event(),
    )
    diverged = RunError("The loss became infinite or NaN. Try a lower learning_rate.")
    recipe = members[0].dataset.recipe
    if not plan.ensemble:
        if trained[0].state.diverged:
            raise diverged
        return Classifier.from_model(trained[0].model, recipe, members[0].config.link)
    runs = [trained[place] for place in range(len(members))]
    choice = choose_members(
        [
            Candidate(
                *run.member,
                None
                if run.state.diverged
                else held_out(run.member.dataset, "val", run.evaluations["val"]),
            )
            for run in runs
        ]
    )
    if choice is None:
        raise diverged
    return Classifier.from_model(
        choice.model(dict(enumerate(run.model for run in runs))), recipe, "softmax"
    )
