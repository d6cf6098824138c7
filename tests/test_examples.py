import json
import os
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

import kerasmlp
from kerasmlp.experiment.results import Experiment
from tests.helpers import ROOT, write


def test_the_notebook_draws_its_progress_reports_and_frames(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=600).execute()
    cells = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]
    _, _, single, history, sweep, ranking, results, predicted = cells
    assert [
        output.text for cell in cells for output in cell if output.get("name") == "stderr"
    ] == []
    for outputs in (single, sweep):
        (bar,) = [output for output in outputs if output.output_type == "display_data"]
        assert bar.data["text/html"].startswith('<progress value="1.000">')
        report = outputs[-1].data["text/html"]
        assert 'class="lead"' in report
        assert 'src="data:image/' in report
        assert "body {" not in report
    assert "val_accuracy" in history[0].data["text/html"]
    assert "highest" in ranking[0].data["text/html"]
    assert "tanh" in results[0].data["text/html"]
    assert "letter" in predicted[0].data["text/html"]


def test_frames_hold_the_stored_figures_and_ask_for_pandas(small, monkeypatch):
    sweep = kerasmlp.train(small | {"sweep.model.hidden": [[16], [8]]}, verbose=False)
    last = sweep.history_frame().groupby("model.hidden").last()
    results = sweep.results_frame().set_index("model.hidden")
    for run in sweep.runs:
        hidden = [tuple(run.config.model.hidden)]
        assert last.loc[hidden, "epoch"].item() == 3
        assert last.loc[hidden, "loss"].item() == run.history[-1]["loss"]
        assert results.loc[hidden, "test_accuracy"].item() == run.result.test_accuracy
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(kerasmlp.InputError, match="pip install pandas"):
        sweep.results_frame()


def test_a_table_without_a_config_has_frames_too(table_run):
    experiment = Experiment(table_run.folder, [table_run], is_sweep=False)
    assert len(experiment.results_frame()) == 1
    assert experiment.history_frame()["run"].nunique() >= max(1, len(table_run.result.blend))
    assert experiment.ranking_frame()["verdict"][0] == "highest"


def test_the_samples_are_copied_over_nothing_and_the_photo_is_a_three(cli, digit_run):
    own = write(Path("parcels.csv"), "mine")
    assert "parcels.csv      is already here" in cli("samples").out
    assert own.read_text() == "mine"
    assert len(Path("new_parcels.csv").read_text("utf-8").splitlines()) == 6
    assert [*map(str, kerasmlp.load(digit_run).predict("photo.jpg"))] == ["3"]
    assert (
        json.loads(cli("evaluate", digit_run.folder, "pictures", "--json").out)["accuracy"] > 0.95
    )
