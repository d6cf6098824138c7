"""What training learned about how a table is written. It is stored, and applied to new rows."""

import re
from unicodedata import normalize

from pydantic import BaseModel

CATEGORY_KINDS = ("category", "case_sensitive")
EMPTY = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".", "<na>", "nat")
# Patterns that an exported graph shares with the functions below.
WHOLE_NUMBER = r"^(-?\d+)[.,]0$"
CODE_NUMBER = r"^[-+]?\d+(\.\d*|,\d\d?)?(e[-+]?\d\d?)?$"
IDLE_CLOCK = r"^(\d{4}-\d\d-\d\d)[ t]00:00(?::00(?:\.0+)?)?$|(:\d\d)\.0+$"  # midnight, or .000
EXACT_BELOW = 2**53  # larger integers share a float64 with their neighbours


class Spelling(BaseModel, frozen=True):
    """How to read the cells of one column that could mean two things."""

    decimal: str = ""  # the marks that make 1.234 or 1,234 a little over one
    thousands: str = ""  # the marks that make it a little over a thousand
    first_year: int = 1977  # a two-digit year lies in the hundred years from this one
    unit: str = "s"  # in which a duration is counted


class TableForm(BaseModel, frozen=True):
    """How the training file was laid out."""

    width: int
    has_header: bool = True
    sheet: str | None = None
    encoding: str | None = None  # None for Unicode


def category_key(word: str, case_sensitive: bool = False) -> str:
    """Spellings with one key are one category."""
    word = re.sub(WHOLE_NUMBER, r"\1", " ".join(normalize("NFKC", word).split()))
    # Short codes, such as the letters `a` and `A` or the genotypes `Aa` and `aa`, keep their case.
    is_code = len(word) <= 2 and word.lower() != "no"
    return word if case_sensitive or is_code else word.casefold()


def value_key(key: str) -> str:
    """What is left of a category once a program has taken it for a number or a date.

    pandas and spreadsheets turn the postcode 00476 into 476, and a barcode into 4.0028e+12.
    """
    if re.match(CODE_NUMBER, key, re.ASCII):
        value = float(key.replace(",", "."))
        return f"{value:.15e}" if abs(value) < EXACT_BELOW else key
    return re.sub(IDLE_CLOCK, r"\1\2", key)


def empty_words(kind: str) -> set[str]:
    """The cells, in lower case, that stand for no value in a column of this kind."""
    if kind == "case_sensitive":
        return {""}
    # "None" is as often an answer as a gap, and a category of its own serves both.
    return set(EMPTY) - {"none"} if kind == "category" else set(EMPTY)


def name_key(name: str) -> str:
    """Column names match whatever their letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", " ", normalize("NFKC", name)).strip().casefold()
