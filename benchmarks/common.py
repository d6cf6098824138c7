"""Running and timing things the same way in every benchmark."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import kerasmlp

IMPORT_ONLY = ("-c", "import tensorflow, keras")

# Linux carries a parent's peak memory into its child, so a small process does the launching.
_LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def environment() -> dict[str, str]:
    # These pin OpenBLAS to slow kernels on some machines.
    return {
        k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }


def process(*arguments: object, status: int = 0, python: str = sys.executable) -> Cost:
    """The wall time and peak memory of `python ARGUMENTS`."""
    command = [python, "-c", _LAUNCHER, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment())
    seconds, peak, found = map(float, done.stdout.split())
    assert found == status, done.stderr
    return Cost(round(seconds, 2), round(peak))


def command(*arguments: object, status: int = 0) -> Cost:
    return process("-m", "kerasmlp", *arguments, status=status)


def peers_python() -> str:
    """Keras imports PyTorch, JAX and scikit-learn where it finds them, so they live apart."""
    return os.environ.get("PEERS_PYTHON", sys.executable)


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


def seconds_of(function: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return median(times)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="kerasmlp-benchmark-") as folder:
        yield Path(folder)


@contextmanager
def trained(config: Any, overrides: Any = None, **options: Any) -> Iterator[Any]:
    with scratch() as out:
        yield kerasmlp.train(config, overrides=overrides, out=out, verbose=False, **options)


def steady_epoch(run: Any) -> float:
    return float(median(row["seconds"] for row in run.history[1:]))
