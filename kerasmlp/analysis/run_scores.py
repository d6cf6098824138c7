"""A stored run's scores, in either format."""

from collections.abc import Iterable, Sequence

import numpy as np

from kerasmlp.analysis import metrics
from kerasmlp.config.schema import MetricName
from kerasmlp.store import HELD_OUT, StoredRun


def has_rows(run: StoredRun) -> bool:
    """Whether it stored its held-out scores per row, which format 1 did not."""
    return (run.folder / HELD_OUT).exists()


def score(run: StoredRun, split: str, metric: MetricName) -> float | None:
    """From result.json where it is there, which is quicker than from the rows."""
    stored = getattr(run.result, f"{split}_{metric}", None)
    if stored is not None or split == "train" or (metric == "log_loss" and not run.config.link):
        return stored
    held_out = run.held_out(split)
    if held_out is None:
        return None
    return metrics.metric_value(metric, held_out.labels, held_out.scores, run.config.link)


def wanted_metrics(runs: Sequence[StoredRun]) -> Iterable[MetricName]:
    """What should rank these runs, and then what to use if some of them cannot give that."""
    if runs and all(map(has_rows, runs)):
        named = {run.config.train.metric for run in runs if run.config.train.metric}
        if len(named) == 1:
            yield from named
        # One fold alone may hold no row of a rare class.
        seed = min(run.config.seed for run in runs)
        folds = {run.config.data.fold: run for run in runs if run.config.seed == seed}
        found = [run.held_out("val") or run.held_out("test") for run in folds.values()]
        if labels := [held_out.labels for held_out in found if held_out]:
            yield metrics.default_metric(np.concatenate(labels))
    yield "accuracy"


def class_sizes(run: StoredRun, split: str) -> np.ndarray:
    """Rows per class. Format 1 kept them for one split, which stands in for the other."""
    if split not in run.result.rows:
        return np.zeros(0)
    if held_out := run.held_out(split):
        return np.bincount(held_out.labels)
    true, _, counts = np.array(run.details.confusion).T
    return np.bincount(true, counts)
