"""Lets users' own Keras callbacks work as they would in an ordinary `fit`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from kerasmlp.backend import keras
from kerasmlp.model.losses import build_loss
from kerasmlp.training.run import Run

_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


def need_every_step(callbacks: Sequence[keras.callbacks.Callback]) -> bool:
    """Whether a callback has a batch hook of the user's. Keras's own cope with blocks of steps."""
    return any(
        not getattr(getattr(callback, hook), "__module__", "").startswith("keras.")
        for callback in callbacks
        for hook in _BATCH_HOOKS
    )


class UserCallbacks(keras.callbacks.Callback):
    """Shows them a plain model, and takes over what they do to its weights, rate and stop flag.

    Their logs hold no test scores, so that test data cannot choose anything.
    """

    def __init__(
        self, callbacks: Sequence[keras.callbacks.Callback], run: Run, plain: keras.Model
    ) -> None:
        super().__init__()
        self.run, self.plain = run, plain
        self._rate = run.config.optimizer.learning_rate
        # This optimizer never steps: it holds the rate that callbacks read and set.
        optimizer = keras.optimizers.SGD(self._rate)
        plain.compile(optimizer, build_loss(run.config.loss), metrics=["accuracy"])
        scores = plain(np.zeros((1, *plain.input_shape[1:]), np.float32))
        # Callbacks look at the built metrics to learn that a higher accuracy is better.
        plain.compute_metrics(None, np.zeros(1, np.int32), scores)
        plain.stop_training = False
        self.callbacks = keras.callbacks.CallbackList(list(callbacks), model=plain)
        self._logs: dict[str, float] = {}

    @contextmanager
    def _in_step_with_the_stack(self) -> Iterator[None]:
        stack, plain = self.model, self.plain
        plain.set_weights(stack.member_weights(0))
        yield
        stack.set_member_weights([plain.get_weights()])
        stack.rate_factor = float(plain.optimizer.learning_rate) / float(np.float32(self._rate))
        stack.stop_training |= plain.stop_training

    def _step_in_epoch(self, step: int) -> int:
        return step % self.model.epoch_steps

    def on_train_begin(self, logs: Any = None) -> None:
        epochs, steps = self.run.config.train.epochs, self.model.epoch_steps
        self.callbacks.set_params({"epochs": epochs, "steps": steps, "verbose": 0})
        with self._in_step_with_the_stack():
            self.callbacks.on_train_begin()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        with self._in_step_with_the_stack():
            self.callbacks.on_epoch_begin(epoch)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        with self._in_step_with_the_stack():
            self.callbacks.on_train_batch_begin(self._step_in_epoch(self.model.step))

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        step = self._step_in_epoch(self.model.step - 1)
        with self._in_step_with_the_stack():
            self.callbacks.on_train_batch_end(step, self.run.running_scores())

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.run.state.diverged:
            return
        row = self.run.state.history[-1]
        shown = ("loss", "accuracy", "val_loss", "val_accuracy")
        self._logs = {name: row[name] for name in shown if name in row}
        with self._in_step_with_the_stack():
            self.callbacks.on_epoch_end(epoch, self._logs)

    def on_train_end(self, logs: Any = None) -> None:
        with self._in_step_with_the_stack():
            self.callbacks.on_train_end(self._logs)
