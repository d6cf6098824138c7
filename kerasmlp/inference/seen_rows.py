"""Fingerprints of the rows that shaped a model, so that scoring can tell them from new ones."""

from pathlib import Path

import numpy as np

from kerasmlp import store
from kerasmlp.data.continued import ContinuedDataset
from kerasmlp.data.copies import fingerprints
from kerasmlp.data.dataset import Dataset
from kerasmlp.system import whole_file

SEEN_ROWS = "seen_rows.npy"


def labelled_fingerprints(encoded: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """With the label, since a row that has another is no copy."""
    if encoded.dtype != np.uint8:
        encoded = encoded.astype(np.float32, copy=False)  # as the model sees them
    return fingerprints(encoded) + labels.astype(np.uint64)


def write_seen_rows(dataset: Dataset, folder: Path) -> None:
    """Validation rows count too, since they chose the epoch or the setting."""
    rows = np.concatenate([rows for split, rows in dataset.rows.items() if split != "test"])
    prints = labelled_fingerprints(dataset.encoded, dataset.labels)[rows]
    if isinstance(dataset, ContinuedDataset):
        prints = np.concatenate([prints, dataset.seen_before])
    with whole_file(folder / SEEN_ROWS) as partial:
        np.save(partial, np.sort(prints))


def read_seen_rows(folder: Path) -> np.ndarray | None:
    """None where training stored none, as in format 1."""
    if not (folder / SEEN_ROWS).exists():
        return None
    with store.reading(folder / SEEN_ROWS) as path, path.open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def are_seen(prints: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return np.searchsorted(seen, prints, "right") > np.searchsorted(seen, prints, "left")
