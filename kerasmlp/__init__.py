"""Train and compare MLP classifiers with Keras.

The names below are imported on first use, so that help and bad input answer without TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kerasmlp import losses
    from kerasmlp.config.schema import Config
    from kerasmlp.errors import InputError, RunError
    from kerasmlp.estimator import MLPClassifier
    from kerasmlp.experiment.api import resume, train
    from kerasmlp.inference.classifier import load
    from kerasmlp.model.factory import build_model
    from kerasmlp.report.api import write_report

__all__ = [
    "Config",
    "InputError",
    "MLPClassifier",
    "RunError",
    "build_model",
    "load",
    "losses",
    "resume",
    "train",
    "write_report",
]

_HOMES = {
    "Config": "config.schema",
    "InputError": "errors",
    "MLPClassifier": "estimator",
    "RunError": "errors",
    "build_model": "model.factory",
    "load": "inference.classifier",
    "resume": "experiment.api",
    "train": "experiment.api",
    "write_report": "report.api",
}


def __getattr__(name: str) -> Any:
    if name == "losses":
        return importlib.import_module("kerasmlp.losses")
    if name not in _HOMES:
        raise AttributeError(f"module 'kerasmlp' has no attribute '{name}'")
    return getattr(importlib.import_module(f"kerasmlp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
