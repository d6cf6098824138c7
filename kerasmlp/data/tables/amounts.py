"""Reading cells as numbers, whatever their decimal mark, grouping and currency."""

import contextlib
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kerasmlp.data.tables.cells import (
    BadCell,
    Cells,
    filled,
    is_numeric,
    is_text,
    matches,
    may_hold,
    to_mask,
    to_numpy,
)

OTHER_MARK = {".": ",", ",": "."}
MARK_NAMES = {".": "point", ",": "comma"}
ANY_NUMBER = (
    r"(?i)^[-+]?([.,]?\d+|\d{1,3}([.,]\d{3})+|\d\d?(,\d\d)+,\d{3})([.,]\d*)?(e[-+]?\d+)?$"
    r"|^[-+]?inf(inity)?$"
)

_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_SYMBOL = r"[\s\pZ$€£¥₹%]"
_SPACER = r"[\pZ'’]"  # noqa: RUF001
_FULL_WIDTH = r"^[\x{ff01}-\x{ff19}\d.,-]+$"  # digits and signs from a Japanese or Chinese keyboard
_TOO_LARGE = float(np.finfo(np.float32).max)


def plain_numbers(cells: Cells) -> np.ndarray | None:
    """The fast path: floats, NaN where empty, if every cell reads as a program would write it."""
    if is_numeric(cells):
        return to_numpy(cells, np.float64)
    if not is_text(cells):
        return None
    # A cast is slow for each cell at which it fails, so the first cell shows if it has a chance.
    if "," in (cells[0].as_py() or ""):
        return None
    with contextlib.suppress(pa.ArrowInvalid):
        return to_numpy(cells, np.float64)
    with contextlib.suppress(pa.ArrowInvalid):
        return to_numpy(filled(cells), np.float64)
    return None


def bare(cells: Cells) -> Cells:
    """Text without currency signs, and without the spaces or apostrophes that group thousands."""
    text = filled(cells)
    if not matches(text, r"[^-+.,\deE]|-$").any():
        return text
    if (is_wide := pc.match_substring_regex(text, _FULL_WIDTH)).true_count:
        text = pc.if_else(is_wide, pc.utf8_normalize(text, "NFKC"), text)
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"^\((.*)\)$", r"-\1")
    text = pc.replace_substring_regex(text, rf"^([-+]?){_SYMBOL}+", r"\1")
    text = pc.replace_substring_regex(text, rf"{_SYMBOL}+$", "")
    text = pc.replace_substring_regex(text, r"^([\d.,]*[.,]\d+)-$", r"-\1")  # as ledgers write it
    is_grouped = pc.match_substring_regex(text, rf"^[-+]?\d{{1,3}}({_SPACER}\d{{3}})+([.,]\d*)?$")
    return pc.if_else(is_grouped, pc.replace_substring_regex(text, _SPACER, ""), text)


def two_way(text: Cells, mark: str) -> np.ndarray:
    """The cells such as 1.234, in which the mark may be decimal or may group thousands."""
    return matches(text, rf"^[\s\"]*[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}[\s\"]*$")


def shows_decimal(text: Cells, mark: str) -> bool:
    """Whether some cell can only be read with this decimal mark."""
    own, other = f"[{mark}]", f"[{OTHER_MARK[mark]}]"
    forms = (
        rf"\d*{own}(\d\d?|\d{{4,}})",
        rf"(0\d*|\d{{4,}})?{own}\d+",
        rf"\d+({other}\d{{3}})+{own}\d*",
        rf"\d+({other}\d{{3}}){{2,}}",
        rf"\d+{own}\d+[eE][-+]?\d+",
    )
    pattern = rf"^\s*[-+]?({'|'.join(forms)})\s*$"
    return bool(matches(text[:100], pattern).any() or matches(text, pattern).any())


def decimal_marks(text: Cells) -> set[str]:
    if not may_hold(text, ".,"):
        return set()
    return {mark for mark in OTHER_MARK if shows_decimal(text, mark)}


def read_numbers(cells: Cells, is_decimal: Callable[[str], bool | None]) -> np.ndarray:
    """Floats, NaN where empty. Each cell is read by itself.

    `is_decimal(mark)` settles cells such as 1.234; None makes them an error.
    """
    if is_numeric(cells) or pa.types.is_boolean(cells.type):
        return finite(to_numpy(cells, np.float64))
    text = written = bare(cells)
    for mark, other in OTHER_MARK.items():
        if not may_hold(written, mark):
            continue
        groups = rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d\d)*([{mark}]\d{{3}})+([{other}]\d*)?$"
        is_grouped = pc.match_substring_regex(written, groups)
        if not is_grouped.true_count:
            continue
        if two_way(written, mark).any() and _settled(written, mark, is_decimal):
            is_two_way = pc.match_substring_regex(written, rf"^[-+]?\d+[{mark}]\d+$")
            is_grouped = pc.and_not(is_grouped, is_two_way)
        text = pc.if_else(is_grouped, pc.replace_substring(text, mark, ""), text)
    text = pc.replace_substring(text, ",", ".")
    try:
        values = to_numpy(text, np.float64)
    except pa.ArrowInvalid:
        wrong = to_mask(text.is_valid()) & ~matches(text, _NUMBER)
        raise BadCell(wrong.argmax(), "is not a number like the rest of the column") from None
    if is_text(cells) and may_hold(cells, "%"):
        values = np.where(matches(cells, r'%[\s"]*$'), values / 100, values)
    return finite(values)


def _settled(text: Cells, mark: str, is_decimal: Callable[[str], bool | None]) -> bool:
    """Whether the mark is decimal in the two-way cells. Their neighbours can only object."""
    answer, first = is_decimal(mark), two_way(text, mark).argmax()
    if answer is None:
        raise BadCell(
            first,
            f"may have a decimal or a thousands {MARK_NAMES[mark]}. Save it without thousands "
            "separators, or train with data.decimal set to the file's decimal mark",
        )
    if shows_decimal(text, OTHER_MARK[mark] if answer else mark):
        meaning = "decimal" if answer else "thousands"
        raise BadCell(
            first,
            f"is to be read with a {meaning} {MARK_NAMES[mark]}, and other cells of the column "
            "contradict that. Write them all one way, as in training",
        )
    return answer


def are_finite(values: np.ndarray) -> bool:
    """Whether float32 holds every value that is not NaN."""
    return not (np.fmax.reduce(values) > _TOO_LARGE or np.fmin.reduce(values) < -_TOO_LARGE)


def finite(values: np.ndarray) -> np.ndarray:
    if len(values) and not are_finite(values):
        first = (np.abs(values) > _TOO_LARGE).argmax()
        raise BadCell(first, "is infinite or too large. Correct it or empty it")
    return values
