"""Searches beside what they replace, as whole commands.

One part alone: python -m benchmarks.search rates|trials
"""

import csv
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import command, peers_python, process, scratch
from kerasmlp.analysis.ranking import RATE, group_settings, rank
from kerasmlp.analysis.verdicts import judge
from kerasmlp.store import find_runs

SEVEN_RATES = f"sweep.{RATE}=[0.003, 0.01, 0.03, 0.1, 0.3, 1, 3]"
SEARCH = {
    "seed": 0,
    "data.validation": 0.2,
    "data.scale": "standard",
    "model.hidden": [128, 64],
    "model.init": "glorot",
    "model.dropout": 0,
    "optimizer.name": "adam",
    "optimizer.schedule": "constant",
    "train.batch_size": 200,
    "train.epochs": 30,
    "train.early_stopping": None,
    "train.metric": "accuracy",
}
RANGES = {
    RATE: {"low": 1e-4, "high": 0.1, "log": True},
    "optimizer.weight_decay": {"low": 1e-6, "high": 0.01, "log": True},
}


def measure() -> dict[str, Any]:
    return rates() | trials()


def rates(*flags: object) -> dict[str, Any]:
    """compare.yaml beside the full grid. `flags` go to both commands."""
    with scratch() as folder:
        compare = ("train", "--config", "compare", *flags)
        searched = command(*compare, "--out", folder / "auto")
        # The grid's highest rates diverge, for which a sweep exits with 1.
        full = command(*compare, "--set", SEVEN_RATES, "--out", folder / "grid", status=1)
        auto, grid = _answer(folder / "auto"), _answer(folder / "grid")
        runs = [len(find_runs(folder / name)) for name in ("auto", "grid")]
    shared = auto.keys() & grid.keys()
    return {
        "learning_rate: auto": searched._asdict() | {"runs": runs[0]},
        "seven rates": full._asdict() | {"runs": runs[1]},
        "share of the grid's time": round(searched.seconds / full.seconds, 2),
        "same best setting": next(iter(auto)) == next(iter(grid)),
        "settings": len(grid),
        "with the same rate": sum(auto[key]["rate"] == grid[key]["rate"] for key in shared),
        "with the same verdict": sum(auto[k]["verdict"] == grid[k]["verdict"] for k in shared),
        "largest shortfall": round(max(grid[k]["score"] - auto[k]["score"] for k in shared), 4),
        "answer of auto": auto,
        "answer of the grid": grid,
    }


def _answer(folder: Path) -> dict[str, dict[str, Any]]:
    """Each activation and loss at its own rate, best first."""
    ranking, answer = rank(group_settings(find_runs(folder))), {}
    for verdict in judge(ranking):
        setting, config = verdict.setting, verdict.setting.first.config
        answer[f"{config.model.activation}, {config.loss.name}"] = {
            "rate": setting.rate,
            "score": round(ranking.mean(setting), 4),
            "verdict": verdict.word,
        }
    return answer


def trials(rows: int = 10_000, count: int = 40, seed: int = 0) -> dict[str, Any]:
    """The same network, ranges and number of trials for all, and test rows that none has seen."""
    with scratch() as folder:
        _write_table(folder, rows)
        config = SEARCH | {"seed": seed, "sweep": RANGES | {"trials": count}}
        (folder / "search.json").write_text(json.dumps(config))
        data = ("--data", folder / "train.csv", "--set", f"data.test={folder / 'test.csv'}")
        cost = command("train", "--config", folder / "search.json", *data, "--out", folder / "out")
        best = rank(group_settings(find_runs(folder / "out"))).best_run
        assert best, "a search ranks its runs"
        found: dict[str, Any] = {
            "kerasmlp": cost._asdict() | {"test accuracy": best.result.test_accuracy}
        }
        for name, trainer, jobs, python in (
            ("Optuna and MLPClassifier", "sklearn", 1, peers_python()),
            ("Optuna and MLPClassifier, two jobs", "sklearn", 2, peers_python()),
            ("Optuna and Keras, two jobs", "keras", 2, sys.executable),
        ):
            peer = process("-m", "benchmarks.search_peers", trainer, folder, jobs, python=python)
            accuracy = float((folder / "peer.txt").read_text())
            found[name] = peer._asdict() | {"test accuracy": accuracy}
    fastest = min(own["seconds"] for name, own in found.items() if name != "kerasmlp")
    return found | {"share of the fastest peer's time": round(cost.seconds / fastest, 2)}


def _write_table(folder: Path, rows: int) -> None:
    """Five classes, each of six overlapping clusters in 12 of 24 columns."""
    random = np.random.default_rng(0)
    centers = random.normal(size=(30, 24)) * (np.arange(24) < 12)
    for name in ("train", "test"):
        clusters = random.integers(30, size=rows)
        x = (centers[clusters] + random.normal(size=(rows, 24))).round(4)
        with (folder / f"{name}.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow([*(f"x{column}" for column in range(24)), "label"])
            writer.writerows([*row, label] for row, label in zip(x, clusters % 5, strict=True))


if __name__ == "__main__":
    part: Any = {"rates": rates, "trials": trials}[sys.argv[1]]
    print(json.dumps(part(), indent=1))
