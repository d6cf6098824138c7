"""Sweeps whose truth is known: the real splits, and a linear learner that costs almost nothing.

Every setting reads columns of its own, all equally telling, so settings are equal by
symmetry. With a `handicap`, the first setting's columns tell less.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from kerasmlp.analysis.metrics import metric_value
from kerasmlp.config.settings import validate
from kerasmlp.data.held_out import HeldOut
from kerasmlp.data.splits import split_rows
from kerasmlp.store import HELD_OUT, Result

SPLITS = {
    "fixed": {"data.validation": 0.2, "data.validation_from": "first"},
    "drawn": {"data.validation": 0.1},
    "folds": {"data.folds": 5},
    "time": {"data.folds": 5, "data.time": "day"},
}


@dataclass(frozen=True)
class Case:
    settings: int = 2
    rows: int = 500
    split: str = "folds"
    seeds: int = 1
    metric: str = "accuracy"
    columns: int = 5  # that each setting reads
    signal: float = 0.3  # how far each column moves with the class, in standard deviations
    noise: float = 0.0  # of training: the spread of each weight, as a share of its size
    unsteady: int = 0  # so many settings spoil 0 to 20% of a run's predictions; the others 10%
    alike: bool = False  # all settings read the same telling columns, and their own are useless
    group_size: int = 1
    rare_share: float = 0.5
    balanced: bool = False  # the learner takes the classes for equally common, as class_weight does
    rates: int = 1  # each reads columns of its own, so a setting's best is as lucky as can be
    one_good_rate: bool = False  # every other setting has only one rate that works
    search: bool = False  # settings share columns, and later ones vary the best so far
    test_seeds: bool = False  # the test seed is swept with the seed
    stores_rows: bool = True  # false: format 1


class Run(SimpleNamespace):
    """Stands in for a StoredRun."""

    finished = True

    def held_out(self, split):
        return self.validated if split == "val" else None


@cache
def _config(case, setting, rate, seed, fold):
    return validate(
        SPLITS[case.split]
        | {"seed": seed, "data.fold": fold, "data.test_seed": seed if case.test_seeds else 0}
        | {"model.hidden": [setting + 1], "optimizer.learning_rate": 3.0**rate}
        | {"train.metric": case.metric}
    )


def sweep(case, random, folder: Path, handicap=0.0):
    """The runs on a fresh table. Setting number i has `hidden=[i + 1]`."""
    if case.stores_rows:
        (folder / HELD_OUT).touch()
    labels, units, inputs = _table(case, random, handicap)
    times = np.arange(case.rows) if case.split == "time" else None
    replicates = []
    for seed in range(case.seeds):
        for fold in range(1, 6) if "data.folds" in SPLITS[case.split] else [None]:
            rows = split_rows(labels, 0, _config(case, 0, 0, seed, fold), units, times)
            train, val = rows["train"], rows["val"]
            sides = np.zeros((2, case.rows), np.float32)
            sides[labels[train], train] = 1 / np.bincount(labels[train])[labels[train]]
            replicates.append((seed, fold, len(train), val, sides @ inputs, inputs[val]))

    prior = np.log(case.rare_share / (1 - case.rare_share)) if not case.balanced else 0

    def train(setting, rate, columns):
        if case.alike:
            shared = inputs.shape[1] - 1 - np.arange(case.columns)
            columns = np.append(
                columns, shared[round(handicap * case.columns) if setting == 0 else 0 :]
            )
        for seed, fold, trained_on, val, means, x in replicates:
            low, high = means[:, columns]
            weights = high - low + random.normal(0, 2 * case.signal * case.noise, len(columns))
            scores = np.zeros((len(val), 2), np.float32)
            scores[:, 1] = (x[:, columns] - (low + high) / 2) @ weights + prior
            if case.unsteady:
                spoiled = random.uniform(0, 0.2) if setting < case.unsteady else 0.1
                scores[random.random(len(val)) < spoiled] *= -1
            found = {
                f"val_{metric}": metric_value(metric, labels[val], scores, "softmax")
                for metric in {"accuracy", case.metric}
            }
            yield Run(
                folder=folder,
                config=_config(case, setting, rate, seed, fold),
                result=Result(
                    status="finished", rows={"train": trained_on, "val": len(val)}, **found
                ),
                validated=HeldOut(val, units[val], labels[val], scores),
            )

    if case.search:
        return _search(case, random, train)
    return [
        run
        for index in range(case.settings * case.rates)
        for run in train(*divmod(index, case.rates), index * case.columns + np.arange(case.columns))
    ]


def _table(case, random, handicap):
    units = np.arange(case.rows) // case.group_size
    if case.group_size > 1:  # of unequal sizes
        units = np.cumsum(random.random(case.rows) < 1 / case.group_size)
    labels = (random.random(units.max() + 1) < case.rare_share).astype(np.int32)[units]
    signal = np.full((case.settings, case.rates, case.columns), case.signal, np.float32)
    signal[0] *= 1 - handicap
    if case.one_good_rate:
        signal[::2, np.arange(case.rates) != case.rates // 2] = 0
    if case.alike:
        signal = np.append(0 * signal, np.full(case.columns, case.signal, np.float32))
    inputs = random.standard_normal((case.rows, signal.size), np.float32)
    if case.group_size > 1:
        shared = random.standard_normal((units.max() + 1, signal.size), np.float32)
        inputs = 0.6 * inputs + 0.8 * shared[units]
    return labels, units, inputs + (2 * labels[:, None] - 1).astype(np.float32) * signal.ravel()


def _search(case, random, train):
    """Half the trials are drawn blindly. Each later one changes two columns of the best so far."""
    runs, tried = train(0, 0, np.arange(case.columns)), []
    runs, choices = list(runs), np.arange(case.columns, case.settings * case.columns)
    for setting in range(1, case.settings):
        kept = []
        if setting > case.settings // 2:
            kept = random.permutation(max(tried, key=lambda trial: trial[0])[1])[2:]
        columns = random.choice(
            np.setdiff1d(choices, kept), case.columns - len(kept), replace=False
        )
        columns = np.append(columns, kept).astype(int)
        new = list(train(setting, 0, columns))
        tried.append((sum(getattr(run.result, f"val_{case.metric}") for run in new), columns))
        runs += new
    return runs
