"""python -m benchmarks.search_peers keras|sklearn FOLDER JOBS: Optuna driving a plain trainer.

It searches the ranges of FOLDER/search.json on train.csv, and writes the test accuracy of the
trial with the best validation accuracy to FOLDER/peer.txt.
"""

import json
import math
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

Predict = Callable[[np.ndarray], np.ndarray]


def with_sklearn(x: np.ndarray, y: np.ndarray, settings: dict[str, Any]) -> Predict:
    from sklearn.neural_network import MLPClassifier

    batch, epochs = settings["train.batch_size"], settings["train.epochs"]
    model = MLPClassifier(
        settings["model.hidden"],
        learning_rate_init=settings["optimizer.learning_rate"],
        alpha=settings["optimizer.weight_decay"] * batch,  # it divides by the batch's rows
        batch_size=batch,
        max_iter=epochs,
        random_state=settings["seed"],
    )
    return model.fit(x, y).predict


def with_keras(x: np.ndarray, y: np.ndarray, settings: dict[str, Any]) -> Predict:
    import keras

    batch, epochs = settings["train.batch_size"], settings["train.epochs"]
    penalty = keras.regularizers.L2(settings["optimizer.weight_decay"] / 2)
    hidden = [
        keras.layers.Dense(n, "relu", kernel_regularizer=penalty) for n in settings["model.hidden"]
    ]
    last = keras.layers.Dense(int(y.max()) + 1, kernel_regularizer=penalty)
    model = keras.Sequential([keras.Input(x.shape[1:]), *hidden, last])
    model.compile(
        keras.optimizers.Adam(settings["optimizer.learning_rate"]),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        steps_per_execution=math.ceil(len(x) / batch),
    )
    model.fit(x, y, batch_size=batch, epochs=epochs, verbose=0)
    return lambda rows: model(rows).numpy().argmax(axis=1)


def main(trainer: str, folder: Path, jobs: int) -> None:
    settings = json.loads((folder / "search.json").read_text())
    ranges = settings.pop("sweep")
    trials, seed = ranges.pop("trials"), settings["seed"]
    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    labels, test_labels = train.pop("label").to_numpy(), test.pop("label").to_numpy()
    x, x_val, y, y_val = train_test_split(
        train, labels, test_size=settings["data.validation"], stratify=labels, random_state=seed
    )
    scaler = StandardScaler().fit(x)
    x, x_val, x_test = (scaler.transform(rows).astype(np.float32) for rows in (x, x_val, test))
    fit, models = {"sklearn": with_sklearn, "keras": with_keras}[trainer], {}

    def objective(trial: optuna.Trial) -> float:
        drawn = {key: trial.suggest_float(key, **span) for key, span in ranges.items()}
        models[trial.number] = predict = fit(x, y, settings | drawn)
        return float(np.mean(predict(x_val) == y_val))

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    with threadpool_limits(1 if jobs > 1 else None):
        study.optimize(objective, trials, n_jobs=jobs)
    accuracy = np.mean(models[study.best_trial.number](x_test) == test_labels)
    (folder / "peer.txt").write_text(str(accuracy))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
