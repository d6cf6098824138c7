"""The gap between two settings' scores, and what the rows and the runs leave unsure of it."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from kerasmlp.analysis.influence import largest_effect, row_effects
from kerasmlp.analysis.metrics import constant_guess
from kerasmlp.analysis.ranking import Ranking, Replicate, Setting
from kerasmlp.analysis.run_scores import has_rows
from kerasmlp.analysis.statistics import Estimate
from kerasmlp.config.schema import MetricName

# Both were set by simulation, with the cases of benchmarks/verdicts.py.
CLEAR_SKILL = 4.2  # in standard errors above a constant guess
TRAINING_LUCK = 1.5  # times the rows' variance: 1 in theory, and more for its heavy tails


class _Rows(NamedTuple):
    """An entry per validation row of each of a setting's runs."""

    run: np.ndarray
    row: np.ndarray
    unit: np.ndarray
    label: np.ndarray
    effect: np.ndarray


def gaps_to_best(ranking: Ranking) -> dict[Setting, Estimate]:
    """How far each compared setting is behind, on the replicates that it shares with the best.

    One replicate cannot show how runs differ, so settings that share fewer than two are left out.
    """
    best, *others = ranking.compared

    @cache
    def rows_of_best(shared: tuple[Replicate, ...]) -> _Rows:
        return _rows(best, shared, ranking.metric)

    gaps = {}
    for other in others:
        shared = tuple(key for key in ranking.scores[best] if key in ranking.scores[other])
        if len(shared) < 2:
            continue
        ahead, behind = (np.array([ranking.scores[s][k] for k in shared]) for s in (best, other))
        differences, blocks = ranking.sign * (ahead - behind), _blocks(best, shared)
        if all(has_rows(setting.runs[key]) for setting in (best, other) for key in shared):
            pair = rows_of_best(shared), _rows(other, shared, ranking.metric)
            gap = _with_rows(differences, blocks, *pair, ranking)
        else:
            errors = 2 - ahead.mean() - behind.mean()
            gap = _without_rows(differences, errors, min(_pool(best), _pool(other)))
        if gap:
            gaps[other] = gap
    return gaps


def _blocks(setting: Setting, shared: Sequence[Replicate]) -> np.ndarray:
    """A number per replicate, equal for those that are not independent.

    Folds by time are periods, and another seed on the same period is no new period.
    """
    periods, numbers = np.unique([key.fold for key in shared], return_inverse=True)
    if setting.first.config.data.time and len(periods) > 1:
        return numbers
    return np.arange(len(shared))


def _pool(setting: Setting) -> int:
    """How many rows its runs could validate on, with any number of seeds."""
    data, rows = setting.first.config.data, setting.first.result.rows
    if data.time or (data.validation_from == "first" and not data.folds):
        return rows["val"] * (data.folds or 1)
    return rows["val"] + rows["train"]


def _rows(setting: Setting, replicates: Sequence[Replicate], metric: MetricName) -> _Rows:
    runs = [held for key in replicates if (held := setting.runs[key].held_out("val"))]
    return _Rows(
        np.repeat(np.arange(len(runs)), [len(run.rows) for run in runs]),
        np.concatenate([run.rows for run in runs]),
        np.concatenate([run.units for run in runs]),
        np.concatenate([run.labels for run in runs]),
        row_effects(metric, runs, setting.first.config.link),
    )


def _with_rows(
    differences: np.ndarray, blocks: np.ndarray, best: _Rows, other: _Rows, ranking: Ranking
) -> Estimate | None:
    """The gap is a sum over a table, with a line per block of runs and a column per unit of rows.

    The columns' totals give the rows' part of its variance, and the lines' totals the runs' part.
    """
    count, block_sizes = blocks.max() + 1, np.bincount(blocks)
    rows = np.concatenate([best.row, other.row])
    unit_of_row, label_of_row = np.full((2, rows.max() + 1), -1)
    for side in (other, best):
        unit_of_row[side.row], label_of_row[side.row] = side.unit, side.label
    block = blocks[np.concatenate([best.run, other.run])]
    places, place = np.unique(unit_of_row[rows] * count + block, return_inverse=True)
    cells = np.bincount(place, np.concatenate([best.effect, -other.effect]) / block_sizes[block])
    visits = np.bincount(places // count)
    totals = np.bincount(places // count, cells)[visits > 0]
    units, labels = len(totals), label_of_row[label_of_row >= 0]
    if units < 2:
        return None

    # Half a row in favour of each side (as Agresti and Min add), or a few rows that happen to
    # agree would look like certainty.
    doubt = largest_effect(ranking.metric, labels) / np.sqrt(2)
    squares = np.append(totals / count, [doubt, doubt]) ** 2
    # A variance that a few units dominate is known as poorly as that of a small sample.
    freedom = 2 * squares.sum() ** 2 / max(units * squares.var(), 1e-300)

    # What would remain of the rows' part if every row that can validate did so, in many runs.
    share_validated = len(best.row) / len(differences) / _pool(ranking.compared[0])
    of_pool = _lasting(cells, totals, visits) * len(cells) / count * share_validated + doubt**2
    of_training = _training_luck(ranking, labels, of_pool) if share_validated < 1 else 0

    by_block = np.bincount(blocks, differences) / block_sizes
    return Estimate(
        value=by_block.mean(),
        of_rows=squares.sum() * units / (units - 1) + of_training,
        rows_freedom=min(freedom, units - 1),
        of_runs=by_block.var(ddof=1) / count,
        runs_freedom=count - 1,
        of_both=(cells @ cells - totals @ totals / count) / (count * (count - 1)),
        # Where no row was validated twice, most of its effect may yet prove to be the run's luck.
        with_endless_seeds=(of_pool + of_training) / (1 if visits.max() > 1 else 4),
    )


def _lasting(cells: np.ndarray, totals: np.ndarray, visits: np.ndarray) -> float:
    """The variance of that part of a unit's effect which comes back in every run."""
    whole, revisits = cells @ cells / len(cells), visits @ (visits - 1)
    if not revisits:
        return float(whole)
    return float(np.clip((totals @ totals - cells @ cells) / revisits, 0, whole))


def _training_luck(ranking: Ranking, labels: np.ndarray, of_pool: float) -> float:
    """A row that validates one run trains the others.

    Its luck so counts again where models learn mostly noise. That fades as they rise above a
    constant guess.
    """
    guess = constant_guess(np.bincount(labels))[ranking.metric] or 0
    lead = max(ranking.sign * (ranking.mean(ranking.compared[0]) - guess), 0)
    return TRAINING_LUCK * of_pool / (1 + (lead / of_pool**0.5 / CLEAR_SKILL) ** 6)


def _without_rows(differences: np.ndarray, errors: float, pool: int) -> Estimate:
    """Of accuracies alone, assuming the worst: that the two never err on the same row."""
    of_rows = (min(errors, 1) + 1 / pool) / pool
    return Estimate(
        value=differences.mean(),
        of_rows=of_rows,
        rows_freedom=max(pool - 1, 1),
        of_runs=differences.var(ddof=1) / len(differences),
        runs_freedom=len(differences) - 1,
        of_both=0,
        with_endless_seeds=of_rows,
    )
