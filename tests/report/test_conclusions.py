import csv
import re
from pathlib import Path

import pytest

import kerasmlp
from kerasmlp import store
from kerasmlp.analysis.ranking import best_run
from kerasmlp.report.conclusion import conclusion
from kerasmlp.report.diagnosis import problems
from kerasmlp.report.records import ranking_rows
from kerasmlp.report.study import studies
from tests.helpers import ROOT, python
from tests.report.made_up_runs import RATE, write_folds, write_run

SWEEP = Path("sweep")


def add(name, accuracy, rate=0.1, more=None, **options):
    return write_folds(SWEEP, {"variant": name, RATE: rate} | (more or {}), accuracy, **options)


def add_rates(name, accuracies):
    for rate, accuracy in zip((0.03, 0.1, 0.3), accuracies, strict=True):
        add(name, accuracy, rate)


def verdicts():
    return {row["setting"]: row["verdict"] for row in ranking_rows(store.find_runs(SWEEP))}


def said():
    return " ".join(conclusion(*studies(store.find_runs(SWEEP))))


def test_a_setting_whose_best_rate_is_at_an_edge_is_not_called_worse():
    add_rates("a", (0.8, 0.9, 0.8))
    add_rates("inside", (0.7, 0.81, 0.7))
    add_rates("rising", (0.6, 0.7, 0.8))
    assert [*verdicts().values()] == ["highest", "worse", "undecided"]
    assert "Add 1 to sweep.optimizer.learning_rate" in said()
    (SWEEP / "experiment.json").write_text('{"format_version": 2, "searches": ["rates"]}')
    assert "A search found the learning rates" in said() and "Add 1" not in said()


@pytest.mark.parametrize(
    ("neighbour", "word"),
    [
        ({"status": "diverged"}, "worse"),
        ({"folds": [1]}, "worse"),
        ({"status": "failed"}, "undecided"),
        ({"status": "interrupted"}, "undecided"),
    ],
)
def test_a_rate_given_up_early_closes_the_edge_but_is_never_the_best(neighbour, word):
    add_rates("a", (0.8, 0.9, 0.8))
    add_rates("b", (0.6, 0.7, 0.8))
    add("b", 0.95, 1, **neighbour)
    assert verdicts() == {"a, lr=0.1": "highest", "b, lr=0.3": word}
    assert best_run(store.find_runs(SWEEP)).result.settings["variant"] == "a"


def test_runs_pair_on_the_replicates_that_they_share():
    add("all", 0.7, folds=[1, 2])
    add("all", 0.9, folds=[3, 4, 5])
    add("easy folds only", 0.85, folds=[3, 4, 5])
    first, second = ranking_rows(store.find_runs(SWEEP))
    assert first["setting"] == "all" and second["gap"] == pytest.approx(0.05)


def test_ignoring_a_rare_class_wins_only_where_accuracy_is_asked_for():
    for metric, winner in ((None, "heeds"), ("accuracy", "ignores")):
        more = {"train.metric": metric}
        runs = add("ignores", (1, 0), 0.1, more, rare=0.05) + add(
            "heeds", 0.8, 0.1, more, rare=0.05
        )
        assert best_run(runs).result.settings["variant"] == winner
        assert [row["verdict"] for row in ranking_rows(runs)] == ["highest", "worse"]


def test_the_lowest_log_loss_wins_unless_a_setting_has_no_probabilities():
    more = {"train.metric": "log_loss"}
    add("good", 0.9, more=more)
    add("bad", 0.7, more=more)
    assert verdicts() == {"good": "highest", "bad": "worse"}
    assert "lowest validation log loss" in said()
    add("other", 0.95, more=more | {"loss.name": "hinge"})
    assert verdicts()["other, hinge"] == "highest" and "so accuracy ranks them" in said()


def test_test_seeds_are_replicates():
    for name in "ab":
        for seed in range(3):
            write_run(SWEEP / f"{name}{seed}", {"variant": name, "data.test_seed": seed}, 0.8)
    assert [row["runs"] for row in ranking_rows(store.find_runs(SWEEP))] == [3, 3]


@pytest.mark.parametrize(
    ("same_rows", "remedy"), [(True, "that takes more data"), (False, "More seeds may")]
)
def test_it_says_whether_seeds_or_data_would_settle_a_gap(same_rows, remedy):
    for luck, (name, accuracy) in enumerate([("a", 0.815), ("b", 0.8)]):
        for seed in range(4):
            settings = {"variant": name, "seed": seed, "data.validation_from": "first"}
            write_run(SWEEP / f"{name}{seed}", settings, accuracy, luck=luck if same_rows else None)
    assert re.search(r"up to [\d.]+ points worse, or up to [\d.]+ points better", said())
    assert remedy in said()


def test_ranking_csv_has_intervals_that_agree_with_the_verdicts():
    for number in range(8):
        add(f"v{number}", 0.9 - 0.006 * number)
    kerasmlp.write_report(SWEEP, out="out")
    _, *rows = csv.DictReader(Path("out/ranking.csv").read_text().splitlines())
    assert {row["verdict"] for row in rows} == {"worse", "cannot tell apart"}
    for row in rows:
        assert float(row["gap"]) == pytest.approx(0.9 - float(row["score"]))
        assert (float(row["gap_low"]) > 0) == (row["verdict"] == "worse")


def test_several_data_sets_give_one_table_of_mean_ranks():
    for number in range(7):
        more = {"data.source": f"/v{number}/data.csv"}
        add("a", 0.7 + number / 50, more=more, folds=[1])
        add("b", 0.6 + number / 50, more=more, folds=[1])
    lead = kerasmlp.write_report(SWEEP, out="out").conclusion
    assert lead == "Over 7 data sets, the best mean rank is that of a: 1.00. It is better than (b)."
    assert "v6/data.csv: accuracy" in Path("out/report_files/ranking.tex").read_text()


@pytest.mark.parametrize(
    ("accuracy", "options", "expected"),
    [
        (0.9, {}, ""),
        ((1, 0), {"rare": 0.05}, "This model does not beat a constant guess"),
        (0.51, {}, "These rows do not show"),
        (0.9, {"losses": [(0.6, 0.6), (0.4, 0.5), (0.1, 0.9)]}, "It overfits: the validation"),
        (0.9, {"losses": [(0.6, 0.6), (0.4, 0.5), (0.9, 0.9)]}, ""),
        (0.85, {"train_accuracy": 1}, "It overfits: accuracy"),
    ],
)
def test_a_run_says_what_is_wrong_with_it(accuracy, options, expected):
    found = " ".join(problems(write_run(Path("run"), {}, accuracy, **options)))
    assert found.startswith(expected) and bool(found) == bool(expected)


def test_a_blend_s_page_has_its_shares_its_columns_and_its_members():
    blend = {"runs/run-0": 0.75, "runs/run-5": 0.25}
    write_run(SWEEP, {}, 0.92, blend=blend, importance={"age": 0.01, "income": 0.2})
    add("a", 0.9)
    add("b", 0.8)
    kerasmlp.write_report(SWEEP)
    text = (SWEEP / "report.md").read_text()
    assert all(part in text for part in ("run-0 | 75.00%", "flattering", "It is better than (b)"))
    assert text.index("| income") < text.index("| age")
    assert len((SWEEP / "results.csv").read_text().splitlines()) == 11


def test_finding_the_best_run_imports_nothing_slow():
    add("a", 0.9, folds=[1, 2])
    code = (
        "import sys; from kerasmlp import store; from kerasmlp.analysis.ranking import best_run;"
        "assert best_run(store.find_runs('sweep')); print(*sys.modules)"
    )
    modules = set(python("-c", code, env={"PYTHONPATH": str(ROOT)}).stdout.split())
    assert "numpy" in modules and not {"scipy", "matplotlib"} & modules


@pytest.mark.parametrize("status", ["diverged", "failed", "interrupted"])
def test_a_sweep_in_which_nothing_finished_says_so(status):
    add("a", 0.9, folds=[1, 2], status=status)
    add("b", 0.8, folds=[1, 2], status=status)
    assert "none can be named best" in kerasmlp.write_report(SWEEP, out="out").conclusion


def test_runs_without_stored_rows_get_a_cautious_test():
    for name, accuracy in (("a", 0.9), ("near", 0.892), ("far", 0.8)):
        add(name, accuracy, luck=0)
    assert verdicts()["near"] == "worse"
    for path in SWEEP.rglob(store.HELD_OUT):
        path.unlink()
    assert verdicts() == {"a": "highest", "near": "cannot tell apart", "far": "worse"}
    assert "cautious" in kerasmlp.write_report(SWEEP, out="out").conclusion


def test_more_seeds_on_the_same_periods_are_no_more_periods():
    """One setting leads in three periods of four, and would do so with any number of seeds."""
    for seed in range(6):
        more = {"seed": seed, "data.time": "day"}
        add("a", 0.8, more=more, folds=[1, 2, 3, 4], rows=4000)
        add("b", 0.7, more=more, folds=[1, 2, 3], rows=4000)
        add("b", 0.85, more=more, folds=[4], rows=4000)
    assert verdicts()["b"] == "cannot tell apart"
