"""What reading tables costs, at one and at ten times the size.

    python -m benchmarks.reading [--checkout OTHER] [--scale 0.1] [--only million_rows]

Each job runs in a process of its own, so `--checkout` can time another version of kerasmlp.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import scratch

HERE = Path(__file__).parent.parent

# The imports are not timed: they are the same at any size.
_JOB = """
import contextlib, json, os, re, sys, time
from pathlib import Path
import pandas, pyarrow.compute, pyarrow.csv
import kerasmlp, kerasmlp.inference.table_inputs
from kerasmlp.config.schema import Data
from kerasmlp.data.recipe import ColumnRecipe, Recipe
from kerasmlp.data.sources import Sources
{setup}
wall, cpu = time.perf_counter(), time.process_time()
with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
    {timed}
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
peak = int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024
print(json.dumps({{"seconds": round(wall, 2), "cpu": round(cpu, 2), "peak_mb": round(peak)}}))
"""
_READ = 'Sources().read(Data(source="t.csv"))'

Run = Callable[..., dict[str, float]]
Figures = Iterator[tuple[str, dict[str, float]]]


def _numbers(rows: int, columns: int, classes: int = 2) -> pd.DataFrame:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, columns)).round(4)).add_prefix("v")
    return frame.assign(label=np.arange(rows) % classes)


def _mixed(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    frame = _numbers(rows, 6)
    seconds = pd.to_timedelta(random.integers(10**8, size=rows), "s")
    return frame.assign(
        v0=frame.v0.mask(random.random(rows) < 0.1),
        count=random.integers(5000, size=rows),
        city=random.choice(["Zürich", "Málaga", "New York", "Oslo"], rows),
        shop=np.char.add("shop", random.integers(2000, size=rows).astype(str)),
        paid=random.choice(["yes", "no"], rows),
        sent=pd.Timestamp("2020-01-01") + seconds,
    )


def million_rows(run: Run, folder: Path, scale: float) -> Figures:
    rows = int(1_000_000 * scale)
    _numbers(rows, 20).to_csv(folder / "t.csv", index=False)
    yield f"read {rows:,} rows of 20 numbers", run(_READ)
    mixed = _mixed(rows)
    mixed.to_csv(folder / "t.csv", index=False, na_rep="NA")
    yield f"read {rows:,} rows of 11 mixed columns", run(_READ)
    mixed["sent"] = mixed.sent.dt.floor("D")
    mixed.to_csv(folder / "t.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    yield f"read {rows:,} such rows with decimal commas", run(_READ)


def many_columns(run: Run, folder: Path, scale: float) -> Figures:
    for columns in (int(2000 * scale), int(20_000 * scale)):
        _numbers(500, columns).to_csv(folder / "t.csv", index=False)
        yield f"read 500 rows of {columns:,} columns", run(_READ)


def other_case(run: Run, folder: Path, scale: float) -> Figures:
    for count in (int(500 * scale), int(5000 * scale)):
        _numbers(1, count).rename(columns=str.upper).to_csv(folder / "t.csv", index=False)
        setup = (
            f"columns = [ColumnRecipe(name=f'v{{i}}', kind='number') for i in range({count})]\n"
            f"recipe = Recipe(kind='table', shape=[{count}], classes=['0', '1'], columns=columns)"
        )
        timed = "list(kerasmlp.inference.table_inputs.table_batches(Path('t.csv'), recipe, None))"
        yield f"take in one row of {count:,} columns in upper case", run(timed, setup)


def late_words(run: Run, folder: Path, scale: float) -> Figures:
    for columns in (5, 50):
        rows = int(10_000_000 * scale) // columns
        cells = np.random.default_rng(0).integers(3, size=(rows, columns + 1))
        frame = pd.DataFrame(cells, columns=[*(f"v{i}" for i in range(columns)), "label"])
        frame.to_csv(folder / "t.csv", index=False)
        with (folder / "t.csv").open("a") as file:
            file.write("3+," * columns + "0\n")
        yield f"read a late word in each of {columns} columns", run(_READ)


def many_classes(run: Run, folder: Path, scale: float) -> Figures:
    _numbers(5000, 8, classes=500).to_csv(folder / "t.csv", index=False)
    run("kerasmlp.train(data='t.csv', out='run', overrides={'train.epochs': 1}, verbose=False)")
    for rows in (int(10_000 * scale), int(100_000 * scale)):
        _numbers(rows, 8).to_csv(folder / "t.csv", index=False)
        setup = "from kerasmlp.cli import main, shell"
        timed = "assert shell.run(main.build_parser(), ['predict', 'run', 't.csv']) == 0"
        yield f"predict {rows:,} rows of 500 classes", run(timed, setup)


JOBS = {
    job.__name__: job for job in (million_rows, many_columns, other_case, late_words, many_classes)
}


def measure(checkout: Path = HERE, scale: float = 1, only: str | None = None) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    with scratch() as folder:

        def run(timed: str, setup: str = "") -> dict[str, float]:
            command = [sys.executable, "-c", _JOB.format(setup=setup, timed=timed)]
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True, check=False
            )
            assert done.returncode == 0, done.stderr
            return dict(json.loads(done.stdout))

        for name in [only] if only else JOBS:
            figures.update(JOBS[name](run, folder, scale))
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkout", type=Path, default=HERE)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", choices=JOBS)
    for job, cost in measure(**vars(parser.parse_args())).items():
        print(f"{job}: {cost}")
