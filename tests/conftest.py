import os
from typing import NamedTuple

import numpy as np
import pytest

import kerasmlp
from kerasmlp.cli import shell
from kerasmlp.cli.main import build_parser
from kerasmlp.data.readers.idx import MNIST, read_idx_folder
from tests.helpers import as_csv, parcels, write

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the tests need no network


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KERASMLP_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def cli(capsys):
    def run(*argv, parser=build_parser):
        capsys.readouterr()
        return Outcome(shell.run(parser(), [*map(str, argv)]), *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def mnist():
    return read_idx_folder(MNIST, "mnist")


@pytest.fixture(scope="session")
def digits(mnist, tmp_path_factory):
    """A small .npz of real digits."""
    path = tmp_path_factory.mktemp("data") / "digits.npz"
    x, y = mnist.inputs, mnist.labels
    np.savez(path, x_train=x[:700], y_train=y[:700], x_test=x[-200:], y_test=y[-200:])
    return path


@pytest.fixture(scope="session")
def small(digits):
    """Settings that train in a moment. 630 training rows leave a short last batch."""
    return {
        "data.source": str(digits),
        "model.hidden": [16],
        "model.activation": "tanh",
        "model.init": "he",
        "model.dropout": 0,
        "optimizer.name": "sgd",
        "optimizer.schedule": "constant",
        "train.batch_size": 100,
        "train.epochs": 3,
        "train.early_stopping": None,
        "data.folds": 0,
    }


@pytest.fixture(scope="session")
def digit_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "digit"
    return kerasmlp.train("fast", out=out, verbose=False).runs[0]


@pytest.fixture(scope="session")
def parcels_csv(tmp_path_factory):
    return write(tmp_path_factory.mktemp("data") / "parcels.csv", as_csv(parcels(600)))


@pytest.fixture(scope="session")
def table_run(parcels_csv, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "table"
    single = {"model.hidden": [128, 128]}
    return kerasmlp.train(single, data=parcels_csv, label="kind", out=out, verbose=False).runs[0]


@pytest.fixture(scope="session")
def blend_run(parcels_csv, tmp_path_factory):
    """What a table gets with no config."""
    out = tmp_path_factory.mktemp("runs") / "blend"
    return kerasmlp.train(data=parcels_csv, label="kind", out=out, verbose=False).runs[0]
