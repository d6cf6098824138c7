import numpy as np
import pytest

from kerasmlp.config.sweep import read_experiment
from kerasmlp.errors import InputError

RATE = "optimizer.learning_rate"
DROPOUT = {"model.dropout": {"low": 0, "high": 0.5}}


@pytest.mark.parametrize(
    ("key", "values", "expected"),
    [
        (RATE, np.array([0.1, 0.3], np.float32), [0.1, 0.3]),
        (RATE, [np.float32(0.1), np.float64(0.2)], [0.1, 0.2]),
        ("model.dropout", np.arange(0.1, 0.35, 0.1), [0.1, 0.2, 0.3]),
        ("seed", range(1, 3), [1, 2]),
        ("seed", np.arange(2), [0, 1]),
        ("model.hidden", 2 ** np.arange(3, 5), [[8], [16]]),
        ("model.hidden", np.array([[8, 4], [16, 8]]), [[8, 4], [16, 8]]),
        ("model.hidden", np.array([[8], [16, np.int64(8)]], object), [[8], [16, 8]]),
        ("model.activation", np.array(["relu", "tanh"]), ["relu", "tanh"]),
        ("optimizer.nesterov", np.array([False]), [False]),
    ],
)
def test_arrays_and_ranges_serve_as_lists(key, values, expected):
    requests = read_experiment({"sweep": {key: values}}).requests
    assert [request.swept[key] for request in requests] == expected


def test_overrides_turn_a_search_on_and_off():
    assert read_experiment("compare").is_search
    assert not read_experiment("compare", {f"sweep.{RATE}": [0.1]}).is_search
    assert read_experiment({"sweep": {RATE: [0.1, 1]}}, {RATE: "auto"}).is_search
    trials = {"sweep": DROPOUT | {"trials": 5}}
    assert read_experiment(trials).is_search
    for change in ({"model.dropout": 0.1}, {"sweep.model.dropout": [0.1]}, {"sweep": None}):
        assert not read_experiment(trials, change).is_search


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        (DROPOUT, "sweep.trials: 40"),
        ({"trials": 5}, "there is none"),
        (DROPOUT | {"trials": 0}, "whole number from 1"),
        ({"trials": 5, "model.dropout": {"low": 0, "high": 1}}, "model.dropout cannot be 1"),
        ({"trials": 5, "model.dropout": {"low": 0.5, "high": 0.1}}, "low below the high"),
        ({"trials": 5, "model.dropout": {"min": 0, "max": 0.1}}, "range of numbers such as"),
        ({"trials": 5, "model.dropout": {"low": 0, "high": 0.1, "log": True}}, "above 0"),
        ({"trials": 5, "train.epochs": {"low": 1, "high": 2.5}}, "train.epochs cannot be 2.5"),
        ({"trials": 5, "seed": {"low": 0, "high": 9}}, "cannot be a range"),
        ({RATE: ["auto", 0.1]}, "auto cannot be one of"),
        ({RATE: "auto"}, "outside the sweep"),
        ({"seed": range(10**12)}, "limit"),
    ],
)
def test_a_wrong_search_is_refused_with_its_fix(sweep, message):
    with pytest.raises(InputError, match=message):
        read_experiment({"sweep": sweep})
