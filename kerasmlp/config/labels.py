"""Settings as people read them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kerasmlp.config.schema import PARAMETERS

_OWN_PART = re.compile(r"(?!tfds:)(?:.*\.py|<memory>|[A-Za-z_][\w.]*):([A-Za-z_][\w.]*)")
_SELF_EXPLAINING = ("variant", "model.activation", "loss.name", "optimizer.name", "trainer")
_SHORT_KEYS = {
    "optimizer.learning_rate": "lr",
    "train.batch_size": "batch",
    "loss.args": "loss.args",
    "optimizer.args": "optimizer.args",
}


def shown(value: Any, detail: int = 0) -> str:
    """A setting's value as people read it. More `detail` keeps more digits, or more of a path."""
    if isinstance(value, dict):
        return " ".join(f"{key}={shown(item, detail)}" for key, item in value.items()) or "none"
    if isinstance(value, list | tuple):
        return f"[{' '.join(shown(item, detail) for item in value)}]"
    if isinstance(value, float):
        return f"{value:.{4 + detail}g}"
    if not isinstance(value, str):
        return "none" if value is None else str(value).lower()
    if part := _OWN_PART.fullmatch(value):
        if not detail:
            return part[1]
        detail -= 1
    path = Path(value)
    return Path(*path.parts[-1 - detail :]).as_posix() if path.is_absolute() else value


def short_key(key: str) -> str:
    return _SHORT_KEYS.get(key, key.split(".")[-1])


def label(settings: Mapping[str, Any]) -> str:
    """Such as `relu, hinge, lr=0.1, seed=2`: names that explain themselves stand alone."""
    return distinct_labels([settings])[0]


def distinct_labels(all_settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """A label for each, in which values that differ read differently: `v1/a.csv`, `v2/a.csv`."""
    return [joined(texts) for texts in distinct_texts(all_settings)]


def distinct_texts(all_settings: Sequence[Mapping[str, Any]]) -> list[dict[str, str]]:
    """Each setting's values as text, with just enough detail to tell them apart."""
    details = {}
    for key in {key for settings in all_settings for key in settings}:
        values = {repr(settings.get(key)): settings.get(key) for settings in all_settings}.values()
        counts = [len({shown(value, detail) for value in values}) for detail in range(14)]
        details[key] = counts.index(max(counts))
    return [
        {
            key: _text(key, value, details[key])
            for key, value in settings.items()
            if value is not None or key not in PARAMETERS
        }
        for settings in all_settings
    ]


def _text(key: str, value: Any, detail: int) -> str:
    if key == "variant" and isinstance(value, str):
        return value
    if key == "data.augment" and value:
        value = {name: amount for name, amount in value.items() if amount}
    return shown(value, detail)


def joined(texts: Mapping[str, str]) -> str:
    return ", ".join(
        text if key in _SELF_EXPLAINING else f"{short_key(key)}={text}"
        for key, text in texts.items()
    )
