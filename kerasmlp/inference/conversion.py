"""Converting a trained model to ONNX. A result counts only if it gives Keras's own values."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from kerasmlp import store
from kerasmlp.backend import keras, tf
from kerasmlp.inference.portable import DIGEST_LENGTH, ONNX_LOSS, digest, onnx_function
from kerasmlp.inference.translation import chained, composed, frozen, translated
from kerasmlp.system import write_whole

TOLERANCE = 1e-4  # as a share of the largest score
CHECKED_ROWS = 16
_ONE_AT_A_TIME = threading.Lock()  # tf2onnx keeps its state in globals

Way = Callable[[], onnx.ModelProto]


def write_portable(
    model: keras.Model,
    folder: Path,
    loss: keras.losses.Loss | None = None,
    rows: np.ndarray | None = None,
) -> bool:
    """Write `model` and `loss` as ONNX beside model.keras, which must be in `folder` already.

    They are checked on `rows`, a few of the model's inputs (random ones by default).
    Returns whether the model could be converted.
    """
    x = _sample(model, rows)
    scores = np.asarray(model(x, training=False))
    content = _first_right(_ways(model), [x], scores)
    _write(folder / store.ONNX_MODEL, content)
    if loss is not None:
        _write(folder / ONNX_LOSS, _converted_loss(loss, scores))
    return content is not None


def converted(model: keras.Model) -> bytes | None:
    """The model as ONNX. None where it has an operation that ONNX lacks."""
    x = _sample(model, None)
    return _first_right(_ways(model), [x], np.asarray(model(x, training=False)))


def with_preparation(content: bytes, prepare: Callable[[Any], Any], shape: Sequence[int]) -> bytes:
    """An ONNX model that takes `inputs` of this shape through `prepare`, and gives `scores`."""
    with _ONE_AT_A_TIME:
        preparation = frozen(lambda inputs: tf.identity(prepare(inputs)), [(None, *shape)])
    return chained(preparation, onnx.load_from_string(content)).SerializeToString()


def _sample(model: keras.Model, rows: np.ndarray | None) -> np.ndarray:
    shape = model.input_shape[1:]
    if rows is None:
        rows = np.random.default_rng(0).random((CHECKED_ROWS, *shape))
    return np.asarray(rows[:CHECKED_ROWS], np.float32).reshape(-1, *shape)


def _ways(model: keras.Model) -> list[Way]:
    """The quickest first."""
    ways: list[Way] = [
        partial(composed, model, []),
        partial(frozen, partial(model, training=False), [(None, *model.input_shape[1:])]),
    ]
    members = [layer for layer in model.layers if isinstance(layer, keras.Model)]
    return [partial(composed, model, members), *ways] if len(members) > 1 else ways


def _converted_loss(loss: keras.losses.Loss, scores: np.ndarray) -> bytes | None:
    rows, classes = scores.shape
    targets = (np.arange(rows)[:, None] % classes == np.arange(classes)).astype(np.float32)
    try:
        losses = np.asarray(loss.call(tf.constant(targets), tf.constant(scores)))
    except Exception:  # a user's loss may work only inside a graph
        return None
    ways = [partial(way, loss.call, [(None, classes)] * 2) for way in (translated, frozen)]
    return _first_right(ways, [targets, scores], losses)


def _first_right(
    ways: Sequence[Way], arguments: Sequence[np.ndarray], expected: np.ndarray
) -> bytes | None:
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    for way in ways:
        try:
            with _ONE_AT_A_TIME:
                content = way().SerializeToString()
            function = onnx_function(content)
            if function and _agree(function(*arguments), expected):
                return content
        except Exception:  # a user's function can fail here in any way, and still have trained
            continue
    return None


def _agree(found: np.ndarray, expected: np.ndarray) -> bool:
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    return found.shape == expected.shape and np.allclose(found, expected, 0, TOLERANCE * largest)


def _write(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
        return
    # Appended protobuf messages merge, so the digest becomes the model's doc string.
    content += onnx.ModelProto(doc_string=" " * DIGEST_LENGTH).SerializeToString()
    content = content[:-DIGEST_LENGTH]
    write_whole(path, content + digest(content, path.parent))
