import json
import math
from collections import Counter
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

import kerasmlp
from kerasmlp.config.sweep import read_experiment
from kerasmlp.experiment import rates
from kerasmlp.experiment.dispatch import Dispatcher
from kerasmlp.experiment.trials import draw_batch

RATE = "optimizer.learning_rate"
RANGES = {
    f"sweep.{RATE}": {"low": 0.001, "high": 1, "log": True},
    "sweep.model.dropout": {"low": 0, "high": 0.5},
}


def searched(score, start=-2, replicates=5, noise=0.002):
    tried = {}
    while wanted := rates.next_rungs(tried, start, replicates, noise):
        tried |= {rung: [score(rung, n) for n in range(count)] for rung, count in wanted.items()}
    return tried


def winner(tried):
    return max(tried, key=lambda rung: (len(tried[rung]), fmean(tried[rung])))


@pytest.mark.parametrize("best", range(-8, 5))
def test_the_search_widens_until_the_best_is_inside_and_repeats_only_that(best):
    def score(rung, _):
        return -math.inf if rung > best + 1 else max(0.1, 0.97 - 0.2 * abs(rung - best))

    tried = searched(score)
    assert winner(tried) == best and min(tried) < best < max(tried)
    assert [len(scores) for rung, scores in tried.items() if rung != best] == [1] * (len(tried) - 1)


@pytest.mark.parametrize("late", [0.5, -math.inf])
def test_a_rate_that_fails_on_a_later_seed_gives_way(late):
    tried = searched(lambda rung, n: late if (rung, n) == (-1, 4) else 0.97 - abs(rung + 1.1) / 50)
    assert len(tried[-2]) == 5 and winner(tried) == -2


def test_a_search_on_nothing_but_ties_or_divergence_ends():
    assert len(searched(lambda *_: 0.5)) == 2 * rates.REACH + 1
    assert min(searched(lambda *_: -math.inf)) == -2 - rates.REACH


def stopped_in_round(number, monkeypatch, start):
    """Runs `start` until just before that round trains."""
    train, rounds = Dispatcher.train, iter(range(1, 99))

    def stopping(*arguments):
        if next(rounds) == number:
            raise KeyboardInterrupt
        train(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Dispatcher, "train", stopping)
        start()


def test_auto_finds_a_rate_inside_resumes_and_takes_more_seeds(small, monkeypatch, cli):
    config = small | {RATE: "auto", "sweep.seed": [0, 1], "data.validation": 300}
    stopped_in_round(2, monkeypatch, lambda: kerasmlp.train(config, out="auto", verbose=False))
    status, out, _ = cli("train", "--resume", "auto", "--set", "sweep.seed=[2]", "--json")
    found = json.loads(out)
    seeds = Counter(run["settings"][RATE] for run in found["runs"])
    best = kerasmlp.load("auto").run.config.optimizer.learning_rate
    assert status == 0 and min(seeds) < best < max(seeds) and "edge" not in found["conclusion"]
    assert seeds[best] == 3 and seeds[0.03] == 1


def test_trials_are_stacked_and_draw_alike_after_an_interruption(small, monkeypatch):
    config = small | RANGES | {"sweep.trials": 6, "sweep.seed": [0, 1], "sweep.ensemble": True}
    whole = kerasmlp.train(config, verbose=False)
    stopped_in_round(2, monkeypatch, lambda: kerasmlp.train(config, out="cut", verbose=False))
    resumed = kerasmlp.resume("cut", verbose=False)
    records = [[(r.result.settings, r.result.val_loss) for r in e.runs] for e in (whole, resumed)]
    assert records[0] == records[1] and kerasmlp.load(resumed).run.result.blend
    members = [run.result for run in kerasmlp.store.find_runs("cut/runs")]
    assert len({result.settings[RATE] for result in members}) == 6
    assert [result.stack_size for result in members] == [6] * 12

    kerasmlp.resume("cut", overrides={"sweep.trials": 9}, verbose=False)
    assert len(list(Path("cut/runs").iterdir())) == 18
    with pytest.raises(kerasmlp.InputError, match=r"not sweep\.loss\.name"):
        kerasmlp.resume("cut", overrides={"sweep.loss.name": ["hinge"]})


def drawn(sweep, score, seed=0):
    grid, draws = read_experiment(sweep).grid, []
    while batch := draw_batch(grid, draws, [*map(score, draws)], seed):
        draws += batch
    return draws


def test_later_trials_gather_where_scores_are_high():
    def score(draw):
        return -math.inf if draw[RATE] > 0.5 else -abs(math.log10(draw[RATE] / 0.01))

    draws = drawn(RANGES | {"sweep.trials": 40}, score)
    misled = drawn(RANGES | {"sweep.trials": 40}, lambda draw: draw[RATE])
    assert draws[:10] == misled[:10] != drawn(RANGES | {"sweep.trials": 20}, score, seed=1)[:10]
    late_rates = [np.median([draw[RATE] for draw in own[10:]]) for own in (draws, misled)]
    assert 0.005 < late_rates[0] < 0.02 and late_rates[1] > 0.1


def test_whole_numbers_and_lists_are_drawn_in_groups_that_stack():
    shapes = {"sweep.train.batch_size": {"low": 8, "high": 512}, "sweep.model.hidden": [8, 16]}
    draws = drawn(RANGES | shapes | {"sweep.trials": 40}, lambda draw: draw[RATE])
    assert all(type(draw["train.batch_size"]) is int for draw in draws)
    assert 4 <= len({(d["train.batch_size"], d["model.hidden"]) for d in draws}) <= 8
    few = drawn({"sweep.train.epochs": {"low": 1, "high": 3}, "sweep.trials": 9}, lambda _: 0)
    assert sorted(draw["train.epochs"] for draw in few) == [1, 2, 3]


@pytest.mark.parametrize("search", [{RATE: "auto"}, RANGES | {"sweep.trials": 4}])
def test_a_search_never_chooses_on_test_rows(small, search):
    with pytest.raises(kerasmlp.InputError, match="chooses on validation rows"):
        kerasmlp.train(small | search | {"data.validation": 0})
    assert not list(Path().iterdir())
