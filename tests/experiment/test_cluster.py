import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster

import kerasmlp
from benchmarks.local_cluster import local_cluster
from kerasmlp.config.files import to_yaml
from tests.helpers import weights_of, write


def wait_for_runs(process, count):
    while len(results := list(Path("out").glob("runs/*/result.json"))) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    return results


def test_a_sweep_outlives_a_worker_and_its_client_and_equals_the_local_one(small, digits):
    shutil.copy(digits, "digits.npz")
    # Seeds would share a stack. Each number of epochs is a stack of its own, with the same code.
    grid = {"train.epochs": list(range(1, 9)), "loss.name": ["hinge", "cross_entropy"]}
    config = write(Path("c.yaml"), to_yaml(small | {"data.source": "digits.npz", "sweep": grid}))
    with local_cluster(workers=2) as (client, workers):
        flags = ["--config", config, "--out", "out", "--scheduler", client.scheduler.address]
        command = [sys.executable, "-m", "kerasmlp", "train", *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as first_client:
            wait_for_runs(first_client, 1)
            # The data has been sent, so nobody may need the file any more.
            Path("digits.npz").rename("hidden.npz")
            while not all(client.processing().values()):
                assert first_client.poll() is None
            workers[0].kill()
            kept = {path: path.stat().st_mtime_ns for path in wait_for_runs(first_client, 8)}
            first_client.kill()
        assert len(list(Path("out").glob("runs/*/result.json"))) < 16
        Path("hidden.npz").rename("digits.npz")
        remote = kerasmlp.resume("out", scheduler=client, verbose=False)
        assert len(client.nthreads()) == 1
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in kept.items())
    local = kerasmlp.train(config, verbose=False)
    for theirs, ours in zip(remote.runs, local.runs, strict=True):
        assert {p.name for p in theirs.folder.iterdir()} == {p.name for p in ours.folder.iterdir()}
        np.testing.assert_allclose(weights_of(theirs)[0], weights_of(ours)[0], atol=1e-5)


MINE = """
import keras
from keras import ops

STEEPNESS = 1.5

def swirl(x):
    return ops.tanh(STEEPNESS * x)

class Gap(keras.losses.Loss):
    def call(self, targets, scores):
        return ops.sum(ops.square(targets - ops.softmax(scores)), axis=-1)
"""


def test_own_parts_train_on_a_worker_that_cannot_see_their_file(small):
    mine = write(Path("mine.py"), MINE).absolute()
    activations = ["mine.py:swirl", lambda x: x / (1 + abs(x))]
    settings = small | {"loss.name": "mine.py:Gap", "sweep.model.activation": activations}
    local = kerasmlp.train(settings, verbose=False)

    def refuse_the_file():
        def audit(event, arguments):
            if event == "open" and str(arguments[0]) == str(mine):
                raise FileNotFoundError(mine)

        sys.addaudithook(audit)

    with local_cluster(workers=1) as (client, _):
        client.run(refuse_the_file)
        with pytest.raises(FileNotFoundError):
            client.run(mine.read_bytes)
        remote = kerasmlp.train(settings, scheduler=client, verbose=False)
    assert [run.result.status for run in remote.runs] == ["finished", "finished"]
    losses = [run.result.val_loss for run in local.runs]
    assert losses[0] != pytest.approx(losses[1], abs=1e-4)
    assert [run.result.val_loss for run in remote.runs] == pytest.approx(losses, abs=1e-5)


def test_an_adaptive_cluster_that_starts_without_workers_trains(small):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, protocol="tcp", **options) as cluster:
        cluster.adapt(minimum=0, maximum=2, interval="100ms")
        assert not cluster.workers
        settings = small | {"sweep.train.epochs": [1, 2, 3]}
        sweep = kerasmlp.train(settings, scheduler=cluster, verbose=False)
        assert [run.result.epochs for run in sweep.runs if run.finished] == [1, 2, 3]
        assert cluster.status.name == "running"


def test_what_is_no_scheduler_is_refused(small):
    with pytest.raises(kerasmlp.InputError, match="address, a client or a cluster"):
        kerasmlp.train(small, scheduler=8786)


def test_a_scheduler_that_does_not_answer_is_named(small, monkeypatch):
    monkeypatch.setattr("kerasmlp.experiment.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{dead_end.getsockname()[1]}"
        with pytest.raises(kerasmlp.InputError, match=f"No Dask scheduler answers at {address}"):
            kerasmlp.train(small, scheduler=address)
    assert not Path("logs").exists()
