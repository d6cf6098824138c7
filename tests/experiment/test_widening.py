import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import kerasmlp
from kerasmlp.analysis.ranking import group_settings
from kerasmlp.experiment import api
from kerasmlp.store.migrate import format_1_rows
from tests.helpers import ROOT, write


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def resumed(folder, overrides, **options):
    return kerasmlp.resume(folder, overrides=overrides, verbose=False, **options)


@pytest.fixture(scope="module")
def trained(small, tmp_path_factory):
    out = tmp_path_factory.mktemp("widening") / "run"
    return kerasmlp.train(small, out=out, verbose=False).folder


@pytest.fixture
def single(trained):
    return Path(shutil.copytree(trained, "run"))


def test_a_single_run_becomes_a_sweep_which_grows_again(single, small):
    model, mine = (single / "model.keras").read_bytes(), write(single / "notes.txt", "mine")
    first = resumed(single, {"sweep.seed": [1]})
    assert (single / "runs/seed=0/model.keras").read_bytes() == model and mine.exists()
    assert not (single / "result.json").exists() and first.is_sweep

    before = contents(single / "runs")
    second = resumed(single, {"sweep.seed": [0, 1], "sweep.model.dropout": [0.5]})
    assert contents(single / "runs").items() >= before.items()
    assert [len(setting.runs) for setting in group_settings(second.runs)] == [2, 2]
    fresh = kerasmlp.train(small | {"sweep.seed": [0, 1], "model.dropout": 0.5}, verbose=False)
    for added, alone in zip(second.runs[2:], fresh.runs, strict=True):
        assert added.config == alone.config and added.result.val_loss == alone.result.val_loss
    assert len(resumed(single, {"sweep.model.dropout": [0, 0.5]}).runs) == 4


def test_a_kill_while_the_single_run_moves_leaves_a_folder_that_resumes(single, monkeypatch):
    before, move = contents(single), api.move_single_run

    def killed(folder, plan):
        if plan.is_moving:
            (folder / plan.runs[0].folder).mkdir(parents=True)
            (folder / "config.yaml").rename(folder / plan.runs[0].folder / "config.yaml")
            raise KeyboardInterrupt

    monkeypatch.setattr(api, "move_single_run", killed)
    with pytest.raises(KeyboardInterrupt):
        resumed(single, {"sweep.seed": [1]})
    monkeypatch.setattr(api, "move_single_run", move)
    assert [run.finished for run in resumed(single, None).runs] == [True, True]
    assert contents(single / "runs/seed=0").items() <= before.items()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"train.epochs": 9, "sweep.seed": [1]}, "cannot set train.epochs"),
        ({"sweep.ensemble": True}, "cannot set sweep.ensemble"),
        ({"sweep.model.dropout": {"low": 0, "high": 0.5}}, "sweep.model.dropout to a range"),
        ({"sweep.trials": 5}, "needs ranges"),
        ({"sweep.model.activation": ["rleu"]}, "Did you mean 'relu'"),
        ({"sweep.loss.margin": [1]}, "applies only where"),
    ],
)
def test_other_changes_are_refused_by_name_and_leave_all_as_it_was(single, overrides, message):
    before = contents(single)
    with pytest.raises(kerasmlp.InputError, match=message):
        resumed(single, overrides)
    assert contents(single) == before


def test_a_format_1_folder_gets_new_runs_on_format_1_rows():
    shutil.copytree(ROOT / "tests/stored/format-1", ".", dirs_exist_ok=True)
    table = pd.read_csv("parcels.csv")
    resumed("finished", {"sweep.seed": [1]}, data=table)
    plan = json.loads(Path("finished/experiment.json").read_text())
    del plan["grid"]  # as in a sweep that 0.1 wrote
    write(Path("finished/experiment.json"), json.dumps(plan))
    runs = resumed("finished", {"sweep.optimizer.name": ["sgd"]}, data=table).runs
    settings = group_settings(kerasmlp.store.find_runs("finished"))
    assert sorted((s.rate, len(s.runs)) for s in settings) == [(0.008, 2), (0.1, 2)]
    labels = table["kind"].astype("category").cat.codes.to_numpy()
    for run in runs[1:]:
        expected = format_1_rows(labels, 0, run.config)["val"]
        assert run.held_out("val").rows.tolist() == expected.tolist()
