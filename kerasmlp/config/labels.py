"""Settings as people read them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kerasmlp.config.schema import PARAMETERS


def shown(value: Any) -> str:
    """A setting's value as people read it."""
    if isinstance(value, dict):
        return " ".join(f"{key}={shown(item)}" for key, item in value.items() if item) or "none"
    if isinstance(value, list):
        return f"[{' '.join(map(shown, value))}]"
    if isinstance(value, str):
        return Path(value).name if Path(value).is_absolute() else value
    if isinstance(value, float):
        return f"{value:.12g}"
    return "none" if value is None else str(value).lower()


def label(settings: Mapping[str, Any]) -> str:
    """Such as `relu, hinge, lr=0.1, seed=2`: names that explain themselves stand alone."""
    alone = ("variant", "model.activation", "loss.name", "optimizer.name", "trainer")
    short = {"optimizer.learning_rate": "lr", "train.batch_size": "batch"}
    return ", ".join(
        shown(value) if key in alone else f"{short.get(key, key.split('.')[-1])}={shown(value)}"
        for key, value in settings.items()
        if value is not None or key not in PARAMETERS
    )
