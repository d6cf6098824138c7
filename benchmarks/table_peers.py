"""The peers on tables. Each command prints one JSON value."""

import contextlib
import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def suite(peer: str, train: str, test: str) -> dict[str, float]:
    """A peer at its defaults. Text columns are categories; RealMLP takes no gaps in numbers."""
    frames = [pd.read_csv(path) for path in (train, test)]
    y, y_test = (frame.pop("label") for frame in frames)
    text = [*frames[0].select_dtypes(exclude="number")]
    for frame in frames:
        frame[text] = frame[text].fillna("").astype(str)
    options = {}
    if peer == "CatBoost":
        from catboost import CatBoostClassifier

        model = CatBoostClassifier(one_hot_max_size=16, verbose=0, allow_writing_files=False)
        options = {"cat_features": text}
    elif peer == "RealMLP":
        from pytabkit import RealMLP_TD_Classifier

        model = RealMLP_TD_Classifier(
            val_metric_name="cross_entropy", use_ls=False, random_state=0, n_threads=2, verbosity=0
        )
        medians = frames[0].median(numeric_only=True)
        frames = [f.fillna(medians).astype(dict.fromkeys(text, "category")) for f in frames]
    else:
        model = DummyClassifier()
    started = time.perf_counter()
    with contextlib.redirect_stdout(sys.stderr):
        chances = model.fit(frames[0], y, **options).predict_proba(frames[1])
    return {
        "log loss": log_loss(y_test, chances, labels=model.classes_),
        "accuracy": float(np.mean(model.classes_[chances.argmax(axis=1)] == y_test)),
        "s": time.perf_counter() - started,
    }


def grid(path: str) -> None:
    """The config's grid, with the same network, batches, epochs and number of folds."""
    config = json.loads(Path(path).read_text())
    frame, axes, train = pd.read_csv(config["data"]["source"]), config["sweep"], config["train"]
    y, x = frame.pop("label"), StandardScaler().fit_transform(frame.to_numpy(np.float32))
    network = MLPClassifier(
        config["model"]["hidden"],
        batch_size=train["batch_size"],
        max_iter=train["epochs"],
        n_iter_no_change=train["epochs"],
    )
    values = {
        "activation": [name.replace("sigmoid", "logistic") for name in axes["model.activation"]],
        "learning_rate_init": axes["optimizer.learning_rate"],
        "alpha": [decay * train["batch_size"] for decay in axes["optimizer.weight_decay"]],
    }
    search = GridSearchCV(network, values, cv=config["data"]["folds"], n_jobs=2).fit(x, y)
    Path(path).with_suffix(".score").write_text(str(search.best_score_))


def fit(path: str, settings: str) -> dict[str, Any]:
    """The same network, batches and epochs, on as many training rows as kerasmlp has."""
    config, frame = json.loads(settings), pd.read_csv(path, dtype=np.float32)
    y, x = frame.pop("label").to_numpy(int), frame.to_numpy()
    train, test = slice(int(0.72 * len(y))), slice(int(0.8 * len(y)), None)
    network = MLPClassifier(
        config["model"]["hidden"],
        batch_size=config["train"]["batch_size"],
        max_iter=config["train"]["epochs"],
        n_iter_no_change=config["train"]["epochs"],
    )
    model = make_pipeline(StandardScaler(), network).fit(x[train], y[train])
    return {"MLPClassifier": model.score(x[test], y[test])}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps({"suite": suite, "grid": grid, "fit": fit}[sys.argv[1]](*sys.argv[2:])))
