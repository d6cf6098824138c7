import numpy as np
import pytest

from kerasmlp.analysis.blend import choose_blend, pooled
from kerasmlp.analysis.metrics import row_losses
from kerasmlp.data.held_out import HeldOut

SHARES = np.array([0.7, 0.2, 0.1])


def held_out(labels, scores, rows=None):
    rows = np.arange(len(labels)) if rows is None else np.array(rows)
    return HeldOut(rows, rows, np.array(labels), np.array(scores, "float32"))


def drawn(seed, rows=4000):
    """Labels that follow the scores exactly."""
    random = np.random.default_rng(seed)
    truth = np.log(SHARES) + random.normal(size=(rows, 3))
    return random, truth, (truth + random.gumbel(size=truth.shape)).argmax(axis=1)


def loss(found):
    return row_losses(found.labels, found.scores, "softmax").mean()


@pytest.mark.parametrize("seed", range(3))
def test_a_blend_averages_noise_away_and_leaves_out_what_is_useless(seed):
    random, truth, labels = drawn(seed)
    noisy = [held_out(labels, 3 * (truth + random.normal(size=truth.shape))) for _ in range(2)]
    useless = held_out(labels, random.normal(size=truth.shape))
    blend = choose_blend([useless, *noisy], SHARES)
    assert {1, 2} <= set(blend.factors) and blend.factors.get(0, 0) < 0.01
    assert loss(blend.held_out) < loss(choose_blend(noisy[:1], SHARES).held_out) - 0.01


@pytest.mark.parametrize("seed", range(3))
def test_members_that_learned_nothing_shrink_to_the_class_shares(seed):
    random, truth, labels = drawn(seed)
    blend = choose_blend([held_out(labels, 5 * random.normal(size=truth.shape))], SHARES)
    constant = held_out(labels, np.tile(np.log(SHARES), (len(labels), 1)))
    assert loss(blend.held_out) == pytest.approx(loss(constant), abs=0.002)


def test_a_few_rows_that_are_all_right_do_not_make_it_certain():
    blend = choose_blend([held_out([0, 1, 2] * 3, np.tile(np.eye(3), (3, 1)))], np.ones(3) / 3)
    assert 0.85 < np.exp(-loss(blend.held_out)) < 0.96


def test_a_row_gets_the_mean_of_the_runs_that_held_it_out():
    found = pooled([held_out([0, 1], [[1, 0], [2, 0]], [3, 7]), held_out([1], [[4, 0]], [7])])
    assert found.rows.tolist() == [3, 7] and found.scores[:, 0].tolist() == [1, 3]
