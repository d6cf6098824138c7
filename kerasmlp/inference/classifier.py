"""A trained network together with the recipe for its inputs."""

import os
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp import store
from kerasmlp.analysis import metrics
from kerasmlp.config.data_section import ScaleName
from kerasmlp.data.recipe import Recipe
from kerasmlp.data.scaling import apply_scaling, fit_scaling
from kerasmlp.errors import InputError, suggest
from kerasmlp.inference.batch import Batch
from kerasmlp.inference.cell_counts import CellCounts
from kerasmlp.inference.choice import chosen_run
from kerasmlp.inference.evaluation import Evaluator
from kerasmlp.inference.inputs import read_batches
from kerasmlp.inference.network import Network
from kerasmlp.inference.scores import Scores

PIXEL_SCALES = ("unit", "centered", "none")


@dataclass
class Classifier:
    """What `kerasmlp.load` returns.

    Its methods take arrays, pictures, DataFrames, dicts of cells, or paths of files and folders.
    """

    network: Network
    recipe: Recipe
    link: str | None  # what turns scores into probabilities: softmax, identity, or nothing can
    run: store.StoredRun | None = None
    pixel_scale: ScaleName = "unit"  # for a bare model with no scaling layer

    @classmethod
    def from_model(cls, model: Any, recipe: Recipe, link: str | None) -> "Classifier":
        """A classifier that needs no files, and pickles with its weights."""
        return cls(Network(model), recipe, link)

    @property
    def path(self) -> Path | None:
        return self.network.path

    @property
    def model(self) -> Any:
        """The plain Keras model. It makes the predictions from now on, so changes to it count."""
        return self.network.model

    @cached_property
    def classes(self) -> np.ndarray:
        """The classes as training got them, in the order of the scores."""
        return self.recipe.class_values()

    def predict(self, inputs: Any) -> np.ndarray:
        """A class per input."""
        places = [scores.argmax(axis=1) for scores in self._scores_by_batch(inputs)]
        return self.classes[np.concatenate(places)]

    def predict_proba(self, inputs: Any) -> np.ndarray:
        """A probability per input and class, where the loss makes that meaningful."""
        if self.link is None:
            raise InputError(
                "This model's scores are no probabilities: that takes cross_entropy. "
                "Use `scores` or `predict`."
            )
        parts: list[Any] = [
            metrics.probabilities(scores, self.link) for scores in self._scores_by_batch(inputs)
        ]
        return np.concatenate(parts)

    def scores(self, inputs: Any) -> np.ndarray:
        """The model's output: a score per input and class."""
        return np.concatenate(list(self._scores_by_batch(inputs)))

    def count_cells(self, inputs: Any) -> CellCounts:
        """Per table column: how many cells hold an `unseen` category, and how many are `empty`."""
        counts = CellCounts()
        for batch in read_batches(inputs, self.recipe):
            counts.add(batch)
        return counts

    def evaluate(self, data: Any = None, label: str | None = None) -> Scores:
        """Scores on a path, `(x, y)` or a DataFrame; by default on the run's own test rows."""
        is_as_trained = self.network.portable is not None
        evaluator = Evaluator(self.score_batch, self.recipe, self.link, self.run, is_as_trained)
        scores = evaluator.own_rows() if data is None else evaluator.labelled(data, label)
        if data is not None:
            for note in (*scores.notes, *scores.counts.unseen_notes):
                warnings.warn(note, stacklevel=2)
        return scores

    def export(self, path: str | os.PathLike[str], format: str) -> Path:
        """Write a `savedmodel`, `litert` or `onnx` model, and return its description's path."""
        from kerasmlp.inference.export import export

        portable = self.network.portable
        return export(lambda: self.model, self.recipe, self.link, Path(path), format, portable)

    def score_batch(self, batch: Batch) -> np.ndarray:
        x = batch.x
        if self.recipe.scaled_outside and self.recipe.takes_pixels and x.dtype == np.uint8:
            scaling = fit_scaling(self.pixel_scale, [])
            x = apply_scaling(x.astype(np.float32), scaling.factor, scaling.offset, None)
        self._check_model_fits()
        scores = self.network(x)
        if np.isnan(scores).any():
            name = batch.names[np.isnan(scores).any(axis=1).argmax()]
            raise InputError(
                f"The model gives NaN for input {name}. Look for a huge number in it; if there "
                "is none, the model is broken."
            )
        if scores.shape[1] == 1:
            return np.hstack([1 - scores if self.link == "identity" else 0 * scores, scores])
        return scores

    def _check_model_fits(self) -> None:
        inputs, outputs = self.network.widths
        if inputs != self.recipe.width or max(2, outputs) != len(self.recipe.classes):
            raise InputError(
                f"{self.path} has {inputs} inputs and {outputs} outputs, and its run "
                f"has {self.recipe.width} inputs and {len(self.recipe.classes)} classes. Restore "
                "the run's own model, or move this one out of the folder."
            )

    def _scores_by_batch(self, inputs: Any) -> Iterator[np.ndarray]:
        yield np.empty((0, len(self.classes)), np.float32)  # so that no inputs give no rows
        counts = CellCounts()
        for batch in read_batches(inputs, self.recipe):
            counts.add(batch)
            yield self.score_batch(batch)
        for note in counts.unseen_notes:
            warnings.warn(note, stacklevel=3)


def load(
    run: str | os.PathLike[str],
    *,
    pixel_scale: ScaleName = "unit",
    custom_objects: Mapping[str, Any] | None = None,
) -> Classifier:
    """Open a run's folder, a sweep's (its best run by validation), or a .keras file.

    No code that the run names is imported: where Keras needs a function or a layer of your own,
    pass it by name in `custom_objects`. A bare .keras file with no scaling layer gets 8-bit
    pixels scaled by `pixel_scale`.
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
        network = Network(path=path, custom_objects=custom_objects)
        recipe = _bare_recipe(network.model, path)
        return Classifier(network, recipe, _bare_link(network.model), pixel_scale=pixel_scale)

    best = chosen_run(path)
    model_path = best.folder / store.MODEL
    if not model_path.is_file():
        raise InputError(f"{model_path} is missing. Restore it, or train again.")
    network = Network(None, model_path, best.folder / store.ONNX_MODEL, custom_objects)
    return Classifier(network, best.recipe, best.config.link, best)


def _bare_link(model: Any) -> str | None:
    last = model.layers[-1]
    name = getattr(getattr(last, "activation", None), "__name__", type(last).__name__.lower())
    is_binary = name == "sigmoid" and model.output_shape[-1] == 1
    return "identity" if name == "softmax" or is_binary else None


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
