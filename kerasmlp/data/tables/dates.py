"""Reading cells as dates: days since 1970. A time zone is left out, so the clock time counts."""

import datetime
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kerasmlp.data.tables.cells import BadCell, Cells, distinct, filled, is_text, to_numpy

ORDERS = {"date_dmy": "dmy", "date_mdy": "mdy", "date_ymd": "ymd"}

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*\.?"
_WEEKDAY = r"([a-z]+\.?,? )?"
_SHORT = r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)"  # its order is open
_NTH = r"\d\d?(st|nd|rd|th|\.)?"
_DAY = (
    rf"{_WEEKDAY}(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_SHORT}"
    rf"|{_NTH}[ -]?{_MONTH}[ ,-]*(\d{{4}}|\d\d)|{_MONTH} {_NTH},? \d{{4}})"
)
DATE = rf"(?i)^{_DAY}([ T,]+\d\d?:\d\d.*)?$"

_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
_LATEST_YEAR = 2049  # of a column that has two-digit years only
_NO_DATE = "is not a date like the rest of the column"


def read_dates(
    cells: Cells, orders_for: Callable[[str], Sequence[str]], first_year: int
) -> np.ndarray:
    """Days, NaN where empty. `orders_for(day)` has the possible orders of one such as 01/02/03."""
    if (days := iso_days(cells)) is not None:
        return days
    # Days and times repeat far more than their combinations, so each is parsed apart.
    day_texts, time_texts = _days_and_times(filled(cells))
    days = _each(day_texts, lambda day: _midnight(day, orders_for, first_year))
    return (days + _each(time_texts, _clock)) / 86_400e6


def iso_days(cells: Cells) -> np.ndarray | None:
    """The fast path: days, if the cells are typed as dates or all written as 2024-01-31."""
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        cells = pc.local_timestamp(cells)
    elif not pa.types.is_timestamp(cells.type) and not pa.types.is_date(cells.type):
        if len(cells) > 100 and iso_days(cells[:100]) is None:
            return None  # a failing cast is slow
        cells = filled(cells)
        if (pc.max(pc.binary_length(cells)).as_py() or 0) > len("2024-01-31 12:00:00"):
            cells = pc.replace_substring_regex(cells, r"(:[\d.]+) ?(Z|[-+]\d\d(:?\d\d)?)$", r"\1")
    try:
        stamps = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return to_numpy(stamps, np.float64) / 86_400e6


def _days_and_times(text: Cells) -> tuple[Cells, Cells]:
    pattern = r"(?s)^(?P<day>.*?)(?:[ T,]+(?P<time>\d\d?:\d\d.*))?$"
    day, time = pc.extract_regex(text, pattern).flatten()
    return day, time


def _each(texts: Cells, parse: Callable[[str], int]) -> np.ndarray:
    words, places = distinct(texts)
    values = np.full(len(words) + 1, np.nan)
    for place, word in enumerate(words.to_pylist()):
        try:
            values[place] = parse(word)
        except ValueError as error:
            raise BadCell((places == place).argmax(), str(error)) from None
    return values[places]


def _clock(time: str) -> int:
    """Microseconds since midnight."""
    if not time:
        return 0
    try:
        clock = datetime.time.fromisoformat(time)
    except ValueError:
        from dateutil.parser import parse

        try:
            clock = parse(time, ignoretz=True).time()
        except (ValueError, OverflowError):
            raise ValueError(_NO_DATE) from None
    return (datetime.datetime.combine(_EPOCH, clock, tzinfo=None) - _EPOCH) // _MICROSECOND


def _midnight(day: str, orders_for: Callable[[str], Sequence[str]], first_year: int) -> int:
    """Microseconds since 1970."""
    if not re.fullmatch(_DAY, day, re.IGNORECASE):
        raise ValueError(_NO_DATE)
    orders = orders_for(day) if _is_short(day) else [""]
    readings = {_date(_fields(day, order), first_year) for order in orders}
    if len(readings) > 1:
        first = "the day or the year" if "ymd" in orders else "the day or the month"
        kinds = " or ".join(f"date_{order}" for order in orders)
        raise ValueError(
            f"may have {first} first. Write dates as 2024-01-31, "
            f"or train with the column as {kinds} in data.columns"
        )
    (date,) = readings
    if date is None and orders[0]:
        names = {"d": "day", "m": "month", "y": "year"}
        order = "-".join(names[letter] for letter in orders[0])
        raise ValueError(f"is not a date in the column's order, {order}. Write it as 2024-01-31")
    if date is None:
        raise ValueError(_NO_DATE)
    return (date - _EPOCH) // _MICROSECOND


def _is_short(day: str) -> bool:
    return bool(re.fullmatch(_WEEKDAY + _SHORT, day, re.IGNORECASE))


def _fields(day: str, order: str) -> dict[str, str]:
    """The digits of the day, month and year under `d`, `m` and `y`."""
    digits = re.findall(r"\d+", day)
    if len(digits) == 2:
        month = _MONTHS.index(re.findall(_MONTH, day.lower())[-1]) + 1
        return {"d": digits[0], "m": str(month), "y": digits[1]}
    return dict(zip("ymd" if len(digits[0]) == 4 else order, digits, strict=True))


def _date(fields: dict[str, str], first_year: int) -> datetime.datetime | None:
    year = int(fields["y"])
    if len(fields["y"]) == 2:
        year = first_year + (year - first_year) % 100
    if len(fields["y"]) == 1 or len(fields["d"]) > 2:
        return None
    try:
        return datetime.datetime(year, int(fields["m"]), int(fields["d"]))
    except ValueError:
        return None


def written_days(cells: Cells) -> list[str]:
    """The different days, without their times."""
    if not is_text(cells):
        return []
    days = _days_and_times(filled(cells))[0].drop_null().unique().to_pylist()
    return [day for day in days if re.fullmatch(_DAY, day, re.IGNORECASE)]


def possible_orders(days: Iterable[str], year_may_lead: bool = True) -> list[str]:
    """The orders that fit these days best. None of them, where no day has an open order."""
    among = ["dmy", "mdy", "ymd"] if year_may_lead else ["dmy", "mdy"]
    short = [day for day in days if _is_short(day)]
    fits = Counter(order for order in among for day in short if _date(_fields(day, order), 2000))
    orders = [order for order in among if short and fits[order] == max(fits.values(), default=0)]
    if "ymd" in orders and len(orders) > 1:
        # 23-03-18 is a date either way, but days range over the month and years seldom as far.
        first, _, last = np.ptp([[*map(int, re.findall(r"\d+", day))] for day in short], axis=0)
        if first > max(last, 23):
            orders.remove("ymd")
        elif last > max(first, 23):
            orders = ["ymd"]
    return orders


def has_dots(day: str) -> bool:
    """Where dates are written as 10.03.2023, the day comes first."""
    return bool(re.search(r"\d\.\d", day))


def century_start(days: Iterable[str], order: str) -> int | None:
    """The first of the hundred years that the two-digit years here lie in; None without any.

    The years are taken to be as close together as they can be, so 62, 99 and 04 run from 1962.
    """
    written = {_fields(day, order)["y"] for day in days}
    years = np.array(sorted(int(year) for year in written if len(year) == 2))
    if not len(years):
        return None
    gaps = np.diff(years, append=years[0] + 100)
    if gaps.max() <= 3:
        raise BadCell(0, "is among two-digit years that span a century. Write all four digits")
    latest = _LATEST_YEAR - (_LATEST_YEAR - years[gaps.argmax()]) % 100
    return int(latest + gaps.max() // 2 - 99)
