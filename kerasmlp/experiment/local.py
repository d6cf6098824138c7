"""Training stacks in this process."""

import gc
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from kerasmlp.data.dataset import Dataset
from kerasmlp.experiment.plan import PlannedRun
from kerasmlp.experiment.state import checkpoint_path, has_ended
from kerasmlp.progress import Listener
from kerasmlp.report.single import write_run_report
from kerasmlp.store import StoredRun


def train_stack(
    folder: Path,
    number: int,
    planned: Sequence[PlannedRun],
    dataset: Dataset,
    listener: Listener,
    stop: threading.Event,
    callbacks: Sequence[Any] = (),
) -> None:
    """Train one stack and report on its runs. Cluster workers call this too."""
    from kerasmlp.training.fit import Member, fit_stack

    members = [
        Member(folder / run.folder, run.config, run.swept, has_ended(folder / run.folder))
        for run in planned
    ]
    fit_stack(members, dataset, checkpoint_path(folder, number), listener, stop, callbacks)
    for member in members:
        write_run_report(StoredRun(member.path))


def run_all(jobs: Sequence[Callable[[], None]], threads: int, stop: threading.Event) -> None:
    """Run the jobs, several at once: XLA releases the GIL. The first error stops the others."""

    def guarded(job: Callable[[], None]) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        job()
        # Keras models are reference cycles that hold their data, and are rarely collected.
        if len(jobs) > threads:
            gc.collect()

    if threads == 1:
        for job in jobs:
            guarded(job)
        return
    with ThreadPoolExecutor(threads) as pool:
        try:
            for future in as_completed([pool.submit(guarded, job) for job in jobs]):
                future.result()
        except BaseException:
            stop.set()
            raise
