"""A trained model together with the recipe for its inputs."""

import os
import re
import zipfile
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp import store
from kerasmlp.analysis.ranking import best_run
from kerasmlp.config.data_section import ScaleName
from kerasmlp.data.recipe import Recipe
from kerasmlp.data.scaling import apply_scaling, fit_scaling
from kerasmlp.errors import InputError, suggest
from kerasmlp.inference.evaluation import Scores, evaluate
from kerasmlp.inference.inputs import Batch, read_batches

PIXEL_SCALES = ("unit", "centered", "none")


@dataclass
class Classifier:
    """What `kerasmlp.load` returns.

    Its methods take arrays, pictures, DataFrames, dicts of cells, or paths of files and folders.
    """

    path: Path
    run: store.StoredRun | None  # None for a bare .keras file
    pixel_scale: ScaleName = "unit"

    @cached_property
    def model(self) -> Any:
        """The plain Keras model. TensorFlow is imported only now, so bad input fails before."""
        from kerasmlp.backend import keras

        try:
            # An absolute path, since Keras would download one that looks remote.
            return keras.saving.load_model(self.path.absolute(), compile=False, safe_mode=True)
        except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile) as error:
            reason = str(error).strip().splitlines()[0][:200]
            raise InputError(
                f"{self.path} does not load as a plain Keras model: {reason}"
            ) from None

    @cached_property
    def recipe(self) -> Recipe:
        return self.run.recipe if self.run else _bare_recipe(self.model, self.path)

    @cached_property
    def classes(self) -> np.ndarray:
        """Class names in the order of the scores; integers where all of them are."""
        names = self.recipe.classes
        are_integers = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in names)
        return np.array([*map(int, names)] if are_integers else names)

    def predict(self, inputs: Any) -> np.ndarray:
        """A class per input."""
        return self.classes[self.scores(inputs).argmax(axis=1)]

    def predict_proba(self, inputs: Any) -> np.ndarray:
        """A probability per input and class, where the loss makes that meaningful."""
        probabilities = self.probabilities(self.scores(inputs))
        if probabilities is None:
            raise InputError(
                "This model's scores are no probabilities: that takes cross_entropy. "
                "Use `scores` or `predict`."
            )
        return probabilities

    def scores(self, inputs: Any) -> np.ndarray:
        """The model's output: a score per input and class."""
        parts = [self.score_batch(batch) for batch in read_batches(inputs, self.recipe)]
        return np.concatenate(parts) if parts else np.empty((0, len(self.classes)), np.float32)

    def evaluate(self, data: Any = None, label: str | None = None) -> Scores:
        """Scores on a path, `(x, y)` or a DataFrame; by default on the run's own test rows."""
        return evaluate(self.score_batch, self.recipe, self.run, data, label)

    def export(self, path: str | os.PathLike[str], format: str) -> Path:
        """Write a `savedmodel`, `litert` or `onnx` model, and return its description's path."""
        from kerasmlp.inference.export import export

        return export(lambda: self.model, self.recipe, self.link, Path(path), format)

    def score_batch(self, batch: Batch) -> np.ndarray:
        x = batch.x
        if self.recipe.scaled_outside and self.recipe.takes_pixels and x.dtype == np.uint8:
            scaling = fit_scaling(self.pixel_scale, [])
            x = apply_scaling(x.astype(np.float32), scaling.factor, scaling.offset, None)
        # Pixels go over as bytes, a quarter of the size.
        x = x if x.dtype == np.uint8 else x.astype(np.float32, copy=False)
        scores = self._forward(x).numpy()
        if scores.shape[1] == 1:
            return np.hstack([1 - scores if self.link == "identity" else 0 * scores, scores])
        return scores

    @cached_property
    def _forward(self) -> Any:
        from kerasmlp.backend import tf

        model, shape = self.model, (-1, *self.model.input_shape[1:])

        @tf.function(autograph=False)
        def forward(x: Any) -> Any:
            return model(tf.reshape(tf.cast(x, tf.float32), shape), training=False)

        @cache
        def traced(dtype: np.dtype) -> Any:
            return forward.get_concrete_function(tf.TensorSpec((None, *self.recipe.shape), dtype))

        return lambda x: traced(x.dtype)(tf.constant(x))

    @cached_property
    def link(self) -> str | None:
        """What turns scores into probabilities: `softmax`, `identity`, or nothing can."""
        if self.run is None:
            last = self.model.layers[-1]
            name = getattr(
                getattr(last, "activation", None), "__name__", type(last).__name__.lower()
            )
            is_binary = name == "sigmoid" and self.model.output_shape[-1] == 1
            return "identity" if name == "softmax" or is_binary else None
        loss, output = self.run.config.loss.name, self.run.config.model.output_activation
        if loss == "cross_entropy" and output not in ("softmax", "sigmoid", "tanh"):
            return "softmax"
        return "identity" if (loss, output) == ("euclidean", "softmax") else None

    def probabilities(self, scores: np.ndarray) -> np.ndarray | None:
        if self.link != "softmax":
            return scores if self.link else None
        powers = np.exp(scores - scores.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)


def load(run: str | os.PathLike[str], *, pixel_scale: ScaleName = "unit") -> Classifier:
    """Open a run's folder, a sweep's (its best run by validation), or a .keras file.

    A bare .keras file with no scaling layer gets 8-bit pixels scaled by `pixel_scale`.
    """
    if pixel_scale not in PIXEL_SCALES:
        raise InputError(
            f"pixel_scale cannot be {pixel_scale!r}. {suggest(pixel_scale, PIXEL_SCALES)}"
        )
    path = Path(run)
    if path.name == store.MODEL and path.with_name(store.RESULT).exists():
        path = path.parent
    if path.is_file():
        if path.suffix != ".keras" or not zipfile.is_zipfile(path):
            raise InputError(f"{path} is no .keras model. Give one, or a run's folder.")
        return Classifier(path, None, pixel_scale)
    stored = store.find_runs(path)
    best = best_run(stored)
    if best is None and len(stored) == 1:
        raise InputError(f"{path} has no model, since its status is {stored[0].result.status}.")
    if best is None:
        raise InputError(
            f"{path} has no best run: that takes finished runs with validation rows, on the same "
            f"data. Give one run's folder, such as {stored[0].folder}."
        )
    if not (best.folder / store.MODEL).is_file():
        raise InputError(f"{best.folder / store.MODEL} is missing. Restore it, or train again.")
    return Classifier(best.folder / store.MODEL, best)


def _scales_itself(model: Any) -> bool:
    return any(type(layer).__name__ in ("Rescaling", "Normalization") for layer in model.layers)


def _bare_recipe(model: Any, path: Path) -> Recipe:
    """All that a model says of itself. With 784 inputs and 10 classes, it is taken for MNIST's."""
    inputs, outputs = getattr(model, "input_shape", None), getattr(model, "output_shape", None)
    if (
        not (isinstance(inputs, tuple) and isinstance(outputs, tuple))
        or len(outputs) != 2
        or None in inputs[1:]
    ):
        raise InputError(f"{path} is no classifier with one fixed input and a score per class.")
    shape = list(inputs[1:])
    shape = [28, 28] if shape == [784] else shape[:2] if shape[2:] == [1] else shape
    kind: Any = "image" if len(shape) == 2 or shape[2:] == [3] else "array"
    return Recipe(
        kind="digit" if (shape, outputs[1]) == ([28, 28], 10) else kind,
        shape=shape,
        classes=[str(index) for index in range(max(2, outputs[1]))],
        scaled_outside=not _scales_itself(model),
    )
