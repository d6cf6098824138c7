"""Stopping so that the folder can be resumed: on a signal, a full disk or a lost cluster."""

import errno
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kerasmlp.errors import InputError, RunError
from kerasmlp.progress import say
from kerasmlp.store import folders
from kerasmlp.system import command_line

UNWRITABLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EPERM)


@contextmanager
def resumable(folder: Path, verbose: bool) -> Iterator[None]:
    """Whatever stops the work, say how to go on."""
    command = command_line("kerasmlp", "train", "--resume", folder)
    try:
        yield
    except KeyboardInterrupt:
        if verbose:
            say(f"Interrupted. To go on: {command}")
        raise
    except RunError as error:
        raise RunError(f"{error} To go on: {command}") from None
    except OSError as error:
        if error.errno not in UNWRITABLE:
            raise
        then = f"run: {command}" if (folder / folders.PLAN).exists() else "start again."
        raise InputError(
            f"Cannot write in {folder}: {os.strerror(error.errno)}. "
            f"Free some space or make it writable, then {then}"
        ) from None


@contextmanager
def stop_on_signal() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a request to stop at a checkpoint. A second one is obeyed."""
    stop = threading.Event()

    def handle(*_: Any) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    on_main_thread = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    previous = {number: signal.signal(number, handle) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if stop.is_set():
        raise KeyboardInterrupt
