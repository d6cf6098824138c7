"""Reading cells as categories and booleans."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kerasmlp.data.source import Column
from kerasmlp.data.spelling import CATEGORY_KINDS, category_key, empty_words
from kerasmlp.data.tables.cells import BadCell, Cells, filled, trimmed

BOOLEANS = {"true": 1, "false": 0, "yes": 1, "no": 0, "y": 1, "n": 0, "t": 1, "f": 0}


def read_booleans(cells: Cells) -> np.ndarray:
    known = BOOLEANS | {"1": 1, "0": 0, "1.0": 1, "0.0": 0, None: np.nan}
    words = pc.utf8_lower(filled(cells)).to_pylist()
    for index, word in enumerate(words):
        if word not in known:
            raise BadCell(index, "is not true or false, yes or no")
    return np.array([known[word] for word in words], float)


def read_words(cells: Cells, kind: str) -> tuple[np.ndarray, list[str]]:
    """Each cell's place among the words, -1 where it is empty, and the words."""
    empty = empty_words(kind) | ({"nan"} if pa.types.is_floating(cells.type) else set())
    words = trimmed(cells).to_pylist()
    kept = np.array([word is not None and word.lower() not in empty for word in words], bool)
    places = np.where(kept, kept.cumsum() - 1, -1).astype(np.int32)
    return places, [word for word, keep in zip(words, kept.tolist(), strict=True) if keep]


def with_keys(column: Column) -> Column:
    """A category column whose spellings are reduced to distinct, sorted keys."""
    if column.kind not in CATEGORY_KINDS:
        return column
    keys = [category_key(word, column.kind == "case_sensitive") for word in column.levels]
    levels = sorted(set(keys))
    place = {key: index for index, key in enumerate(levels)}
    values = np.array([*(place[key] for key in keys), -1], np.int32)[column.values]
    return Column(column.name, column.kind, values, levels, column.spelling)
