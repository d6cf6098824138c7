"""A stack's checkpoint: one file that is enough to go on bit for bit."""

import json
import time
import zipfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.config.schema import Config
from kerasmlp.errors import InputError
from kerasmlp.store import migrate
from kerasmlp.store.format import FORMAT_VERSION
from kerasmlp.system import whole_file
from kerasmlp.training.tracker import RunState, Snapshot

INTERVAL_SECONDS = 3.5  # with a block of steps on top, a kill loses under five
LARGEST_COST = 0.03


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._due = time.monotonic() + INTERVAL_SECONDS

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, snapshot: Snapshot, event_sizes: Sequence[int]) -> None:
        started = time.monotonic()
        header = {
            "format_version": FORMAT_VERSION,
            "step": snapshot.step,
            "runs": [asdict(state) for state in snapshot.states],
            "event_sizes": event_sizes,
        }
        arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        arrays |= {f"optimizer/{i}": array for i, array in enumerate(snapshot.optimizer)}
        for kind, members in (("weights", snapshot.weights), ("best", snapshot.best_weights)):
            for member, weights in enumerate(members):
                arrays |= {f"{kind}/{member}/{name}": w for name, w in (weights or {}).items()}
        with whole_file(self.path) as partial:
            np.savez(partial, **arrays)
        now = time.monotonic()
        self._due = now + max(INTERVAL_SECONDS, (now - started) / LARGEST_COST)

    def load(self, config: Config) -> tuple[Snapshot, list[int]] | None:
        """The snapshot, and the size of each member's event file at that time."""
        if not self.path.exists():
            return None
        try:
            with np.load(self.path, allow_pickle=False) as saved:
                arrays = dict(saved)
            header = json.loads(arrays.pop("header").tobytes())
            if header["format_version"] == 1:
                arrays = migrate.format_1_checkpoint(arrays, header, config)

            def under(prefix: str) -> dict[str, np.ndarray]:
                return {
                    k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)
                }

            members = range(len(header["runs"]))
            snapshot = Snapshot(
                step=header["step"],
                states=[RunState(**state) for state in header["runs"]],
                weights=[under(f"weights/{member}/") for member in members],
                best_weights=[under(f"best/{member}/") or None for member in members],
                optimizer=list(under("optimizer/").values()),
            )
            return snapshot, header["event_sizes"]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(
                f"{self.path} is damaged. Delete it, and its runs will start again."
            ) from None
