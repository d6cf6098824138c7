"""What the machine offers, and writing files that appear whole or not at all."""

import os
import re
import runpy
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import psutil

from kerasmlp.errors import InputError
from kerasmlp.progress import say

PARTIAL_PREFIX = ".kerasmlp-partial."


def core_count() -> int:
    """The cores that this process may use, under a container's quota or a scheduler's binding."""
    from dask.system import cpu_count

    return int(cpu_count())


def free_memory() -> int:
    """The bytes that this process may still take, under a container's or a scheduler's limit."""
    left = _memory_limit() - psutil.Process().memory_info().rss
    return max(0, min(psutil.virtual_memory().available, left))


@cache
def _memory_limit() -> int:
    # Running this one file takes 5 ms. Importing it would load all of `distributed`, in 300 ms.
    file = distribution("distributed").locate_file("distributed/system.py")
    return int(runpy.run_path(str(file))["memory_limit"]())


def require_memory(needed: float, what: str, fix: str) -> None:
    free = free_memory()
    if needed > free:
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free. {fix}"
        )


def partial_name(path: Path) -> Path:
    return path.with_name(PARTIAL_PREFIX + path.name)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once it is complete."""
    partial = partial_name(path)
    try:
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_whole(path: Path, content: str | bytes) -> None:
    data = content.encode() if isinstance(content, str) else content
    if path.suffix == ".csv":
        _write_sheet(path, data)
    else:
        _replace(path, data)


def _replace(path: Path, data: bytes) -> None:
    with whole_file(path) as partial:
        partial.write_bytes(data)


def _write_sheet(path: Path, data: bytes) -> None:
    """Windows cannot replace a file that Excel has open, so a numbered copy then stands in."""
    earlier = _stand_ins(path)
    try:
        for file in earlier.values():
            file.unlink()
        _replace(path, data)
    except PermissionError:
        number = max(_stand_ins(path), default=0) + 1
        stand_in = path.with_suffix(f".newer-{number}.csv")
        _replace(stand_in, data)
        if number not in earlier:
            say(f"{path} is open in another program, so its new rows go to {stand_in.name}.")


def _stand_ins(path: Path) -> dict[int, Path]:
    files = path.parent.glob(f"{path.stem}.newer-*.csv")
    numbers = {file: file.stem.rpartition("-")[2] for file in files}
    return {int(number): file for file, number in numbers.items() if number.isdecimal()}


def latest_sheet(path: Path) -> Path:
    """The file that holds what was last written to the CSV file `path`."""
    stand_ins = _stand_ins(path)
    return stand_ins[max(stand_ins)] if stand_ins else path


def command_line(*words: str | Path, windows: bool = os.name == "nt") -> str:
    """A command to paste into a shell, with paths relative to the working folder if inside it."""

    def text(word: str | Path) -> str:
        if isinstance(word, str):
            return word
        path = word.absolute()
        path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return f"./{path}" if str(path).startswith("-") else str(path)

    quoted = _quoted_for_windows if windows else shlex.quote
    return " ".join(quoted(text(word)) for word in words)


def _quoted_for_windows(word: str) -> str:
    """Double quotes are the only ones that cmd and PowerShell share."""
    if re.fullmatch(r"[\w.:\\/-]+", word):
        return word
    # PowerShell obeys these even inside quotes, unless a backtick comes first.
    return '"' + re.sub("[$`\u201c-\u201e]", r"`\g<0>", word) + '"'
