"""The run folder: what every trainer writes and every report and prediction reads."""

import csv
import io
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from kerasmlp.config.files import read_config
from kerasmlp.config.schema import PARAMETERS, Config
from kerasmlp.config.settings import flatten, validate
from kerasmlp.data.recipe import Recipe
from kerasmlp.errors import InputError
from kerasmlp.system import write_whole

FORMAT_VERSION = 1

CONFIG = "config.yaml"
RESULT = "result.json"
HISTORY = "history.csv"
MODEL = "model.keras"
RECIPE = "inputs.json"
DETAILS = "details.json"
MISTAKES = "mistakes.npy"
EVENTS = "events.out.tfevents.kerasmlp"

SPLITS = ("train", "val", "test")
HISTORY_COLUMNS = (
    "epoch", "seconds", "loss", "accuracy", "val_loss", "val_accuracy", "test_loss", "test_accuracy"
)  # fmt: skip

Status = Literal["finished", "diverged", "failed", "interrupted"]
Epoch = dict[str, Any]  # a row of the history; None where a split was not evaluated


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
    epochs: int = 0
    saved_epoch: int | None = None
    train_seconds: float = 0.0  # of a stacked run: its share of the stack's time
    stack_size: int = 1
    trainer: str = "keras"
    rows: dict[str, int] = {}
    data_hash: str = ""
    labels_hash: str = ""  # equal where only the inputs differ, as under another data.drop
    versions: dict[str, str] = {}


class Details(BaseModel):
    """details.json: how the saved weights behave."""

    split: str  # of the confusion matrix and the mistakes
    confusion: list[tuple[int, int, int]]  # true class, predicted class, rows
    mistakes: list[tuple[int, int]]  # true and predicted class of each image in mistakes.npy
    dead_units: list[int]  # per hidden layer: units with one output for all training rows
    never_predicted: list[int]  # classes, on the training rows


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


class StoredRun:
    """A run folder, read on demand."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        content = read_versioned(folder / RESULT)
        with reading(folder / RESULT):
            self.result = Result.model_validate(content)

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    def __repr__(self) -> str:
        return f"StoredRun({str(self.folder)!r}, {self.result.status})"

    @property
    def finished(self) -> bool:
        return self.result.status == "finished"

    @cached_property
    def config(self) -> Config:
        with reading(self.folder / CONFIG) as path:
            return validate(flatten(read_config(path)))

    @cached_property
    def recipe(self) -> Recipe:
        with reading(self.folder / RECIPE) as path:
            return Recipe.model_validate_json(path.read_bytes())

    @cached_property
    def details(self) -> Details:
        with reading(self.folder / DETAILS) as path:
            return Details.model_validate_json(path.read_bytes())

    @cached_property
    def history(self) -> list[Epoch]:
        if not self.finished and not (self.folder / HISTORY).exists():
            return []
        with reading(self.folder / HISTORY) as path:
            rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
            return [
                {key: float(row[key]) if row[key] else None for key in HISTORY_COLUMNS}
                | {"epoch": int(row["epoch"])}
                for row in rows
            ]


def find_runs(folder: str | os.PathLike[str]) -> list[StoredRun]:
    """The run in a folder, the runs of a sweep, or those of a folder such as logs/."""
    path = Path(folder)
    if (path / RESULT).is_file():
        return [StoredRun(path)]
    results = [*path.glob(f"*/{RESULT}"), *path.glob(f"runs/*/{RESULT}")]
    results += path.glob(f"*/runs/*/{RESULT}")
    if not results:
        problem = f"holds no run (no {RESULT})" if path.is_dir() else "is not a run folder"
        raise InputError(f"{path} {problem}. Give the folder that training printed.")
    return [StoredRun(result.parent) for result in sorted(results)]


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


def write_json(path: Path, content: BaseModel) -> None:
    write_whole(path, content.model_dump_json(indent=1) + "\n")


def write_history(folder: Path, history: Sequence[Epoch]) -> None:
    rows = ([row.get(column) for column in HISTORY_COLUMNS] for row in history)
    write_whole(folder / HISTORY, to_csv([HISTORY_COLUMNS, *rows]))


def to_csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_cell, row) for row in rows)
    return text.getvalue()


def spreadsheet_cell(value: Any) -> Any:
    """Keep text that a spreadsheet would run as a formula as text."""
    if not isinstance(value, str):
        return value
    value = value.replace("\r", "\n")
    if not value.lstrip().startswith(("=", "+", "-", "@")):
        return value
    try:
        return value if math.isfinite(float(value)) else "'" + value
    except ValueError:
        return "'" + value
