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


def test_folds_and_seeds_of_a_table_train_as_one_stack(small, parcels_csv):
    settings = small | {"data.source": str(parcels_csv), "data.label": "kind", "data.folds": 3}
    settings |= {"model.dropout": 0.2, "optimizer.name": "adamw", "sweep.seed": [0, 1]}
    runs = kerasmlp.train(settings, verbose=False).runs
    assert [run.result.stack_size for run in runs] == [6] * 6
    held_out = np.concatenate([run.held_out("val").rows for run in runs[:3]])
    assert len(set(held_out)) == len(held_out) == 480
    assert_each_equals_its_lone_run([runs[1], runs[5]])


def test_seeds_with_their_own_validation_rows_and_scaling(small):
    settings = small | {"data.scale": "standard", "sweep.seed": [0, 1]}
    assert_each_equals_its_lone_run(kerasmlp.train(settings, verbose=False).runs)


def test_layers_and_optimizers_that_run_member_by_member(small):
    settings = small | {"model.normalization": "batch", "optimizer.args.clipnorm": 0.5}
    settings |= {"model.dropout": 0.1, "sweep.optimizer.learning_rate": [0.1, 0.3]}
    assert_each_equals_its_lone_run(kerasmlp.train(settings, verbose=False).runs[1:])


def test_another_seed_and_rate_reuse_the_compiled_code(small, monkeypatch):
    settings = small | {"optimizer.name": "adagrad", "optimizer.weight_decay": 0.01}
    other = settings | {"seed": 1, "optimizer.learning_rate": 0.02}
    first = kerasmlp.train(other, verbose=False)
    kerasmlp.train(settings, verbose=False)
    monkeypatch.setattr("kerasmlp.stacking.pool.Stack", None)
    again = kerasmlp.train(other, verbose=False)
    assert all(map(np.array_equal, weights_of(first), weights_of(again)))
