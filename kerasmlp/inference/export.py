"""Models that run without kerasmlp: SavedModel, LiteRT and ONNX, with a description beside each."""

import contextlib
import io
import json
import keyword
import logging
import re
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from kerasmlp.data.recipe import ColumnRecipe, Recipe, expand
from kerasmlp.data.spelling import CATEGORY_KINDS, Spelling, empty_words
from kerasmlp.errors import InputError, suggest
from kerasmlp.system import write_whole

FORMATS = ("savedmodel", "litert", "onnx")


def export(
    load_model: Callable[[], Any],
    recipe: Recipe,
    link: str | None,
    path: Path,
    format: str,
    portable: bytes | None = None,
) -> Path:
    """Returns the description's path. `portable` is the model as ONNX, if the run has that."""
    if format not in FORMATS:
        raise InputError(f"The format cannot be '{format}'. {suggest(format, FORMATS)}")
    sidecar = path.absolute().with_name(path.absolute().name + ".json")
    for target in (path, sidecar):
        if target.exists() and not (
            target.is_dir() and format == "savedmodel" and not any(target.iterdir())
        ):
            raise InputError(f"{target} exists, and is never overwritten. Choose another --out.")
    model = None if portable and format == "onnx" else load_model()
    shape = recipe.shape if model is None else model.input_shape[1:]
    shape = [len(recipe.columns)] if recipe.columns else list(shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as scratch,
        contextlib.redirect_stdout(io.StringIO()),
    ):
        written = Path(scratch, "model")
        if format == "onnx":
            _onnx(written, model, portable, recipe, shape)
        elif format == "litert":
            _litert(written, model, recipe, shape)
        else:
            _saved_model(written, model, recipe, shape, takes_cells=bool(recipe.columns))
        written.replace(path)
    description = _description(recipe, link, shape, format)
    write_whole(sidecar, json.dumps(description, indent=1, ensure_ascii=False) + "\n")
    return sidecar


def _model_inputs(recipe: Recipe, inputs: Any) -> Any:
    from kerasmlp.backend import keras

    return expand(inputs, recipe.expansion, keras.ops) if recipe.columns else inputs


def _saved_model(
    path: Path, model: Any, recipe: Recipe, shape: list[int], takes_cells: bool
) -> None:
    from kerasmlp.backend import tf
    from kerasmlp.inference.cell_graph import CellEncoder

    def serve(inputs: Any) -> Any:
        return tf.identity(model(_model_inputs(recipe, inputs), training=False), name="scores")

    def default(*inputs: Any) -> dict[str, Any]:
        return {"scores": serve(module.encoder(inputs) if takes_cells else inputs[0])}

    specs = [tf.TensorSpec((None, *shape), tf.float32, name="inputs")]
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    module.serve = tf.function(serve, input_signature=specs, autograph=False)
    if takes_cells:
        module.encoder = CellEncoder(recipe.columns)
        specs = [
            tf.TensorSpec([None], tf.string if column.kind in CATEGORY_KINDS else tf.float64, name)
            for column, name in zip(recipe.columns, _argument_names(recipe), strict=True)
        ]
    signature = tf.function(default, autograph=False).get_concrete_function(*specs)
    tf.get_logger().setLevel(logging.ERROR)  # it warns needlessly of every lookup table
    tf.saved_model.save(module, str(path), signatures=signature)


def _argument_names(recipe: Recipe) -> list[str]:
    names = [
        re.sub(r"[^a-z0-9]+", "_", column.name.lower()).strip("_") for column in recipe.columns
    ]
    counts = Counter(names)
    return [
        name
        if name[:1].isalpha() and counts[name] == 1 and not keyword.iskeyword(name)
        else f"column_{index}_{name}"
        for index, name in enumerate(names, 1)
    ]


def _litert(path: Path, model: Any, recipe: Recipe, shape: list[int]) -> None:
    from kerasmlp.backend import tf

    # Through a SavedModel with no strings, which LiteRT's built-in operations cannot compare.
    source = path.with_name("source")
    _saved_model(source, model, recipe, shape, takes_cells=False)
    path.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(source)).convert())


def _onnx(path: Path, model: Any, portable: bytes | None, recipe: Recipe, shape: list[int]) -> None:
    from kerasmlp.inference.conversion import converted, with_preparation

    content = portable or converted(model)
    if content is None:
        raise InputError("This model has an operation that ONNX lacks. Export it as a savedmodel.")
    path.write_bytes(with_preparation(content, partial(_model_inputs, recipe), shape))


def _column_description(column: ColumnRecipe) -> dict[str, Any]:
    spelling = column.spelling or Spelling(decimal=".")
    described = column.model_dump(include={"name", "kind", "levels", "origin"})
    described["empty"] = sorted(empty_words(column.kind))
    if column.kind == "number":
        described["thousands"] = {".": ",", ",": "."}.get(spelling.decimal, "")
    elif column.kind == "duration":
        described["unit"] = spelling.unit
    elif column.kind.startswith("date"):
        described["first_year"] = spelling.first_year
    return described


def _description(recipe: Recipe, link: str | None, shape: list[int], format: str) -> dict[str, Any]:
    inputs = {
        "array": "The numbers as training took them.",
        "image": "Raw 0-255 pixels, RGB if there are three channels, resized to this shape.",
        "digit": "Raw 0-255 pixels, light on black, fitted to 20 by 20 and centred by mass.",
        "table": (
            "One number per column, in this order; NaN for an empty cell. A category is its place "
            "in `levels` (lower case, but for short codes), or -1 for another. A boolean is "
            "0 or 1, a date days since 1970, and a duration counts in `unit`. Subtract `origin`."
        ),
    }[recipe.kind]
    if recipe.scaled_outside:
        inputs = "Scaled as the original model took them."
    description: dict[str, Any] = {
        "classes": recipe.classes,
        "output": "A score per class; the highest is the prediction.",
        "probabilities": {"softmax": "softmax(scores)", "identity": "scores", None: None}[link],
        "input": inputs,
        "input_shape": [None, *shape],
        "input_type": "float32",
    }
    if recipe.origins:
        description["input"] += " First subtract `origins` from each flattened row, in float64."
        description["origins"] = recipe.origins
    if recipe.gray_range:
        description["input"] += " Of deeper pictures, `gray_range` is mapped to 0-255."
        description["gray_range"] = recipe.gray_range
    if recipe.columns:
        columns = [_column_description(column) for column in recipe.columns]
        description["columns"] = columns
        if format == "savedmodel":
            description["serving_default"] = (
                "Takes each column under its `argument`: categories as strings, and the others as "
                "float64 with nothing subtracted. The function `serve` takes `input`."
            )
            for column, name in zip(columns, _argument_names(recipe), strict=True):
                column["argument"] = name
    return description
