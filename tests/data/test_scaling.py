import numpy as np
import pytest

from kerasmlp.config.settings import validate
from kerasmlp.config.sweep import read_experiment
from kerasmlp.data.datasets import prepare
from kerasmlp.data.scale_choice import suitable_scale
from kerasmlp.experiment.first_plan import make_plan
from kerasmlp.experiment.materials import Materials
from tests.helpers import read

RANDOM = np.random.default_rng(0)
NORMAL = RANDOM.normal(size=1000)
Y = np.arange(1000) % 2


def scaled(x, asked=None):
    source = read((x, Y))
    dataset = prepare(source, validate({"data.scale": suitable_scale(source, asked)}))
    return dataset.scaled(np.arange(1000))


@pytest.mark.parametrize("scale", ["standard", "robust"])
@pytest.mark.parametrize("shape", [(3,), (8, 8)])
def test_held_out_rows_never_touch_the_scaling(scale, shape):
    x = np.random.default_rng(0).normal(size=(100, *shape))
    config = validate({"data.scale": scale})
    clean = prepare(read((x, Y[:100])), config)
    x[np.concatenate([clean.rows["val"], clean.rows["test"]])] *= 1e3
    assert prepare(read((x, Y[:100])), config).recipe == clean.recipe


def test_standard_pixels_have_the_known_statistics(mnist):
    config = validate({"data.scale": "standard", "data.validation": 0})
    dataset = prepare(mnist, config)
    recipe, spread = dataset.recipe, 1 / dataset.recipe.scaling.factor / 255
    assert (spread, -recipe.scaling.offset * spread) == pytest.approx((0.3081, 0.1307), abs=1e-4)
    assert recipe.kind == "digit" and len(np.unique(dataset.units)) == 70_000


def test_standard_is_the_mean_and_deviation_of_each_column():
    x = np.random.default_rng(0).lognormal(size=(1000, 3)) * [1, 100, 0]
    dataset = prepare(read((x, Y)), validate({"data.scale": "standard"}))
    train = dataset.scaled(dataset.rows["train"])
    assert train.mean(axis=0) == pytest.approx(0, abs=1e-5)
    assert train.std(axis=0) == pytest.approx([1, 1, 0], abs=1e-5)


def zeros_and_amounts(share):
    return np.where(np.arange(1000) < 1000 * share, 0, 500 + 150 * NORMAL)


@pytest.mark.parametrize(
    "values",
    [
        NORMAL,
        np.exp(3 * NORMAL),
        1.7e9 + 20 * NORMAL,
        (1.7e12 + 2000 * NORMAL).astype(np.int64),
        (NORMAL > 0).astype(np.uint8),
        *(zeros_and_amounts(share) for share in (0.6, 0.745, 0.9)),
    ],
)
def test_by_default_ordinary_values_stay_apart_beside_outliers(values):
    x = values.copy()
    if x.dtype != np.uint8:
        x[::200] = 9999 * x.max() if x.dtype.kind == "f" else 0
    result = scaled(x)[:, 0]
    usual = np.flatnonzero((x == values) & ((x != 0) | (x.dtype == np.uint8)))
    assert np.ptp(np.quantile(result[usual], [0.25, 0.75])) > 0.2 and np.abs(result).max() <= 4


@pytest.mark.parametrize("shape", [(10, 2), (2, 10), (40, 9), (9, 40), (8, 8, 3)])
def test_channels_in_different_units_each_get_their_scale(shape):
    x = np.random.default_rng(0).normal(size=(1000, *shape))
    np.moveaxis(x, 1 + np.argmin(shape), 0)[0] *= 300
    assert scaled(x).std(axis=0).min() > 0.5


def test_only_pixels_are_divided_by_255(mnist):
    digits = mnist.inputs[:1000]
    for x, asked, expected in [
        (digits, None, "unit"),
        (digits, "centered", "centered"),
        (digits.reshape(1000, -1)[:, :700], "unit", "unit"),
        (digits / 255, "unit", "standard"),
        (digits // 16, None, "standard"),
        (digits[:, 14, :20], "unit", "robust"),
        (NORMAL, "centered", "robust"),
        (NORMAL, "none", "none"),
        (NORMAL, "standard", "standard"),
    ]:
        assert suitable_scale(read((x, Y)), asked) == expected


def test_only_outliers_outside_the_test_rows_call_for_robust_scaling():
    def planned(x):
        materials = Materials((x, np.arange(len(x)) % 2))
        config = (
            make_plan(read_experiment({"data.source": "<memory>"}), materials, 1).runs[0].config
        )
        return config.data.scale, materials.datasets.get(config).rows

    x = np.random.default_rng(0).normal(size=(500, 3))
    scale, rows = planned(x)
    assert scale == "standard"
    x[rows["test"][0], 1] = 9999
    assert planned(x)[0] == "standard"
    x[rows["train"][0], 1] = 9999
    assert planned(x)[0] == "robust"
