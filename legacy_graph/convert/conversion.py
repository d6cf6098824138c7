"""From a TF1 checkpoint to a Keras model, checked against the old graph where that exists."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args

import numpy as np
from scipy.special import softmax

from kerasmlp.config.schema import ActivationName, Model
from kerasmlp.errors import InputError, listed
from kerasmlp.system import whole_file
from legacy_graph.convert import bare_weights as checkpoint
from legacy_graph.convert.bare_weights import Layer, Variables

TOLERANCE = 1e-5
TEST_ROWS = 4096


@dataclass
class Conversion:
    layers: list[Layer]
    shapes: list[tuple[int, ...]]
    difference: float | None  # from the old graph, relative where outputs pass 1; None: unchecked
    note: str

    @property
    def agrees(self) -> bool:
        return self.difference is None or self.difference <= TOLERANCE


def find_prefix(path: Path) -> Path:
    """Takes the prefix, any of the checkpoint's files, or its folder."""
    if path.name == "checkpoint" and path.is_file():
        path = path.parent
    if path.is_dir():
        found = sorted(path.glob("*.index")) or sorted(path.glob("*/*.index"))
        listing = path / "checkpoint"
        latest = (
            re.match(r'model_checkpoint_path: "(.*)"', listing.read_text())
            if listing.is_file()
            else None
        )
        # By its name alone, since the folder has often moved since it was written.
        named = [f for f in found if latest and f.stem == re.split(r"[\\/]", latest[1])[-1]]
        if len(named or found) > 1:
            raise InputError(
                f"{path} holds several checkpoints. Give one of {listed(f.stem for f in found)}."
            )
        path = (named or found or [path])[0]
    prefix = Path(re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", str(path)))
    if not Path(f"{prefix}.index").is_file() and not prefix.is_file():
        raise InputError(
            f"{path} is no TF1 checkpoint. Give its folder, or a prefix like model.ckpt."
        )
    return prefix.absolute()


def convert_checkpoint(
    prefix: Path, config: Model, out: Path, order: Sequence[str] | None
) -> Conversion:
    """Write the model unless it disagrees with the old graph."""
    from legacy_graph.convert.old_graph import CannotRun, OldGraph

    variables = checkpoint.model_variables(_read(prefix))
    meta, old, reason = Path(f"{prefix}.meta"), None, "there is no .meta file"
    if meta.is_file():
        try:
            old = OldGraph(meta, variables)
        except CannotRun as error:
            reason = str(error)
    if order:
        layers = checkpoint.given_layers(order, variables)
    else:
        checkpoint.check_dense(variables)
        layers = (old and old.layers()) or checkpoint.find_layers(variables)
    checkpoint.check_chain(layers, variables)
    shapes = [variables[layer.kernel].shape for layer in layers]

    difference, note = None, ""
    try:
        if not old:
            raise CannotRun(reason)
        difference, note = _check(old, layers, variables, config)
    except CannotRun as error:
        note = f"Not checked against the old graph, since {error}. Make sure of --activation."
    conversion = Conversion(layers, shapes, difference, note)
    if conversion.agrees:
        out.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(out) as partial:
            _model(layers, variables, config).save(partial)
    return conversion


def _read(prefix: Path) -> Variables:
    from legacy_graph.graph import tf

    try:
        reader = tf.train.load_checkpoint(str(prefix))
        names = reader.get_variable_to_shape_map()
        if "_CHECKPOINTABLE_OBJECT_GRAPH" in names:
            raise InputError(f"{prefix} is a TF2 checkpoint. Load it with the code that wrote it.")
        return {name: np.asarray(reader.get_tensor(name)) for name in names}
    except (tf.errors.OpError, RuntimeError, IndexError) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"{prefix} is damaged, incomplete or no checkpoint: {reason}") from None


def _model(layers: Sequence[Layer], variables: Variables, config: Model) -> Any:
    from kerasmlp.model.factory import assemble

    weights = []
    for kernel, bias in layers:
        units = variables[kernel].shape[1]
        weights += [variables[kernel], variables[bias].ravel() if bias else np.zeros(units)]
    hidden = tuple(len(bias) for bias in weights[1:-1:2])
    return assemble(config.model_copy(update={"hidden": hidden}), weights[0].shape[:1], weights)


def _check(
    old: Any, layers: Sequence[Layer], variables: Variables, config: Model
) -> tuple[float, str]:
    width = variables[layers[0].kernel].shape[0]
    x = np.random.default_rng(0).random((min(TEST_ROWS, 2**24 // width), width), np.float32)
    # The same old outputs serve every activation that is tried.
    outputs = cache(lambda is_linear: old.outputs(layers, x, is_linear))

    def difference(trial: Model) -> float:
        candidates = outputs(trial.output_activation == "linear")
        ours = _model(layers, variables, trial)(x[: len(candidates[0])]).numpy()
        if trial.output_activation == "softmax" and np.array_equal(outputs(True)[0], candidates[0]):
            # Many graphs leave the softmax to the loss.
            candidates = [*candidates, softmax(candidates[0], axis=1)]
        gaps = [np.abs(ours - y).max() / max(1.0, np.abs(y).max()) for y in candidates]
        return float(np.nan_to_num(gaps, nan=np.inf).min())

    found = difference(config)
    if found <= TOLERANCE:
        return found, f"The largest difference from the old graph is {found:.1e}."
    hint = "It may scale its inputs, mix activations or skip layers, which a plain stack cannot."
    for output in dict.fromkeys([config.output_activation, "linear", "relu", "tanh"]):
        trials = [
            Model(activation=name, output_activation=output) for name in get_args(ActivationName)
        ]
        if right := next((trial for trial in trials if difference(trial) <= TOLERANCE), None):
            hint = f"It matches with --activation {right.activation} --output-activation {output}."
            break
    return found, f"The old graph's outputs differ by {found:.1e}, so nothing was written. {hint}"
