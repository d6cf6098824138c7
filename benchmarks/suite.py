"""The no-config recipe on real tables, beside CatBoost and RealMLP.

SUITE names a folder of NAME.train.csv.gz and NAME.test.csv.gz files with the column `label`.
Every side starts from DataFrames in a warm process, so imports count for none.
"""

import os
import time
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
import pandas as pd

import kerasmlp
from benchmarks.common import command, scratch, trained
from benchmarks.tables import ask_peer


def _ours(train: Path, test: Path) -> dict[str, Any]:
    frames = {"data": pd.read_csv(train), "test_data": pd.read_csv(test)}
    started = time.perf_counter()
    with trained(None, label="label", **frames) as experiment:
        seconds, result = time.perf_counter() - started, experiment.result
    return {"log loss": result.test_log_loss, "accuracy": result.test_accuracy, "s": seconds}


def measure(peers: tuple[str, ...] = ("guess", "CatBoost", "RealMLP")) -> dict[str, Any]:
    trains = sorted(Path(os.environ["SUITE"]).glob("*.train.csv.gz"))
    tables = {
        path.name.split(".")[0]: (path, path.with_name(path.name.replace("train", "test")))
        for path in trains
    }
    x = np.random.default_rng(0).normal(size=(50, 2))
    with trained({"model.hidden": [2]}, data=(x, x[:, 0] > 0)):
        pass  # imports everything
    sides = {"kerasmlp": {name: _ours(*files) for name, files in tables.items()}}
    for peer in peers:
        sides[peer] = {name: ask_peer("suite", peer, *files) for name, files in tables.items()}
    found: dict[str, Any] = {
        name: {side: {k: round(v, 4) for k, v in own[name].items()} for side, own in sides.items()}
        for name in tables
    }
    for side, own in sides.items():
        ratios = [own[name]["log loss"] / sides["CatBoost"][name]["log loss"] for name in tables]
        found[side] = {
            "log loss over CatBoost's": round(geometric_mean(ratios), 3),
            "accuracy": round(100 * fmean(row["accuracy"] for row in own.values()), 2),
            "seconds": round(sum(row["s"] for row in own.values()), 1),
        }
    return found


def sizes() -> dict[str, Any]:
    """Whole commands on Adult (in the folder TABLES), on 100 rows and on 5,000 columns."""
    found = {}
    with scratch() as folder:
        adult = [Path(os.environ["TABLES"], f"adult.{part}.csv.gz") for part in ("train", "test")]
        cases = {"Adult": (adult, pd.read_csv(adult[0], nrows=1).columns[-1])}
        for rows, columns in ((100, 10), (1000, 5000)):
            files = [folder / f"{columns}.{part}.csv" for part in ("train", "test")]
            _write_sparse_signal(files, rows, columns)
            cases[f"{rows} rows of {columns} columns"] = files, "label"
        for name, ((train, test), label) in cases.items():
            flags = ("train", "--data", train, "--label", label, "--set", f"data.test={test}")
            found[name] = {}
            for side, more in (("no config", ()), ("one network", ("--layer", 1))):
                cost = command(*flags, *more, "--out", folder / name / side)
                result = kerasmlp.load(folder / name / side).run.result
                scores = {"log loss": result.test_log_loss, "accuracy": result.test_accuracy}
                found[name][side] = cost._asdict() | {k: round(v, 4) for k, v in scores.items()}
    return found


def _write_sparse_signal(files: list[Path], rows: int, columns: int) -> None:
    """Two even classes, of which the first four columns tell something, and the rest nothing."""
    random = np.random.default_rng(0)
    for path, count in zip(files, (rows, 1000), strict=True):
        frame = pd.DataFrame(random.normal(size=(count, columns)).round(3)).add_prefix("f")
        odds = frame.iloc[:, :4].sum(axis=1) * 1.5
        frame.assign(label=odds + random.logistic(size=count) > 0).to_csv(path, index=False)
