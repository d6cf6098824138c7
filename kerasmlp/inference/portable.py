"""A run's ONNX files, which ONNX Runtime runs in a fraction of the time TensorFlow takes to start.

They are derived from model.keras and each ends with a digest of that file and of itself, so one
that is damaged, or that belongs to another model, is never used.
"""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp import store

ONNX_LOSS = "loss.onnx"
DIGEST_LENGTH = 64

Function = Callable[..., np.ndarray]


def digest(content: bytes, folder: Path) -> bytes:
    with (folder / store.MODEL).open("rb") as model:
        both = hashlib.file_digest(model, "sha256")
    both.update(content)
    return both.hexdigest().encode()


def read_portable(path: Path) -> bytes | None:
    """The file, if it is whole and was made from the model.keras beside it."""
    try:
        content = path.read_bytes()
        is_current = content[-DIGEST_LENGTH:] == digest(content[:-DIGEST_LENGTH], path.parent)
    except OSError:
        return None
    return content if is_current else None


class OnnxFunction:
    """A graph as a function of arrays with a row per input."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self.input_shapes = {argument.name: argument.shape[1:] for argument in session.get_inputs()}
        self.output_shape = session.get_outputs()[0].shape[1:]

    def __call__(self, *arrays: np.ndarray) -> np.ndarray:
        arguments = {
            name: np.asarray(array, np.float32).reshape(-1, *shape)
            for (name, shape), array in zip(self.input_shapes.items(), arrays, strict=True)
        }
        return self._session.run(None, arguments)[0]


def onnx_function(content: bytes) -> OnnxFunction | None:
    """None if ONNX Runtime refuses the graph."""
    # Its official builds report their use to Microsoft unless this is set before they start.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # fatal errors only
    # A graph can name other files as its weights. Under this path there are none.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    # Threads that spin between batches would take the cores from the table reader.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(
            content, options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception:  # its errors have no narrower class in common
        return None
    return OnnxFunction(session)
