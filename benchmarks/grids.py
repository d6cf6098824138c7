"""A grid of 27 settings by 5 folds on a table, as a whole command, beside GridSearchCV."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import command, peers_python, process, scratch

AXES = {
    "model.activation": ["relu", "tanh", "sigmoid"],
    "optimizer.learning_rate": [0.001, 0.003, 0.01],
    "optimizer.weight_decay": [1e-6, 1e-4, 1e-2],
}


def _write_table(path: Path, rows: int) -> None:
    random = np.random.default_rng(1)
    x, mixing = random.normal(size=(rows, 24)).round(3), random.normal(size=(24, 4))
    label = (np.abs(x @ mixing) + random.normal(size=(rows, 4))).argmax(axis=1)
    pd.DataFrame(x).add_prefix("f").assign(label=label).to_csv(path, index=False)


def measure() -> dict[str, Any]:
    found = {}
    for rows, epochs in ((4000, 40), (50_000, 10)):
        with scratch() as folder:
            table, config = folder / "table.csv", folder / "grid.yaml"
            _write_table(table, rows)
            settings = {
                "data": {"source": str(table), "test": 0, "folds": 5, "scale": "standard"},
                "model": {"hidden": [64], "dropout": 0},
                "optimizer": {"name": "adam", "schedule": "constant"},
                "train": {"batch_size": 200, "epochs": epochs},
                "sweep": AXES,
            }
            config.write_text(json.dumps(settings))
            ours = command("train", "--config", config, "--out", folder / "a")
            peer = process("-m", "benchmarks.table_peers", "grid", config, python=peers_python())
            found[f"{rows:,} rows, {epochs} epochs"] = {
                "kerasmlp": ours._asdict(),
                "GridSearchCV, s": peer.seconds,
                "ratio": round(peer.seconds / ours.seconds, 2),
                "best validation accuracy": {
                    "kerasmlp": float(pd.read_csv(folder / "a/ranking.csv")["score"][0]),
                    "GridSearchCV": float(config.with_suffix(".score").read_text()),
                },
            }
    return found
