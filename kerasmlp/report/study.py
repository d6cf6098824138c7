"""Everything that a report says about the runs on one data set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean

import numpy as np

from kerasmlp.analysis import metrics
from kerasmlp.analysis.ranking import Ranking, Setting, group_settings, rank
from kerasmlp.analysis.run_scores import class_sizes, score
from kerasmlp.analysis.verdicts import Verdict, judge
from kerasmlp.config import labels
from kerasmlp.config.schema import MetricName
from kerasmlp.report.names import Name, name_settings
from kerasmlp.store import StoredRun, read_versioned
from kerasmlp.store.folders import PLAN


@dataclass
class Study:
    data: str
    names: dict[Setting, Name]  # of every setting, whether it ranks or not
    ranking: Ranking
    verdicts: list[Verdict]

    @property
    def metric(self) -> MetricName:
        return self.ranking.metric

    @property
    def runs(self) -> list[StoredRun]:
        return [run for setting in self.names for run in setting.runs.values()]

    @cached_property
    def best_first(self) -> list[Setting]:
        return [*dict.fromkeys([*self.ranking.compared, *self.ranking.scores, *self.names])]

    @cached_property
    def searches(self) -> set[str]:
        """What a search chose, if anything: `rates`, `trials` or both."""
        members = (run.folder for run in self.runs if run.folder.parent.name == "runs")
        plans = filter(Path.is_file, {folder.parent.parent / PLAN for folder in members})
        return {search for plan in plans for search in read_versioned(plan).get("searches", [])}

    def guess(self, split: str) -> dict[str, float | None]:
        """What a constant guess scores on the best setting's rows."""
        runs = self.best_first[0].finished.values()
        guesses = [metrics.constant_guess(class_sizes(run, split)) for run in runs]
        return {key: mean_of([guess[key] for guess in guesses]) for key in metrics.METRICS}

    def shortfall(self, setting: Setting) -> float:
        ranking = self.ranking
        return ranking.sign * (ranking.mean(ranking.compared[0]) - ranking.mean(setting))

    @cached_property
    def shortfall_shown(self) -> float:
        """How far behind the best a scale reaches. Hopeless settings would squeeze the others."""
        every = [self.shortfall(setting) for setting in self.ranking.scores]
        compared = [self.shortfall(setting) for setting in self.ranking.compared]
        reach = max(3 * np.median(every), 1.5 * np.percentile(compared, 75), 0.005)
        return float(max(min(reach, max(every)), 1e-4))


def studies(runs: Sequence[StoredRun]) -> list[Study]:
    """One for each set of labelled rows."""
    by_labels = defaultdict(list)
    for run in runs:
        by_labels[run.result.labels_hash].append(run)
    groups = list(by_labels.values())
    found = []
    for data, group in zip(_data_names([group[0] for group in groups]), groups, strict=True):
        settings = group_settings(group)
        ranking = rank(settings)
        found.append(Study(data, name_settings(settings), ranking, judge(ranking)))
    return sorted(found, key=lambda study: study.data)


def _data_names(runs: Sequence[StoredRun]) -> list[str]:
    texts = labels.distinct_texts([{"source": run.config.data.source} for run in runs])
    sources = [text["source"] for text in texts]
    with_labels = [f"{s} ({r.config.data.label})" for s, r in zip(sources, runs, strict=True)]
    for names in (sources, with_labels):
        if len(set(names)) == len(runs):
            return names
    return [f"{s} (hash {r.result.data_hash[:8]})" for s, r in zip(sources, runs, strict=True)]


def mean_score(setting: Setting, split: str, metric: MetricName) -> float | None:
    return mean_of([score(run, split, metric) for run in setting.finished.values()])


def mean_of(values: Sequence[float | None]) -> float | None:
    found = [value for value in values if value is not None]
    return fmean(found) if found else None
