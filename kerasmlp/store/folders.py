"""Claiming an output folder: never one that holds files, and one process at a time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from kerasmlp.errors import InputError
from kerasmlp.system import PARTIAL_PREFIX

PLAN = "experiment.json"
LOCK = ".kerasmlp.lock"


def check_unused(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a new or empty folder for the output.")
    # A start that was killed before it wrote its plan leaves only these.
    if out.exists() and any(
        path.name != LOCK and not path.name.startswith(PARTIAL_PREFIX) for path in out.iterdir()
    ):
        resume = " or finish it with --resume" if (out / PLAN).exists() else ""
        raise InputError(
            f"{out} already holds files, and is never overwritten. Choose another folder{resume}."
        )


@contextmanager
def new_folder(out: Path | None, name: str) -> Iterator[Path]:
    """Create and hold `out`, or a new folder under logs/."""
    try:
        if out is None:
            out = _new_log_folder(name)
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {error.filename}: {error.strerror}. Choose another folder with --out."
        ) from None
    with held(out):
        check_unused(out)
        yield out


def _new_log_folder(name: str) -> Path:
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    Path("logs").mkdir(exist_ok=True)
    for attempt in count(1):
        folder = Path("logs", stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Keep other processes out. The system drops the lock when a process dies."""
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another process is training in {folder}. Wait for it, or stop it first."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Make it writable, or move it."
        ) from None
    try:
        yield
    finally:
        lock.release()
