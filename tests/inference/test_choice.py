import shutil
from pathlib import Path

from kerasmlp import store
from kerasmlp.inference.choice import chosen_run, note_best_run
from tests.helpers import ROOT


def add_run(name, seed, accuracy):
    folder = shutil.copytree(ROOT / "tests/stored/format-1/finished", Path("sweep/runs", name))
    config = folder / store.CONFIG
    config.write_text(config.read_text().replace("seed: 0", f"seed: {seed}", 1))
    scores = {"val_accuracy": accuracy, "val_balanced_accuracy": accuracy}
    run = store.StoredRun(folder)
    store.write_json(folder / store.RESULT, run.result.model_copy(update=scores))
    return run


def test_the_noted_run_is_taken_until_the_sweep_changes():
    sweep, worse = Path("sweep"), add_run("worse", 0, 0.5)
    add_run("better", 1, 0.6)
    assert chosen_run(sweep).folder.name == "better"
    note_best_run(sweep, worse)
    assert chosen_run(sweep).folder.name == "worse"
    add_run("late", 2, 0.7)
    assert chosen_run(sweep).folder.name == "late"
