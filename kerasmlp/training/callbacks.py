"""The Keras callback that follows each member of a stack."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from kerasmlp.backend import keras
from kerasmlp.progress import Listener
from kerasmlp.stacking.outcomes import Evaluation
from kerasmlp.training.tracker import Tracker


class Record(keras.callbacks.Callback):
    """Evaluates the stack, and gives each run its own steps, scores and share of the time."""

    def __init__(self, runs: Sequence[Tracker], listener: Listener) -> None:
        super().__init__()
        self.runs, self.listener = runs, listener
        self._clock = time.perf_counter()
        self.evaluations: dict[str, list[Evaluation]] = {}  # of the weights as they are now

    def book_time(self) -> None:
        now = time.perf_counter()
        for run in self.runs:
            run.state.seconds += (now - self._clock) / len(self.runs)
        self._clock = now

    def on_train_begin(self, logs: Any = None) -> None:
        self._epoch_start = self.runs[0].state.seconds

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        stack = self.model
        if last_steps := logs.get("members"):
            self.evaluations = {}
            for run, steps in zip(self.runs, last_steps, strict=True):
                run.add_steps(steps)
            self.listener.advanced(len(self.runs) * len(last_steps[0].rows) / stack.total_steps)
        self.book_time()
        stack.stop_training |= all(run.state.stopped for run in self.runs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        stack = self.model
        splits = [split for split in stack.feed.members[0].dataset.rows if split != "train"]
        wanted = any(run.wants_evaluation() for run in self.runs)
        self.evaluations = evaluations = {
            split: stack.evaluate_split(split) for split in splits if wanted
        }
        self.book_time()
        now, weights = self.runs[0].state.seconds, stack.network.weight_reader()
        for member, run in enumerate(self.runs):
            own = {split: members[member] for split, members in evaluations.items()}
            run.end_epoch(now - self._epoch_start, own, partial(weights, member))
        self._epoch_start = now
        stack.stop_training |= all(run.state.stopped for run in self.runs)

    def on_train_end(self, logs: Any = None) -> None:
        self.book_time()
