"""One run while it trains: its history, its points for TensorBoard and its decision to stop.

The Keras trainer and the TF1 graph both report to it, so their run folders are alike.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from kerasmlp.config.schema import Config
from kerasmlp.model.weights import Weights
from kerasmlp.progress import Listener
from kerasmlp.stacking.outcomes import Evaluation, Steps

HISTOGRAMS_PER_RUN = 20

Epoch = dict[str, Any]  # a row of the history; None or absent where a split was not evaluated


class Watcher(Protocol):
    """Takes a run's points as they come."""

    def scalars(self, step: int, group: str, values: Mapping[str, Any]) -> None: ...

    def histograms(self, step: int, weights: Weights) -> None: ...


@dataclass
class RunState:
    """All that a checkpoint needs of a run, beside its arrays."""

    step: int = 0
    seconds: float = 0.0
    history: list[Epoch] = field(default_factory=list)
    epoch_totals: list[float] = field(default_factory=lambda: [0.0] * 3)  # rows, loss, hits
    window_totals: list[float] = field(default_factory=lambda: [0.0] * 3)
    best_epoch: int | None = None
    best_loss: float = math.inf
    stopped: bool = False
    diverged: bool = False


@dataclass
class Snapshot:
    """A stack between two blocks of steps: enough to go on bit for bit. Lists go by member."""

    step: int
    states: list[RunState]
    weights: list[Weights]
    best_weights: list[Weights | None]
    optimizer: list[np.ndarray]  # the variables of the stack's optimizers, in Keras's order


@dataclass
class Tracker:
    config: Config
    watcher: Watcher | None
    listener: Listener
    state: RunState = field(default_factory=RunState)
    best_weights: Weights | None = None
    histograms: int = HISTOGRAMS_PER_RUN

    def add_steps(self, steps: Steps) -> None:
        state, every = self.state, self.config.train.log_every
        if state.stopped:
            return
        finite = np.isfinite(steps.losses)
        count = len(finite) if finite.all() else int(finite.argmin())
        totals = np.stack([steps.rows, steps.losses * steps.rows, steps.hits], axis=1)[:count]
        start = 0
        for stop in range(every - steps.first % every, count + 1, every):
            rows, loss, hits = state.window_totals + totals[start:stop].sum(axis=0)
            point = {"loss": loss / rows, "accuracy": hits / rows}
            step = steps.first + stop
            if self.watcher:
                self.watcher.scalars(
                    step, "batch", point | {"learning_rate": steps.rates[stop - 1]}
                )
            self.listener.logged(step, **point)
            state.window_totals, start = [0.0] * 3, stop
        state.window_totals = (state.window_totals + totals[start:].sum(axis=0)).tolist()
        state.epoch_totals = (state.epoch_totals + totals.sum(axis=0)).tolist()
        state.step = steps.first + min(count + 1, len(finite))
        if not (finite.all() and steps.weights_finite):
            state.stopped = state.diverged = True

    def wants_evaluation(self) -> bool:
        epoch, train = len(self.state.history) + 1, self.config.train
        return not self.state.stopped and (epoch % train.eval_every == 0 or epoch == train.epochs)

    def running_scores(self) -> dict[str, float]:
        rows, loss, hits = self.state.epoch_totals
        return {"loss": loss / rows, "accuracy": hits / rows} if rows else {}

    def end_epoch(
        self, seconds: float, evaluations: Mapping[str, Evaluation], weights: Callable[[], Weights]
    ) -> None:
        state, train = self.state, self.config.train
        if state.stopped:
            return
        if "val" in evaluations and not evaluations["val"].is_finite:
            state.stopped = state.diverged = True
            return
        scores = self.running_scores()
        for split, evaluation in evaluations.items():
            scores |= {f"{split}_loss": evaluation.loss, f"{split}_accuracy": evaluation.accuracy}
        epoch = len(state.history) + 1
        state.history.append({"epoch": epoch, "seconds": round(seconds, 6), **scores})
        state.epoch_totals = [0.0] * 3

        if train.early_stopping and "val" in evaluations:
            loss = evaluations["val"].weighted_loss
            if state.best_epoch is None or loss < state.best_loss:
                state.best_epoch, state.best_loss, self.best_weights = epoch, loss, weights()
            elif epoch - state.best_epoch >= train.early_stopping:
                state.stopped = True

        if self.watcher:
            self.watcher.scalars(state.step, "epoch", scores)
            is_last = state.stopped or epoch == train.epochs
            if is_last or (epoch - 1) % math.ceil(train.epochs / self.histograms) == 0:
                self.watcher.histograms(state.step, weights())
        self.listener.epoch_ended(state.history[-1])
