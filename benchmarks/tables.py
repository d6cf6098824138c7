"""A table of a million rows, and prediction from Python."""

import contextlib
import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import kerasmlp
from benchmarks.common import (
    IMPORT_ONLY,
    command,
    environment,
    peers_python,
    process,
    scratch,
    seconds_of,
    trained,
)
from kerasmlp.data.readers.idx import MNIST, read_idx_folder

PEER_NETWORK = ("--layer", 1, "--batch", 200, "--epochs", 20)  # MLPClassifier's own shape


def ask_peer(*arguments: object) -> Any:
    argv = [peers_python(), "-m", "benchmarks.table_peers", *map(str, arguments)]
    return json.loads(
        subprocess.run(argv, stdout=subprocess.PIPE, check=True, env=environment()).stdout
    )


def write_wide_table(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    mixing = random.normal(size=(50, 5))
    x = random.normal(size=(rows, 50)).round(4)
    columns = {f"f{index}": x[:, index] for index in range(50)}
    pyarrow.csv.write_csv(pa.table(columns | {"label": np.abs(x @ mixing).argmax(axis=1)}), path)


def _beside_the_peer(table: Path, out: Path, *flags: object) -> dict[str, Any]:
    ours = command("train", "--data", table, "--out", out, *flags)
    run = kerasmlp.load(out).run
    peer: dict[str, Any] = {}
    seconds = seconds_of(lambda: peer.update(ask_peer("fit", table, run.config.model_dump_json())))
    return {
        "kerasmlp": ours._asdict() | {"training": run.result.train_seconds},
        "pandas and MLPClassifier, s": round(seconds, 1),
        "ratio": round(seconds / ours.seconds, 2),
        "accuracy": {"kerasmlp": run.result.test_accuracy} | peer,
        "float32 sizes above the import": round(
            (ours.peak_mb - process(*IMPORT_ONLY).peak_mb) / (50e6 * 4 / 2**20), 2
        ),
    }


def _no_config(table: Path, out: Path) -> dict[str, Any]:
    cost = command("train", "--data", table, "--out", out)
    result = json.loads((out / "result.json").read_text())
    return cost._asdict() | {key: round(result[key], 4) for key in ("test_loss", "test_accuracy")}


def _no_config_of_the_release(table: Path, out: Path) -> dict[str, Any]:
    if "RELEASE" not in os.environ:
        return {}
    with contextlib.chdir(os.environ["RELEASE"]):
        return {"no config, in the release": _no_config(table, out)}


def million_rows() -> dict[str, Any]:
    with scratch() as folder:
        large, small, out = folder / "large.csv", folder / "small.csv", folder / "run"
        write_wide_table(large, 1_000_000)
        write_wide_table(small, 100_000)
        return {
            "no config": _no_config(large, out),
            **_no_config_of_the_release(large, folder / "release"),
            "50-100-5": _beside_the_peer(large, folder / "other", *PEER_NETWORK),
            "predict: 100,000 rows": command("predict", out, small)._asdict(),
            "predict: 1,000,000 rows": command("predict", out, large)._asdict(),
        }


def prediction() -> dict[str, Any]:
    images = read_idx_folder(MNIST, "mnist").inputs
    with scratch() as folder:
        write_wide_table(folder / "table.csv", 100_000)
        frame = pd.read_csv(folder / "table.csv").drop(columns="label")
        with trained("relu_ce", {"train.epochs": 1}) as run:
            found = _predictions("MNIST", run, images, images)
        with trained(
            {"model.hidden": [128, 128], "train.epochs": 1}, data=folder / "table.csv"
        ) as run:
            found |= _predictions("DataFrame", run, frame, frame.to_numpy("float32"))
    return found


def _predictions(name: str, run: Any, inputs: Any, array: np.ndarray) -> dict[str, Any]:
    classifier, model, found = kerasmlp.load(run), kerasmlp.load(run).model, {}
    for rows, repeats in ((len(array), 3), (1, 30)):
        calls = {
            "kerasmlp": lambda n=rows: classifier.predict(inputs[:n]),
            "model.predict": lambda n=rows: model.predict(array[:n], verbose=0),
            "the same, in batches of 4096": lambda n=rows: model.predict(array[:n], 4096, 0),
        }
        for call in calls.values():
            call()
        found[f"{name}, {rows:,} rows, ms"] = {
            who: round(1000 * seconds_of(call, repeats), 2) for who, call in calls.items()
        }
    return found
