"""Train one stack from its start or its checkpoint, and write each member's run folder."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kerasmlp import store
from kerasmlp.backend import keras, tf
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.progress import Listener
from kerasmlp.training.board import Board, EventFile
from kerasmlp.training.callbacks import Backup, Record, TensorBoard
from kerasmlp.training.checkpoints import Checkpoint
from kerasmlp.training.results import RunFolder, graph_of, plain_model
from kerasmlp.training.run import Run
from kerasmlp.training.stack import Stack
from kerasmlp.training.user_callbacks import UserCallbacks, need_every_step


class Member(NamedTuple):
    path: Path
    config: Config
    swept: dict[str, Any]
    ended: bool  # before an interruption: it trains along, for equal rounding, and writes nothing


class _Nowhere:
    size = 0

    def add_event(self, event: Any) -> None: ...

    def flush(self) -> None: ...


def fit_stack(
    members: Sequence[Member],
    dataset: Dataset,
    checkpoint_path: Path,
    listener: Listener,
    stop: threading.Event,
    user_callbacks: Sequence[keras.callbacks.Callback] = (),
) -> None:
    """Raises KeyboardInterrupt, after a checkpoint, once `stop` is set."""
    stack = Stack([member.config for member in members], dataset, need_every_step(user_callbacks))
    checkpoint = Checkpoint(checkpoint_path)
    runs: list[Run] = []
    event_files: list[EventFile | _Nowhere] = []
    folders: dict[int, RunFolder] = {}
    for index, (state, best, size) in enumerate(checkpoint.restore(stack, len(members))):
        path, config, swept, ended = members[index]
        if not ended:
            facts = {"settings": swept, "stack_size": len(members)}
            folders[index] = RunFolder.start(path, config, dataset, **facts)
        event_files.append(_Nowhere() if ended else EventFile(path / store.EVENTS, size))
        runs.append(Run(config, Board(event_files[-1]), listener, state, best))
        if not size:
            runs[-1].board.settings(config, str(path))

    def save() -> None:
        for index, folder in folders.items():
            event_files[index].flush()
            store.write_history(folder.path, runs[index].state.history)
        checkpoint.save(stack, runs, [events.size for events in event_files])

    callbacks = [Backup(checkpoint, save, stop), TensorBoard(runs), Record(runs, listener)]
    if user_callbacks:
        plain = plain_model(members[0].config, dataset, stack.member_weights(0))
        callbacks.append(UserCallbacks(user_callbacks, runs[0], plain))
    listener.advanced(len(runs) * stack.step / stack.total_steps)
    _fit(stack, max(len(run.state.history) for run in runs), callbacks)
    listener.advanced(len(runs) * (1 - stack.step / stack.total_steps))

    weights = [run.best_weights or stack.member_weights(index) for index, run in enumerate(runs)]
    stack.set_member_weights(weights)
    evaluations = {split: stack.evaluate_split(split) for split in dataset.rows}
    for index, folder in folders.items():
        run, own = runs[index], {split: found[index] for split, found in evaluations.items()}
        run.state.diverged |= not own["train"].is_finite
        if not run.state.diverged:
            run.board.graph(graph_of(folder.save_model(weights[index])))
        folder.finish(run, own)


def _fit(stack: Stack, first_epoch: int, callbacks: list[keras.callbacks.Callback]) -> None:
    # These debugging switches would cut a run short without its record saying so.
    keras.config.set_max_epochs(None)
    keras.config.set_max_steps_per_epoch(None)
    epochs = stack.total_steps // stack.epoch_steps
    blocks = tf.data.Dataset.range(first_epoch * stack.epoch_blocks, epochs * stack.epoch_blocks)
    # The autotuner's thread takes ever longer naps, and the end of `fit` can wait out the last.
    options = tf.data.Options()
    options.autotune.enabled = False
    stack.fit(
        blocks.with_options(options),
        initial_epoch=first_epoch,
        epochs=epochs,
        steps_per_epoch=stack.epoch_blocks,
        callbacks=callbacks,
        shuffle=False,
        verbose=0,
    )
