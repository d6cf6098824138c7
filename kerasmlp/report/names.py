"""Runs grouped into settings, and named by the keys that tell them apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kerasmlp.analysis.ranking import by_setting
from kerasmlp.config import labels
from kerasmlp.config.schema import PARAMETERS
from kerasmlp.config.settings import flatten
from kerasmlp.data.source import natural_key
from kerasmlp.store import StoredRun


@dataclass(eq=False)
class Setting:
    values: dict[str, Any]
    runs: list[StoredRun]  # one per seed
    repeats: list[StoredRun]  # of a seed that is there already, and so no new evidence

    @property
    def name(self) -> str:
        return labels.label(self.values) or "The setting"

    @property
    def finished(self) -> list[StoredRun]:
        return [run for run in self.runs if run.finished]

    def scores(self, field: str) -> list[float]:
        found = (getattr(run.result, field) for run in self.finished)
        return [score for score in found if score is not None]

    def count(self, status: str) -> int:
        return sum(run.result.status == status for run in self.runs)


def group_settings(stored: Sequence[StoredRun]) -> list[Setting]:
    groups = by_setting(stored)
    facts = [_facts(group[0]) for group in groups]
    swept = [key for group in groups for key in group[0].result.settings if key != "seed"]
    keys = list(dict.fromkeys(swept))

    def distinct(among: Sequence[str]) -> int:
        return len({repr([fact.get(key) for key in among]) for fact in facts})

    # Runs from separate commands differ in keys that no sweep names.
    if distinct(keys) < len(groups):
        others = dict.fromkeys(key for fact in facts for key in fact)
        keys += [k for k in others if k not in keys and _varies(k, facts) and k != "data_hash"]
    if distinct(keys) < len(groups):
        keys.append("data_hash")
    settings = []
    for fact, group in zip(facts, groups, strict=True):
        by_seed = {run.config.seed: run for run in sorted(group, key=lambda run: run.finished)}
        kept = [by_seed[seed] for seed in sorted(by_seed)]
        repeats = [run for run in group if run not in kept]
        settings.append(Setting({key: fact.get(key) for key in keys}, kept, repeats))
    return sorted(settings, key=lambda setting: [*map(value_order, setting.values.values())])


def value_order(value: Any) -> Any:
    is_number = isinstance(value, int | float)
    return [(value, "")] if is_number else natural_key(labels.shown(value))


def _facts(run: StoredRun) -> dict[str, Any]:
    facts = flatten(run.config.resolved())
    del facts["seed"]
    facts |= {"trainer": run.result.trainer, "data_hash": run.result.data_hash[:8]}
    return facts | {key: value for key, value in run.result.settings.items() if key != "seed"}


def _varies(key: str, facts: Sequence[dict[str, Any]]) -> bool:
    # A margin that only the hinge runs have does not vary.
    return len({repr(fact.get(key)) for fact in facts if key in fact or key not in PARAMETERS}) > 1
