"""Hypothesis strategies: rows of every column kind, and the styles that people save them in."""

import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from tests.helpers import as_csv

QUICK = settings(
    max_examples=25,
    derandomize=True,
    database=None,
    phases=[Phase.generate],  # the tables are small already, and shrinking takes minutes
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
CITIES = ["Straße", "µg", "m²", "İzmir", "οδός", "ﾄｳｷｮｳ", "Москва", "New York", "NO", "Aa", "aa"]
RESPELLED = ["STRASSE", "ΟΔΌΣ", "トウキョウ", " new  YORK", "no", "AA", "m2", "Atlantis"]


def _training_row(number, random):
    return {
        "rent": float(random.integers(300, 4000)),
        "share": round(random.normal(), 3),
        "city": CITIES[number % len(CITIES)],
        "paid": bool(random.integers(2)),
        "sent": datetime.datetime(1990, 1, 1) + datetime.timedelta(int(random.integers(12_000))),
        "wait": datetime.timedelta(seconds=int(random.integers(200_000))),
        "label": "ab"[number % 2],
    }


_RANDOM = np.random.default_rng(0)
TRAINING = [_training_row(number, _RANDOM) for number in range(44)]
_CELLS = {
    "rent": st.integers(0, 2_000_000).map(float) | st.integers(1000, 9999).map(float),
    "share": st.integers(-5000, 5000).map(lambda number: number / 1000),
    "paid": st.booleans(),
    "sent": st.dates(datetime.date(1980, 1, 1), datetime.date(2030, 1, 1)).map(
        lambda day: datetime.datetime(day.year, day.month, day.day)
    ),
    "wait": st.integers(0, 300_000).map(lambda seconds: datetime.timedelta(seconds=seconds)),
}
ROWS = st.lists(
    st.fixed_dictionaries(
        {name: cells | st.none() for name, cells in _CELLS.items()}
        | {"city": st.sampled_from(CITIES + RESPELLED)}
    ),
    min_size=1,
    max_size=5,
)


class Style(NamedTuple):
    delimiter: str = ","
    marks: tuple[str, str] = (".", "")  # decimal, thousands
    date: str = "%Y-%m-%d"
    booleans: tuple[str, str] = ("false", "true")
    empty: str = ""
    encoding: str = "utf-8"
    line_end: str = "\n"


STYLES = st.builds(
    Style,
    st.sampled_from(",;\t|"),
    st.sampled_from([(",", "."), (".", ","), (".", ""), (",", ""), (",", " "), (".", "'")]),
    st.sampled_from(["%d/%m/%y", "%m.%d.%Y", "%Y-%m-%d", "%a %m/%d/%y", "%y-%m-%d", "%d %b %Y"]),
    st.sampled_from([("false", "true"), ("No", "Yes"), ("F", "T")]),
    st.sampled_from(["", "NA", "?"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
)


def spelled(value, style):
    if value is None:
        return style.empty
    if isinstance(value, bool):
        return style.booleans[value]
    if isinstance(value, float):
        text = f"{value:,.3f}".removesuffix(".000")
        return text.translate({ord("."): style.marks[0], ord(","): style.marks[1]})
    if isinstance(value, datetime.datetime):
        return value.strftime(style.date)
    return str(pd.Timedelta(value)) if isinstance(value, datetime.timedelta) else value


def as_text(rows, style):
    cells = [[spelled(value, style) for value in map(row.get, rows[0])] for row in rows]
    return as_csv([[*rows[0]], *cells], delimiter=style.delimiter, lineterminator=style.line_end)
