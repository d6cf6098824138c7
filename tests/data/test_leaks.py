"""Nothing that a model trains on may turn up again among the held-out rows."""

from pathlib import Path

import numpy as np
import pytest

from kerasmlp import InputError
from kerasmlp.config.settings import validate
from kerasmlp.data.copies import column_fingerprints, copy_numbers, fingerprints
from kerasmlp.data.datasets import Datasets
from kerasmlp.data.sources import Sources
from tests.helpers import as_csv, write

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(200, 4)).round(3), RANDOM.integers(2, size=200)
PATIENT = np.repeat(np.arange(50), 4)


def table(name="d.csv", **columns):
    rows = zip(*(np.asarray(cells).tolist() for cells in columns.values()), strict=True)
    return str(write(Path(name), as_csv([list(columns), *rows])))


def numbers(rows, name="d.csv", **more):
    return table(name, **dict(zip("abcd", X[rows].T, strict=True)), label=Y[rows], **more)


def dataset(source, **settings):
    settings = {f"data.{key}": value for key, value in settings.items()}
    return Datasets(Sources()).get(validate({"data.source": source, **settings}))


def crossing(made, origin):
    sides = [set(origin[rows]) for rows in made.rows.values()]
    return sum(map(len, sides)) - len(set().union(*sides))


def test_fingerprints_follow_the_values_alone():
    x = np.array([[0.0, np.nan, 3], [-0.0, -np.nan, 3], [3, np.nan, 0], [0, np.nan, -3]])
    prints = fingerprints(x)
    assert prints[0] == prints[1] and len(set(prints)) == 3
    assert np.array_equal(prints, column_fingerprints(list(x.T.astype(np.float32))))
    signs = 1 - 2 * (np.arange(2**12)[:, None] >> np.arange(12) & 1)
    assert len(set(fingerprints(signs))) == 2**12


@pytest.mark.parametrize("folds", [0, 4])
def test_copies_stay_on_one_side_though_their_ids_differ(folds):
    origin = RANDOM.permutation(np.tile(np.arange(200), 3))
    made = dataset(numbers(origin, id=np.arange(600)), folds=folds)
    assert not crossing(made, origin) and len(set(made.units)) == 200
    assert len(made.rows["test"]) == 120 and "Copies of an earlier row: 400" in made.notes[-1]


def test_an_oversampled_class_is_found_among_coarse_inputs():
    x = np.random.default_rng(0).integers(3, size=(3000, 8))
    origin = np.concatenate([np.arange(3000), np.repeat(np.arange(30), 40)])
    assert np.array_equal(copy_numbers(x[origin], 1 * (origin < 30))[3000:], origin[3000:])


@pytest.mark.parametrize("kind", ["truth table", "one column", "redundant", "few rows"])
def test_repeats_of_coarse_inputs_are_no_copies(kind):
    random = np.random.default_rng(0)
    shop, bits = random.integers(200, size=2000), random.integers(2, size=(2000, 8))
    x, y = {
        "truth table": (bits, bits.sum(axis=1) % 2),
        "one column": (shop[:, None], shop % 2),
        "redundant": (X[shop], np.where(random.random(2000) < 0.8, shop % 2, 2)),
        "few rows": (X[shop % 6], shop % 2),
    }[kind]
    assert np.array_equal(copy_numbers(x, y), np.arange(2000))


def test_groups_that_share_a_copy_are_one_unit():
    origin = np.where(np.arange(200) == 4, 0, np.arange(200))
    made = dataset(numbers(origin, ward=PATIENT), group="ward")
    assert len(set(made.units[:8])) == 1 and len(set(made.units)) == 49
    assert not crossing(made, PATIENT)


@pytest.mark.parametrize("coarse", [False, True])
def test_one_file_as_data_and_test_gets_held_out_rows(coarse):
    path = table(a=X[:, 0] > 0, label=Y) if coarse else numbers(np.arange(200))
    made = dataset(path, test=path)
    assert len(made.rows["test"]) == 40 and not crossing(made, np.arange(400) % 200)
    assert "200 of the 200 test rows given are copies" in made.notes[-1]


@pytest.mark.parametrize("count", [60, 200])
def test_test_rows_picked_from_the_training_file_are_never_scored(count):
    x = np.where(np.arange(200) < 40, 0, X[:, 0])
    picked = np.random.default_rng(0).permutation(200)[:count]
    test = table("t.csv", a=x[picked], label=Y[picked])
    assert dataset(table(a=x, label=Y), test=test).rows["test"].max() < 200


@pytest.mark.parametrize(("first", "scored"), [(140, 60), (50, 50)])
def test_the_overlap_of_a_test_file_is_counted(first, scored):
    made = dataset(numbers(np.arange(150)), test=numbers(np.arange(first, 200), "t.csv"))
    assert len(made.rows["test"]) == scored and made.notes[-1].startswith(f"{150 - first} of")


@pytest.mark.parametrize(("key", "message"), [("group", "share their 'k'"), ("time", "earlier")])
def test_a_test_file_must_respect_groups_and_time(key, message):
    first, second = (
        numbers(np.arange(start, 200, 2), f"{start}.csv", k=PATIENT[::2]) for start in (0, 1)
    )
    with pytest.raises(InputError, match=message):
        dataset(first, test=second, **{key: "k"})


def test_a_class_that_comes_only_later_is_mentioned():
    path = table(a=X[:, 0], day=np.arange(200), label=np.where(np.arange(200) > 195, 2, Y))
    assert "'2' first occurs after" in dataset(path, time="day").notes[-1]


@pytest.mark.parametrize(
    ("name", "cells", "labels"),
    [
        ("patient_id", [f"P{number}" for number in PATIENT], Y[PATIENT]),
        ("customerID", 1000 + 7 * PATIENT, Y[PATIENT]),
        ("Subject", PATIENT, Y),
    ],
)
def test_a_column_that_names_whose_rows_they_are_becomes_the_group(name, cells, labels):
    path = table(**{name: cells}, x=X[:, 0], label=labels)
    made = dataset(path)
    assert not crossing(made, PATIENT) and [own.name for own in made.recipe.columns] == ["x"]
    assert f"'{name}' is taken as data.group" in made.notes[-1]
    assert not crossing(dataset(path, test=path), np.tile(PATIENT, 2))
    kept = dataset(path, columns={name: "category"})
    assert crossing(kept, PATIENT) and len(kept.recipe.columns) == 2


@pytest.mark.parametrize(("name", "labels"), [("city", Y[PATIENT]), ("store_id", Y)])
def test_a_column_that_may_be_an_ordinary_input_stays_one_and_is_named(name, labels):
    made = dataset(table(**{name: [f"c{n}" for n in PATIENT]}, x=X[:, 0], label=labels))
    assert len(made.recipe.columns) == 2 and f"set data.group to {name}" in made.notes[-1]
