"""Reading cells as numbers, booleans, dates and categories, however they are spelled."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser as date_parser

from kerasmlp.data.tables.header import EMPTY
from kerasmlp.data.tables.raw import Cells, is_text

BOOLEANS = {"true": 1, "false": 0, "yes": 1, "no": 0, "y": 1, "n": 0, "t": 1, "f": 0}
EPOCH = datetime.datetime(1970, 1, 1)

_DECORATION = r"[\s\x{a0}\x{202f}'’$€£¥%]"  # noqa: RUF001
_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_ANY_NUMBER = r"(?i)^[-+]?([.,]?\d+|\d{1,3}([.,]\d{3})+)([.,]\d*)?(e[-+]?\d+)?$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NUMERIC_DATE = r"(\d{1,2})([-/.])(\d{1,2})[-/.](\d{4}|\d{2})"
_DATE = (
    rf"(?i)^([a-z]+,? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_NUMERIC_DATE}"
    rf"|\d\d?(st|nd|rd|th|\.)?[ -]?{_MONTH}[ ,-]*\d{{2,4}}|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}})"
    r"([ T,]+\d\d?:\d\d.*)?$"
)


class BadCell(Exception):
    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


def text(cells: Cells) -> Cells:
    """Trimmed text, null where the cell is empty or says that it is."""
    trimmed = trim(cells)
    return pc.if_else(pc.is_in(pc.utf8_lower(trimmed), pa.array(EMPTY)), None, trimmed)


def trim(cells: Cells) -> Cells:
    if pa.types.is_nested(cells.type):
        raise BadCell(0, "holds a list or a record. Spread it over columns, or add it to data.drop")
    trimmed = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    if pc.any(pc.starts_with(trimmed, '"')).as_py():
        # Quotes that follow padding are left in place by the CSV reader.
        return pc.replace_substring_regex(trimmed, r'^"(.*)"$', r"\1")
    return trimmed


def _matching(cells: Cells, pattern: str) -> Any:
    return pc.match_substring_regex(cells, pattern).fill_null(False)


def _bare(cells: Cells) -> Cells:
    plain = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    plain = pc.replace_substring_regex(plain, r"^\((.*)\)$", r"-\1")
    return pc.replace_substring_regex(plain, _DECORATION, "")


def plain_numbers(cells: Cells) -> np.ndarray | None:
    """The fast path: cells that need no interpretation."""
    if pa.types.is_temporal(cells.type):
        return None
    if cells.type == pa.float64():
        return cells.to_numpy(zero_copy_only=False)
    try:
        if is_text(cells) and not pc.min(pc.binary_length(cells)).as_py():
            cells = pc.if_else(pc.equal(cells, ""), None, cells)
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def infer_kind(cells: Cells) -> str | None:
    """None where every cell is empty."""
    if pa.types.is_boolean(cells.type):
        return "boolean"
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return "date"
    if (numbers := plain_numbers(cells)) is not None:
        return None if np.isnan(numbers).all() else "number"
    filled = text(cells).drop_null()
    if not len(filled):
        return None
    distinct = filled.unique()
    words = set(pc.utf8_lower(distinct[:50]).to_pylist())
    if words <= BOOLEANS.keys() and (len(words) > 1 or max(map(len, words)) > 1):
        return "boolean"
    # A few stray words among many numbers are typing errors, which reading will name.
    for kind, fits in (
        ("date", _matching(distinct, _DATE)),
        ("number", _matching(_bare(distinct), _ANY_NUMBER)),
    ):
        if not fits.false_count or (fits.true_count > 10 and fits.true_count > 0.9 * len(fits)):
            return kind
    return "category"


def decimal_mark(cells: Cells) -> str | None:
    """The mark that some cell shows to be decimal. `1,234` shows nothing."""
    if not is_text(cells):
        return None
    bare = _bare(trim(cells))
    for mark, other in ((",", "."), (".", ",")):
        m, o = re.escape(mark), re.escape(other)
        shows = (
            rf"^[-+]?(\d*{m}(\d\d?|\d{{4,}})|(0?|\d{{4,}}){m}\d+|\d+({o}\d{{3}})+{m}\d*"
            rf"|\d+({o}\d{{3}}){{2,}}|\d+{m}\d+[eE][-+]?\d+)$"
        )
        if _matching(bare, shows).true_count:
            return mark
    return None


def has_mark(cells: Cells) -> bool:
    return is_text(cells) and bool(_matching(cells, "[.,]").true_count)


def read_numbers(cells: Cells, mark: str | None) -> np.ndarray:
    """Floats, NaN where empty. `mark` is the decimal mark, or None where it is not known."""
    values = plain_numbers(cells) if mark != "," or not is_text(cells) else None
    if values is None:
        filled = text(cells)
        bare = _bare(filled)
        if mark is None and (unclear := _matching(bare, r"^[-+]?\d+,\d{3}$")).true_count:
            fix = "may have a decimal or a thousands comma. Save without thousands separators"
            raise BadCell(_first(unclear), f"{fix}, or with decimal points")
        group = r"\." if mark == "," else ","
        grouped = _matching(bare, rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([.,]\d*)?$")
        bare = pc.if_else(grouped, pc.replace_substring_regex(bare, group, ""), bare)
        if mark == ",":
            bare = pc.replace_substring(bare, ",", ".")
        wrong = pc.and_not(bare.is_valid(), _matching(bare, _NUMBER))
        if wrong.true_count:
            raise BadCell(_first(wrong), "is not a number like the rest of the column")
        values = bare.cast(pa.float64()).to_numpy(zero_copy_only=False)
        values = np.where(_matching(filled, "%$"), values / 100, values)
    return finite(values)


def finite(values: np.ndarray) -> np.ndarray:
    if (too_large := np.abs(values) > np.finfo(np.float32).max).any():
        raise BadCell(int(too_large.argmax()), "is infinite or too large. Correct it or empty it")
    return values


def _first(mask: Any) -> int:
    return int(pc.index(mask, True).as_py())


def _by_distinct(cells: Cells) -> tuple[list[str], np.ndarray]:
    """The distinct texts, and each cell's place among them; -1 where empty."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.fill_null(-1).to_numpy()


def read_booleans(cells: Cells) -> np.ndarray:
    words, places = _by_distinct(pc.utf8_lower(text(cells)))
    known = BOOLEANS | {"1": 1, "0": 0, "1.0": 1, "0.0": 0}
    for place, word in enumerate(words):
        if word not in known:
            raise BadCell(int((places == place).argmax()), "is not true or false, yes or no")
    return np.array([*(known[word] for word in words), np.nan])[places]


def day_comes_first(cells: Cells) -> bool | None:
    """What dates such as 31/01/2024 show of their order; None where none shows it."""
    if not is_text(cells):
        return None
    trimmed, over_twelve = trim(cells), r"(1[3-9]|[23]\d)"
    if _matching(trimmed, rf"^{over_twelve}[-/.]\d\d?[-/.]\d\d").true_count:
        return True
    if _matching(trimmed, rf"^\d\d?[-/.]{over_twelve}[-/.]\d\d").true_count:
        return False
    return True if _matching(trimmed, r"^\d\d?\.\d\d?\.\d\d").true_count else None


def read_dates(cells: Cells, day_first: bool | None) -> np.ndarray:
    """Days since 1970, NaN where empty. A time zone's offset is left out: the clock time counts."""
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        cells = pc.local_timestamp(cells)
    if not pa.types.is_temporal(cells.type):
        cells = pc.replace_substring_regex(
            text(cells), r"(:\d\d(\.\d+)?) ?(Z|[-+]\d\d:?\d\d)$", r"\1"
        )
    try:
        stamps = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        return stamps.to_numpy(zero_copy_only=False) / 86_400e6
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        spellings, places = _by_distinct(cells.cast(pa.string()))
    days = []
    for place, spelling in enumerate(spellings):
        try:
            days.append(_days(spelling, day_first))
        except ValueError as error:
            raise BadCell(int((places == place).argmax()), str(error)) from None
    return np.array([*days, np.nan])[places]


def _days(spelling: str, day_first: bool | None) -> float:
    numeric = re.match(_NUMERIC_DATE, spelling)
    if numeric and day_first is None and int(numeric[1]) != int(numeric[3]):
        raise ValueError(
            "may have the day or the month first. Write dates as 2024-01-31, "
            "or train with the column as date_dmy or date_mdy in data.columns"
        )
    try:
        if not re.match(_DATE, spelling):
            raise ValueError
        moment = date_parser.parse(spelling, dayfirst=bool(numeric and day_first), ignoretz=True)
        # dateutil swaps day and month where the order that it was given cannot be.
        if numeric and moment.day != int(numeric[1 if day_first else 3]):
            raise ValueError
    except (ValueError, OverflowError):
        raise ValueError("is not a date like the rest of the column") from None
    return (moment.replace(tzinfo=None) - EPOCH) / datetime.timedelta(days=1)


def read_words(cells: Cells, keep_markers: bool) -> tuple[Sequence[str], np.ndarray]:
    """Distinct texts and each cell's place. Markers such as NA count as empty unless kept."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    words, places = _by_distinct(trim(cells))
    # "None" is as often an answer as a gap, and a category of its own serves both.
    gaps = {""} if keep_markers else set(EMPTY) - {"none"}
    kept = np.array([word.lower() not in gaps for word in words], bool)
    renumbered = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
    return [word for word, keep in zip(words, kept, strict=True) if keep], renumbered[places]
