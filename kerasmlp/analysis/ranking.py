"""Which runs are replicates of one setting, and which setting scores highest."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from kerasmlp.analysis import metrics
from kerasmlp.analysis.run_scores import score, wanted_metrics
from kerasmlp.config.schema import Config, MetricName
from kerasmlp.store import StoredRun

RATE = "optimizer.learning_rate"
REPLICATE_KEYS = ("seed", "data.fold", "data.test_seed")

# The metric is among them because it changes no weight.
_NO_PART_OF_A_SETTING: Any = {
    "seed": True,
    "data": {"fold", "test_seed"},
    "optimizer": {"learning_rate"},
    "train": {"metric"},
}


class Replicate(NamedTuple):
    """The draws that a run was given. Runs are compared where these are equal."""

    seed: int
    fold: int
    test_seed: int


@dataclass(eq=False)
class Setting:
    family: str  # equal for settings that differ in their learning rate alone
    rate: float
    runs: dict[Replicate, StoredRun]
    repeats: list[StoredRun]  # of a replicate that is there already, and so no new evidence

    @cached_property
    def finished(self) -> dict[Replicate, StoredRun]:
        return {replicate: run for replicate, run in self.runs.items() if run.finished}

    @property
    def first(self) -> StoredRun:
        return next(iter((self.finished or self.runs).values()))

    def count(self, status: str) -> int:
        return sum(run.result.status == status for run in self.runs.values())


@dataclass
class Ranking:
    metric: MetricName
    scores: dict[Setting, dict[Replicate, float]]  # of the settings that rank, best first
    rates: dict[str, list[Setting]]  # per family: those that rank or diverged, by rate
    compared: list[Setting]  # best first
    is_tuned: bool  # whether each family is compared at its own best rate alone

    @property
    def sign(self) -> int:
        return 1 if metrics.higher_is_better(self.metric) else -1

    def mean(self, setting: Setting) -> float:
        return fmean(self.scores[setting].values())

    @property
    def best_run(self) -> StoredRun | None:
        if not self.compared:
            return None
        best = self.compared[0]
        scores = self.scores[best]
        return best.runs[max(scores, key=lambda replicate: self.sign * scores[replicate])]


def best_run(runs: Sequence[StoredRun]) -> StoredRun | None:
    """The best replicate of the best setting, on validation rows. A lone run needs no ranking.

    None where no run ranks, or where the runs answer different questions.
    """
    if len(runs) == 1:
        return runs[0] if runs[0].finished else None
    if len({run.result.labels_hash for run in runs if run.finished}) > 1:
        return None
    return rank(group_settings(runs)).best_run


def replicate_of(config: Config) -> Replicate:
    return Replicate(config.seed, config.data.fold or 0, config.data.test_seed)


def group_settings(runs: Iterable[StoredRun]) -> list[Setting]:
    groups = defaultdict(list)
    for run in runs:
        config, result = run.config.model_dump_json(exclude=_NO_PART_OF_A_SETTING), run.result
        variant = result.settings.get("variant")
        family = f"{config} {result.data_hash} {result.trainer} {variant} {result.blend}"
        groups[family, run.config.optimizer.learning_rate].append(run)
    settings = []
    for (family, rate), group in groups.items():
        # Of two runs of one replicate, a finished one comes last, and so stays.
        by_end = sorted(group, key=lambda run: run.finished)
        kept = {replicate_of(run.config): run for run in by_end}
        repeats = [run for run in group if kept[replicate_of(run.config)] is not run]
        settings.append(Setting(family, float(rate), dict(sorted(kept.items())), repeats))
    return settings


def rank(settings: Sequence[Setting]) -> Ranking:
    """A setting that diverged on any replicate does not rank: its others are the lucky ones."""
    sound = [
        setting
        for setting in settings
        if setting.finished
        and not setting.count("diverged")
        and all(run.result.val_accuracy is not None for run in setting.finished.values())
    ]
    metric, scores = _validation_scores(sound)
    scores = {setting: scores[setting] for setting in _best_first(scores, metric)}

    rates = defaultdict(list)
    for setting in sorted(settings, key=lambda setting: setting.rate):
        if setting in scores or setting.count("diverged"):
            rates[setting.family].append(setting)
    # A rate that was given up early shows where the best is not, but is no candidate.
    most = {name: max(len(scores.get(s, ())) for s in family) for name, family in rates.items()}
    candidates = [setting for setting in scores if len(scores[setting]) == most[setting.family]]
    at_best_rate: dict[str, Setting] = {}
    for setting in candidates:
        at_best_rate.setdefault(setting.family, setting)
    # Among the draws of a search, two may differ in their rate alone by chance.
    several = sum(len(rates[family]) > 1 for family in at_best_rate)
    is_tuned = 1 < len(at_best_rate) <= 2 * several
    compared = list(at_best_rate.values()) if is_tuned else candidates
    return Ranking(metric, scores, dict(rates), compared, is_tuned)


def _validation_scores(
    settings: Sequence[Setting],
) -> tuple[MetricName, dict[Setting, dict[Replicate, float]]]:
    runs = [run for setting in settings for run in setting.finished.values()]
    for metric in wanted_metrics(runs):
        scores: dict[Setting, Any] = {
            setting: {key: score(run, "val", metric) for key, run in setting.finished.items()}
            for setting in settings
        }
        if all(None not in found.values() for found in scores.values()):
            break
    return metric, scores


def _best_first(scores: dict[Setting, dict[Replicate, float]], metric: MetricName) -> list[Setting]:
    """By mean score, less what a setting gains by having missed a hard replicate."""
    most = max(map(len, scores.values()), default=0)
    by_replicate = defaultdict(list)
    for found in scores.values():
        if len(found) == most:
            mean = fmean(found.values())
            for replicate, value in found.items():
                by_replicate[replicate].append(value - mean)
    ease = {replicate: fmean(values) for replicate, values in by_replicate.items()}
    sign = 1 if metrics.higher_is_better(metric) else -1

    def standing(setting: Setting) -> tuple[float, str, float]:
        mean = fmean(value - ease.get(key, 0) for key, value in scores[setting].items())
        # Ties are common on small data, and must not fall by the order in which runs were listed.
        return -sign * round(mean, 12), setting.family, setting.rate

    return sorted(scores, key=standing)
