import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kerasmlp
from kerasmlp.config.sweep import read_experiment
from kerasmlp.experiment.first_plan import make_plan
from kerasmlp.experiment.materials import Materials
from tests.helpers import ROOT, as_csv, parcels, weights_of, write

STILL = {"optimizer.learning_rate": 1e-12, "train.epochs": 1}


def started(earlier, settings=STILL, **options):
    config = settings | {"model.start_from": earlier}
    return kerasmlp.train(config, verbose=False, **options).runs[0]


def planned(earlier, settings, data=None):
    materials = Materials(data)
    plan = make_plan(read_experiment(settings | {"model.start_from": earlier}), materials, 1)
    return materials.datasets.get(plan.runs[0].config)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    data = write(folder / "old.csv", as_csv(parcels(300)))
    config = {"model.hidden": [8], "train.epochs": 2, "data.label": "kind"}
    return kerasmlp.train(config, data=data, out=folder / "run", verbose=False).runs[0]


def test_training_goes_on_from_the_weights_with_the_same_held_out_rows(first):
    same = started(first, STILL | {"seed": 7, "model.dropout": 0})
    for found, earlier in zip(weights_of(same), weights_of(first), strict=True):
        np.testing.assert_allclose(found, earlier, atol=1e-6)
    for split in ("val", "test"):
        assert same.held_out(split).rows.tolist() == first.held_out(split).rows.tolist()
    assert started(first, {}).result.val_loss < first.result.val_loss


def test_new_data_is_read_by_the_old_recipe_and_old_rows_are_never_scored(first):
    header, *old = parcels(300)
    fresh = [row for row in parcels(300, seed=1)[1:] if row[-1] != "box"]
    shuffled = [row[::-1] for row in (header, *old, *fresh)]
    second = started(first, data=write(Path("more.csv"), as_csv(shuffled)))
    assert second.recipe == first.recipe
    scored = np.concatenate([second.held_out(split).rows for split in ("val", "test")])
    assert set(scored[scored < 300]) <= set(first.held_out("test").rows) and len(scored) > 30

    # Without the class `box`, the others keep their outputs. The third run remembers the first.
    third = started(first, data=write(Path("fresh.csv"), as_csv([header, *fresh])))
    names = [first.recipe.classes[label] for label in third.held_out("test").labels]
    assert names == [fresh[row][-1] for row in third.held_out("test").rows]
    rows = planned(third, {"data.source": first.config.data.source}).rows
    assert {*rows["val"], *rows["test"]} <= set(first.held_out("test").rows)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.hidden": [9]}, r"model.hidden is \[9\].* \[8\]"),
        ({"data.folds": 3}, "data.folds would validate on rows"),
        ({"data.drop": ["city"]}, "need the column 'city'"),
        ({"data.source": "crates.csv"}, "the class 'crate'"),
        ({"data.scale": "none"}, "data.scale: standard"),
    ],
)
def test_what_cannot_fit_is_refused_by_name(first, settings, message):
    write(Path("crates.csv"), as_csv(parcels(300)).replace("pallet", "crate"))
    with pytest.raises(kerasmlp.InputError, match=message):
        planned(first, settings)


def test_own_code_is_not_imported_unasked_and_a_blend_names_a_member(first):
    copy = Path(shutil.copytree(first, "copy"))
    code = write(Path("mine.py").absolute(), "open('imported', 'w')")
    config = (copy / "config.yaml").read_text()
    write(copy / "config.yaml", config.replace(" activation: relu", f" activation: {code}:f"))
    with pytest.raises(kerasmlp.InputError, match="never imported unasked"):
        planned(copy, {})
    assert not Path("imported").exists()

    blend = first.result.model_copy(update={"blend": {"runs/a": 0.2, "runs/b": 0.8}})
    write(copy / "result.json", blend.model_dump_json())
    with pytest.raises(kerasmlp.InputError, match=r"is a blend.*runs.b"):
        planned(copy, {})


def test_a_format_1_run_can_be_a_start():
    shutil.copytree(ROOT / "tests/stored/format-1", ".", dirs_exist_ok=True)
    table, old = pd.read_csv("parcels.csv"), kerasmlp.store.StoredRun(Path("finished"))
    run = started("finished", data=table)
    assert run.result.test_loss == pytest.approx(old.result.test_loss, abs=1e-5)
    assert run.result.val_loss == pytest.approx(old.result.val_loss, abs=1e-5)
    with pytest.raises(kerasmlp.InputError, match="did not store which rows"):
        planned("finished", {}, table.iloc[1:])
