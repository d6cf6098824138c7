"""The tables of a comparison."""

import json
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from kerasmlp import store
from kerasmlp.analysis.statistics import mean_and_margin
from kerasmlp.config import labels
from kerasmlp.errors import listed
from kerasmlp.report.curves import SPLIT_NAMES, curve, epochs_to_converge, late_jitter
from kerasmlp.report.document import Table, decimal
from kerasmlp.report.ranking import Ranking, verdict, with_interval
from kerasmlp.report.settings import Setting, value_order
from kerasmlp.store import StoredRun

WIDEST_PIVOT = 6


def _cell(setting: Setting, field: str) -> str:
    scores = setting.scores(field)
    text = "-"
    if scores and field.endswith("accuracy"):
        text = with_interval(scores)
    elif scores:
        mean, margin = mean_and_margin(scores)
        text = decimal(mean) + ("" if margin is None else f" ± {decimal(margin)}")
    for status in ("diverged", "failed", "interrupted"):
        if count := setting.count(status):
            text = f"{text} ({count} {status})" if scores else status
    return text


def ranking_table(ranking: Ranking) -> Table:
    best = ranking.validation(0)
    rows = []
    for place, setting in enumerate(ranking.compared):
        own, p = ranking.validation(place), ranking.p_values[place]
        behind = [best[seed] - own[seed] for seed in best.keys() & own.keys()]
        rows.append(
            [
                f"{place + 1}. {setting.name}",
                verdict(ranking, place),
                _cell(setting, "val_accuracy"),
                f"{100 * fmean(behind):.2f}" if place and behind else "-",
                "-" if math.isnan(p) else f"{p:.3f}" if p >= 0.001 else "<0.001",
                str(len(own)),
                _cell(setting, "test_accuracy"),
            ]
        )
    header = ["setting", "verdict", "validation", "points behind", "corrected p", "seeds", "test"]
    is_tuned = ranking.compared is not ranking.everything
    return Table("Each setting at its own best learning rate" * is_tuned, header, rows, names=2)


def score_tables(settings: Sequence[Setting]) -> list[Table]:
    fields = {
        f"{split}_{measure}": f"{SPLIT_NAMES[split].capitalize()} {measure}"
        for measure in ("accuracy", "loss")
        for split in store.SPLITS
        if any(setting.scores(f"{split}_{measure}") for setting in settings)
    }
    keys = list(settings[0].values)
    across = next(
        (key for key in reversed(keys) if 1 < len(_values(settings, key)) <= WIDEST_PIVOT), None
    )
    down = [key for key in keys if key != across]
    places: dict[tuple[str, ...], dict[str, Setting]] = {}
    for setting in settings if across else ():
        row = tuple(labels.shown(setting.values[key]) for key in down)
        places.setdefault(row, {})[labels.shown(setting.values[across or ""])] = setting
    columns = _values(settings, across) if across else []
    filled = sum(map(len, places.values()))
    # One key, or keys that form no grid, read better as a single table.
    if not down or filled < len(settings) or 2 * filled <= len(places) * len(columns):
        rows = [
            [setting.name, *(_cell(setting, field) for field in fields)] for setting in settings
        ]
        return [Table("", ["setting", *fields.values()], rows)]
    return [
        Table(
            f"{title}, with a column per {across}",
            [*down, *columns],
            [
                [*row, *(_cell(cells[c], field) if c in cells else "" for c in columns)]
                for row, cells in places.items()
            ],
            names=len(down),
        )
        for field, title in fields.items()
    ]


def _values(settings: Sequence[Setting], key: str) -> list[str]:
    ordered = sorted((setting.values[key] for setting in settings), key=value_order)
    return list(dict.fromkeys(map(labels.shown, ordered)))


def behaviour_table(settings: Sequence[Setting], split: str) -> Table:
    def gap(run: StoredRun) -> float | None:
        train, test = run.result.train_accuracy, run.result.test_accuracy
        return None if train is None or test is None else train - test

    def dead_share(run: StoredRun) -> float | None:
        units = sum(run.config.model.hidden)
        return sum(run.details.dead_units) / units if units else None

    def mean(setting: Setting, measure: Callable[[StoredRun], float | None], scale: int = 1) -> str:
        found = [value for value in map(measure, setting.finished) if value is not None]
        return f"{scale * fmean(found):.{1 if scale == 1 else 2}f}" if found else "-"

    rows = []
    for setting in settings:
        never = {
            run.recipe.classes[index]: None
            for run in setting.finished
            for index in run.details.never_predicted
        }
        sizes = sorted({run.result.stack_size for run in setting.finished})
        timed = "alone" if sizes == [1] else f"share of a stack of {'/'.join(map(str, sizes))}"
        rows.append(
            [
                setting.name,
                mean(setting, lambda run: epochs_to_converge(*curve(run, split, "accuracy"))),
                mean(setting, lambda run: late_jitter(curve(run, split, "accuracy")[1]), 100),
                mean(setting, gap, 100),
                mean(setting, dead_share, 100),
                listed(never, most=4) or "-",
                mean(setting, lambda run: run.result.train_seconds),
                timed if sizes else "-",
            ]
        )
    header = ["setting", "epochs to converge", "late jitter", "train-test gap", "dead units, %"]
    return Table("", [*header, "never predicted", "seconds", "timed as"], rows)


def results_csv(settings: Sequence[Setting], folder: Path) -> str:
    """A row per run, with its path from `folder`."""
    scores = [f"{split}_{measure}" for split in store.SPLITS for measure in ("accuracy", "loss")]
    balanced = [f"{split}_balanced_accuracy" for split in store.SPLITS]
    fields = ["status", *scores, *balanced, "epochs", "train_seconds", "stack_size", "data_hash"]
    keys = [key for key in settings[0].values if key not in fields]
    rows = [
        [
            os.path.relpath(run.folder, folder),
            *(_csv_value(setting.values[key]) for key in keys),
            run.config.seed,
            *(getattr(run.result, field) for field in fields),
        ]
        for setting in settings
        for run in setting.runs + setting.repeats
    ]
    return store.to_csv([["run", *keys, "seed", *fields], *rows])


def _csv_value(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict | bool) else value
