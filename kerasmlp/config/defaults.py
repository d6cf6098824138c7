"""Defaults that depend on the data or on another setting."""

import math

from kerasmlp.config.parts import LivePart
from kerasmlp.config.schema import Config
from kerasmlp.config.settings import Settings, is_named_source, overridden, validate
from kerasmlp.config.values import MEMORY
from kerasmlp.errors import InputError

_SGD_ONLY = ("optimizer.momentum", "optimizer.nesterov")


# Rules whose steps are of another size than Adam's.
_RATES = {"adadelta": 1.0, "adagrad": 0.05, "ftrl": 0.1, "lion": 0.0005, "rmsprop": 0.002}


def is_own_data(source: str) -> bool:
    return source == MEMORY or not is_named_source(source)


def resolve(given: Settings, *, rows: int, pixels: bool, columns: int = 1) -> Config:
    """The full config for `rows` labelled rows, which are 0-255 `pixels` or other numbers."""
    defaults: Settings = {}
    if is_own_data(given.get("data.source", "mnist")):
        defaults |= _own_data_recipe(rows)
        if any(given.get(key) for key in _SGD_ONLY):
            defaults["optimizer.name"] = "sgd"
        if given.get("model.factory"):
            defaults = {key: value for key, value in defaults.items() if "model." not in key}
    optimizer = validate(overridden(defaults, given)).optimizer.name
    if (
        isinstance(optimizer, LivePart)
        and hasattr(optimizer.value, "iterations")
        and not callable(optimizer.value)
    ):
        defaults["optimizer.learning_rate"] = _rate_of(optimizer)
    elif optimizer != "sgd":
        defaults["optimizer.learning_rate"] = _RATES.get(optimizer, 0.002 if pixels else 0.008)
    if optimizer == "muon_adamw":
        defaults |= _muon_schedule(rows, columns)
    if optimizer == "adamw":
        defaults["optimizer.weight_decay"] = 0.01
    return validate(overridden(defaults, given))


def _rate_of(optimizer: LivePart) -> float:
    rate = optimizer.value.get_config().get("learning_rate", 0.002)
    if not isinstance(rate, float):
        raise InputError("The optimizer has a schedule of its own. Use optimizer.schedule instead.")
    return float(f"{rate:.6g}")  # as it was typed, not as float32 holds it


def _own_data_recipe(rows: int) -> Settings:
    """One recipe for any table or picture folder. More rows get larger batches, fewer epochs."""
    batch_size = min(512, max(32, 2 ** round(math.log2(rows / 32))))
    epochs = min(25, max(10, round(10_000 * batch_size / rows)))
    return {
        "model.hidden": [128, 128],
        "model.init": "torch",
        # Dropout steadies small data, and only slows the learning of large data.
        "model.dropout": 0.2 if rows < 100_000 else 0,
        "optimizer.name": "adamw",
        "optimizer.schedule": "one_cycle",
        "train.batch_size": batch_size,
        "train.epochs": max(epochs, min(100, 8000 // rows)),
    }


def _muon_schedule(rows: int, columns: int) -> Settings:
    """A step of Muon is dear and gains much, so it takes few steps on large batches."""
    batch_size = min(max(32, rows // 25), max(256, min(2048, rows // 128)))
    # A step's cost grows with the columns whatever the batch, so wide tables take fewer steps.
    batch_size = max(batch_size, min(batch_size * columns // 500, rows // 5))
    return {
        # Many rows steady a network by themselves.
        "optimizer.weight_decay": round(min(1.1, 33_000 / rows), 3),
        "train.batch_size": batch_size,
        "train.epochs": min(24, max(3, round(600_000 / rows))),
    }
