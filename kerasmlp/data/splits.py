"""Which rows train, which validate and which test."""

import numpy as np

from kerasmlp.config.data_section import Data
from kerasmlp.config.schema import Config
from kerasmlp.data.draws import deal_folds, hold_out
from kerasmlp.data.randomness import Stream, generator
from kerasmlp.errors import InputError

DEFAULT_TEST = 0.2

Sides = tuple[np.ndarray, np.ndarray]  # the rows that are kept, and those that are held out


def split_rows(
    labels: np.ndarray,
    own_test_rows: int,
    config: Config,
    units: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """Ascending row numbers of `train`, and of `val` and `test` where they have any.

    The last `own_test_rows` rows are the source's own test split. Rows with the same number
    (from 0 up) in `units` stay on one side. With `times`, held-out rows are the latest.
    """
    if units is None:
        units = np.arange(len(labels), dtype=np.int32)
    rest, test = split_off_test(labels, own_test_rows, config.data, units, times)
    train, val = split_off_validation(rest, labels, config, units, times)
    splits = {"train": train, "val": val, "test": test}
    return {name: rows for name, rows in splits.items() if len(rows)}


def split_off_test(
    labels: np.ndarray, own_test_rows: int, data: Data, units: np.ndarray, times: np.ndarray | None
) -> Sides:
    """The rows to train and validate on, and the test rows. Neither depends on `seed`."""
    everything = np.arange(len(labels), dtype=np.int32)
    rest, test = np.split(everything, [len(labels) - own_test_rows])
    if own_test_rows and not isinstance(data.test, float):
        # A test split that the user gave is scored whole, unless it mostly repeats other rows.
        new = test[~np.isin(units[test], units[rest])]
        if len(new):
            return rest, test if 2 * len(new) >= len(test) else new
    share = data.test if isinstance(data.test, float) else DEFAULT_TEST
    count = _row_count(share, len(rest), "data.test")
    if times is not None:
        return _latest(rest, count, units, times, "data.test")
    taken = hold_out(labels[rest], units[rest], count, generator(data.test_seed, Stream.TEST))
    _check_group_draw(data, count, taken, "data.test")
    return rest[~taken], rest[taken]


def split_off_validation(
    rest: np.ndarray,
    labels: np.ndarray,
    config: Config,
    units: np.ndarray,
    times: np.ndarray | None,
) -> Sides:
    """The training and the validation rows among `rest`."""
    data = config.data
    if data.validation_from == "first" and (data.folds or times is not None):
        other = "data.folds" if data.folds else "data.time"
        raise InputError(f"data.validation_from: first and {other} exclude each other. Remove one.")
    random = generator(config.seed, Stream.VALIDATION)
    if data.folds:
        fold = data.fold or 1
        if times is not None:
            return _forward_fold(rest, data.folds, fold, units, times)
        _check_folds(data, len(np.unique(units[rest])))
        taken = deal_folds(labels[rest], units[rest], data.folds, random) == fold - 1
        return rest[~taken], rest[taken]
    count = _row_count(data.validation, len(rest), "data.validation")
    if times is not None:
        return _latest(rest, count, units, times, "data.validation")
    if data.validation_from == "first":
        taken = _first_units(units[rest], count)
    else:
        taken = hold_out(labels[rest], units[rest], count, random)
    _check_group_draw(data, count, taken, "data.validation")
    return rest[~taken], rest[taken]


def _row_count(share: float, rows: int, key: str) -> int:
    count = int(share) if share >= 1 else max(round(share * rows), share > 0)
    if count >= rows:
        raise InputError(
            f"{key} takes {count:,} rows of {rows:,}, which leaves none to train on. Lower it."
        )
    return count


def _check_group_draw(data: Data, count: int, taken: np.ndarray, key: str) -> None:
    if data.group and count and (taken.all() or not taken.any()):
        raise InputError(
            f"data.group: '{data.group}' has too few groups to hold one out and still train on "
            f"every class. Choose a finer column, or set {key} to 0."
        )


def _check_folds(data: Data, units: int) -> None:
    if units < (data.folds or 0):
        what = f"groups of '{data.group}'" if data.group else "different rows"
        raise InputError(
            f"data.folds is {data.folds}, and there are only {units} {what} beside the test rows. "
            "Lower it, or set it to 0 for one split."
        )


def _first_units(units: np.ndarray, count: int) -> np.ndarray:
    """Mark the units that appear first, until they have `count` rows."""
    if not count:
        return np.zeros(len(units), bool)
    _, first_rows, places = np.unique(units, return_index=True, return_inverse=True)
    appears = first_rows[places]
    return appears <= np.sort(appears)[count - 1]


def _latest(rows: np.ndarray, count: int, units: np.ndarray, times: np.ndarray, key: str) -> Sides:
    """Hold out about the last `count` rows. Equal times stay on one side."""
    if not count:
        return rows, rows[:0]
    moments, sizes = np.unique(times[rows], return_counts=True)
    if len(moments) < 2:
        raise InputError(
            f"data.time has too few different values for {key} to take later rows. "
            f"Choose a finer column, or set {key} to 0."
        )
    later = len(rows) - np.cumsum(sizes)[:-1]
    is_late = times[rows] > moments[np.abs(later - count).argmin()]
    return _apart(rows[~is_late], rows[is_late], units)


def _forward_fold(
    rows: np.ndarray, folds: int, fold: int, units: np.ndarray, times: np.ndarray
) -> Sides:
    """Cut time into `folds + 1` spans of about equal rows. Fold k trains on the first k."""
    moments, sizes = np.unique(times[rows], return_counts=True)
    if len(moments) <= folds:
        raise InputError(
            f"data.folds is {folds}, which takes {folds + 1} different times beside the test "
            f"rows, and data.time has {len(moments)}. Lower it, or set it to 0 for one split."
        )
    passed = np.cumsum(sizes)
    ends, start = [], 0
    for spans_left in range(folds + 1, 0, -1):
        done = passed[start - 1] if start else 0
        wanted = done + (len(rows) - done) / spans_left
        # Each later span needs a time of its own.
        candidates = passed[start : len(moments) - spans_left + 1]
        start += int(np.abs(candidates - wanted).argmin()) + 1
        ends.append(moments[start - 1])
    span = np.searchsorted(ends, times[rows])
    return _apart(rows[span < fold], rows[span == fold], units)


def _apart(early: np.ndarray, late: np.ndarray, units: np.ndarray) -> Sides:
    """A unit that began among the early rows is not held out: its late rows go unused."""
    late = late[~np.isin(units[late], units[early])]
    if not len(late):
        raise InputError(
            "Under data.time, every later row belongs to a group (or is a copy of a row) that "
            "began earlier, so none can be held out. Use data.time to score on later rows, or "
            "data.group to score on new groups, but not both."
        )
    return early, late
