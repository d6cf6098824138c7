"""Kill a sweep at random moments, resume it, and check that nothing was lost.

python -m benchmarks.faults [--kills 50] [--seed 0]
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from kerasmlp import store
from kerasmlp.data.readers.idx import MNIST, read_idx_folder

CONFIG = """
data: {source: digits.npz, validation: 0.2, augment: {shift: 1, rotate: 8}}
model: {hidden: [32], dropout: 0.2}
optimizer: {name: adam, schedule: cosine}
train: {batch_size: 48, epochs: 40, early_stopping: 3, log_every: 25}
sweep:
  optimizer.learning_rate: [0.001, 0.03]
  seed: [0, 1]
"""
KINDS = ("kill -9", "kill -9 in a write", "kill -9 in a write", "SIGTERM", "Ctrl-C")
SIGNALS = {"kill -9": signal.SIGKILL, "SIGTERM": signal.SIGTERM, "Ctrl-C": signal.SIGINT}


def _command(argv: list[str], fatal_write: int | None, ready: Any) -> None:
    """The real command, with frequent checkpoints, dying halfway through one write if asked."""
    from kerasmlp.cli.main import main
    from kerasmlp.store import checkpoints

    checkpoints.INTERVAL_SECONDS, checkpoints.LARGEST_COST = 0.05, 0.5
    writes, fsync = iter(range(1, 10**9)), os.fsync

    def dying_fsync(descriptor: int) -> None:
        if next(writes) == fatal_write:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)
        fsync(descriptor)

    os.fsync = dying_fsync
    log = os.open("log.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for descriptor in (1, 2):
        os.dup2(log, descriptor)
    sys.argv = ["kerasmlp", *argv]
    ready.set()
    main()


def _attempt(folder: str, kind: str | None, chance: random.Random) -> int | None:
    """Start or resume the sweep, strike it, and return its exit status."""
    # Forking from a server that has imported the libraries saves seconds per attempt.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tensorflow", "keras"])
    started = Path(folder, "experiment.json").exists()
    argv = ["--resume", folder] if started else ["--config", "sweep.yaml", "--out", folder]
    fatal_write = chance.randint(1, 70) if kind == "kill -9 in a write" else None
    ready = context.Event()
    process = context.Process(target=_command, args=(["train", *argv], fatal_write, ready))
    process.start()
    ready.wait(120)
    if kind in SIGNALS:
        process.join(chance.uniform(0.1, 5))
        if process.is_alive():
            os.kill(process.pid or 0, SIGNALS[kind])
    process.join()
    return process.exitcode


def _record(run: store.StoredRun) -> dict[str, Any]:
    """All of a run that does not depend on the clock."""
    weights: dict[str, bytes] = {}
    with zipfile.ZipFile(run.folder / store.MODEL) as archive:
        file = h5py.File(archive.open("model.weights.h5"))
        file.visititems(
            lambda name, item: weights.update(
                {name: item[()].tobytes()} if isinstance(item, h5py.Dataset) else {}
            )
        )
    events = LegacyEventFileLoader(str(run.folder / store.EVENTS)).Load()
    return {
        "weights": weights,
        "history": [row | {"seconds": 0} for row in run.history],
        "result": run.result.model_dump(exclude={"train_seconds"}),
        "events": [(e.step, v.tag, v.simple_value) for e in events for v in e.summary.value],
        "files": sorted(path.name for path in run.folder.iterdir()),
    }


def _whole_files(folder: Path) -> dict[Path, bytes]:
    """Check that every file present is complete, and return the finished runs' models."""
    for path in folder.rglob("[!.]*"):
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix in (".npz", ".keras"):
            assert zipfile.ZipFile(path).testzip() is None, path
    stored = [store.StoredRun(path.parent) for path in folder.rglob(store.RESULT)]
    return {r.folder: (r.folder / store.MODEL).read_bytes() for r in stored if r.finished}


def survive(kills: int, seed: int) -> Counter[str]:
    """Work in the current folder until `kills` strikes have landed. Raises on any loss."""
    source = read_idx_folder(MNIST, "mnist")
    np.savez("digits.npz", x=source.inputs[:3000], y=source.labels[:3000])
    Path("sweep.yaml").write_text(CONFIG)
    chance = random.Random(seed)
    assert _attempt("unbroken", None, chance) == 0, Path("log.txt").read_text()
    expected = [*map(_record, store.find_runs("unbroken"))]
    landed: Counter[str] = Counter()
    while landed.total() < kills:
        folder, finished, status = Path(f"broken-{landed.total()}-{chance.random()}"), {}, None
        while status != 0:
            kind = chance.choice(KINDS) if landed.total() < kills else None
            status = _attempt(str(folder), kind, chance)
            assert status in (0, 130) or (kind and (status or 0) < 0), Path("log.txt").read_text()
            landed[str(kind)] += status != 0
            now = _whole_files(folder)
            assert finished.items() <= now.items(), "a finished run was lost or written again"
            finished = now
        assert [*map(_record, store.find_runs(folder))] == expected, f"{folder} differs"
        assert not [*folder.glob("checkpoint*"), *folder.rglob(".kerasmlp-partial*")]
    return +landed


def measure(kills: int = 50, seed: int = 0) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        return {"kills survived with nothing lost": dict(survive(kills, seed))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    print(measure(**vars(parser.parse_args())))
