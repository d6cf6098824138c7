"""Finding rows that are copies of each other, as opposed to rows that are equal by chance."""

from collections.abc import Sequence

import numpy as np

_BLOCK_VALUES = 2**18


def fingerprints(rows: np.ndarray) -> np.ndarray:
    """A 64-bit number per row. Equal values give equal numbers, whatever their type or shape."""
    flat = rows.reshape(len(rows), int(np.prod(rows.shape[1:])))
    weights = _weights(flat.shape[1])
    prints = np.empty(len(flat), np.uint64)
    step = max(1, _BLOCK_VALUES // flat.shape[1])
    for start in range(0, len(flat), step):
        prints[start : start + step] = _bits(flat[start : start + step]) @ weights
    return prints


def column_fingerprints(columns: Sequence[np.ndarray]) -> np.ndarray:
    """The same for rows that are given column by column."""
    prints = np.zeros(len(columns[0]), np.uint64)
    for values, weight in zip(columns, _weights(len(columns)), strict=True):
        prints += _bits(values) * weight
    return prints


def _weights(count: int) -> np.ndarray:
    # Stored runs depend on these numbers, so they come from the one stream that NumPy fixes.
    return np.random.PCG64(0).random_raw(count) | np.uint64(1)


def _bits(values: np.ndarray) -> np.ndarray:
    numbers = np.add(values, 0.0, dtype=np.float64)  # -0 becomes 0
    numbers[np.isnan(numbers)] = np.nan  # NaN has many spellings
    bits = numbers.view(np.uint64)
    # A product never carries a difference to lower bits, and round numbers differ in high ones.
    bits ^= bits >> np.uint64(32)
    return bits


def copy_numbers(
    inputs: np.ndarray | Sequence[np.ndarray], labels: np.ndarray, own_test_rows: int = 0
) -> np.ndarray:
    """Per row, the number of the first row that it copies, or its own.

    `inputs` is an array of flat rows, or a list of columns. The last rows may be a test split.
    """
    if isinstance(inputs, np.ndarray):
        columns = list(inputs.T)
        # Four pixels at a time take a quarter as long.
        is_packed = inputs.itemsize == 1 and inputs.flags.carray and inputs.shape[1] % 4 == 0
        prints = fingerprints(inputs.view(np.uint32) if is_packed else inputs)
    else:
        prints, columns = column_fingerprints(inputs), list(inputs)
    numbers = _first_copies(prints, columns, labels)
    if not own_test_rows:
        return numbers
    own = len(labels) - own_test_rows
    train, test = prints[:own], prints[own:]
    distinct, firsts = np.unique(train, return_index=True)
    originals = firsts[np.searchsorted(distinct, test).clip(max=len(distinct) - 1)]
    is_repeat = train[originals] == test
    if (
        np.mean(numbers[own:] < own) > 0.5
        or is_repeat.mean() > max(0.5, 2 * (1 - len(distinct) / own))
        or np.array_equal(np.sort(train), np.sort(test))
    ):
        # The test rows were taken from the training rows, so even their coarse ones are copies.
        numbers[:own] = _first_copies(train, [column[:own] for column in columns], labels[:own])
        numbers[own:] = np.where(is_repeat, numbers[originals], np.arange(own, len(labels)))
    return numbers


def _first_copies(
    prints: np.ndarray, columns: Sequence[np.ndarray], labels: np.ndarray
) -> np.ndarray:
    own = np.arange(len(labels), dtype=np.int32)
    _, firsts, pattern, sizes = np.unique(
        prints, return_index=True, return_inverse=True, return_counts=True
    )
    is_short_list = len(firsts) <= min(50, len(labels) / 10)
    if sizes.max() == 1 or is_short_list:
        return own
    is_copied = sizes > 1
    is_copied[is_copied] = _beyond_chance(columns, firsts[is_copied], sizes[is_copied])
    repeats = own[firsts[pattern] != own]
    copies = repeats[is_copied[pattern[repeats]]]
    # Where chance explains nearly all repeats, the rest are its luckier draws.
    if len(copies) < 0.05 * len(repeats):
        return own
    # A copy has its original's label. Separate cases that look alike often do not.
    shares = np.bincount(labels) / len(labels)
    if np.mean(labels[copies] != labels[firsts[pattern[copies]]]) > (1 - shares @ shares) / 4:
        return own
    own[copies] = firsts[pattern[copies]]
    return own


def _beyond_chance(
    columns: Sequence[np.ndarray], rows: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Whether these rows recur ten times as often as independent columns would make them."""
    count = len(columns[0])
    expected = np.full(len(rows), float(count))
    open_rows = np.arange(len(rows))
    for column in columns:
        values, counts = np.unique(column, return_counts=True)
        expected[open_rows] *= counts[np.searchsorted(values, column[rows[open_rows]])] / count
        open_rows = open_rows[10 * expected[open_rows] >= sizes[open_rows] - 1]
        if not len(open_rows):
            break
    return 10 * expected < sizes - 1
