"""Keras models and TensorFlow functions as ONNX graphs.

Every training command waits for this. tf2onnx's usual way, which freezes and optimises the graph,
takes seconds for a blend. So it is only asked to translate a traced graph whose weights are
arguments, and members of one design share a translation. ONNX Runtime optimises when it loads.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from tf2onnx import convert, tfonnx
from tf2onnx.handler import tf_op

from kerasmlp.backend import keras, tf

OPSET = 18
# Settings of a layer that leave its predictions as they are, given its weights.
_TRAINING_ONLY = ("name", "seed", "trainable", "_initializer", "_regularizer", "_constraint")


@tf_op(["Erfc", "Expm1"])
class _MissingOperations:
    """Keras's gelu and celu need 1 - erf(x) and exp(x) - 1, which tf2onnx cannot translate."""

    @classmethod
    def version_9(cls, graph: Any, node: Any, **_: Any) -> None:
        one = graph.make_const(f"{node.name}/one", np.array(1, np.float32)).output[0]
        if node.type == "Erfc":
            terms = [one, graph.make_node("Erf", node.input).output[0]]
        else:
            terms = [graph.make_node("Exp", node.input).output[0], one]
        node.type = "Sub"
        graph.replace_inputs(node, terms)


def frozen(function: Callable[..., Any], shapes: Sequence[Any]) -> onnx.ModelProto:
    """tf2onnx's usual way, which also copes with loops and with a user's `tf.function`."""
    signature = [tf.TensorSpec(shape) for shape in shapes]
    wrapped = tf.function(lambda *tensors: function(*tensors), autograph=False)
    return convert.from_function(wrapped, signature, opset=OPSET)[0]


def translated(function: Callable[..., Any], shapes: Sequence[Any]) -> onnx.ModelProto:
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
    for node in list(graph.get_nodes()):
        if node.type == "Einsum" and len(node.input) == 2:
            _as_product(graph, node)
    graph.topological_sort(graph.get_nodes())
    return graph.make_model("")


def _as_product(graph: Any, node: Any) -> None:
    """ONNX Runtime does an einsum such as `bik,ik->bi` faster as a product and a sum."""
    left, right, result = re.split(",|->", node.get_attr_str("equation"))
    axes = "".join(dict.fromkeys(left + right))
    if not (axes.startswith(left) and axes.endswith(right) and axes.startswith(result)):
        return

    def axes_after(kept: str, name: str) -> str:
        places = np.arange(len(kept), len(axes), dtype=np.int64)
        return graph.make_const(f"{node.name}/{name}", places).output[0]

    x, kernel = node.input
    if axes != left:
        x = graph.make_node("Unsqueeze", [x, axes_after(left, "added")]).output[0]
    product = graph.make_node("Mul", [x, kernel]).output[0]
    if axes != result:
        summed = [product, axes_after(result, "summed")]
        product = graph.make_node("ReduceSum", summed, {"keepdims": 0}).output[0]
    graph.replace_all_inputs(node.output[0], product)
    graph.remove_node(node.name)


def composed(model: keras.Model, members: Sequence[keras.Model]) -> onnx.ModelProto:
    """The model from its parts: these `members` of it, and what joins their outputs."""
    inputs, scores = _float_rows("inputs", model.inputs[0]), _float_rows("scores", model.outputs[0])
    graph = onnx.helper.make_graph([], "model", [inputs], [scores])
    templates: dict[str, onnx.ModelProto] = {}
    outputs = [f"member_{index}" for index in range(len(members))]
    for member, output in zip(members, outputs, strict=True):
        design = _design(member)
        if design not in templates:
            templates[design] = _template(member)
        _add_copy(graph, templates[design], member.get_weights(), ["inputs"], output)

    head = _head(model, members) if members else model
    template = _template(head)
    _add_copy(graph, template, head.get_weights(), outputs or ["inputs"], "scores")
    return _model(graph, template)


def _model(graph: onnx.GraphProto, like: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.helper.make_model(
        graph, opset_imports=like.opset_import, ir_version=like.ir_version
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
    return keras.Model([outputs[member] for member in members], clone.outputs[0])


def _template(model: keras.Model) -> onnx.ModelProto:
    """The model's design: a graph that takes its inputs and then its weights."""
    count = len(model.inputs)

    def function(*tensors: Any) -> Any:
        with keras.StatelessScope(list(zip(model.weights, tensors[count:], strict=True))):
            return model(list(tensors[:count]) if count > 1 else tensors[0], training=False)

    return translated(function, [tensor.shape for tensor in (*model.inputs, *model.weights)])


def _add_copy(
    graph: onnx.GraphProto,
    template: onnx.ModelProto,
    weights: Sequence[np.ndarray],
    inputs: Sequence[str],
    output: str,
) -> None:
    """Add `template` to `graph` with these weights, from the values `inputs` to `output`."""
    own = onnx.compose.add_prefix_graph(template.graph, f"{output}/")
    arguments = [argument.name for argument in own.input]
    for outer, inner in zip(inputs, arguments, strict=False):
        graph.node.append(onnx.helper.make_node("Identity", [outer], [inner]))
    graph.node.extend(own.node)
    graph.node.append(onnx.helper.make_node("Identity", [own.output[0].name], [output]))
    graph.initializer.extend(own.initializer)
    for name, weight in zip(arguments[len(inputs) :], weights, strict=True):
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


def chained(first: onnx.ModelProto, second: onnx.ModelProto) -> onnx.ModelProto:
    """`second` applied to the output of `first`, from `inputs` to `scores`."""
    ends = [onnx.ValueInfoProto(name="inputs"), onnx.ValueInfoProto(name="scores")]
    ends[0].type.CopyFrom(first.graph.input[0].type)
    ends[1].type.CopyFrom(second.graph.output[0].type)
    graph = onnx.helper.make_graph([], "model", ends[:1], ends[1:])
    _add_copy(graph, first, [], ["inputs"], "prepared")
    _add_copy(graph, second, [], ["prepared"], "scores")
    return _model(graph, second)
