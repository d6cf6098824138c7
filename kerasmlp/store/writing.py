"""Writing a run's records."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from kerasmlp.data.held_out import HeldOut
from kerasmlp.store.format import HELD_OUT, HISTORY, HISTORY_COLUMNS
from kerasmlp.system import whole_file, write_whole
from kerasmlp.training.tracker import Epoch


def write_held_out(folder: Path, splits: Mapping[str, HeldOut]) -> None:
    arrays: dict[str, Any] = {
        f"{split}_{name}": array
        for split, held_out in splits.items()
        for name, array in held_out._asdict().items()
    }
    with whole_file(folder / HELD_OUT) as partial:
        np.savez(partial, **arrays)


def write_json(path: Path, content: BaseModel) -> None:
    write_whole(path, content.model_dump_json(indent=1) + "\n")


def write_history(folder: Path, history: Sequence[Epoch]) -> None:
    rows = ([row.get(column) for column in HISTORY_COLUMNS] for row in history)
    write_whole(folder / HISTORY, to_csv([HISTORY_COLUMNS, *rows]))


def to_csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_cell, row) for row in rows)
    return text.getvalue()


def spreadsheet_cell(value: Any) -> Any:
    """Keep text that a spreadsheet would run as a formula as text."""
    if not isinstance(value, str):
        return value
    value = value.replace("\r", "\n")
    if not value.lstrip().startswith(("=", "+", "-", "@")):
        return value
    try:
        return value if math.isfinite(float(value)) else "'" + value
    except ValueError:
        return "'" + value
