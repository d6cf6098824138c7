"""A search's rounds. Each follows from the stored results alone, so a search can resume."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from kerasmlp import store
from kerasmlp.analysis.ranking import REPLICATE_KEYS, group_settings, rank
from kerasmlp.analysis.run_scores import class_sizes, score
from kerasmlp.config.grid import VARIANT
from kerasmlp.config.ranges import ROW_KEYS
from kerasmlp.config.schema import MetricName
from kerasmlp.config.sweep import RATE, at_values, expand
from kerasmlp.experiment import rates, trials
from kerasmlp.experiment.plan import Plan, PlannedRun
from kerasmlp.experiment.planner import Planner

_NO_PART_OF_A_FAMILY: Any = {
    "seed": True,
    "data": {"fold", "test_seed"},
    "optimizer": {"learning_rate"},
}


@dataclass
class Scores:
    """The validation scores of the runs so far, by the metric that the report will rank by."""

    runs: dict[str, store.StoredRun] = field(default_factory=dict)  # by folder
    metric: MetricName = "accuracy"
    sign: int = 1

    @classmethod
    def read(cls, folder: Path, plan: Plan) -> "Scores":
        runs = {run.folder: store.StoredRun(folder / run.folder, run.config) for run in plan.runs}
        ranking = rank(group_settings(runs.values()))
        return cls(runs, ranking.metric, ranking.sign)

    def of(self, planned: PlannedRun) -> float:
        """Higher is better. A run that diverged scores minus infinity."""
        run = self.runs[planned.folder]
        value = score(run, "val", self.metric) if run.finished else None
        return -math.inf if value is None else self.sign * value

    def noise(self, planned: Sequence[PlannedRun]) -> float:
        """Roughly the standard error of the best of these scores."""
        best = max(planned, key=self.of, default=None)
        if best is None or self.of(best) == -math.inf:
            return 0
        sizes = class_sizes(self.runs[best.folder], "val")
        sizes, value = sizes[sizes > 0], abs(self.of(best))
        if self.metric == "log_loss":
            return math.sqrt(value / sizes.sum())
        # The other metrics weigh the classes alike, so the rare ones limit them.
        rows = sizes.sum() if self.metric == "accuracy" else len(sizes) ** 2 / np.sum(1 / sizes)
        return math.sqrt(max(value * (1 - value), 1 / rows) / rows)


def add_round(planner: Planner, scores: Scores) -> bool:
    """Plan the runs that these scores call for. False where the search is over."""
    plan, planned = planner.plan, len(planner.plan.runs)
    runs = _rate_runs(plan, scores)
    if not runs and "trials" in plan.searches:
        _add_trials(planner, scores)
        runs = _rate_runs(plan, scores)
    planner.schedule(runs)
    return len(plan.runs) > planned


def run_count(plan: Plan, runs: Sequence[PlannedRun]) -> int:
    """How many runs these stand for. With trials, they are the ends of the ranges."""
    if not plan.grid or not plan.grid.trials:
        return len(runs)
    return plan.grid.trials * len({repr([run.swept.get(key) for key in ROW_KEYS]) for run in runs})


def trial_runs(planner: Planner, trial: int) -> list[PlannedRun]:
    """One drawn setting, on every seed and fold."""
    plan = planner.plan
    assert plan.grid, "trials are drawn from a grid"
    return planner.resolve(expand(at_values(plan.grid, plan.draws[trial])), trial)


def _add_trials(planner: Planner, scores: Scores) -> None:
    plan = planner.plan
    assert plan.grid, "trials are drawn from a grid"
    of_trial = defaultdict(list)
    for run in plan.runs:
        of_trial[run.trial].append(run)
    told = [_trial_score(of_trial[trial], scores) for trial in range(len(plan.draws))]
    seed = expand(plan.grid)[0].config.seed
    plan.draws += trials.draw_batch(plan.grid, plan.draws, told, seed)
    new = range(len(told), len(plan.draws))
    planner.add([run for trial in new for run in trial_runs(planner, trial)])


def _trial_score(runs: Sequence[PlannedRun], scores: Scores) -> float:
    """The mean over its replicates, at its best rate where that was searched for."""
    by_rate = defaultdict(list)
    for run in runs:
        by_rate[run.config.optimizer.learning_rate].append(scores.of(run))
    return fmean(max(by_rate.values(), key=lambda found: (len(found), fmean(found))))


def _rate_runs(plan: Plan, scores: Scores) -> list[PlannedRun]:
    done = _families([run for run in plan.runs if run.finds_rate])
    tryouts, finals = [], []
    for family, templates in _families(plan.templates).items():
        tried = defaultdict(list)
        for run in done[family]:
            tried[rates.rung_of(run.config.optimizer.learning_rate)].append(scores.of(run))
        start = rates.rung_of(templates[0].config.optimizer.learning_rate)
        wanted = rates.next_rungs(tried, start, len(templates), scores.noise(done[family]))
        for rung, count in wanted.items():
            missing = templates[len(tried.get(rung, ())) : count]
            runs = [_at_rate(template, rates.rate_of(rung)) for template in missing]
            if count <= rates.TRYOUT_REPLICATES:
                tryouts += runs
            else:
                finals += runs
    # The finals wait for each other, since full and alike stacks train fastest.
    return tryouts or finals


def _families(runs: Sequence[PlannedRun]) -> dict[str, list[PlannedRun]]:
    """Runs that differ in their rate and replicate alone."""
    families = defaultdict(list)
    for run in runs:
        settings = run.config.model_dump_json(exclude=_NO_PART_OF_A_FAMILY)
        families[f"{run.trial} {run.swept.get(VARIANT)} {settings}"].append(run)
    return families


def _at_rate(template: PlannedRun, rate: float) -> PlannedRun:
    optimizer = template.config.optimizer.model_copy(update={"learning_rate": rate})
    config = template.config.model_copy(update={"optimizer": optimizer})
    setting = {key: value for key, value in template.swept.items() if key not in REPLICATE_KEYS}
    swept = setting | {RATE: rate} | template.swept
    return template.model_copy(update={"config": config, "swept": swept})
