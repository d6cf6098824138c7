"""Giving a new model the weights of an earlier run."""

import tempfile
from pathlib import Path
from zipfile import BadZipFile

from kerasmlp.backend import keras
from kerasmlp.config.schema import Config
from kerasmlp.errors import InputError


def load_earlier_weights(model: keras.Model, model_file: bytes, config: Config) -> None:
    """Only the file's arrays are read, so no code that it names is imported."""
    with tempfile.TemporaryDirectory(prefix="kerasmlp-") as folder:
        path = Path(folder, "model.keras")
        path.write_bytes(model_file)
        try:
            model.load_weights(path)
        except (ValueError, KeyError, OSError, BadZipFile):
            raise InputError(
                f"model.start_from: the model in {config.model.start_from} is damaged, or its "
                "weights do not fit the layers that model.activation or model.factory makes now."
            ) from None
