"""Training stacks in this process."""

import gc
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed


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
