"""A stack's checkpoint: one file that is enough to go on bit for bit."""

import json
import time
import zipfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from kerasmlp.errors import InputError
from kerasmlp.store import FORMAT_VERSION
from kerasmlp.system import whole_file
from kerasmlp.training.run import Run, RunState
from kerasmlp.training.stack import Stack

INTERVAL_SECONDS = 3.5  # with a block of steps on top, a kill loses under five
LARGEST_COST = 0.03


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._due = time.monotonic() + INTERVAL_SECONDS

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, stack: Stack, runs: Sequence[Run], event_sizes: Sequence[int]) -> None:
        started = time.monotonic()
        states = [asdict(run.state) for run in runs]
        header = {
            "format_version": FORMAT_VERSION,
            "step": stack.step,
            "runs": states,
            "event_sizes": event_sizes,
        }
        arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        arrays |= {f"stack_{index}": array for index, array in enumerate(stack.state())}
        for member, run in enumerate(runs):
            arrays |= {f"best_{member}_{i}": w for i, w in enumerate(run.best_weights or [])}
        with whole_file(self.path) as partial:
            np.savez(partial, allow_pickle=False, **arrays)
        now = time.monotonic()
        self._due = now + max(INTERVAL_SECONDS, (now - started) / LARGEST_COST)

    def restore(self, stack: Stack, members: int) -> list[tuple[RunState, list | None, int]]:
        """Load the stack, and return each run's state, best weights and event file size."""
        if not self.path.exists():
            return [(RunState(), None, 0) for _ in range(members)]
        try:
            with np.load(self.path, allow_pickle=False) as saved:
                header = json.loads(saved["header"].tobytes())

                def arrays(prefix: str) -> list[np.ndarray]:
                    return [saved[name] for name in saved.files if name.startswith(prefix)]

                stack.set_state(arrays("stack_"))
                stack.step = header["step"]
                return [
                    (RunState(**state), arrays(f"best_{member}_") or None, size)
                    for member, (state, size) in enumerate(
                        zip(header["runs"], header["event_sizes"], strict=True)
                    )
                ]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(
                f"{self.path} is damaged. Delete it, and its runs will start again."
            ) from None
