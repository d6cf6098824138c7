import contextlib
import os
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import kerasmlp
from benchmarks.faults import survive
from kerasmlp import InputError
from kerasmlp.config.files import to_yaml
from kerasmlp.stacking import stack
from kerasmlp.store import folders
from kerasmlp.training.tracker import Tracker
from tests.helpers import ROOT, python, weights_of, write


@pytest.fixture
def settings(small, digits):
    shutil.copy(digits, "digits.npz")
    return small | {"data.source": "digits.npz", "optimizer.name": "adam", "model.dropout": 0.2}


@contextlib.contextmanager
def interrupted_at(step, how=signal.SIGINT):
    add_steps = Tracker.add_steps

    def strike(run, steps):
        add_steps(run, steps)
        if steps.first < step <= run.state.step:
            os.kill(os.getpid(), how)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Tracker, "add_steps", strike)
        yield


def interrupt(settings, **options):
    with interrupted_at(8), pytest.raises(KeyboardInterrupt):
        kerasmlp.train(settings, out="out", verbose=False, **options)


def assert_equals_an_unbroken_run(run, settings):
    unbroken = kerasmlp.train(settings, verbose=False).runs[0]
    assert all(map(np.array_equal, weights_of(run), weights_of(unbroken)))
    assert [row | {"seconds": 0} for row in run.history] == [
        row | {"seconds": 0} for row in unbroken.history
    ]


def test_random_kills_lose_nothing(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    assert survive(kills=4, seed=1).total() == 4


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_in_mid_epoch_resumes_exactly_after_a_move(cli, settings, how, monkeypatch):
    monkeypatch.setattr(stack, "BLOCK_STEPS", 3)
    config = write(Path("c.yaml"), to_yaml(settings))
    with interrupted_at(8, how):
        status, _, err = cli("train", "--config", config, "--out", "my run")
    assert status == 130 and "kerasmlp train --resume 'my run'" in err
    Path("my run").rename("moved")
    mine = write(Path("moved/checkpoint-notes.txt"), "mine")
    status, _, err = cli("train", "--resume", "moved")
    assert status == 0 and "epoch 1/" not in err and "epoch 2/" in err
    assert list(Path("moved").glob("checkpoint*")) == [mine]
    assert_equals_an_unbroken_run(kerasmlp.load("moved").run, settings)


def test_changed_data_is_refused_by_name(settings):
    interrupt(settings)
    arrays = dict(np.load("digits.npz"))
    arrays["x_train"][0, 0, 0] += 1
    np.savez("digits.npz", **arrays)
    with pytest.raises(InputError, match=r"digits\.npz has changed"):
        kerasmlp.resume("out")


def test_data_in_memory_must_be_passed_again(small, mnist):
    data = (mnist.inputs[:700], mnist.labels[:700])
    interrupt(small, data=data)
    with pytest.raises(InputError, match="Pass it again"):
        kerasmlp.resume("out")
    assert kerasmlp.resume("out", data=data).result.status == "finished"


def test_a_second_process_is_refused(settings):
    interrupt(settings)
    with folders.held(Path("out")):
        done = python("-m", "kerasmlp", "train", "--resume", "out")
    assert done.returncode == 2 and "Another process" in done.stderr


def test_a_full_disk_is_a_clear_error_and_leaves_the_folder_resumable(settings):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write in out.*--resume out"):
            kerasmlp.train(settings, out="out", verbose=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not Path("out/model.keras").exists()
    assert_equals_an_unbroken_run(kerasmlp.resume("out", verbose=False).runs[0], settings)


def test_resuming_a_finished_run_changes_nothing(table_run):
    before = {path: path.read_bytes() for path in table_run.folder.rglob("*.*")}
    kerasmlp.resume(table_run, verbose=False)
    assert {path: path.read_bytes() for path in table_run.folder.rglob("*.*")} == before


def test_a_failed_stack_is_reported_and_tried_again(small, monkeypatch):
    take_steps = stack.Stack.take_steps

    def fail_on_the_second(self, batches):
        if self.feed.members[0].config.train.batch_size == 50:
            raise MemoryError("no room")
        return take_steps(self, batches)

    with monkeypatch.context() as patch:
        patch.setattr(stack.Stack, "take_steps", fail_on_the_second)
        sweep = kerasmlp.train(small | {"sweep.train.batch_size": [100, 50]}, verbose=False)
    assert [run.result.status for run in sweep.runs] == ["finished", "failed"]
    assert "Left out: 1 run" in sweep.conclusion
    assert all(run.finished for run in kerasmlp.resume(sweep, verbose=False).runs)
