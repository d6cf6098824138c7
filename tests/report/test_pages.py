import csv
import json
import re
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import kerasmlp
from kerasmlp.config.sweep import read_experiment
from tests.helpers import python


@pytest.fixture(scope="module")
def stored_sweep(small, tmp_path_factory):
    grid = {
        "model.hidden": [[16], [1]],
        "optimizer.learning_rate": [0.001, 0.3, 1000],
        "seed": [0, 1, 2, 3],
    }
    out = tmp_path_factory.mktemp("runs") / "sweep"
    return kerasmlp.train(small | {"sweep": grid, "data.validation": 200}, out=out, verbose=False)


@pytest.fixture
def sweep(stored_sweep):
    return Path(shutil.copytree(stored_sweep, "my sweep"))


def edit_results(folder, pattern, **changes):
    for path in folder.glob(f"runs/{pattern}/result.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_conclusion_comes_first_with_a_command_that_retrains_the_best(sweep):
    report = kerasmlp.write_report(sweep)
    assert "that of hidden=[16], lr=0.3" in report.conclusion
    assert (
        "better than (hidden=[1], lr=0.3), each at its own best learning rate" in report.conclusion
    )
    text = (sweep / "report.md").read_text()
    program, flag, path = shlex.split(re.search(r"```\n(.*)\n", text)[1])
    config = read_experiment(path)[1][0].config
    assert (program, flag, config.model.hidden) == ("kerasmlp-train", "--config", (16,))
    assert all((sweep / file).exists() for file in re.findall(r"\]\((.*\.(?:png|svg))\)", text))
    assert not re.search(r'(src|href)="(?!data:)', report.path.read_text())
    assert "share of a stack of" in text


def test_no_best_rate_is_claimed_where_all_runs_had_one_rate(sweep):
    report = kerasmlp.write_report(*sweep.glob("runs/*lr=0.3*"), out="one rate")
    assert "better than" in report.conclusion
    assert "best learning rate" not in report.path.read_text()


def test_results_csv_has_a_row_per_run(stored_sweep):
    rows = list(csv.DictReader((stored_sweep.folder / "results.csv").read_text().splitlines()))
    found = {row["run"]: float(row["test_accuracy"]) for row in rows}
    assert found == {f"runs/{r.folder.name}": r.result.test_accuracy for r in stored_sweep.runs}


def test_test_scores_choose_nothing(sweep, stored_sweep):
    edit_results(sweep, "*lr=0.001*", test_accuracy=1.0)
    assert kerasmlp.write_report(sweep).conclusion == stored_sweep.conclusion
    assert kerasmlp.load(sweep).run.folder.name == stored_sweep.best.folder.name


def test_a_setting_that_diverged_once_does_not_rank(sweep):
    edit_results(sweep, "*16*lr=0.3_seed=2", status="diverged")
    assert "that of hidden=[16], lr=0.3" not in kerasmlp.write_report(sweep).conclusion


def test_one_seed_or_no_validation_rows_conclude_nothing(sweep):
    one_seed = kerasmlp.write_report(*sweep.glob("runs/*seed=0"))
    assert "cannot be concluded" in one_seed.conclusion
    edit_results(sweep, "*", val_accuracy=None)
    assert "No setting can be named best" in kerasmlp.write_report(sweep).conclusion
    with pytest.raises(kerasmlp.InputError, match="no best run"):
        kerasmlp.load(sweep)


def test_a_copy_of_a_run_is_no_further_evidence(sweep, stored_sweep):
    assert kerasmlp.write_report(sweep, stored_sweep).conclusion == stored_sweep.conclusion


def test_runs_on_different_data_are_not_ranked_together(table_run, digit_run):
    assert "different data" in kerasmlp.write_report(table_run, digit_run).conclusion


def test_a_report_needs_no_tensorflow(sweep):
    code = "import kerasmlp, sys; kerasmlp.write_report(sys.argv[1]); print(*sys.modules)"
    modules = python("-c", code, sweep).stdout.split()
    assert "kerasmlp.report.comparison" in modules and not {"tensorflow", "keras"} & set(modules)


def test_a_single_run_shows_its_classes_and_mistakes(digit_run):
    page = (digit_run.folder / "report.html").read_text()
    assert all(part in page for part in ("Confusion matrix", "Per class", "Worst mistakes"))
    assert all(
        (digit_run.folder / f"report_files/{name}.svg").exists() for name in ("roc", "calibration")
    )
    hits = sum(count for true, predicted, count in digit_run.details.confusion if true == predicted)
    assert hits / 10_000 == digit_run.result.test_accuracy


def test_dead_units_and_classes_never_predicted_are_found(small):
    settings = small | {"model.activation": "relu", "optimizer.learning_rate": 30}
    (run,) = kerasmlp.train(settings, verbose=False).runs
    assert run.details.dead_units == [16] and len(run.details.never_predicted) == 9


def test_users_text_stays_text(cli):
    names = np.array(["<script>alert(1)</script>", "=1+1", "$\\frac$ | \x1b[2J"])
    x, y = np.eye(3)[np.arange(60) % 3], names[np.arange(60) % 3]
    variants = [{"name": name} for name in [*names, "../../up"]]
    sweep = kerasmlp.train({"sweep.variants": variants, "train.epochs": 20}, data=(x, y), out="out")
    assert all(run.folder.resolve().parent == Path("out/runs").resolve() for run in sweep.runs)
    for page in (*Path("out").rglob("report.html"), *Path("out").rglob("report.md")):
        assert "<script>" not in page.read_text()
    assert ",'=1+1," in Path("out/results.csv").read_text()
    assert "\n'=1+1," in Path("out/ranking.csv").read_text()
    assert r"\$\textbackslash{}frac\$" in Path("out/report_files/ranking.tex").read_text()
    assert names[0] in ElementTree.parse("out/report_files/gaps.svg").getroot().itertext()
    np.save("x.npy", x)
    assert ",'=1+1," in cli("predict", "out", "x.npy", "--plot").out


def test_a_tie_has_one_winner_everywhere(sweep):
    edit_results(sweep, "*", val_accuracy=1.0, val_balanced_accuracy=1.0)
    kerasmlp.write_report(sweep)
    assert kerasmlp.load(sweep).run.folder.name in (sweep / "report.md").read_text()
    assert kerasmlp.resume(sweep).best.folder == kerasmlp.load(sweep).run.folder
