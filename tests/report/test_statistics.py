import numpy as np
import pytest
from scipy import stats

from kerasmlp.analysis.statistics import adjusted_p_values, mean_and_margin
from kerasmlp.report.curves import epochs_to_converge, late_jitter


def by_seed(table):
    return [dict(enumerate(row)) for row in table]


def test_the_interval_is_student_s():
    values = [0.9, 0.93, 0.91, 0.96]
    mean, margin = mean_and_margin(values)
    assert (mean - margin, mean + margin) == pytest.approx(
        stats.t.interval(0.95, 3, mean, stats.sem(values))
    )


def test_p_values_are_paired_and_corrected_by_holm():
    table = np.random.default_rng(0).normal(size=(3, 6)) + np.array([[0], [2], [5]])
    pairs = [(0, 2), (1, 2), (0, 1)]
    raw = np.array([stats.ttest_rel(table[a], table[b]).pvalue for a, b in pairs])
    found = adjusted_p_values(by_seed(table), resolution=0)
    expected = np.maximum.accumulate(np.sort(raw) * [3, 2, 1])
    assert sorted(found[pair] for pair in pairs) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "rates", "seeds", "rows"),
    [(2, 1, 5, 5000), (9, 1, 5, 5000), (9, 3, 5, 5000), (20, 1, 3, 5000), (4, 1, 2, 30)],
)
def test_equal_settings_are_seldom_told_apart(settings, rates, seeds, rows):
    """Winners are picked as a report picks them: the best rate, then the best setting."""
    random, trials, false_findings = np.random.default_rng(0), 1500, 0
    for _ in range(trials):
        seed_effect = random.normal(0.9, 0.01, seeds)
        scores = random.binomial(rows, seed_effect, (settings, rates, seeds)) / rows
        table = scores[np.arange(settings), scores.mean(axis=2).argmax(axis=1)]
        p = adjusted_p_values(by_seed(table), 1 / rows)[table.mean(axis=1).argmax()]
        false_findings += np.nanmin(p) < 0.05
    assert false_findings <= stats.binom.ppf(0.99, trials, 0.05)


def test_pairing_finds_a_small_lead_under_large_seed_noise():
    random = np.random.default_rng(0)
    table = random.normal(0.9, 0.02, 5) + random.normal([[0], [0.005]], 0.0005, (2, 5))
    assert adjusted_p_values(by_seed(table), 1e-4)[0, 1] < 0.01


def test_convergence_and_jitter():
    accuracy = np.array([0.5, 0.8, 0.897, 0.9, 0.88, 0.9])
    assert epochs_to_converge(np.arange(1, 7), accuracy) == 3
    assert late_jitter(accuracy) == pytest.approx((0.003 + 0.02 + 0.02) / 3)
