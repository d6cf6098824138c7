from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from kerasmlp import InputError
from kerasmlp.config.settings import validate
from kerasmlp.data.datasets import Datasets, prepare, restored
from kerasmlp.data.sources import Sources
from tests.helpers import as_csv, parcels, read, write


def configs(**settings):
    path = write(Path("parcels.csv"), as_csv(parcels()))
    base = {"data.source": str(path), "data.label": "kind", "data.scale": "robust"}
    return [
        validate(base | settings | {"seed": seed, "data.folds": 3, "data.fold": fold})
        for seed in range(3)
        for fold in (1, 2, 3)
    ]


def test_seeds_and_folds_share_columns_and_rows_but_not_their_scaling():
    datasets, wanted = Datasets(Sources()), configs()
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(datasets.get, wanted * 2))
    first = made[0]
    for own, again in zip(made[:9], made[9:], strict=True):
        assert own is again and own.encoded is first.encoded and own.units is first.units
        assert own.recipe.columns == first.recipe.columns
        assert np.median(own.scaled(own.rows["train"])[:, 0]) == pytest.approx(0, abs=1e-4)
    assert len({tuple(own.recipe.scaling.offset) for own in made}) > 6
    assert prepare(first.source, wanted[4]).recipe.scaling == made[4].recipe.scaling


def test_arrays_are_shared_by_all_seeds_and_old_splits_are_forgotten(monkeypatch):
    monkeypatch.setattr("kerasmlp.data.datasets._KEPT_BYTES", 5000)
    x = np.random.default_rng(0).normal([0, 1.7e9], size=(200, 2))
    np.savez("d.npz", x=x, y=np.arange(200) % 2)
    datasets = Datasets(Sources())
    wanted = [validate({"data.source": "d.npz", "seed": seed}) for seed in range(20)]
    made = [datasets.get(config) for config in wanted]
    assert all(own.encoded is made[0].encoded for own in made)
    again = datasets.get(wanted[0])
    assert again is not made[0] and np.array_equal(again.rows["val"], made[0].rows["val"])


def test_given_rows_and_a_stored_recipe_are_used_as_they_are():
    config = configs()[0]
    made = Datasets(Sources()).get(config)
    rows = {"train": np.arange(100), "val": np.arange(100, 120)}
    again = restored(made.source, rows, made.recipe)
    assert again.rows is rows and np.array_equal(
        again.scaled(rows["val"]), made.scaled(rows["val"])
    )
    fitted = restored(made.source, rows, data=config.data)
    assert np.median(fitted.scaled(rows["train"])[:, 0]) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("labels", [[0] * 9 + [1], [0, 1] * 5, [0] * 10 + [1] * 7 + [2, 2, 3]])
def test_tiny_tables_and_rare_classes_have_folds(labels):
    source = read((np.arange(len(labels)) / 7, labels))
    made = [prepare(source, validate({"data.folds": 5, "data.fold": k})) for k in range(1, 6)]
    validated = np.concatenate([own.rows["val"] for own in made])
    assert set(source.labels[validated]) == set(labels)


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        ([0] * 20, {}, "only one class"),
        ([0] * 20, {"data.folds": 2}, "only one class"),
        ([0, 1] * 10, {"data.validation": 16}, "leaves none"),
        ([0, 1] * 10, {"data.augment.shift": 1}, "distorts images"),
    ],
)
def test_data_that_cannot_train_is_refused(labels, settings, message):
    with pytest.raises(InputError, match=message):
        prepare(read((np.eye(20), labels)), validate(settings))


def weights(classes, asked):
    config = validate({})
    dataset = prepare(read((np.arange(30), np.resize(classes, 30))), config)
    loss = config.loss.model_copy(update={"class_weight": asked})
    return dataset.class_weights(config.model_copy(update={"loss": loss})).tolist()


@pytest.mark.parametrize("classes", [["no", "yes"], [False, True], [0, 1], ["No", "Yes"]])
@pytest.mark.parametrize("name", ["yes", "true", True, "1", 1.0])
def test_a_weight_finds_its_class_in_any_spelling(classes, name):
    assert weights(classes, {name: 3}) == [1, 3]


def test_a_weight_for_no_class_is_refused():
    with pytest.raises(InputError, match=r"names 'dgo'.*Did you mean 'dog'"):
        weights(["cat", "dog"], {"dgo": 2})
