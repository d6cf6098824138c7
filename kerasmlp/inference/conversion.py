"""Writing a run's ONNX files when training ends.

Every training command waits for this. tf2onnx's usual way, which freezes and optimises the graph,
takes seconds for a blend. So it is only asked to translate a traced graph whose weights are
arguments, and members of one design share a translation. ONNX Runtime optimises when it loads.
"""

import json
import logging
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from tf2onnx import convert, tfonnx

from kerasmlp import store
from kerasmlp.backend import keras, tf
from kerasmlp.inference.portable import DIGEST_LENGTH, ONNX_LOSS, digest, onnx_function
from kerasmlp.system import write_whole

OPSET = 18
TOLERANCE = 1e-4  # as a share of the largest score
CHECKED_ROWS = 16
# Settings of a layer that leave its predictions as they are, given its weights.
_TRAINING_ONLY = ("name", "seed", "trainable", "_initializer", "_regularizer", "_constraint")
_ONE_AT_A_TIME = threading.Lock()  # tf2onnx keeps its state in globals


def write_portable(
    model: keras.Model,
    folder: Path,
    loss: keras.losses.Loss | None = None,
    rows: np.ndarray | None = None,
) -> bool:
    """Write `model` as ONNX beside its model.keras, which must be in `folder` already.

    A file is kept only if it gives Keras's results on `rows`, a few of the model's inputs (random
    ones by default). Returns whether the model could be converted.
    """
    if rows is None:
        rows = np.random.default_rng(0).random((CHECKED_ROWS, *model.input_shape[1:]))
    x = np.asarray(rows[:CHECKED_ROWS], np.float32).reshape(-1, *model.input_shape[1:])
    scores = np.asarray(model(x, training=False))
    ways = [lambda: _composed(model, []), lambda: _frozen(model)]
    if members := [layer for layer in model.layers if isinstance(layer, keras.Model)]:
        ways.insert(0, lambda: _composed(model, members))
    is_written = _write(folder / store.ONNX_MODEL, ways, [x], scores)

    if loss is not None:
        classes = scores.shape[1]
        targets = np.zeros_like(scores)
        targets[np.arange(len(x)), np.arange(len(x)) % classes] = 1
        losses = np.asarray(loss.call(tf.constant(targets), tf.constant(scores)))
        ways = [lambda: _translated(loss.call, [(None, classes)] * 2)]
        _write(folder / ONNX_LOSS, ways, [targets, scores], losses)
    return is_written


def _write(
    path: Path,
    ways: Sequence[Callable[[], onnx.ModelProto]],
    arguments: Sequence[np.ndarray],
    expected: np.ndarray,
) -> bool:
    """Write the result of the first of `ways` that gives the expected values."""
    for way in ways:
        try:
            with _ONE_AT_A_TIME:
                logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
                content = way().SerializeToString()
            function = onnx_function(content)
            if function is None or not _agree(function(*arguments), expected):
                continue
        except Exception:  # a user's function can fail here in any way, and still have trained
            continue
        # Appended protobuf messages merge, so the digest becomes the model's doc string.
        content += onnx.ModelProto(doc_string=" " * DIGEST_LENGTH).SerializeToString()
        content = content[:-DIGEST_LENGTH]
        write_whole(path, content + digest(content, path.parent))
        return True
    path.unlink(missing_ok=True)
    return False


def _agree(found: np.ndarray, expected: np.ndarray) -> bool:
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    return found.shape == expected.shape and np.allclose(found, expected, 0, TOLERANCE * largest)


def _frozen(model: keras.Model) -> onnx.ModelProto:
    """The usual way, which also copes with loops and with a user's `tf.function`."""
    function = tf.function(lambda inputs: {"scores": model(inputs, training=False)})
    signature = [tf.TensorSpec((None, *model.input_shape[1:]), name="inputs")]
    return convert.from_function(function, signature, opset=OPSET)[0]


def _translated(function: Callable[..., Any], shapes: Sequence[Any]) -> onnx.ModelProto:
    """A function of float32 tensors as ONNX, operation by operation."""
    traced = tf.function(function, autograph=False).get_concrete_function(
        *(tf.TensorSpec(shape) for shape in shapes)
    )
    graph = tfonnx.process_tf_graph(
        traced.graph,
        opset=OPSET,
        input_names=[tensor.name for tensor in traced.inputs],
        output_names=[tensor.name for tensor in traced.outputs],
    )
    return graph.make_model("")


def _composed(model: keras.Model, members: Sequence[keras.Model]) -> onnx.ModelProto:
    """The model from its parts: these `members` of it, and what joins their outputs."""
    inputs, scores = _float_rows("inputs", model.inputs[0]), _float_rows("scores", model.outputs[0])
    graph = onnx.helper.make_graph([], "model", [inputs], [scores])
    templates: dict[str, onnx.ModelProto] = {}
    outputs = [f"member_{index}" for index in range(len(members))]
    for member, output in zip(members, outputs, strict=True):
        design = _design(member)
        if design not in templates:
            templates[design] = _template(member)
        _add_copy(graph, templates[design], member, ["inputs"], output)

    head = _head(model, members) if members else model
    template = _template(head)
    _add_copy(graph, template, head, outputs or ["inputs"], "scores")
    return onnx.helper.make_model(
        graph, opset_imports=template.opset_import, ir_version=template.ir_version
    )


def _float_rows(name: str, tensor: keras.KerasTensor) -> onnx.ValueInfoProto:
    shape = ["rows", *tensor.shape[1:]]
    return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def _head(model: keras.Model, members: Sequence[keras.Model]) -> keras.Model:
    """The part of `model` that leads from its members' outputs to the scores."""
    inputs = keras.Input(model.input_shape[1:])
    outputs = {}

    def call(operation: Any, *args: Any, **kwargs: Any) -> Any:
        result = operation(*args, **kwargs)
        if operation in members and args[0] is inputs:
            outputs[operation] = result
        return result

    # Cloning is Keras's public way to walk a model's graph. The layers are shared, not copied.
    clone = keras.models.clone_model(model, inputs, lambda layer: layer, call)
    cuts = [outputs[member] for member in members]
    return keras.Model(cuts if len(cuts) > 1 else cuts[0], clone.outputs[0])


def _template(model: keras.Model) -> onnx.ModelProto:
    """The model's design: a graph that takes its inputs and then its weights."""
    count = len(model.inputs)

    def function(*tensors: Any) -> Any:
        with keras.StatelessScope(list(zip(model.weights, tensors[count:], strict=True))):
            return model(list(tensors[:count]) if count > 1 else tensors[0], training=False)

    return _translated(function, [tensor.shape for tensor in (*model.inputs, *model.weights)])


def _add_copy(
    graph: onnx.GraphProto,
    template: onnx.ModelProto,
    model: keras.Model,
    inputs: Sequence[str],
    output: str,
) -> None:
    """Add `template` to `graph` with the weights of `model`, between these names."""
    own = onnx.compose.add_prefix_graph(template.graph, f"{output}/")
    arguments = [argument.name for argument in own.input]
    for outer, inner in zip(inputs, arguments, strict=False):
        graph.node.append(onnx.helper.make_node("Identity", [outer], [inner]))
    graph.node.extend(own.node)
    graph.node.append(onnx.helper.make_node("Identity", [own.output[0].name], [output]))
    graph.initializer.extend(own.initializer)
    for name, weight in zip(arguments[len(inputs) :], model.get_weights(), strict=True):
        graph.initializer.append(onnx.numpy_helper.from_array(weight, name))


def _design(model: keras.Model) -> str:
    """Text that is equal for models that compute the same from the same weights."""
    config = model.get_config()
    places = {layer["config"]["name"]: place for place, layer in enumerate(config["layers"])}

    def essential(value: Any) -> Any:
        if isinstance(value, dict):
            if value.get("class_name") == "Dropout":
                value = value | {"config": {}}
            return {k: essential(v) for k, v in value.items() if not k.endswith(_TRAINING_ONLY)}
        if isinstance(value, list | tuple):
            return [essential(part) for part in value]
        return places.get(value, value) if isinstance(value, str) else value

    return json.dumps(essential(config), default=repr)
