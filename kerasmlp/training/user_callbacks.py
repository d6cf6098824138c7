"""Lets users' own Keras callbacks work as they would in an ordinary `fit`."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from kerasmlp.backend import keras
from kerasmlp.errors import InputError
from kerasmlp.model.weights import write_weights
from kerasmlp.training.tracker import Tracker

_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


def need_every_step(callbacks: Sequence[keras.callbacks.Callback]) -> bool:
    """Whether any of them counts or watches single steps, and so cannot do with blocks."""
    return any(map(_watches_steps, callbacks))


def _watches_steps(callback: Any) -> bool:
    if type(callback) is keras.callbacks.TensorBoard:
        return bool(callback.update_freq != "epoch" or callback.write_steps_per_second)
    if type(callback) is keras.callbacks.ModelCheckpoint:
        return bool(callback.save_freq != "epoch")
    if type(callback) is keras.callbacks.TerminateOnNaN:
        return False
    return any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for hook in _BATCH_HOOKS
    )


class UserCallbacks(keras.callbacks.Callback):
    """Shows them the plain model, whose own variables and optimizer are the ones that train.

    Their logs hold no test scores, so that test data cannot choose anything.
    """

    def __init__(
        self, callbacks: Sequence[keras.callbacks.Callback], run: Tracker, plain: keras.Model
    ) -> None:
        super().__init__()
        if any(isinstance(callback, keras.callbacks.BackupAndRestore) for callback in callbacks):
            raise InputError("BackupAndRestore cannot be honoured. Use kerasmlp.resume instead.")
        self.given, self.run, self.plain = list(callbacks), run, plain
        self._logs: dict[str, float] = {}
        self._epoch_of: dict[int, int] = {}  # by the checksum of the weights at its end

    def on_train_begin(self, logs: Any = None) -> None:
        stack, plain = self.model, self.plain
        plain.compile(
            stack.functions.updaters[0].optimizer, stack.loss.members[0], metrics=["accuracy"]
        )
        scores = plain(np.zeros((1, *plain.input_shape[1:]), np.float32))
        # Callbacks look at the built metrics to learn that a higher accuracy is better.
        plain.compute_metrics(None, np.zeros(1, np.int32), scores)
        plain.stop_training = False
        steps = {"epochs": self.run.config.train.epochs, "steps": stack.feed.epoch_steps}
        self.callbacks = keras.callbacks.CallbackList(
            self.given, add_history=True, model=plain, verbose=0, **steps
        )
        self._trainable, self._fixed = self._trainable_now(), self._fixed_now()
        self.callbacks.on_train_begin()
        self._follow_changes()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.callbacks.on_epoch_begin(epoch)
        self._follow_changes()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.callbacks.on_train_batch_begin(self.model.step % self.model.feed.epoch_steps)
        self._follow_freezing()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        step = (self.model.step - 1) % self.model.feed.epoch_steps
        self.callbacks.on_train_batch_end(step, self.run.running_scores())
        self.model.stop_training |= self.plain.stop_training

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.run.state.diverged:
            return
        row = self.run.state.history[-1]
        if "val_loss" in row:
            validation = {"loss": row["val_loss"], "accuracy": row["val_accuracy"]}
            self.callbacks.on_test_begin()
            self.callbacks.on_test_batch_begin(0)
            self.callbacks.on_test_batch_end(0, validation)
            self.callbacks.on_test_end(validation)
        shown = ("loss", "accuracy", "val_loss", "val_accuracy")
        self._logs = {name: row[name] for name in shown if name in row}
        self._epoch_of[self._checksum()] = epoch + 1
        self.callbacks.on_epoch_end(epoch, self._logs)
        self._follow_changes()

    def on_train_end(self, logs: Any = None) -> None:
        """Weights that a callback restores now are the ones kept, and their epoch is recorded."""
        run = self.run
        if run.best_weights:
            write_weights(self.plain, run.best_weights)
            run.best_weights = None
        before = self._checksum()
        self.callbacks.on_train_end(self._logs)
        if (after := self._checksum()) != before:
            run.state.best_epoch = self._epoch_of.get(after)

    def _follow_changes(self) -> None:
        self._follow_freezing()
        for what, now in self._fixed_now().items():
            if now != self._fixed[what]:
                raise InputError(
                    f"A callback changed {what}, which training cannot follow. A callback may set "
                    "the weights, the learning rate, `trainable` and `stop_training`."
                )
        self.model.stop_training |= self.plain.stop_training

    def _follow_freezing(self) -> None:
        if (now := self._trainable_now()) != self._trainable:
            known = {id(v) for updater in self.model.functions.updaters for v in updater.variables}
            if not known.issuperset(now):
                raise InputError("A callback thawed a layer that started frozen. Start it thawed.")
            self._trainable = now
            self.model.functions.trace_again()

    def _trainable_now(self) -> list[int]:
        return [id(variable) for variable in self.plain.trainable_variables]

    def _fixed_now(self) -> dict[str, Any]:
        """What the compiled loop has baked in."""
        plain = self.plain
        layers = {
            f"the layer {layer.name}": layer.get_config() | {"trainable": None}
            for layer in plain.layers
            if type(layer).__module__.startswith("keras.src.layers")
        }
        return layers | {
            "the optimizer": (plain.optimizer, plain.optimizer.get_config() | {"learning_rate": 0}),
            "the loss": (plain.loss, repr(vars(plain.loss))),
        }

    def _checksum(self) -> int:
        return zlib.crc32(b"".join(weight.tobytes() for weight in self.plain.get_weights()))
