"""Reading a model's files as data. Nothing here imports a graph into TensorFlow, or runs one."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from kerasmlp.backend import tf
from kerasmlp.errors import InputError
from legacy_graph.convert.files import Files, checkpoint_parts

Variables = dict[str, np.ndarray]

_TF2 = "{} was saved by TF2, not by TF1. Load it with the code that wrote it."


@dataclass
class Artefact:
    meta_graph: Any  # a MetaGraphDef, or None for bare weights
    variables: Variables  # by their names in the checkpoint


def read_artefact(files: Files) -> Artefact:
    meta_graph = _read_meta_graph(files.graph) if files.graph else None
    has_variables = meta_graph is None or any(map(is_variable, meta_graph.graph_def.node))
    if not has_variables:
        return Artefact(meta_graph, {})
    return Artefact(meta_graph, _read_checkpoint(files.prefix) if files.prefix else {})


def is_variable(definition: Any) -> bool:
    return definition.op in ("Variable", "VariableV2", "VarHandleOp")


def _read_meta_graph(path: Path) -> Any:
    content = path.read_bytes()
    # A name does not tell the form: `write_graph` puts text, and a plain graph, into any file.
    for parse in (_from_binary, _from_text):
        for kind in (SavedModel, tf.compat.v1.MetaGraphDef, tf.compat.v1.GraphDef):
            try:
                meta_graph = _as_meta_graph(parse(content, kind))
            except (DecodeError, text_format.ParseError, UnicodeDecodeError):
                continue
            if meta_graph.HasField("object_graph_def"):
                raise InputError(_TF2.format(path))
            if meta_graph.graph_def.node and all(node.op for node in meta_graph.graph_def.node):
                return meta_graph
    raise InputError(
        f"{path} holds no TF1 graph: it is damaged, or another kind of file. Copy it again."
    )


def _from_binary(content: bytes, kind: Any) -> Any:
    return kind.FromString(content)


def _from_text(content: bytes, kind: Any) -> Any:
    return text_format.Parse(content, kind())


def _as_meta_graph(message: Any) -> Any:
    if isinstance(message, SavedModel):
        serving = [graph for graph in message.meta_graphs if "serve" in graph.meta_info_def.tags]
        return (serving or message.meta_graphs or [tf.compat.v1.MetaGraphDef()])[0]
    if isinstance(message, tf.compat.v1.GraphDef):
        return tf.compat.v1.MetaGraphDef(graph_def=message)
    return message


def _read_checkpoint(prefix: Path) -> Variables:
    parts = checkpoint_parts(prefix)
    endings = [part.name.removeprefix(prefix.name) for part in parts]
    has_data = any(ending.startswith(".data-") for ending in endings)
    if (".index" in endings) != has_data:
        missing = ".index" if has_data else ".data-*"
        raise InputError(
            f"{prefix}{missing} is missing. Put it beside the checkpoint's other files."
        )
    # TensorFlow takes a path for a pattern, or for a URL, so it reads copies with plain names.
    with tempfile.TemporaryDirectory() as folder:
        copy = f"{folder}/model"
        for part, ending in zip(parts, endings, strict=True):
            shutil.copyfile(part, copy + ending)
        is_sharded_v1 = all(ending.startswith("-") for ending in endings)
        try:
            reader = tf.train.load_checkpoint(f"{copy}-*" if is_sharded_v1 else copy)
            types = reader.get_variable_to_dtype_map()
            if "_CHECKPOINTABLE_OBJECT_GRAPH" in types:
                raise InputError(_TF2.format(prefix))
            names = [name for name, dtype in types.items() if dtype.is_floating]
            return {name: np.asarray(reader.get_tensor(name)) for name in names}
        except (tf.errors.OpError, RuntimeError, IndexError) as error:
            reason = str(error).replace(copy, str(prefix)).splitlines()[0][:200]
            if isinstance(error, tf.errors.UnimplementedError):
                raise InputError(f"This TensorFlow cannot read {prefix}: {reason}") from None
            raise InputError(
                f"{prefix} is damaged, incomplete or no checkpoint: {reason}"
            ) from None


def stored_values(artefact: Artefact) -> dict[str, tuple[str, np.ndarray]]:
    """For each variable of the graph, its name in the checkpoint and its value.

    The Saver's own operations say which is which, since a variable may be stored under another
    name, or as a slice of a larger one, as in every Estimator.
    """
    nodes = {node.name: node for node in artefact.meta_graph.graph_def.node}
    found = {name: (name, value) for name, value in artefact.variables.items()}
    assignments = [node for node in nodes.values() if node.op in ("Assign", "AssignVariableOp")]
    # Of several Savers, the one that wrote the checkpoint has the last word.
    saver = artefact.meta_graph.saver_def.restore_op_name.rpartition("/")[0] + "/"
    for assignment in sorted(assignments, key=lambda node: node.name.startswith(saver)):
        name, _, position = assignment.input[1].partition(":")
        while nodes[name].op == "Identity":
            name, _, position = nodes[name].input[0].partition(":")
        if nodes[name].op in ("RestoreV2", "RestoreSlice"):
            key, extent = (
                nodes[argument].attr["value"].tensor.string_val[int(position or 0)].decode()
                for argument in nodes[name].input[1:3]
            )
            if key in artefact.variables:
                found[assignment.input[0]] = (key, artefact.variables[key][_slices(extent)])
    return found


def _slices(extent: str) -> tuple[Any, ...]:
    """`"6 5 0,3:-"` is three rows from row 0, and all columns, of a 6 by 5 variable."""
    if not extent:
        return (...,)
    slices = []
    for axis in extent.split()[-1].split(":"):
        if axis == "-":
            slices.append(slice(None))
        else:
            start, length = map(int, axis.split(","))
            slices.append(slice(start, start + length))
    return tuple(slices)
