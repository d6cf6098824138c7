"""Which setting is best, and what the data can and cannot say about it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kerasmlp.analysis.ranking import rank_settings
from kerasmlp.analysis.statistics import LEVEL, adjusted_p_values, mean_and_margin
from kerasmlp.errors import listed
from kerasmlp.report.settings import Setting

RATE = "optimizer.learning_rate"


@dataclass
class Ranking:
    everything: list[Setting]  # best first, by mean validation accuracy
    compared: list[Setting]  # the same; where the rate is swept, each at its own best rate
    p_values: list[float]  # of each compared setting against the first; NaN if untestable

    def validation(self, place: int) -> dict[int, float]:
        return _by_seed(self.compared[place])


def _by_seed(setting: Setting) -> dict[int, float]:
    return {run.config.seed: run.result.val_accuracy or 0 for run in setting.finished}


def rank(settings: Sequence[Setting]) -> Ranking:
    owner = {id(run): setting for setting in settings for run in setting.runs}
    groups = rank_settings(setting.runs for setting in settings)
    everything = [owner[id(group[0])] for group in groups]
    at_best_rate: dict[str, Setting] = {}
    for setting in everything:
        at_best_rate.setdefault(repr({**setting.values, RATE: None}), setting)
    is_tuned = 1 < len(at_best_rate) < len(everything)
    compared = list(at_best_rate.values()) if is_tuned else everything
    if not compared:
        return Ranking([], [], [])
    resolution = 1 / min(setting.finished[0].result.rows["val"] for setting in compared)
    p_values = adjusted_p_values([*map(_by_seed, compared)], resolution)[0]
    return Ranking(everything, compared, p_values.tolist())


def verdict(ranking: Ranking, place: int) -> str:
    p = ranking.p_values[place]
    if place == 0:
        return "highest"
    if math.isnan(p):
        return "too few seeds"
    best, own = ranking.validation(0), ranking.validation(place)
    trails = sum(best[seed] - own[seed] for seed in best.keys() & own.keys()) > 0
    return "worse" if p < LEVEL and trails else "cannot tell apart"


def with_interval(scores: Sequence[float]) -> str:
    mean, margin = mean_and_margin(scores)
    return f"{mean:.2%}" + ("" if margin is None else f" ± {100 * margin:.2f}")


def conclusion(settings: Sequence[Setting], ranking: Ranking) -> str:
    sentences = [_finding(settings, ranking)]
    if diverged := [setting for setting in settings if setting.count("diverged")]:
        sentences.append(f"Not ranked, because a run diverged: {_names(diverged)}.")
    if unfinished := sum(s.count("failed") + s.count("interrupted") for s in settings):
        sentences.append(f"Runs that failed or were interrupted, and are left out: {unfinished}.")
    return " ".join(sentences)


def _finding(settings: Sequence[Setting], ranking: Ranking) -> str:
    if not ranking.compared:
        if not any(setting.finished and not setting.count("diverged") for setting in settings):
            return "No setting finished on all of its seeds, so none can be named best."
        one_seed = all(len(setting.runs) == 1 for setting in settings)
        return (
            "No setting can be named best: there are no validation rows, and choosing by test "
            "scores would spoil them as a test. "
            + "With one seed, any difference may also be chance. " * one_seed
            + "To rank the settings, set data.validation and sweep several seeds."
        )
    best, *others = ranking.compared
    scores = best.scores("val_accuracy")
    figure = with_interval(scores) + (f" over {len(scores)} seeds" if len(scores) > 1 else "")
    if not others:
        return f"{best.name} has a validation accuracy of {figure}, and no other to compare with."
    first = f"The highest validation accuracy is that of {best.name}: {figure}."
    verdicts = [verdict(ranking, place) for place in range(1, len(ranking.compared))]
    if set(verdicts) == {"too few seeds"}:
        return (
            f"{first} With one seed in common it cannot be concluded that it is better than any "
            "other, since the differences may be chance: sweep several seeds."
        )
    close = [setting for setting, said in zip(others, verdicts, strict=True) if said != "worse"]
    rates = ", each at its own best learning rate" * (ranking.compared is not ranking.everything)
    if not close:
        rest = _names(others) if len(others) == 1 else f"all {len(others)} other settings"
        return f"{first} It is better than {rest}{rates}."
    if len(close) == len(others):
        return f"{first} The data cannot tell it apart from any other setting{rates}."
    return (
        f"{first} It is better than {len(others) - len(close)} of the {len(others)} other "
        f"settings{rates}, but the data cannot tell it apart from {_names(close)}."
    )


def _names(settings: Sequence[Setting]) -> str:
    return listed((f"({setting.name})" for setting in settings), most=3)
