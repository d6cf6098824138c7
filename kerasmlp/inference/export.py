"""Models that run without kerasmlp: SavedModel, LiteRT and ONNX, with a description beside each."""

import contextlib
import io
import json
import keyword
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.data.recipe import CATEGORY_KINDS, UNSEEN, ColumnRecipe, Recipe, expand
from kerasmlp.data.source import category_key
from kerasmlp.data.tables.header import EMPTY
from kerasmlp.errors import InputError, import_extra, suggest
from kerasmlp.system import write_whole

FORMATS = ("savedmodel", "litert", "onnx")
ONNX_OPSET = 18


def export(
    load_model: Callable[[], Any], recipe: Recipe, link: str | None, path: Path, format: str
) -> Path:
    if format not in FORMATS:
        raise InputError(f"The format cannot be '{format}'. {suggest(format, FORMATS)}")
    sidecar = path.absolute().with_name(path.absolute().name + ".json")
    for target in (path, sidecar):
        if target.exists() and not (
            target.is_dir() and format == "savedmodel" and not any(target.iterdir())
        ):
            raise InputError(f"{target} exists, and is never overwritten. Choose another --out.")
    model = load_model()
    from kerasmlp.backend import keras, tf

    def serve(inputs: Any) -> Any:
        x = expand(inputs, recipe.expansion, keras.ops) if recipe.columns else inputs
        return tf.identity(model(x, training=False), name="scores")

    shape = (len(recipe.columns),) if recipe.columns else model.input_shape[1:]
    signature = [tf.TensorSpec((None, *shape), tf.float32, name="inputs")]
    writer = {"savedmodel": _saved_model, "litert": _litert, "onnx": _onnx}[format]
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as scratch,
        contextlib.redirect_stdout(io.StringIO()),
    ):
        writer(Path(scratch, "model"), model, serve, signature, recipe)
        Path(scratch, "model").replace(path)
    description = _description(recipe, link, shape, format)
    write_whole(sidecar, json.dumps(description, indent=1, ensure_ascii=False) + "\n")
    return sidecar


def _saved_model(path: Path, model: Any, serve: Any, signature: Any, recipe: Recipe) -> None:
    from kerasmlp.backend import tf

    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    module.serve = tf.function(serve, input_signature=signature, autograph=False)
    entry, specs = serve, signature
    if recipe.columns:

        def entry(*cells: Any) -> Any:
            columns = zip(recipe.columns, cells, strict=True)
            return serve(tf.stack([_encoded(tf, *pair) for pair in columns], axis=1))

        specs = [
            tf.TensorSpec([None], tf.string if column.kind in CATEGORY_KINDS else tf.float64, name)
            for column, name in zip(recipe.columns, _argument_names(recipe), strict=True)
        ]
    default = tf.function(lambda *inputs: {"scores": entry(*inputs)}, autograph=False)
    tf.saved_model.save(module, str(path), signatures=default.get_concrete_function(*specs))


def _encoded(tf: Any, column: ColumnRecipe, cells: Any) -> Any:
    """ColumnRecipe.encode, for raw cells inside a graph."""
    if column.kind not in CATEGORY_KINDS:
        return tf.cast(cells - column.origin, tf.float32)
    words = tf.strings.strip(tf.strings.regex_replace(cells, r"\s+", " "))[:, None]
    lower = tf.strings.lower(words, encoding="utf-8")
    is_exact = column.kind == "case_sensitive"
    folds = [category_key(level.upper(), is_exact) == level for level in column.levels]
    levels = tf.constant(column.levels, tf.string)
    matches = (words == levels) | ((lower == levels) & tf.constant(folds, tf.bool))
    places = tf.where(matches, tf.range(len(folds), dtype=tf.float32), float(UNSEEN))
    gaps = [""] if is_exact else [marker for marker in EMPTY if marker != "none"]
    is_empty = tf.reduce_any(lower == tf.constant(gaps), axis=1)
    return tf.where(is_empty, np.float32("nan"), tf.reduce_max(places, axis=1))


def _argument_names(recipe: Recipe) -> list[str]:
    names = [
        re.sub(r"[^a-z0-9]+", "_", column.name.lower()).strip("_") for column in recipe.columns
    ]
    return [
        name
        if name[:1].isalpha() and names.count(name) == 1 and not keyword.iskeyword(name)
        else f"column_{index}_{name}"
        for index, name in enumerate(names, 1)
    ]


def _litert(path: Path, model: Any, serve: Any, signature: Any, recipe: Recipe) -> None:
    from kerasmlp.backend import tf

    # Through a SavedModel with no strings, which LiteRT's built-in operations cannot compare.
    source = path.with_name("source")
    _saved_model(source, model, serve, signature, recipe.model_copy(update={"columns": []}))
    path.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(source)).convert())


def _onnx(path: Path, model: Any, serve: Any, signature: Any, recipe: Recipe) -> None:
    from kerasmlp.backend import tf

    function = tf.function(lambda inputs: {"scores": serve(inputs)}, autograph=False)
    tf2onnx = import_extra("tf2onnx", "onnx")
    tf2onnx.convert.from_function(function, signature, opset=ONNX_OPSET, output_path=str(path))


def _description(recipe: Recipe, link: str | None, shape: Any, format: str) -> dict[str, Any]:
    inputs = {
        "array": "The numbers as training took them.",
        "image": "Raw 0-255 pixels, RGB if there are three channels, resized to this shape.",
        "digit": "Raw 0-255 pixels, light on black, fitted to 20 by 20 and centred by mass.",
        "table": (
            "One number per column, in this order; NaN for an empty cell. A category is its place "
            "in `levels` (lower case, but for short codes), or -1 for another. A boolean is "
            "0 or 1, and a date days since 1970. Subtract `origin` from numbers and dates."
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
    if recipe.columns:
        columns = [
            c.model_dump(include={"name", "kind", "levels", "origin"}) for c in recipe.columns
        ]
        description["columns"] = columns
        if format == "savedmodel":
            description["serving_default"] = (
                "Takes each column under its `argument`: categories as strings, and the others as "
                "float64 with nothing subtracted. The function `serve` takes `input`."
            )
            for column, name in zip(columns, _argument_names(recipe), strict=True):
                column["argument"] = name
    return description
