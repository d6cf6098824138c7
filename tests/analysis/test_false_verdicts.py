"""The quick form of benchmarks/verdicts.py: fresh tables through the real splits and ranking."""

import pytest
from scipy import stats

from benchmarks.simulated_sweeps import Case
from benchmarks.verdicts import handicap_for, shares


@pytest.mark.parametrize(
    ("case", "tables"),
    [
        (Case(2, 200, "fixed", 20, noise=0.3), 100),
        (Case(2, 200, "drawn", 50), 80),
        (Case(2, 5000, "fixed", 3, noise=0.5), 150),
        (Case(seeds=4, signal=0.05, metric="auc"), 100),
        (Case(2, 1000, "drawn", 10, group_size=20), 100),
        (Case(20, 200, "fixed", 3, noise=0.3), 80),
        (Case(20, search=True, noise=0.2), 50),
        (Case(rates=7, one_good_rate=True), 80),
        (Case(2, 1000, seeds=2, metric="balanced_accuracy", rare_share=0.05, balanced=True), 80),
        (Case(2, 500, "drawn", 20, stores_rows=False), 80),
    ],
)
def test_equal_settings_are_seldom_told_apart(case, tables):
    assert shares(case, tables)["ours"] <= stats.binom.ppf(0.99, tables, 0.05) / tables


@pytest.mark.parametrize("case", [Case(), Case(metric="log_loss"), Case(20, 1000)])
def test_a_real_gap_is_found_more_often_than_by_nadeau_and_bengio(case):
    found = shares(case, 60, handicap_for(case))
    assert found["ours"] > max(found["nadeau_and_bengio"], 0.2)
