"""Which columns matter: how much worse the held-out rows score when one column is shuffled."""

import math
from collections.abc import Sequence

import numpy as np

from kerasmlp.analysis import metrics
from kerasmlp.backend import keras, tf
from kerasmlp.data.recipe import expand
from kerasmlp.stacking.feed import Member
from kerasmlp.stacking.outcomes import spread

BUDGET_FLOPS = 3e10
MOST_ROWS, FEWEST_ROWS = 2000, 100
VALUES_AT_ONCE = 2**20


def column_importance(runs: Sequence[tuple[Member, keras.Model]]) -> dict[str, float]:
    """The mean over runs, each on its own validation rows. Empty where it would take too long."""
    (_, dataset), model = runs[0]
    columns = dataset.recipe.columns
    if not columns or "val" not in dataset.rows:
        return {}
    weights = sum(math.prod(variable.shape) for variable in model.weights)
    rows = min(MOST_ROWS, int(BUDGET_FLOPS / (2 * weights * len(columns))))
    if rows < FEWEST_ROWS:
        return {}
    rises = [_rises(*run, math.ceil(rows / len(runs))) for run in runs]
    return {
        column.name: float(rise) for column, rise in zip(columns, np.mean(rises, 0), strict=True)
    }


def _rises(member: Member, model: keras.Model, count: int) -> np.ndarray:
    config, dataset = member
    rows = spread(dataset.rows["val"], count)
    # A few rows are shuffled several times over, to steady the figure.
    rows = np.tile(rows, min(10, count // len(rows)))
    x = expand(dataset.encoded[rows], dataset.recipe.expansion)
    shuffled = x[np.random.default_rng(config.seed).permutation(len(rows))]
    column_of = dataset.recipe.expansion.source
    # The column -1 is none, and gives the loss with nothing shuffled.
    columns = np.arange(-1, len(dataset.recipe.columns))
    losses = []
    for part in np.array_split(
        columns, min(len(columns), math.ceil(len(columns) * x.size / VALUES_AT_ONCE))
    ):
        mixed = np.where(column_of == part[:, None, None], shuffled, x)
        scores = model(tf.constant(mixed.reshape(-1, x.shape[1]), tf.float32)).numpy()
        labels = np.tile(dataset.labels[rows], len(part))
        if config.link:
            by_row = metrics.row_losses(labels, scores, config.link)
        else:
            by_row = scores.argmax(axis=1) != labels
        losses += by_row.reshape(len(part), -1).mean(axis=1).tolist()
    return np.array(losses[1:]) - losses[0]
