"""Defaults that depend on the data or on another setting."""

import math

from kerasmlp.config.schema import Config
from kerasmlp.config.settings import Settings, is_named_source, overridden, validate
from kerasmlp.config.values import MEMORY

_SGD_ONLY = ("optimizer.momentum", "optimizer.nesterov")


def resolve(given: Settings, *, rows: int, pixels: bool) -> Config:
    """The full config for `rows` labelled rows, which are 0-255 `pixels` or other numbers."""
    source = given.get("data.source", "mnist")
    defaults: Settings = {"data.scale": "unit" if pixels else "standard"}
    if source == MEMORY or not is_named_source(source):
        defaults |= _own_data_recipe(rows)
        if any(given.get(key) for key in _SGD_ONLY):
            defaults["optimizer.name"] = "sgd"
    optimizer = validate(overridden(defaults, given)).optimizer.name
    if optimizer != "sgd":
        defaults["optimizer.learning_rate"] = 0.002 if pixels else 0.008
    if optimizer == "adamw":
        defaults["optimizer.weight_decay"] = 0.01
    return validate(overridden(defaults, given))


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
