"""Which runs are replicates of one setting, and which setting is best."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from kerasmlp.store import StoredRun


def by_setting(runs: Iterable[StoredRun]) -> list[list[StoredRun]]:
    """The runs grouped so that those of a group differ in their seed alone."""
    groups: dict[tuple[Any, ...], list[StoredRun]] = {}
    for run in runs:
        config, result = run.config.model_dump_json(exclude={"seed"}), run.result
        key = (config, result.data_hash, result.trainer, result.settings.get("variant"))
        groups.setdefault(key, []).append(run)
    return list(groups.values())


def rank_settings(groups: Iterable[list[StoredRun]]) -> list[list[StoredRun]]:
    """Best first, by mean validation accuracy.

    A setting that diverged on any seed does not rank: its other seeds are the lucky ones.
    """
    ranked = []
    for group in groups:
        done = [run for run in group if run.finished and run.result.val_accuracy is not None]
        if done and all(run.result.status != "diverged" for run in group):
            ranked.append(done)
    return sorted(ranked, key=_standing)


def _standing(runs: Sequence[StoredRun]) -> tuple[float, str]:
    # Ties are common on small data, and must not fall by the order in which runs were listed.
    accuracy = fmean(run.result.val_accuracy or 0 for run in runs)
    return -round(accuracy, 12), runs[0].config.model_dump_json(exclude={"seed"})


def best_run(runs: Sequence[StoredRun]) -> StoredRun | None:
    """The best seed of the best setting, by validation accuracy. A lone run needs no ranking.

    None where no run ranks, or where the runs answer different questions.
    """
    if len(runs) == 1:
        return runs[0] if runs[0].finished else None
    if len({run.result.labels_hash for run in runs if run.finished}) > 1:
        return None
    ranked = rank_settings(by_setting(runs))
    return min(ranked[0], key=lambda run: (_standing([run]), run.config.seed)) if ranked else None
