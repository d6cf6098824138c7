"""Drawing a search's next settings with Optuna, from the scores of those before."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

from kerasmlp.config.grid import VARIANT, Grid
from kerasmlp.config.ranges import ROW_KEYS

Draw = dict[str, Any]  # a number for each range, and a place in each list

BATCH = 10  # fixed, so that a search draws alike on any machine
FEWEST_SHAPES = 8
ATTEMPTS = 30  # at drawing a setting that is new
# Runs that differ in these cannot train in one stack.
_SHAPING = (
    VARIANT, "data.", "train.", "model.hidden", "model.normalization", "model.factory",
    "model.embedding", "model.waves", "model.start_from", "optimizer.name", "optimizer.args",
    "optimizer.nesterov",
)  # fmt: skip


def draw_batch(grid: Grid, draws: Sequence[Draw], scores: Sequence[float], seed: int) -> list[Draw]:
    """The next trials. None once `grid.trials` are drawn, or the ranges hold no new setting.

    Higher scores are better. The study is built anew from them, so nothing of Optuna's is stored.
    """
    trials = grid.trials or 0
    if len(draws) >= trials:
        return []
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            # A short search still learns from its first half.
            batch = min(BATCH, math.ceil(trials / 2))
            sampler = optuna.samplers.TPESampler(
                seed=(seed + 1_000_003 * len(draws)) % 2**32,
                n_startup_trials=batch,
                multivariate=True,
                constant_liar=True,
            )
            study = optuna.create_study(direction="maximize", sampler=sampler)
            space = _space(grid)
            for draw, score in zip(draws, scores, strict=True):
                study.enqueue_trial(draw)
                study.tell(study.ask(space), score)
            return _asked(study, grid, draws, min(batch, trials - len(draws)))
    finally:
        optuna.logging.set_verbosity(verbosity)


def drawn_lists(grid: Grid) -> list[str]:
    """The others, such as seeds, are crossed with every trial."""
    return [key for key in grid.axes if key not in ROW_KEYS]


def _space(grid: Grid) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    space: dict[str, Any] = {}
    for key in drawn_lists(grid):
        space[key] = CategoricalDistribution(range(len(grid.axes[key])))
    for key, span in grid.ranges.items():
        if span.is_whole:
            space[key] = IntDistribution(int(span.low), int(span.high), log=span.log)
        else:
            space[key] = FloatDistribution(span.low, span.high, log=span.log)
    return space


def _asked(study: Any, grid: Grid, earlier: Sequence[Draw], count: int) -> list[Draw]:
    """Neighbours share the keys that shape a stack, so that they can train in one."""
    space = _space(grid)
    shaping = [key for key in space if key.startswith(_SHAPING)]
    may_share = 0 < len(shaping) < len(space)
    per_shape = max(1, (grid.trials or 0) // FEWEST_SHAPES) if may_share else 1
    draws: list[Draw] = []
    for attempt in range(count + ATTEMPTS):
        if len(draws) % per_shape and attempt < count:
            study.enqueue_trial({key: draws[-1][key] for key in shaping})
        drawn = study.ask(space).params
        draw = drawn | {key: span.value(drawn[key]) for key, span in grid.ranges.items()}
        if draw not in earlier and draw not in draws:
            draws.append(draw)
        if len(draws) == count:
            break
    return draws
