"""A run's ONNX files, which ONNX Runtime runs in a fraction of the time TensorFlow takes to start.

They are derived from model.keras and each ends with a digest of that file and of itself, so one
that is damaged, or that belongs to another model, is never used.
"""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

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


def onnx_function(content: bytes) -> Function | None:
    """The graph as a function of float32 arrays. None if ONNX Runtime refuses it."""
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
    shapes = {argument.name: argument.shape[1:] for argument in session.get_inputs()}

    def function(*arrays: np.ndarray) -> np.ndarray:
        arguments = {
            name: np.asarray(array, np.float32).reshape(-1, *shape)
            for (name, shape), array in zip(shapes.items(), arrays, strict=True)
        }
        return session.run(None, arguments)[0]

    return function
