"""Single steps that Keras and the graph take from equal state, and their free drift."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kerasmlp.backend import tf
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.model.weights import Weights
from legacy_graph.compare.keras_side import KerasSide
from legacy_graph.session import GraphSession, open_session

TOLERANCE = 1e-5
# A GPU may round products to fewer digits than that allows.
DEVICE = "/device:CPU:0"
DRIFT_STEPS = 1000
PROBE_POINTS = 16
KINK_TRIALS = 8
FEWEST_NORMALISED_ROWS = 16


@dataclass
class Difference:
    """One quantity on both sides. The gap is relative where values are above 1."""

    step: int
    layer: str
    quantity: str
    keras: float  # root mean square
    graph: float
    gap: float

    @property
    def agrees(self) -> bool:
        return self.gap <= TOLERANCE


def probe(config: Config, dataset: Dataset) -> tuple[list[Difference], list[tuple[int, float]]]:
    """The compared quantities in the order computed, and a free run's (step, largest gap)."""
    differences: list[Difference] = []
    drift = []
    with (
        tf.device(DEVICE),
        open_session(config, dataset, device=DEVICE) as free_graph,
        open_session(config, dataset, device=DEVICE) as graph,
    ):
        keras = KerasSide(config, dataset)
        total = keras.stack.total_steps
        points = np.unique(np.geomspace(1, min(total, DRIFT_STEPS), PROBE_POINTS).round())
        # Half of the probes move the step counter on, to cover the schedule and the last batch.
        far_steps = np.linspace(total - 1, 0, len(points)).astype(int).tolist()
        for point, far_step in zip(points, far_steps, strict=True):
            state, reached = keras.state(), keras.stack.step
            if not all(np.abs(a).max() < 1e6 for a in [*state.weights.values(), *state.optimizer]):
                break  # diverging: there is no sane state left to compare from
            for step in dict.fromkeys([reached, far_step]):
                keras.restore(state, step)
                _load_state(graph, keras)
                differences += _compare_step(keras, graph)

            keras.restore(state, reached)
            while keras.stack.step < point:
                rows = keras.next_rows()
                free_graph.session.run(free_graph.graph.train_op, _feed(free_graph, keras, rows))
                keras.train(rows)
            ours, theirs = keras.weights(), free_graph.weights()
            gaps = [float(np.abs(ours[name] - theirs[name]).max()) for name in theirs]
            drift.append((int(point), max(gaps)))
    return differences, drift


def _compare_step(keras: KerasSide, running: GraphSession) -> Iterator[Difference]:
    graph, step = running.graph, keras.stack.step
    rows = _rows_off_kinks(keras, running)
    layers = [f"hide{depth}_scope" for depth in range(1, len(graph.outputs) + 1)]
    # Such as ("hide1_scope", "weights"), by the name that Keras has for it.
    parts = {name: variable.op.name.split("/") for name, variable in running.variables.items()}

    ours, feed_dict = keras.look(rows), _feed(running, keras, rows)
    gradients = {name: graph.gradients[running.variables[name].op.name] for name in ours.gradients}
    outputs, loss, gradients = running.session.run(
        [graph.outputs, graph.loss, gradients], feed_dict
    )
    for layer, a, b in zip(layers, ours.outputs, outputs, strict=True):
        yield _difference(step, layer, "outputs", a, b)
    if keras.config.model.dropout or keras.config.model.normalization:
        scores = running.session.run(graph.outputs[-1], running.feed(rows))
        yield _difference(step, layers[-1], "outputs when predicting", keras.predict(rows), scores)
    yield _difference(step, layers[-1], "loss", ours.loss, loss)
    # From the last layer back, as a fault in the backward pass spreads.
    for name, (layer, part) in reversed(parts.items()):
        if name in gradients:
            quantity = f"gradient of {part}"
            yield _difference(step, layer, quantity, ours.gradients[name], gradients[name])

    keras.train(rows)
    running.session.run(graph.train_op, feed_dict)
    after, theirs, unsteady = keras.weights(), running.weights(), _unsteady(keras, gradients)
    for name, (layer, part) in parts.items():
        compared = np.where(unsteady.get(name, False), after[name], theirs[name])
        yield _difference(step, layer, f"{part} after the step", after[name], compared)


def _feed(running: GraphSession, keras: KerasSide, rows: np.ndarray) -> dict[Any, Any]:
    """A training step's, with noise that makes the graph drop the outputs that Keras drops."""
    feed_dict, rate = running.feed(rows, is_training=True), keras.config.model.dropout
    for noise, kept in zip(running.graph.noises, keras.kept(rows), strict=True):
        # Just either side of the rate, so that a graph which keeps another share is found out.
        feed_dict[noise] = np.where(kept, rate + 1e-6, rate - 1e-6)
    return feed_dict


def _unsteady(keras: KerasSide, graph_gradients: Weights) -> Weights:
    """True for the weights where Adam divides a gradient's rounding error by almost nothing."""
    optimizer = keras.config.optimizer
    if optimizer.name == "sgd":
        return {}
    unsteady = {}
    for name, squares in keras.slots()[1].items():
        has_moved = (squares != 0) | (graph_gradients[name] != 0)
        unsteady[name] = has_moved & (np.sqrt(squares) <= optimizer.learning_rate * 1e-3)
    return unsteady


def _difference(step: int, layer: str, quantity: str, ours: object, theirs: object) -> Difference:
    a, b = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    gap = np.abs(a - b).max() / max(1.0, np.abs(a).max())
    size_a, size_b = (float(np.sqrt(np.mean(x * x))) for x in (a, b))
    return Difference(step, layer, quantity, size_a, size_b, float(np.nan_to_num(gap, nan=np.inf)))


def _load_state(running: GraphSession, keras: KerasSide) -> None:
    graph, step = running.graph, keras.stack.step
    running.set_weights(keras.weights())
    pairs: list[tuple[Any, Any]] = [(graph.global_step, step)]
    for slot, values in zip(graph.optimizer.get_slot_names(), keras.slots(), strict=True):
        for name, value in values.items():
            pairs.append((graph.optimizer.get_slot(running.variables[name], slot), value))
    for variable in running.session.graph.get_collection("variables"):
        for name, beta in (("beta1_power", 0.9), ("beta2_power", 0.999)):
            if name in variable.name:
                pairs.append((variable, float(np.float32(beta)) ** (step + 1)))
    running.load(pairs)


def _rows_off_kinks(keras: KerasSide, running: GraphSession) -> np.ndarray:
    """The next batch. Where rounding alone decides a row's side of a kink, another stands in."""
    rows = keras.next_rows().copy()
    if keras.config.model.normalization and len(rows) < FEWEST_NORMALISED_ROWS:
        # The variance of so few rows is often near zero, and dividing by it magnifies rounding.
        rows = keras.stack.feed.batches(0)[0, 0].copy()
    for _ in range(KINK_TRIALS):
        on_kink = _on_a_kink(keras, running, rows)
        if on_kink.all() or not on_kink.any():
            break
        rows[on_kink] = np.resize(rows[~on_kink], on_kink.sum())
    return rows


def _on_a_kink(keras: KerasSide, running: GraphSession, rows: np.ndarray) -> np.ndarray:
    ours = keras.look(rows).outputs
    theirs = running.session.run(running.graph.outputs, _feed(running, keras, rows))
    on_kink = np.zeros(len(rows), bool)
    for a, b in zip(ours, theirs, strict=True):
        on_kink |= (((a > 0) != (b > 0)) & (np.abs(a - b) < TOLERANCE)).any(axis=1)
    loss = running.config.loss
    if loss.name == "hinge":
        labels, scores = running.dataset.labels[rows], ours[-1]
        lead = scores[np.arange(len(rows)), labels][:, None] - scores
        on_kink |= ((np.abs(loss.margin - lead) < TOLERANCE) & (lead != 0)).any(axis=1)
    return on_kink
