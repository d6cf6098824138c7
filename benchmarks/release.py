"""Epochs of this checkout beside another's, such as the last release's, which RELEASE names."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.epochs import ROUNDS, SHAPES

_WORKER = """
import json, sys
from benchmarks.epochs import _our_epoch
for line in sys.stdin:
    print(_our_epoch(*json.loads(line)), flush=True)
"""


def measure() -> dict[str, Any]:
    checkouts = {"this": Path(__file__).parent.parent, "release": Path(os.environ["RELEASE"])}
    found = {}
    for shape, (config, overrides) in SHAPES.items():
        runs = 9 if "grid" in shape else 1
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers: dict[str, Any] = {
            name: subprocess.Popen([sys.executable, "-c", _WORKER], cwd=path, **pipes)
            for name, path in checkouts.items()
        }
        times: dict[str, list[float]] = {name: [] for name in workers}
        # In turns, after one round that compiles.
        for _ in range(ROUNDS + 1):
            for name, worker in workers.items():
                print(json.dumps([config, overrides, runs]), file=worker.stdin, flush=True)
                times[name].append(float(worker.stdout.readline()) / runs)
        for worker in workers.values():
            worker.communicate()
        ms = {name: round(1000 * median(own[1:])) for name, own in times.items()}
        found[shape] = ms | {"this over release": round(ms["this"] / ms["release"], 2)}
    return found
