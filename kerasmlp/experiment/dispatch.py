"""Handing stacks to this machine or a cluster, and recording how each ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from kerasmlp import store
from kerasmlp.config.files import to_yaml
from kerasmlp.config.labels import label
from kerasmlp.devices import describe_device, device_memory
from kerasmlp.experiment import cluster, local, state
from kerasmlp.experiment.interruptions import stop_on_signal
from kerasmlp.experiment.materials import Materials
from kerasmlp.experiment.plan import Plan, PlannedRun
from kerasmlp.progress import Listener, say, showing_progress
from kerasmlp.system import core_count, write_whole

KEPT_MODELS = 100  # a larger sweep reads the few that its blend takes from their folders


@dataclass
class Dispatcher:
    folder: Path
    materials: Materials
    callbacks: Sequence[Any]
    client: Any  # of Dask, or None
    verbose: bool
    models: dict[str, Any] = field(default_factory=dict)  # by run folder, where a blend needs them
    has_trained: bool = False

    def pending(self, plan: Plan) -> dict[int, list[PlannedRun]]:
        """The stacks that have a run left to train, by their number."""
        stacks = {n: [plan.runs[i] for i in members] for n, members in enumerate(plan.stacks)}
        return {
            number: planned
            for number, planned in stacks.items()
            if not all(state.has_ended(self.folder / run.folder) for run in planned)
        }

    def train(self, plan: Plan, stacks: dict[int, list[PlannedRun]]) -> None:
        folder = self.folder

        def datasets_of(number: int) -> Any:
            return self.materials.of_stack(folder, plan, stacks[number])

        def on_end(number: int, error: BaseException | None) -> None:
            if error:
                _mark_failed(folder, stacks[number], error)
            else:
                state.remove_checkpoint(folder, number)
            if self.client:
                listener.advanced(len(stacks[number]))
            if plan.is_sweep and self.verbose:
                _announce(folder, stacks[number], listener, only_faults=plan.ensemble)

        def job(number: int) -> None:
            planned = stacks[number]
            try:
                trained = train_stack(
                    folder, number, planned, datasets_of(number), listener, stop, self.callbacks
                )
            except (MemoryError, tf.errors.OpError) as error:
                on_end(number, error)
                return
            if plan.ensemble and len(plan.runs) <= KEPT_MODELS:
                self.models |= {
                    run.folder: t.model for run, t in zip(planned, trained, strict=True)
                }
            on_end(number, None)

        count = sum(map(len, stacks.values()))
        epochs = next(iter(stacks.values()))[0].config.train.epochs
        with stop_on_signal() as stop:
            if not self.client:
                from kerasmlp.backend import tf
                from kerasmlp.experiment.job import train_stack

                if self.verbose and not self.has_trained:
                    say(describe_device())
            self.has_trained = True
            with showing_progress(count, epochs, self.verbose) as listener:
                if self.client:
                    cluster.run_on_cluster(self.client, folder, stacks, datasets_of, on_end, stop)
                else:
                    room = device_memory() // (2 * plan.stack_bytes)
                    threads = 1 if self.callbacks else max(1, min(core_count(), len(stacks), room))
                    local.run_all([partial(job, number) for number in stacks], threads, stop)


def _announce(
    folder: Path, planned: Sequence[PlannedRun], listener: Listener, only_faults: bool
) -> None:
    for run in planned:
        result = store.StoredRun(folder / run.folder).result
        outcome = result.status + (f". {result.message}" if result.message else "")
        if result.val_accuracy is not None:
            outcome = f"validation accuracy {result.val_accuracy:.2%}"
        if result.status != "finished" or not only_faults:
            listener.note(f"{label(run.swept)}: {outcome}")


def _mark_failed(folder: Path, planned: Sequence[PlannedRun], error: BaseException) -> None:
    message = f"{type(error).__name__}: {str(error).strip()[:500]}"
    for run in planned:
        path = folder / run.folder
        if not state.has_ended(path):
            path.mkdir(parents=True, exist_ok=True)
            write_whole(path / store.CONFIG, to_yaml(run.config.resolved()))
            result = store.Result(
                status="failed",
                message=message,
                settings=run.swept,
                data_hash=run.data_hash,
                labels_hash=run.labels_hash,
            )
            store.write_json(path / store.RESULT, result)
