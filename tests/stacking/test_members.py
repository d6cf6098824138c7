import numpy as np
import pytest

import kerasmlp
from tests.helpers import weights_of


def assert_each_equals_its_lone_run(runs):
    for run in runs:
        (alone,) = kerasmlp.train(run.folder / "config.yaml", verbose=False).runs
        assert run.result.stack_size > 1 and alone.result.stack_size == 1
        assert (run.result.epochs, run.result.saved_epoch) == (
            alone.result.epochs,
            alone.result.saved_epoch,
        )
        for stacked, lone in zip(weights_of(run), weights_of(alone), strict=True):
            np.testing.assert_allclose(stacked, lone, atol=2e-4)
        for stacked, lone in zip(run.history, alone.history, strict=True):
            assert stacked | {"seconds": 0} == pytest.approx(lone | {"seconds": 0}, abs=1e-4)


@pytest.fixture(autouse=True)
def one_stack(monkeypatch):
    monkeypatch.setattr("kerasmlp.experiment.api.core_count", lambda: 1)


def test_members_with_their_own_functions_rates_and_momenta(small):
    variants = [
        {
            "name": "a",
            "model.activation": "gelu",
            "loss.name": "hinge",
            "optimizer.learning_rate": 0.01,
        },
        {
            "name": "b",
            "model.activation": "softmax",
            "optimizer.momentum": 0.9,
            "model.init": "torch",
        },
        {
            "name": "c",
            "loss.name": "euclidean",
            "optimizer.weight_decay": 0.01,
            "model.dropout": 0.2,
        },
        {"name": "d", "optimizer.schedule": "one_cycle", "loss.class_weight": "balanced"},
    ]
    settings = small | {"model.hidden": [16, 12], "sweep.variants": variants}
    assert_each_equals_its_lone_run(kerasmlp.train(settings, verbose=False).runs)


def test_members_with_adam_dropout_and_their_own_early_stop(small):
    settings = small | {"optimizer.name": "adam", "model.dropout": 0.1, "train.epochs": 14}
    settings |= {"train.early_stopping": 1, "sweep.optimizer.learning_rate": [0.001, 0.02]}
    slow, fast = runs = kerasmlp.train(settings, verbose=False).runs
    assert fast.result.saved_epoch + 1 == fast.result.epochs < slow.result.epochs
    assert fast.result.val_loss == min(row["val_loss"] for row in fast.history)
    assert_each_equals_its_lone_run(runs)


@pytest.mark.parametrize("loss", ["euclidean", "hinge"])
def test_a_run_that_diverges_is_marked_harms_nobody_and_never_ranks(small, loss):
    settings = small | {"model.activation": "relu", "loss.name": loss}
    sweep = kerasmlp.train(
        settings | {"sweep.optimizer.learning_rate": [1e25, 0.01]}, verbose=False
    )
    broken, healthy = sweep.runs
    assert broken.result.status == "diverged" and "learning_rate" in broken.result.message
    assert broken.result.val_accuracy is None and not (broken.folder / "model.keras").exists()
    assert sweep.best is healthy and "Not ranked" in sweep.conclusion
    assert_each_equals_its_lone_run([healthy])
