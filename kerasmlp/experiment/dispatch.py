"""Handing stacks to this machine or a cluster, and recording how each ends."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from kerasmlp import store
from kerasmlp.config import labels
from kerasmlp.config.files import to_yaml
from kerasmlp.data.source import Source
from kerasmlp.data.sources import Sources
from kerasmlp.experiment import cluster, local, state
from kerasmlp.experiment.interruptions import stop_on_signal
from kerasmlp.experiment.plan import Plan, PlannedRun
from kerasmlp.progress import Listener, showing_progress
from kerasmlp.store import Result, StoredRun
from kerasmlp.system import core_count, free_memory, write_whole


def train_stacks(
    folder: Path,
    plan: Plan,
    stacks: Mapping[int, tuple[list[PlannedRun], Source]],
    sources: Sources,
    callbacks: Sequence[Any],
    client: Any,
    verbose: bool,
) -> None:
    def on_end(number: int, error: BaseException | None) -> None:
        planned = stacks[number][0]
        if error:
            _mark_failed(folder, planned, error)
        else:
            state.remove_checkpoint(folder, number)
        if client:
            listener.advanced(len(planned))
        if plan.is_sweep:
            _announce(folder, planned, listener)

    def job(number: int) -> None:
        try:
            planned = stacks[number][0]
            dataset = sources.prepare(planned[0].config)
            local.train_stack(folder, number, planned, dataset, listener, stop, callbacks)
        except (MemoryError, tf.errors.OpError) as error:
            on_end(number, error)
        else:
            on_end(number, None)

    count = sum(len(planned) for planned, _ in stacks.values())
    with stop_on_signal() as stop:
        if not client:
            from kerasmlp.backend import tf
        epochs = next(iter(stacks.values()))[0][0].config.train.epochs
        with showing_progress(count, epochs, verbose) as listener:
            if client:
                cluster.run_on_cluster(client, folder, stacks, on_end, stop)
            else:
                threads = min(core_count(), len(stacks), free_memory() // (2 * plan.stack_bytes))
                jobs = [partial(job, number) for number in stacks]
                local.run_all(jobs, 1 if callbacks else max(1, threads), stop)


def _announce(folder: Path, planned: Sequence[PlannedRun], listener: Listener) -> None:
    for run in planned:
        result = StoredRun(folder / run.folder).result
        outcome = result.status + (f". {result.message}" if result.message else "")
        if result.val_accuracy is not None:
            outcome = f"validation accuracy {result.val_accuracy:.2%}"
        listener.note(f"{labels.label(run.swept)}: {outcome}")


def _mark_failed(folder: Path, planned: Sequence[PlannedRun], error: BaseException) -> None:
    message = f"{type(error).__name__}: {str(error).strip()[:500]}"
    for run in planned:
        path = folder / run.folder
        if not state.has_ended(path):
            path.mkdir(parents=True, exist_ok=True)
            write_whole(path / store.CONFIG, to_yaml(run.config.resolved()))
            result = Result(
                status="failed",
                message=message,
                settings=run.swept,
                data_hash=run.data_hash,
                labels_hash=run.labels_hash,
            )
            store.write_json(path / store.RESULT, result)
