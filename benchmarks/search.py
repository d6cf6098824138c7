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
from kerasmlp.analysis.ranking import RATE, best_run, group_settings, rank
from kerasmlp.analysis.verdicts import judge
from kerasmlp.store import find_runs

SEVEN_RATES = f"sweep.{RATE}=[0.003, 0.01, 0.03, 0.1, 0.3, 1, 3]"
# The command, which exits with 1 if one of the grid's highest rates diverges.
_ANY_OUTCOME = """
import subprocess, sys
sys.exit(subprocess.run([sys.executable, "-m", "kerasmlp", *sys.argv[1:]]).returncode not in (0, 1))
"""
SEARCH = {
    "seed": 0,
    "data.validation": 0.2,
    "data.scale": "standard",
    "model.hidden": [128, 64],
    "model.init": "glorot",
    "model.dropout": 0,
    "optimizer.name": "adam",
    "train.batch_size": 200,
    "train.epochs": 30,
    "train.metric": "accuracy",
}
# A constant rate, the last epoch's weights, and no scoring before that.
LIKE_THE_PEERS = {
    "optimizer.schedule": "constant",
    "train.early_stopping": None,
    "train.eval_every": SEARCH["train.epochs"],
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
        full = process("-c", _ANY_OUTCOME, *compare, "--set", SEVEN_RATES, "--out", folder / "grid")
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
    """The same network, ranges and number of trials for all, and test rows that none has seen.

    A second search keeps kerasmlp's default schedule and best epoch, and has half the trials.
    """
    config = SEARCH | {"seed": seed, "sweep": RANGES | {"trials": count}}
    own_way = config | {"sweep": RANGES | {"trials": count // 2}}
    with scratch() as folder:
        _write_table(folder, rows)
        ours = {
            "kerasmlp, its defaults and half the trials": _ours(folder, own_way),
            "kerasmlp, trained like the peers": _ours(folder, config | LIKE_THE_PEERS),
        }
        peers = {
            "Optuna and MLPClassifier": _peer(folder, "sklearn", 1, peers_python()),
            "Optuna and MLPClassifier, two jobs": _peer(folder, "sklearn", 2, peers_python()),
            "Optuna and Keras, two jobs": _peer(folder, "keras", 2, sys.executable),
        }
    fastest = min(own["seconds"] for own in peers.values())
    for own in ours.values():
        own["share of the fastest peer's time"] = round(own["seconds"] / fastest, 2)
    return ours | peers


def _ours(folder: Path, config: dict[str, Any]) -> dict[str, Any]:
    (folder / "search.json").write_text(json.dumps(config))
    data = ("--data", folder / "train.csv", "--set", f"data.test={folder / 'test.csv'}")
    with scratch() as out:
        cost = command("train", "--config", folder / "search.json", *data, "--out", out)
        best = best_run(find_runs(out))
    assert best, "a search ranks its runs"
    return cost._asdict() | {"test accuracy": best.result.test_accuracy}


def _peer(folder: Path, trainer: str, jobs: int, python: str) -> dict[str, Any]:
    """On the config that `_ours` wrote last."""
    cost = process("-m", "benchmarks.search_peers", trainer, folder, jobs, python=python)
    return cost._asdict() | {"test accuracy": float((folder / "peer.txt").read_text())}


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
