"""`predict` and `evaluate` as whole commands, beside a pandas script with a saved MLPClassifier."""

import warnings
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import kerasmlp
from benchmarks.common import Cost, command, median_cost, process, scratch

NUMBERS = [f"x{index}" for index in range(20)]
WORDS = ["city", "plan", "device"]
MODELS = {"the peer's network": {"model.hidden": [100], "train.epochs": 5}, "no config": None}

_PEER = """
import os, sys
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they would hold its products back
    os.environ.pop(name, None)
import joblib
import pandas as pd
model, table = joblib.load(sys.argv[1]), pd.read_csv(sys.argv[2], engine="pyarrow")
chances = model.predict_proba(table)
predictions = model.classes_[chances.argmax(axis=1)]
"""
# Each prints what our command does.
PEER_SCRIPTS = {
    "predict": _PEER
    + """
out = pd.DataFrame(chances.round(6), columns=model.classes_).add_prefix("p_")
out.insert(0, "prediction", predictions)
out.insert(1, "probability", out.iloc[:, 1:].max(axis=1))
out.to_csv(sys.stdout)
""",
    "evaluate": _PEER
    + """
from sklearn import metrics
codes, guesses = pd.Categorical(table.label, model.classes_).codes, chances.argmax(axis=1)
print(metrics.classification_report(codes, guesses), metrics.confusion_matrix(codes, guesses))
print(metrics.log_loss(codes, chances), metrics.roc_auc_score(codes, chances, multi_class="ovr"))
""",
}


def table(rows: int, seed: int, classes: int = 3) -> pd.DataFrame:
    """Numbers, some of them missing, three columns of categories, and a label."""
    mixing = np.random.default_rng(0).normal(size=(len(NUMBERS), classes))
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, len(NUMBERS))).round(4)
    frame = pd.DataFrame(x, columns=NUMBERS)
    frame.loc[random.random(rows) < 0.05, "x0"] = np.nan
    for name in WORDS:
        frame[name] = random.choice([f"{name} {letter}" for letter in "abcdefgh"], rows)
    return frame.assign(label=[f"class {index}" for index in (x @ mixing).argmax(axis=1)])


def save_peer(frame: pd.DataFrame, path: Path) -> None:
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), WORDS),
    )
    with warnings.catch_warnings(action="ignore"):  # that five epochs do not converge
        model = make_pipeline(columns, MLPClassifier(max_iter=5)).fit(frame, frame.label)
    joblib.dump(model, path)


def measure(sizes: tuple[int, ...] = (3_000, 300_000), repeats: int = 5) -> dict[str, Any]:
    found: dict[str, Any] = {}
    with scratch() as folder:
        training, peer, new = table(4_000, seed=1), folder / "peer.joblib", folder / "new.csv"
        save_peer(training, peer)
        for name, config in MODELS.items():
            kerasmlp.train(config, data=training, label="label", out=folder / name, verbose=False)
        for rows in sizes:
            table(rows, seed=2).to_csv(new, index=False)
            for job, script in PEER_SCRIPTS.items():
                costs: dict[str, list[Cost]] = {name: [] for name in ("peer", *MODELS)}
                for _ in range(repeats):
                    costs["peer"].append(process("-c", script, peer, new))
                    for name in MODELS:
                        costs[name].append(command(job, folder / name, new))
                found[f"{job}, {rows:,} rows"] = _beside_the_peer(costs)
    return found


def _beside_the_peer(costs: dict[str, list[Cost]]) -> dict[str, Any]:
    medians = {name: median_cost(own) for name, own in costs.items()}
    return {
        name: cost._asdict() | {"times the peer": round(medians["peer"].seconds / cost.seconds, 2)}
        for name, cost in medians.items()
    }
