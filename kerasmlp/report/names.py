"""Settings named by the keys that tell them apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kerasmlp.analysis.ranking import RATE, REPLICATE_KEYS, Setting
from kerasmlp.config import labels
from kerasmlp.config.schema import PARAMETERS
from kerasmlp.config.settings import flatten
from kerasmlp.data.source import natural_key
from kerasmlp.store import StoredRun

_NO_NAMES = (*REPLICATE_KEYS, "train.metric")


@dataclass
class Name:
    values: dict[str, Any]
    texts: dict[str, str]

    def __str__(self) -> str:
        return labels.joined(self.texts) or "the setting"

    @property
    def without_rate(self) -> str:
        return labels.joined({key: text for key, text in self.texts.items() if key != RATE})


def name_settings(settings: Sequence[Setting]) -> dict[Setting, Name]:
    """In the order of their values."""
    facts = [_facts(setting.first) for setting in settings]
    swept = dict.fromkeys(key for setting in settings for key in setting.first.result.settings)
    keys = [key for key in swept if _varies(key, facts)]

    def distinct() -> int:
        return len({repr([fact.get(key) for key in keys]) for fact in facts})

    # Runs from separate commands differ in keys that no sweep names.
    if distinct() < len(settings):
        others = dict.fromkeys(key for fact in facts for key in fact)
        keys += [k for k in others if k not in keys and k != "data_hash" and _varies(k, facts)]
    if distinct() < len(settings):
        keys.append("data_hash")
    values = [{key: fact.get(key) for key in keys} for fact in facts]
    names = zip(settings, map(Name, values, labels.distinct_texts(values)), strict=True)
    return dict(sorted(names, key=lambda item: [*map(value_order, item[1].values.values())]))


def value_order(value: Any) -> Any:
    is_number = isinstance(value, int | float)
    return [(value, "")] if is_number else natural_key(labels.shown(value))


def _facts(run: StoredRun) -> dict[str, Any]:
    facts = flatten(run.config.resolved())
    facts |= {"trainer": run.result.trainer, "data_hash": run.result.data_hash[:8]}
    facts["blend"] = len(run.result.blend) or None
    facts |= run.result.settings | {RATE: run.config.optimizer.learning_rate}
    return {key: value for key, value in facts.items() if key not in _NO_NAMES}


def _varies(key: str, facts: Sequence[dict[str, Any]]) -> bool:
    # A margin that only the hinge runs have does not vary.
    found = [fact.get(key) for fact in facts]
    return len({repr(value) for value in found if value is not None or key not in PARAMETERS}) > 1
