"""Held-out rows for a run whose first weights have seen some of the data already."""

import numpy as np

from kerasmlp import store
from kerasmlp.config.schema import Config
from kerasmlp.data.fitting import encode
from kerasmlp.data.source import Source
from kerasmlp.data.sources import Sources
from kerasmlp.data.splits import split_rows
from kerasmlp.errors import InputError
from kerasmlp.experiment.inheritance import START
from kerasmlp.inference.seen_rows import are_seen, labelled_fingerprints, read_seen_rows
from kerasmlp.store.migrate import format_1_rows

FEWEST_NEW_ROWS = 10

Rows = dict[str, np.ndarray]


def rows_as_before(earlier: store.StoredRun, source: Source, config: Config) -> tuple[Rows, str]:
    """On the same data, the earlier run's held-out rows are the only ones that it never learned."""
    data, then = config.data, earlier.config.data
    if data.folds and (data.folds, data.fold) != (then.folds, then.fold):
        raise InputError(
            f"data.folds would validate on rows that the weights of {START} were trained on. "
            "Remove data.folds and data.fold."
        )
    rows = _earlier_rows(earlier, source)
    if "val" in rows and not (data.validation or data.folds):
        rows["train"] = np.union1d(rows["train"], rows.pop("val"))
    if "test" in rows and data.test == 0 and not source.own_test_rows:
        rows["train"] = np.union1d(rows["train"], rows.pop("test"))
    return rows, f"Starting from {earlier.folder}, on the same data: its held-out rows stay so."


def rows_that_shaped(earlier: store.StoredRun, sources: Sources) -> np.ndarray | None:
    """Sorted fingerprints. A run that stored none has them made from its data, if that is there."""
    if (stored := read_seen_rows(earlier.folder)) is not None:
        return stored
    try:
        source = sources.read(earlier.config.data)
    except InputError:
        return None
    if source.hash != earlier.result.data_hash:
        return None
    prints = labelled_fingerprints(encode(source, earlier.recipe), source.labels)
    return np.sort(np.delete(prints, _earlier_rows(earlier, source).get("test", [])))


def split_unseen(
    earlier: store.StoredRun,
    seen: np.ndarray | None,
    prints: np.ndarray,
    units: np.ndarray,
    source: Source,
    config: Config,
) -> tuple[Rows, str]:
    """Split the rows whose fingerprints are not among `seen`. The others only train."""
    note = f"Starting from {earlier.folder}."
    is_old = np.zeros(len(prints), bool)
    if seen is None:
        _check_nothing_is_drawn(earlier, config)
        note += " Its own rows are not known, so the test rows are taken to be new to it."
    elif len(np.unique(prints)) < len(np.unique(units)) / 2:
        # Most rows have their like by chance, so being equal does not show a row to be the same.
        rows = split_rows(source.labels, source.own_test_rows, config, units, source.times)
        equal = np.count_nonzero(np.delete(are_seen(prints, seen), rows["train"]))
        return rows, (
            f"{note} {equal:,} held-out rows equal one that it learned from. In data this coarse "
            "that may be chance; if they are the same cases, they flatter the scores."
        )
    else:
        is_old = np.isin(units, units[are_seen(prints, seen)])

    own = len(prints) - source.own_test_rows
    new = np.flatnonzero(~is_old).astype(np.int32)
    new_test_rows = np.count_nonzero(new >= own)
    data = config.data
    draws_rows = data.validation or data.folds or (data.test != 0 and not new_test_rows)
    if not draws_rows:
        rows = {"train": np.arange(own, dtype=np.int32), "test": new[new >= own]}
        rows = {split: places for split, places in rows.items() if len(places)}
    elif len(new) - new_test_rows < FEWEST_NEW_ROWS:
        raise InputError(
            f"The weights of {START} have seen all but {len(new) - new_test_rows} rows of "
            f"{source.name}, too few to hold out. Set data.validation: 0, and give new rows as "
            "data.test."
        )
    else:
        times = None if source.times is None else source.times[new]
        places = split_rows(source.labels[new], int(new_test_rows), config, units[new], times)
        rows = {split: new[own_places] for split, own_places in places.items()}
        rows["train"] = np.union1d(rows["train"], np.flatnonzero(is_old[:own])).astype(np.int32)
    if is_old.any():
        note += f" It has seen {is_old.sum():,} of these rows, so none of those is scored."
    return rows, note


def _check_nothing_is_drawn(earlier: store.StoredRun, config: Config) -> None:
    data = config.data
    if data.validation or data.folds or not (isinstance(data.test, str) or data.test == 0):
        raise InputError(
            f"{START}: {earlier.folder} did not store which rows it learned from, and its data "
            f"({earlier.config.data.source}) is gone or changed, so held-out rows might be among "
            "them. Put that data back, or set data.validation: 0 and give new rows as data.test."
        )


def _earlier_rows(earlier: store.StoredRun, source: Source) -> Rows:
    if earlier.result.format_version == 1:
        return format_1_rows(source.labels, source.own_test_rows, earlier.config)
    if not (earlier.folder / store.HELD_OUT).exists():
        raise InputError(f"{START}: {earlier.folder} has lost its {store.HELD_OUT}. Put it back.")
    found = {split: earlier.held_out(split) for split in ("val", "test")}
    rows = {split: held_out.rows for split, held_out in found.items() if held_out}
    train = np.arange(len(source.labels) - source.own_test_rows, dtype=np.int32)
    for held_out in rows.values():
        drawn = np.intersect1d(train, held_out)
        train = np.setdiff1d(train, drawn)
        if source.times is not None and len(drawn):
            train = train[source.times[train] < source.times[drawn].min()]
    return {"train": train} | rows
