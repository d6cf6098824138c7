"""One stack, from its folders' start or its checkpoint to their end. Cluster workers run it too."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kerasmlp import store
from kerasmlp.data.dataset import Dataset
from kerasmlp.experiment.importance import column_importance
from kerasmlp.experiment.plan import PlannedRun
from kerasmlp.experiment.recording import RunFolder, graph_of
from kerasmlp.experiment.state import checkpoint_path, has_ended
from kerasmlp.progress import Listener
from kerasmlp.stacking.feed import Member
from kerasmlp.store.board import Board, EventFile
from kerasmlp.store.checkpoints import Checkpoint
from kerasmlp.training.fit import Trained, fit_stack
from kerasmlp.training.tracker import Snapshot

FLUSH_SECONDS = 1.0


def train_stack(
    folder: Path,
    number: int,
    planned: Sequence[PlannedRun],
    datasets: Sequence[Dataset],
    listener: Listener,
    stop: threading.Event,
    callbacks: Sequence[Any] = (),
) -> list[Trained]:
    """Raises KeyboardInterrupt, after a checkpoint, once `stop` is set."""
    members = [Member(run.config, data) for run, data in zip(planned, datasets, strict=True)]
    checkpoint = Checkpoint(checkpoint_path(folder, number))
    start, sizes = checkpoint.load(planned[0].config) or (None, [0] * len(planned))
    folders: dict[int, RunFolder] = {}
    events: dict[int, EventFile] = {}
    for index, run in enumerate(planned):
        # A member that ended before an interruption trains along, for equal rounding, in silence.
        if not has_ended(path := folder / run.folder):
            folders[index] = RunFolder.start(
                path, run.config, datasets[index], settings=run.swept, stack_size=len(planned)
            )
            events[index] = EventFile(path / store.EVENTS, sizes[index])
            if not sizes[index]:
                Board(events[index]).settings(run.config, str(path))
    boards = {index: Board(file) for index, file in events.items()}
    flushed = time.monotonic()

    def before_block(take_snapshot: Callable[[], Snapshot]) -> None:
        nonlocal flushed
        is_stopping = stop.is_set()
        must_save = is_stopping or checkpoint.is_due()
        if must_save or time.monotonic() - flushed > FLUSH_SECONDS:
            for file in events.values():
                file.flush()
            flushed = time.monotonic()
        if must_save:
            snapshot = take_snapshot()
            for index, own in folders.items():
                store.write_history(own.path, snapshot.states[index].history)
            checkpoint.save(
                snapshot, [events[i].size if i in events else 0 for i in range(len(planned))]
            )
        if is_stopping:
            raise KeyboardInterrupt

    trained = fit_stack(
        members,
        listener=listener,
        watchers=[boards.get(index) for index in range(len(planned))],
        start=start,
        before_block=before_block,
        user_callbacks=callbacks,
        scope=stop,
    )
    for index, own in folders.items():
        _finish(own, trained[index], boards[index], is_alone=own.path == folder)
    return trained


def _finish(folder: RunFolder, run: Trained, board: Board, is_alone: bool) -> None:
    """Of a sweep's many members, few are looked at, so they go without the costly extras."""
    importance = {}
    if not run.state.diverged:
        folder.save_model(run.model, portable=is_alone or folder.config.needs_code)
        if is_alone:
            board.graph(graph_of(run.model))
            importance = column_importance([(run.member, run.model)])
    folder.finish(run.state, run.evaluations, board, importance)
