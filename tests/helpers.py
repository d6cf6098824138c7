import csv
import datetime
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from kerasmlp.config.data_section import Data
from kerasmlp.data.sources import read_source

ROOT = Path(__file__).parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"


def python(*arguments, env=None, **options):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        **options,
    )


def read(*items, **settings):
    return read_source(list(items), Data(**settings))


def weights_of(run):
    from kerasmlp.backend import keras

    return keras.saving.load_model(Path(run) / "model.keras").get_weights()


def parcels(count=240, seed=0):
    """Rows of every column kind, with a label that depends on the weight and the city."""
    random = np.random.default_rng(seed)
    rows = [["id", "weight", "city", "fragile", "sent", "note", "kind"]]
    for number in range(1, count + 1):
        weight = round(random.uniform(0.1, 30), 2)
        city = random.choice(["Zürich", "Málaga", "New York", ""])
        kind = "letter" if weight < 10 else "pallet" if city == "Zürich" else "box"
        sent = datetime.date(2024, 1, 1) + datetime.timedelta(int(random.integers(500)))
        fragile = random.choice(["true", "false"])
        cell = "" if number % 40 == 0 else weight
        rows.append([*map(str, (number, cell, city, fragile, sent, f"item {number}, blue", kind))])
    return rows


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def write(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path
