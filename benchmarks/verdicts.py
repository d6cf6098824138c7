"""How often a report calls an equal setting worse, and how often it finds one that is worse."""

import tempfile
import zlib
from pathlib import Path

import numpy as np
from scipy import special

from benchmarks.simulated_sweeps import Case, sweep
from kerasmlp.analysis.ranking import group_settings, rank
from kerasmlp.analysis.statistics import LEVEL
from kerasmlp.analysis.verdicts import judge


def _rare(metric, split, seeds, balanced=False):
    return Case(2, 1000, split, seeds, metric, signal=0.5, rare_share=0.05, balanced=balanced)


# Name: the case, and how many tables of equal settings it gets. Dearer cases get fewer.
CASES = {
    "200 rows, fixed, 3 seeds": (Case(2, 200, "fixed", 3, noise=0.3), 1000),
    "200 rows, fixed, 50 seeds": (Case(2, 200, "fixed", 50, noise=0.3), 400),
    "200 rows, drawn, 3 seeds": (Case(2, 200, "drawn", 3), 1000),
    "200 rows, drawn, 50 seeds": (Case(2, 200, "drawn", 50), 600),
    "200 rows, folds": (Case(2, 200), 1000),
    "200 rows, folds, 10 seeds": (Case(2, 200, seeds=10), 600),
    "2,000 rows, drawn, 10 seeds": (Case(2, 2000, "drawn", 10, noise=0.3), 1000),
    "2,000 rows, folds": (Case(2, 2000, noise=0.3), 1000),
    "2,000 rows, 5 test seeds": (Case(2, 2000, "drawn", 5, test_seeds=True), 600),
    "2,000 rows, time, 3 seeds": (Case(2, 2000, "time", 3, noise=0.3), 600),
    "20,000 rows, fixed, 3 seeds": (Case(2, 20_000, "fixed", 3, noise=0.3), 600),
    "20,000 rows, drawn, 50 seeds": (Case(2, 20_000, "drawn", 50, noise=0.05), 200),
    "50 groups, folds": (Case(2, 1000, group_size=20), 1000),
    "50 groups, drawn, 10 seeds": (Case(2, 1000, "drawn", 10, group_size=20), 1000),
    "next to no signal, drawn, 50 seeds": (Case(2, 500, "drawn", 50, signal=0.05), 600),
    "next to no signal, folds, 4 seeds, auc": (Case(seeds=4, metric="auc", signal=0.05), 1000),
    "50 weak columns, folds, 4 seeds": (Case(seeds=4, columns=50, signal=0.06), 1000),
    "alike settings, folds, 4 seeds": (Case(seeds=4, alike=True), 600),
    "20 settings, 200 rows, fixed, 3 seeds": (Case(20, 200, "fixed", 3, noise=0.3), 500),
    "20 settings, 200 rows, drawn, 50 seeds": (Case(20, 200, "drawn", 50), 200),
    "20 settings, 2,000 rows, folds": (Case(20, 2000), 400),
    "20 settings, 20,000 rows, drawn, 3 seeds": (Case(20, 20_000, "drawn", 3, noise=0.3), 300),
    "20 settings, 50 groups, folds": (Case(20, 1000, group_size=20), 300),
    "20 settings, 8 unsteady, 3 seeds": (Case(20, 2000, "fixed", 3, unsteady=8), 600),
    "5 rates each": (Case(rates=5), 500),
    "7 good rates against 1": (Case(rates=7, one_good_rate=True, seeds=2), 500),
    "20 settings, 3 rates each": (Case(20, rates=3), 200),
    "search of 40 trials": (Case(40, search=True, noise=0.2), 300),
    **{
        f"5% rare, {metric}, {split}": (_rare(metric, split, seeds, "balanced" in metric), 600)
        for metric in ("balanced_accuracy", "auc", "f1", "log_loss")
        for split, seeds in (("folds", 1), ("drawn", 10))
    },
    **{
        f"5% rare, class weights, {metric}, {split}": (_rare(metric, split, seeds, True), 600)
        for metric in ("f1", "log_loss")
        for split, seeds in (("folds", 1), ("drawn", 10))
    },
    "format 1, fixed, 20 seeds": (Case(2, 2000, "fixed", 20, noise=0.3, stores_rows=False), 300),
    "format 1, drawn, 20 seeds": (Case(2, 2000, "drawn", 20, noise=0.3, stores_rows=False), 300),
}


def ours(ranking):
    """The settings whose gap is called clear, even if a rate at an edge then withholds `worse`."""
    return [verdict.setting for verdict in judge(ranking) if verdict.word in ("worse", "undecided")]


def nadeau_and_bengio(ranking):
    """Their corrected resampled t-test, with Holm's correction over all pairs."""
    table = np.array([list(ranking.scores[setting].values()) for setting in ranking.compared])
    rows, count = ranking.compared[0].first.result.rows, table.shape[1]
    first, second = np.triu_indices(len(table), 1)
    differences = table[first] - table[second]
    variance = differences.var(axis=1, ddof=1) * (1 / count + rows["val"] / rows["train"])
    p = 2 * special.stdtr(count - 1, -abs(differences.mean(axis=1)) / np.sqrt(variance + 1e-18))
    order = np.argsort(p)
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return [ranking.compared[index] for index in second[(first == 0) & (p < LEVEL)]]


def shares(case, tables, handicap=0.0):
    """For each test: how often it calls any setting worse or, given a handicap, the first one."""
    random = np.random.default_rng(zlib.crc32(f"{handicap} {case}".encode()))
    counts = {ours: 0, nadeau_and_bengio: 0}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(tables):
            ranking = rank(group_settings(sweep(case, random, Path(folder), handicap)))
            for test in counts:
                worse = [setting.first.config.model.hidden for setting in test(ranking)]
                counts[test] += (1,) in worse if handicap else bool(worse)
    return {test.__name__: round(count / tables, 3) for test, count in counts.items()}


def handicap_for(case):
    """One that is neither always found nor never."""
    units = case.rows / case.group_size**0.7 * 4 * case.rare_share * (1 - case.rare_share)
    return min(0.95, max(2.7 / case.signal / units**0.5, case.noise))


def measure():
    return {
        name: {
            "tables": tables,
            "false": shares(case, tables),
            "found": shares(case, tables // 3, handicap_for(case)),
        }
        for name, (case, tables) in CASES.items()
    }
