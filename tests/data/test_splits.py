import numpy as np
import pytest

from kerasmlp import InputError
from kerasmlp.config.settings import validate
from kerasmlp.data.datasets import prepare
from kerasmlp.data.randomness import batch_order
from kerasmlp.data.splits import split_rows
from tests.helpers import read


@pytest.mark.parametrize("seed", range(10))
def test_splits_partition_the_rows_in_proportion(seed):
    sizes = np.random.default_rng(seed).integers(1, 200, 6)
    labels = np.repeat(np.arange(6), sizes)
    rows = split_rows(labels, 0, validate({"seed": seed}))
    assert sorted(np.concatenate([*rows.values()])) == list(range(len(labels)))
    assert np.abs(np.bincount(labels[rows["test"]], minlength=6) - 0.2 * sizes).max() < 1.5
    assert np.bincount(labels[rows["train"]]).all()


def test_the_seed_draws_validation_rows_but_never_test_rows():
    labels = np.arange(200) % 2
    first, second = (split_rows(labels, 0, validate({"seed": seed})) for seed in (0, 1))
    assert np.array_equal(first["test"], second["test"])
    assert not np.array_equal(first["val"], second["val"])


def test_validation_can_be_the_first_rows():
    config = validate({"data.validation": 5, "data.validation_from": "first"})
    assert split_rows(np.arange(50) % 2, 10, config)["val"].tolist() == [0, 1, 2, 3, 4]


def test_every_epoch_has_its_own_order():
    orders = [batch_order(seed, epoch, np.arange(50)) for seed in (0, 1) for epoch in (0, 1, 0)]
    assert len({tuple(order) for order in orders}) == 4


@pytest.mark.parametrize("scale", ["standard", "robust"])
def test_held_out_rows_never_touch_the_scaling(scale):
    x, y = np.random.default_rng(0).normal(size=(100, 3)), np.arange(100) % 2
    config = validate({"data.scale": scale})
    clean = prepare(read((x, y)), config)
    x[np.concatenate([clean.rows["val"], clean.rows["test"]])] = 1e6
    assert prepare(read((x, y)), config).recipe == clean.recipe


def test_standard_pixels_have_the_known_statistics(mnist):
    config = validate({"data.scale": "standard", "data.validation": 0})
    recipe = prepare(mnist, config).recipe
    spread = 1 / recipe.scaling.factor / 255
    assert (spread, -recipe.scaling.offset * spread) == pytest.approx((0.3081, 0.1307), abs=1e-4)
    assert recipe.kind == "digit"


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        ([0] * 20, {}, "only one class"),
        ([0, 1] * 10, {"data.validation": 16}, "leaves none"),
        ([0, 1] * 10, {"data.augment.shift": 1}, "distorts images"),
    ],
)
def test_data_that_cannot_train_is_refused(labels, settings, message):
    with pytest.raises(InputError, match=message):
        prepare(read((np.eye(20), labels)), validate(settings))
