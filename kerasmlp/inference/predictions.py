"""The table that `predict` prints, written a batch at a time."""

import csv
import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any, TextIO

import numpy as np

from kerasmlp.errors import InputError, suggest
from kerasmlp.store.writing import spreadsheet_cell

DECIMALS = 6
INPUT, PREDICTION, FIRST_NUMBER = 0, 1, 2  # places among all the columns
_THREE_DIGITS = np.array([f"{number:03}" for number in range(1000)], "S3")
_NEEDS_QUOTES = re.compile(r'[",\n]')


def all_columns(
    classes: Sequence[str], has_probabilities: bool, id_column: str | None
) -> list[str]:
    names = [id_column or "input", "prediction"]
    if has_probabilities:
        names += ["probability", *(f"p_{name}" for name in classes)]
    if names.count(names[INPUT]) > 1:
        names[INPUT] += "_id"
    return names


def chosen_columns(wanted: str | None, names: Sequence[str]) -> dict[str, int]:
    """Each heading and its place among `names`, for text such as `id,Survived=prediction`."""
    places = {name: place for place, name in enumerate(names)}
    if wanted is None:
        return places
    chosen = {}
    for entry in map(str.strip, next(csv.reader([wanted], skipinitialspace=True))):
        heading, _, name = (part.strip() for part in entry.partition("="))
        if entry in places or not name:  # a class such as <=50K holds the sign itself
            heading = name = entry
        if name not in places:
            raise InputError(
                f"--columns names '{name}', which predict does not print. {suggest(name, names)} "
                "Write HEADING=NAME to rename a column, and use --id to carry one of your table's."
            )
        if heading in chosen:
            raise InputError(f"--columns has the heading '{heading}' twice. Rename one.")
        chosen[heading] = places[name]
    if not chosen:
        raise InputError("--columns names no column. Write, for example, input,prediction.")
    return chosen


class PredictionWriter:
    """Writes CSV, or a JSON list with an object per row."""

    def __init__(
        self, file: TextIO, classes: Sequence[str], columns: dict[str, int], as_json: bool
    ) -> None:
        self.file, self.columns, self.as_json = file, columns, as_json
        self._classes = np.array([*map(self._text, classes)], object)
        self._between = ",\n" if as_json else "\n"
        self._before = "[" if as_json else ",".join(map(self._text, columns)) + "\n"

    def add(
        self, names: Sequence[Any], predictions: np.ndarray, probabilities: np.ndarray | None
    ) -> None:
        if probabilities is not None:
            numbers = np.column_stack([probabilities.max(axis=1), probabilities])
        pieces: list[Sequence[str]] = []  # each has a text per row
        # Neighbouring columns of numbers make one piece.
        for kind, group in groupby(self.columns.items(), lambda pair: min(pair[1], FIRST_NUMBER)):
            headings, places = zip(*group, strict=True)
            keys = [json.dumps(heading) + ":" if self.as_json else "" for heading in headings]
            if kind == FIRST_NUMBER:
                pieces.append(_number_lines(numbers.take(np.subtract(places, kind), 1), keys))
            else:
                cells = [*map(self._text, names)] if kind == INPUT else self._classes[predictions]
                pieces += [[key + cell for cell in cells] for key in keys]
        lines = map(",".join, zip(*pieces, strict=True))
        if self.as_json:
            lines = map("{{{}}}".format, lines)
        self.file.write(self._before + self._between.join(lines))
        self._before = self._between

    def finish(self) -> None:
        self.file.write("]\n" if self.as_json else "\n")

    def _text(self, value: Any) -> str:
        if not isinstance(value, str):
            return str(value)
        if self.as_json:
            return json.dumps(value)
        text = spreadsheet_cell(value)
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _number_lines(probabilities: np.ndarray, keys: Sequence[str]) -> list[str]:
    """A line of `0.123456,...` per row, each number after its key.

    All have one width, so NumPy can fill in the digits, ten times as fast as Python formats them.
    """
    millionths = np.rint(probabilities.clip(0, 1).astype(np.float64) * 10**DECIMALS)
    whole, fraction = np.divmod(millionths.astype(np.int32), 10**DECIMALS)
    high, low = np.divmod(fraction, 1000)
    cells = np.empty(whole.shape, [("whole", "S2"), ("high", "S3"), ("low", "S3"), ("end", "S1")])
    cells["whole"] = np.array(["0.", "1."], "S2")[whole]
    cells["high"], cells["low"], cells["end"] = _THREE_DIGITS[high], _THREE_DIGITS[low], b","
    cells["end"][:, -1] = b"\n"
    lines = cells.tobytes().decode().splitlines()
    if not any(keys):
        return lines
    return [",".join(map(str.__add__, keys, line.split(","))) for line in lines]
