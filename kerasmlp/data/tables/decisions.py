"""How each column of a training table is to be read, judged once on the whole column."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kerasmlp.data.source import Column
from kerasmlp.data.spelling import Spelling
from kerasmlp.data.tables import amounts, dates
from kerasmlp.data.tables.cells import SHEET_ERROR, Cells, filled, is_numeric, is_text, matches
from kerasmlp.data.tables.columns import Reading, parse_distinct
from kerasmlp.data.tables.durations import DURATION
from kerasmlp.data.tables.words import BOOLEANS

_JUDGED_CELLS = 20_000
_SMALL = 100  # in a column of smaller numbers, no mark groups thousands


def infer_kind(cells: Cells, places: np.ndarray) -> str:
    """The kind of a column, from its different cells and each row's place among them."""
    if pa.types.is_boolean(cells.type):
        return "boolean"
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return "date"
    if pa.types.is_duration(cells.type):
        return "duration"
    if is_numeric(cells):
        return "number"
    judged = np.arange(0, len(cells), 1 + len(cells) // _JUDGED_CELLS)
    text = filled(cells.take(judged))
    # A spreadsheet's errors say nothing of the kind. Reading the column will name them.
    telling = matches(text, "") & ~matches(text, SHEET_ERROR)
    text, counts = text.filter(telling), np.bincount(places + 1)[1:][judged][telling]
    if not len(text):
        return "number"
    words = set(pc.utf8_lower(text[:50]).to_pylist())
    if words <= BOOLEANS.keys() and (len(words) > 1 or max(map(len, words)) > 1):
        return "boolean"
    numbers = amounts.bare(text)
    for kind, fits in (
        ("date", matches(text, dates.DATE)),
        ("duration", matches(text, DURATION)),
        ("number", matches(numbers, amounts.ANY_NUMBER)),
    ):
        # A few stray words among many numbers are typing errors, which reading will name.
        if fits.all() or (fits.sum() > 10 and fits.mean() > 0.9):
            return kind
    # Among a few whole numbers a word may be a value, such as 3+. Among fractions it is not.
    fractions = matches(numbers, r"^[-+]?\d*[.,]\d*[1-9]\d*$")
    if fractions.sum() > 2 and counts[~fits].sum() < 0.02 * counts.sum():
        return "number"
    return "category"


@dataclasses.dataclass
class FileMarks:
    """What a whole file says about decimal marks, for the columns that say nothing themselves."""

    stated: str | None
    delimiter: str
    shown: set[str] = dataclasses.field(default_factory=set)

    def of_column(self, own: set[str], text: Cells | None = None) -> str | None:
        """The decimal mark of a column that shows the marks `own`; None where it is open."""
        if self.stated:
            return self.stated
        if len(shown := own or self.shown) == 1:
            return next(iter(shown))
        if self.delimiter == ";":
            return None
        if text is None:
            return "."
        # 505 and 870 beside 2.857 and 1.744
        hundreds = matches(text, r"^[-+]?[1-9]\d\d$").sum()
        if hundreds > 1 and amounts.two_way(text, ".").any():
            return None
        return "." if self.delimiter == "," or not amounts.two_way(text, ",").any() else None

    def spelling(self, mark: str | None, is_grouped: bool, values: np.ndarray) -> Spelling:
        if mark and (is_grouped or self.stated):
            return Spelling(decimal=mark, thousands=amounts.OTHER_MARK[mark])
        if np.fmax.reduce(np.abs(values)) < _SMALL:
            return Spelling(decimal=".,")
        return Spelling(decimal=mark or "")


def settle(name: str, kind: str, cells: Cells, places: np.ndarray, marks: FileMarks) -> Column:
    """Decide the spelling of a column of this kind, and read it."""
    if kind == "number":
        return _settle_numbers(name, cells, places, marks)
    if kind.startswith("date"):
        return _settle_dates(name, kind, cells, places)
    spelling = Spelling(unit=cells.type.unit) if pa.types.is_duration(cells.type) else Spelling()
    return parse_distinct(name, Reading(kind, spelling), cells, places, _no_mark, _no_order)


def _no_mark(mark: str) -> None:
    return None


def _no_order(day: str) -> Sequence[str]:
    return []


def _settle_numbers(name: str, cells: Cells, places: np.ndarray, marks: FileMarks) -> Column:
    mark, is_grouped = marks.of_column(set()), False
    if is_text(cells):
        text = amounts.bare(cells)
        mark = marks.of_column(amounts.decimal_marks(text), text)
        is_grouped = bool(mark and matches(text, rf"\d[{amounts.OTHER_MARK[mark]}]\d{{3}}").any())

    def is_decimal(own: str) -> bool | None:
        return None if mark is None else own == mark

    column = parse_distinct(name, Reading("number"), cells, places, is_decimal, _no_order)
    column.spelling = marks.spelling(mark, is_grouped, column.values)
    return column


def _settle_dates(name: str, kind: str, cells: Cells, places: np.ndarray) -> Column:
    if (values := dates.iso_days(cells)) is not None:
        return Column(name, kind, np.append(values, np.nan)[places], spelling=_around(values))
    days = dates.written_days(cells)
    orders = [dates.ORDERS[kind]] if kind in dates.ORDERS else dates.possible_orders(days)
    if "dmy" in orders and any(map(dates.has_dots, days)):
        orders = ["dmy"]
    if len(orders) == 1:
        kind = f"date_{orders[0]}"
    first_year = dates.century_start(days, orders[0] if orders else "")
    reading = Reading(kind, Spelling(first_year=first_year) if first_year else Spelling())
    column = parse_distinct(name, reading, cells, places, _no_mark, lambda _: orders)
    if first_year is None:
        column.spelling = _around(column.values)
    return column


def _around(days: np.ndarray) -> Spelling:
    """For dates with full years: later two-digit years are taken to be near them."""
    if np.isnan(days).all():
        return Spelling()
    return Spelling(first_year=1970 + int(np.nanmedian(days) // 365.2425) - 50)
