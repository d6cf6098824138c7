"""`Recipe.encode` for raw cells inside a SavedModel, where no Python runs."""

import re
import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from kerasmlp.backend import tf
from kerasmlp.data.recipe import UNSEEN, ColumnRecipe
from kerasmlp.data.spelling import (
    CATEGORY_KINDS,
    CODE_NUMBER,
    EXACT_BELOW,
    IDLE_CLOCK,
    WHOLE_NUMBER,
    category_key,
    empty_words,
)

_LETTERS = [chr(code) for code in range(0x20000) if not 0xD800 <= code < 0xE000]


def _decomposed(text: str) -> str:
    return " " if text.isspace() else normalize("NFKD", text)


def _folded(text: str) -> str:
    return _decomposed(_decomposed(text).casefold())


def _table(pairs: Mapping[str, Any], default: Any) -> Any:
    pairs = pairs or {"\0": default}  # TensorFlow refuses an empty table
    initializer = tf.lookup.KeyValueTensorInitializer([*pairs], [*pairs.values()])
    return tf.lookup.StaticHashTable(initializer, default)


def _letters(change: Callable[[str], str], alphabet: set[str]) -> Any:
    """The letters that `change` turns into those of the alphabet. No other can lead to a match."""
    changed = {letter: change(letter) for letter in _LETTERS}
    return _table(
        {old: new for old, new in changed.items() if old != new and {*new} <= alphabet}, ""
    )


class CellEncoder(tf.Module):
    """TensorFlow can neither normalise Unicode nor fold its case, so both go letter by letter.

    That needs the decomposed form, in which no letter depends on its neighbour.
    """

    def __init__(self, columns: Sequence[ColumnRecipe]) -> None:
        super().__init__()
        self._origins = [column.origin for column in columns]
        levels = "".join(level for column in columns for level in column.levels)
        alphabet = set(string.printable + _decomposed(levels) + _folded(levels))
        decomposing, folding = _letters(_decomposed, alphabet), _letters(_folded, alphabet)
        self.categories = {
            str(index): _Category(column, decomposing, folding)
            for index, column in enumerate(columns)
            if column.kind in CATEGORY_KINDS
        }

    def __call__(self, columns: Sequence[Any]) -> Any:
        encoded = [
            self.categories[str(index)](cells) if str(index) in self.categories else cells - origin
            for index, (cells, origin) in enumerate(zip(columns, self._origins, strict=True))
        ]
        return tf.stack([tf.cast(cells, tf.float32) for cells in encoded], axis=1)


class _Category(tf.Module):
    def __init__(self, column: ColumnRecipe, decomposing: Any, folding: Any) -> None:
        super().__init__()
        self.decomposing, self.folding = decomposing, folding
        self._is_exact = column.kind == "case_sensitive"
        self._empty = sorted(empty_words(column.kind))
        places = {level: index for index, level in enumerate(column.levels)}
        self.exact = _table({_decomposed(level): i for level, i in places.items()}, UNSEEN)
        any_case = {
            _folded(level): index
            for level, index in places.items()
            if not self._is_exact and category_key(level.upper()) == category_key(level.lower())
        }
        self.any_case = _table(any_case, UNSEEN)
        numbers_and_days = {
            key: index
            for key, index in column.places_by_value().items()
            if re.match(r"-?\d..", key)
        }
        self.by_value = _table(numbers_and_days, UNSEEN)

    def __call__(self, cells: Any) -> Any:
        exact, folded = _rewritten(cells, self.decomposing), _rewritten(cells, self.folding)
        places = self.by_value.lookup(_value_key(exact if self._is_exact else folded))
        for found in (self.any_case.lookup(folded), self.exact.lookup(exact)):
            places = tf.where(found == UNSEEN, places, found)
        is_empty = tf.reduce_any(folded[:, None] == tf.constant(self._empty), axis=1)
        return tf.where(is_empty, np.float32("nan"), tf.cast(places, tf.float32))


def _rewritten(cells: Any, table: Any) -> Any:
    letters = tf.strings.unicode_split(cells, "UTF-8")
    changed = table.lookup(letters.values)
    letters = letters.with_values(tf.where(changed == "", letters.values, changed))
    words = tf.strings.regex_replace(tf.strings.reduce_join(letters, axis=1), " +", " ")
    words = tf.strings.regex_replace(tf.strings.strip(words), r'^" ?(.*?) ?"$', r"\1")
    return tf.strings.regex_replace(words, WHOLE_NUMBER, r"\1")


def _value_key(words: Any) -> Any:
    is_number = tf.strings.regex_full_match(words, CODE_NUMBER)
    digits = tf.where(is_number, tf.strings.regex_replace(words, ",", "."), "0")
    values = tf.strings.to_number(digits, tf.float64)
    numbers = tf.strings.as_string(values, precision=15, scientific=True)
    others = tf.strings.regex_replace(words, IDLE_CLOCK, r"\1\2")
    return tf.where(is_number & (tf.abs(values) < float(EXACT_BELOW)), numbers, others)
