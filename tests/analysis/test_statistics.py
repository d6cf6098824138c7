import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from kerasmlp.analysis import metrics
from kerasmlp.analysis.influence import row_effects
from kerasmlp.analysis.operating import calibration, operating_points
from kerasmlp.analysis.statistics import Estimate, chance_of_lead, lead_needed, mean_ranks
from kerasmlp.data.held_out import HeldOut


@pytest.mark.parametrize("freedom", [1, 2, 4, 49])
@pytest.mark.parametrize("normal_errors", [1.96, 4])
def test_one_part_of_the_variance_alone_gives_student_s_interval(freedom, normal_errors):
    expected = 0.1 * stats.t.isf(stats.norm.sf(normal_errors), freedom)
    for parts in ((0, 99, 0.01, freedom), (0.01, freedom, 0, 99)):
        margin = Estimate(0, *parts, of_both=0, with_endless_seeds=0).margin(normal_errors)
        assert margin == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("settings", [2, 9, 200])
def test_the_lead_needed_is_tukey_s(settings):
    expected = stats.studentized_range.isf(0.05, settings, np.inf) / np.sqrt(2)
    assert lead_needed(settings, settings) == pytest.approx(expected, rel=1e-4)
    assert chance_of_lead(expected, settings, 3 * settings) > 0.06


@pytest.mark.parametrize("metric", metrics.METRICS)
@pytest.mark.parametrize("classes", [2, 4])
def test_a_row_s_effect_is_how_far_leaving_it_out_moves_the_score(metric, classes):
    random = np.random.default_rng(0)
    labels = np.minimum(random.geometric(0.6, 500) - 1, classes - 1)
    scores = random.normal(size=(500, classes)) + np.eye(classes)[labels]

    def score(rows):
        return metrics.metric_value(metric, labels[rows], scores[rows], "softmax")

    rows = np.arange(500)
    moves = np.array([score(rows) - score(rows != row) for row in range(60)])
    effects = row_effects(metric, [HeldOut(rows, rows, labels, scores)], "softmax")[:60]
    assert np.linalg.norm(effects - moves) < 0.1 * np.linalg.norm(moves)


def test_the_constant_guess_scores_what_it_claims():
    sizes = np.array([70, 20, 10])
    labels, shares = np.repeat([0, 1, 2], sizes), np.tile(sizes / 100, (100, 1))
    found = metrics.summary(labels, shares, "identity")
    assert metrics.constant_guess(sizes) == pytest.approx(found)


def test_mean_ranks_and_their_exact_test():
    always_ahead = np.tile([0.9, 0.8], (6, 1))
    ranks, p = mean_ranks(always_ahead)
    assert ranks.tolist() == [1, 2] and p[1] == pytest.approx(2 / 2**6, abs=0.005)
    ranks, p = mean_ranks(np.array([[0.5, 0.5, 0.1], [0.7, 0.2, -np.inf]]))
    assert ranks.tolist() == [1.25, 1.75, 3] and p.min() > 0.05


def test_the_roc_curve_has_the_area_of_the_auc():
    random = np.random.default_rng(0)
    is_class = random.random(300) < 0.3
    evidence = (is_class + random.normal(size=300)).round(1)
    points = operating_points(is_class, evidence)
    area = np.trapezoid(points.recall, points.false_alarms)
    assert area == pytest.approx(reference.roc_auc_score(is_class, evidence))
    assert points.precision[-1] == pytest.approx(is_class.mean())


def test_honest_probabilities_lie_on_the_diagonal():
    random = np.random.default_rng(0)
    claimed = random.beta(1, 5, 20_000)
    given, came_true = calibration(claimed, random.random(20_000) < claimed)
    assert len(given) > 5 and came_true[:5] == pytest.approx(given[:5], abs=0.04)
