"""A trained network as a function from inputs to scores, on ONNX Runtime or on Keras."""

import json
import math
import re
import sys
import zipfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.errors import InputError
from kerasmlp.inference.portable import Function, OnnxFunction, onnx_function, read_portable

ROWS_AT_ONCE = 1024  # bounds the hidden layers' memory, and keeps them in the processor's cache
# Even in safe mode, Keras imports these where a file names them, from the working folder too.
_IMPORTED_BY_KERAS = ("keras_hub", "keras_cv", "keras_nlp")


class Network:
    """A Keras model, or the file of one, which is opened only when nothing else will do."""

    def __init__(
        self,
        model: Any = None,
        path: Path | None = None,
        onnx_path: Path | None = None,
        custom_objects: Mapping[str, Any] | None = None,
    ) -> None:
        self._model, self.path, self._onnx_path = model, path, onnx_path
        self._custom_objects = dict(custom_objects or {})

    @property
    def model(self) -> Any:
        if self._model is None:
            assert self.path is not None
            self._model = read_model(self.path, self._custom_objects)
        return self._model

    @property
    def portable(self) -> bytes | None:
        """The network as ONNX. None once the Keras model is open, since it may be changed."""
        return self._stored_portable if self._onnx_forward else None

    @property
    def widths(self) -> tuple[int, int]:
        """How many numbers of a row go in, and how many come out."""
        if graph := self._onnx_forward:
            [shape] = graph.input_shapes.values()
            return math.prod(shape), graph.output_shape[-1]
        return math.prod(self.model.inputs[0].shape[1:]), self.model.outputs[0].shape[-1]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        forward = self._onnx_forward or self._keras_forward
        starts = range(0, len(x), ROWS_AT_ONCE)
        return np.concatenate([forward(x[start : start + ROWS_AT_ONCE]) for start in starts])

    @cached_property
    def _stored_portable(self) -> bytes | None:
        return read_portable(self._onnx_path) if self._onnx_path else None

    @property
    def _onnx_forward(self) -> OnnxFunction | None:
        return self._session if self._model is None else None

    @cached_property
    def _session(self) -> OnnxFunction | None:
        return onnx_function(self._stored_portable) if self._stored_portable else None

    @cached_property
    def _keras_forward(self) -> Function:
        model = self.model
        from kerasmlp.backend import tf

        shape = model.input_shape[1:]
        function = tf.function(lambda x: model(x, training=False), autograph=False)
        traced = function.get_concrete_function(tf.TensorSpec((None, *shape)))
        return lambda x: traced(tf.constant(x.reshape(-1, *shape), tf.float32)).numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the weights of an open model, and nothing that was compiled from them."""
        if self._model is None:
            return Network, (None, self.path, self._onnx_path, self._custom_objects)
        from kerasmlp.backend import keras

        # Keras's own pickles cannot find a user's functions again.
        config = keras.saving.serialize_keras_object(self._model)
        own = self._custom_objects | {part.__name__: part for part in _own_parts(self._model)}
        return _rebuilt, (config, self._model.get_weights(), own)


def _rebuilt(config: Any, weights: list[np.ndarray], custom_objects: dict[str, Any]) -> Network:
    from kerasmlp.backend import keras

    # Whoever opens a pickle trusts it already.
    model = keras.saving.deserialize_keras_object(config, custom_objects, safe_mode=False)
    model.set_weights(weights)
    return Network(model, custom_objects=custom_objects)


def _own_parts(layer: Any) -> Iterator[Any]:
    """The layer classes and functions in a model that are not Keras's."""
    for part in (type(layer), getattr(layer, "activation", None), getattr(layer, "function", None)):
        if hasattr(part, "__name__") and not part.__module__.startswith("keras."):
            yield part
    for inner in getattr(layer, "layers", []):
        yield from _own_parts(inner)


def read_model(path: Path, custom_objects: Mapping[str, Any]) -> Any:
    """The model in a .keras file. No code that the file names is imported."""
    try:
        _refuse_imports(path)
        from kerasmlp.backend import keras

        # An absolute path, since Keras would download one that looks remote.
        return keras.saving.load_model(
            path.absolute(), dict(custom_objects), compile=False, safe_mode=True
        )
    except InputError:
        raise
    except Exception as error:  # a damaged archive can fail in zipfile, zlib, json, h5py or Keras
        unknown = re.search(r"(?:Could not locate \w+|function identifier:) '?([\w>]+)", str(error))
        if unknown:
            raise InputError(_advice(path, unknown[1])) from None
        reason = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise InputError(f"{path} does not load as a plain Keras model: {reason}.") from None


def _refuse_imports(path: Path) -> None:
    def check(part: dict[str, Any]) -> None:
        package = str(part.get("module")).partition(".")[0]
        if package in _IMPORTED_BY_KERAS and package not in sys.modules:
            raise InputError(
                f"{path} needs {package}, and opening a model never imports code. If you trust "
                f"the file, `import {package}` in Python before `kerasmlp.load`."
            )

    with zipfile.ZipFile(path) as archive:
        json.loads(archive.read("config.json"), object_hook=check)


def _advice(path: Path, name: str) -> str:
    return (
        f"{path} uses '{name}', which is no part of Keras, and opening a model never imports "
        f"code. Import it yourself in Python, and pass it: kerasmlp.load(RUN, "
        f"custom_objects={{'{name}': {name.rpartition('>')[2]}}})."
    )
