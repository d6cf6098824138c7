"""The run folder's format: the names of its files, and what they hold."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from kerasmlp.errors import InputError

FORMAT_VERSION = 2

CONFIG = "config.yaml"
RESULT = "result.json"
HISTORY = "history.csv"
MODEL = "model.keras"
RECIPE = "inputs.json"
DETAILS = "details.json"
HELD_OUT = "held_out.npz"
ONNX_MODEL = "model.onnx"
MISTAKES = "mistakes.npy"
EVENTS = "events.out.tfevents.kerasmlp"

SPLITS = ("train", "val", "test")
HISTORY_COLUMNS = (
    "epoch", "seconds", "loss", "accuracy", "val_loss", "val_accuracy", "test_loss", "test_accuracy"
)  # fmt: skip

Status = Literal["finished", "diverged", "failed", "interrupted"]


class Result(BaseModel):
    """result.json. Scores are those of the saved weights."""

    model_config = ConfigDict(ser_json_inf_nan="null")

    format_version: int = FORMAT_VERSION
    status: Status = "interrupted"
    message: str | None = None
    settings: dict[str, Any] = {}
    train_accuracy: float | None = None
    train_loss: float | None = None
    val_accuracy: float | None = None
    val_loss: float | None = None
    test_accuracy: float | None = None
    test_loss: float | None = None
    train_balanced_accuracy: float | None = None
    val_balanced_accuracy: float | None = None
    test_balanced_accuracy: float | None = None
    # Null where the scores are no probabilities, or the figure has no rows behind it.
    val_auc: float | None = None
    test_auc: float | None = None
    val_f1: float | None = None
    test_f1: float | None = None
    val_log_loss: float | None = None
    test_log_loss: float | None = None
    train_rows_scored: int | None = None  # where the train_ scores are of a sample
    device: str | None = None
    epochs: int = 0
    saved_epoch: int | None = None
    train_seconds: float = 0.0  # of a stacked run: its share of the stack's time
    stack_size: int = 1
    trainer: str = "keras"
    rows: dict[str, int] = {}
    data_hash: str = ""
    labels_hash: str = ""  # equal where only the inputs differ, as under another data.drop
    versions: dict[str, str] = {}
    blend: dict[str, float] = {}  # of an ensemble: each member's folder and its share


class Details(BaseModel):
    """details.json: how the saved weights behave."""

    split: str  # of the confusion matrix and the mistakes
    confusion: list[tuple[int, int, int]]  # true class, predicted class, rows
    mistakes: list[tuple[int, int]]  # true and predicted class of each image in mistakes.npy
    dead_units: list[int]  # per hidden layer: units with one output for all training rows
    never_predicted: list[int]  # classes, on the training rows
    # Per table column: how much the held-out log loss (or error rate) rises when it is shuffled.
    importance: dict[str, float] = {}


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged, or kerasmlp did not write it.") from None


def read_versioned(path: Path) -> dict[str, Any]:
    with reading(path):
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise InputError("a later kerasmlp wrote this. Upgrade to open it.")
        return content
