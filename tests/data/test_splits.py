from itertools import pairwise

import numpy as np
import pytest

from kerasmlp import InputError
from kerasmlp.config.settings import validate
from kerasmlp.data.randomness import batch_order
from kerasmlp.data.splits import split_rows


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


def folds_of(labels, count=5, seed=0, **extra):
    settings = {"seed": seed, "data.folds": count, "data.group": "g" if "units" in extra else None}
    configs = [validate(settings | {"data.fold": fold + 1}) for fold in range(count)]
    return [split_rows(labels, 0, config, **extra) for config in configs]


def share_nothing(rows, units):
    sides = [set(units[own]) for own in rows.values()]
    return sum(map(len, sides)) == len(set().union(*sides))


def test_the_plain_draw_is_the_one_that_stored_configs_were_trained_with():
    rows = split_rows(
        np.arange(300) % 3, 0, validate({"seed": 3, "data.test": 6, "data.validation": 4})
    )
    assert (rows["val"].tolist(), rows["test"].tolist()) == (
        [147, 161, 243, 280],
        [35, 70, 94, 165, 203, 261],
    )


@pytest.mark.parametrize("size", [3, 8])
def test_classes_of_one_size_share_the_last_places_fairly(size):
    labels = np.repeat(np.arange(1000), size)
    counts = np.bincount(labels[split_rows(labels, 0, validate({}))["test"]], minlength=1000)
    assert abs(counts[:500].sum() - counts[500:].sum()) < 60


@pytest.mark.parametrize("seed", range(10))
def test_folds_partition_the_rows_evenly_in_size_and_class(seed):
    sizes = np.random.default_rng(seed).integers(1, 3 + 10 * seed, 6)
    labels = np.repeat(np.arange(6), sizes)
    folds = folds_of(labels, seed=seed)
    validated = np.concatenate([rows["val"] for rows in folds])
    assert sorted([*validated, *folds[0]["test"]]) == list(range(len(labels)))
    counts = np.array([np.bincount(labels[rows["val"]], minlength=6) for rows in folds])
    assert np.ptp(counts, axis=0).max() <= 1 and np.ptp(counts.sum(axis=1)) <= 1
    for rows in folds:
        assert sorted([*rows["train"], *rows["val"]]) == sorted(validated)


@pytest.mark.parametrize(("groups", "slack"), [(12, 0.12), (100, 0.02), (6000, 0.005)])
@pytest.mark.parametrize("seed", range(3))
def test_groups_stay_whole_in_even_stratified_folds(groups, slack, seed):
    random = np.random.default_rng(seed)
    units = random.permutation(np.repeat(np.arange(groups), random.integers(1, 9, groups)))
    labels = np.where(random.random(len(units)) < 0.8, units % 3 == 0, 2)
    folds = folds_of(labels, seed=seed, units=units)
    assert sum(len(rows["val"]) for rows in folds) + len(folds[0]["test"]) == len(labels)
    for rows in folds:
        assert share_nothing(rows, units)
        for name, share in (("val", 0.16), ("test", 0.2)):
            assert len(rows[name]) / len(labels) == pytest.approx(share, abs=slack)
            held = np.bincount(labels[rows[name]], minlength=3) / np.bincount(labels)
            assert held == pytest.approx(share, abs=4 * slack)


def test_each_seed_deals_groups_of_distinct_sizes_anew():
    units = np.repeat(np.arange(30), np.arange(1, 31))
    dealt = [folds_of(units % 2, seed=seed, units=units) for seed in range(3)]
    assert len({tuple(rows["val"]) for folds in dealt for rows in folds}) > 12


@pytest.mark.parametrize("seed", range(10))
def test_a_class_in_one_group_stays_in_training(seed):
    units = np.arange(60) // 6
    labels = np.where(units < 3, units, 3)
    rows = split_rows(labels, 0, validate({"seed": seed, "data.test_seed": seed}), units)
    assert set(labels[rows["train"]]) == {0, 1, 2, 3} and share_nothing(rows, units)


def test_the_first_rows_take_their_units_along():
    config = validate({"data.validation": 3, "data.validation_from": "first", "data.test": 0})
    rows = split_rows(np.arange(20) % 2, 0, config, np.arange(20) % 10)
    assert rows["val"].tolist() == [0, 1, 10, 11]


@pytest.mark.parametrize("moments", [9, 40, 10_000])
def test_held_out_rows_are_later_and_equal_times_stay_together(moments):
    random = np.random.default_rng(moments)
    times, labels = random.integers(moments, size=600).astype(float), np.arange(600) % 2
    folds = folds_of(labels, times=times)
    for rows in [split_rows(labels, 0, validate({}), times=times), *folds]:
        train, val, test = (times[own] for own in rows.values())
        assert train.max() < val.min() and val.max() < test.min()
        assert len(test) == pytest.approx(120, abs=600 / moments + 1)
    for earlier, later in pairwise(folds):
        assert sorted([*earlier["train"], *earlier["val"]]) == later["train"].tolist()
    assert sum(map(len, folds[-1].values())) == 600


def test_under_time_a_group_that_began_earlier_is_not_held_out():
    units, times = np.arange(100) // 7, np.arange(100.0)
    rows = split_rows(np.arange(100) % 2, 0, validate({}), units, times)
    assert share_nothing(rows, units) and rows["test"].tolist() == list(range(84, 100))


@pytest.mark.parametrize(
    ("settings", "extra", "message"),
    [
        ({"data.folds": 20}, {}, "only 16 different rows"),
        ({"data.folds": 5, "data.group": "g"}, {"units": np.arange(20) // 5}, "3 groups of 'g'"),
        ({"data.group": "g"}, {"units": np.arange(20) % 2}, "too few groups"),
        ({"data.folds": 5}, {"times": np.arange(20) // 4}, "6 different times"),
        ({}, {"times": np.zeros(20)}, "too few different values"),
        ({}, {"times": np.arange(20), "units": np.arange(20) % 4}, "but not both"),
        ({"data.folds": 2, "data.validation_from": "first"}, {}, "exclude each other"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(settings, extra, message):
    with pytest.raises(InputError, match=message):
        split_rows(np.arange(20) % 2, 0, validate(settings), **extra)
