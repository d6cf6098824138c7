"""TensorFlow and Keras, imported quietly and on the TensorFlow backend."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kerasmlp.devices import fit_thread_pools
from kerasmlp.errors import InputError
from kerasmlp.startup import quick_import


@contextmanager
def _without_start_up_chatter() -> Iterator[None]:
    # Some lines come from C++ before any log level applies, so only the descriptor stops them.
    sys.stderr.flush()
    stderr = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        sys.stderr.flush()
        os.dup2(stderr, 2)
        os.close(stderr)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
fit_thread_pools()
_starts_keras = "keras" not in sys.modules
if _starts_keras:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.pop("TF_USE_LEGACY_KERAS", None)

with _without_start_up_chatter(), quick_import():
    import keras
    import tensorflow as tf

    tf.config.list_physical_devices()

# A sweep compiles once per design on purpose, which TensorFlow takes for a mistake.
_OWN_RETRACING = re.compile("(train_block|evaluate_chunk|graph_of|checks).* retracing")
tf.get_logger().addFilter(lambda record: not _OWN_RETRACING.search(record.getMessage()))
if _starts_keras:
    # Under channels_first, Keras's Rescaling takes a table's columns for colour channels.
    keras.config.set_image_data_format("channels_last")
if keras.backend.backend() != "tensorflow":
    raise InputError(
        f"Keras is already running on {keras.backend.backend()}, and kerasmlp needs TensorFlow. "
        "Set KERAS_BACKEND=tensorflow before importing Keras."
    )

__all__ = ["keras", "tf"]
