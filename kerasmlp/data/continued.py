"""The dataset of a run that starts from an earlier run's weights."""

from dataclasses import dataclass

import numpy as np

from kerasmlp.data.dataset import Dataset


@dataclass
class ContinuedDataset(Dataset):
    """It holds all that training needs of the earlier run, since cluster workers lack its files."""

    model_file: bytes
    seen_before: np.ndarray  # fingerprints of the rows that shaped those weights
