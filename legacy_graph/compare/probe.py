"""Single steps that Keras and the graph take from equal state, and their free drift."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kerasmlp.backend import tf
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.model.factory import hidden_outputs, model_for
from kerasmlp.stacking.feed import PADDING, Feed, Member
from kerasmlp.stacking.stack import Stack
from legacy_graph.session import GraphSession, open_session

TOLERANCE = 1e-5
DRIFT_STEPS = 1000
PROBE_POINTS = 16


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
    free, prober = _stack(config, dataset), _KerasProbe(config, dataset)
    last = min(free.total_steps, DRIFT_STEPS)
    points = np.unique(np.geomspace(1, last, PROBE_POINTS).round().astype(int)).tolist()
    # Half of the probes move the step counter on, to cover the schedule and the last batch.
    far_steps = np.linspace(free.total_steps - 1, 0, len(points)).astype(int).tolist()
    differences: list[Difference] = []
    drift = []
    with open_session(config, dataset) as graph_free, open_session(config, dataset) as graph:
        for point, far_step in zip(points, far_steps, strict=True):
            state = _state(free)
            if not all(np.abs(array).max() < 1e6 for array in state):
                break  # diverging: there is no sane state left to compare from
            for step in dict.fromkeys([free.step, far_step]):
                differences += _compare_step(prober, graph, state, step)
            while free.step < point:
                epoch, start = divmod(free.step, free.feed.epoch_steps)
                count = min(point - free.step, free.block_steps)
                batches = free.feed.batches(epoch)[start : start + count]
                free.take_steps(batches)
                graph_free.train([rows[rows != PADDING] for rows in batches[:, 0]])
            pairs = zip(_weights(free), graph_free.weights().values(), strict=True)
            drift.append((point, max(float(np.abs(a - b).max()) for a, b in pairs)))
    return differences, drift


def _stack(config: Config, dataset: Dataset) -> Stack:
    return Stack([model_for(config, dataset)], Feed([Member(config, dataset)]))


def _weights(stack: Stack) -> list[np.ndarray]:
    return list(stack.network.member_weights(0).values())


def _state(stack: Stack) -> list[np.ndarray]:
    """The stacked weights, then each one's optimizer slots."""
    return [v.numpy() for v in stack.network.joined_variables()] + stack.optimizer_state()[1:]


def unstacked(tensors: list[np.ndarray], member: int) -> list[np.ndarray]:
    arrays = [np.asarray(tensor)[member] for tensor in tensors]
    return [array[0] if i % 2 else array.T for i, array in enumerate(arrays)]


class _KerasProbe:
    def __init__(self, config: Config, dataset: Dataset) -> None:
        self.stack = _stack(config, dataset)
        self._layers = [*hidden_outputs(config.model), "scores"]
        gradients = self.stack.functions.forward_and_back
        self._gradients = tf.function(gradients, jit_compile=True, autograph=False)

    def look(self, rows: np.ndarray) -> tuple[list[np.ndarray], float, list[np.ndarray]]:
        """Each layer's outputs, the loss and the gradients, for a padded batch."""
        stack = self.stack
        found = self._gradients(stack.feed.data, tf.constant(rows[None]), tf.constant(stack.step))
        outputs = [found.outputs[name][0].numpy()[rows != PADDING] for name in self._layers]
        return outputs, float(found.losses[0]), unstacked(found.gradients[0], 0)


def _compare_step(
    prober: _KerasProbe, running: GraphSession, state: list[np.ndarray], step: int
) -> Iterator[Difference]:
    stack, graph = prober.stack, running.graph
    variables = stack.network.joined_variables()
    for variable, value in zip(variables, state, strict=False):
        variable.assign(value)
    stack.set_optimizer_state([np.array(step), *state[len(variables) :]])
    stack.step = step
    _load_state(running, stack, state)
    epoch, place = divmod(step, stack.feed.epoch_steps)
    batch = stack.feed.batches(epoch)[place, 0]
    rows = batch[batch != PADDING]

    on_kink = _rows_on_a_kink(running, rows, prober.look(batch)[0])
    if not on_kink.all():
        rows = rows[~on_kink]
        batch = np.pad(rows, (0, len(batch) - len(rows)), constant_values=PADDING)
    outputs, loss, gradients = prober.look(batch)
    fetches = [graph.outputs, graph.loss, graph.gradients]
    graph_outputs, graph_loss, graph_gradients = running.session.run(fetches, running.feed(rows))
    stack.take_steps(batch[None, None])
    running.train([rows])

    layers = [f"hide{depth}_scope" for depth in range(1, len(outputs) + 1)]
    parts = [(layer, part) for layer in layers for part in ("weights", "biases")]
    compare = partial(_difference, step)
    for layer, ours, theirs in zip(layers, outputs, graph_outputs, strict=True):
        yield compare(layer, "outputs", ours, theirs)
    yield compare(layers[-1], "loss", loss, graph_loss)
    # From the last layer back, as a fault in the backward pass spreads.
    for (layer, part), ours, theirs in [*zip(parts, gradients, graph_gradients, strict=True)][::-1]:
        yield compare(layer, f"gradient of {part}", ours, theirs)
    after = zip(parts, _weights(stack), running.weights().values(), _steady(stack), strict=True)
    for (layer, part), ours, theirs, steady in after:
        yield compare(layer, f"{part} after the step", ours, np.where(steady, theirs, ours))


def _steady(stack: Stack) -> list[np.ndarray]:
    """False for the weights where Adam divides a gradient's rounding error by almost nothing."""
    count, optimizer = len(_weights(stack)), stack.feed.members[0].config.optimizer
    if optimizer.name == "sgd":
        return [np.array(True)] * count
    squares = unstacked(_state(stack)[count + 1 :: 2], 0)
    return [(v == 0) | (np.sqrt(v) > optimizer.learning_rate * 1e-3) for v in squares]


def _difference(step: int, layer: str, quantity: str, ours: object, theirs: object) -> Difference:
    a, b = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    gap = np.abs(a - b).max() / max(1.0, np.abs(a).max())
    size_a, size_b = (float(np.sqrt(np.mean(x * x))) for x in (a, b))
    return Difference(step, layer, quantity, size_a, size_b, float(np.nan_to_num(gap, nan=np.inf)))


def _load_state(running: GraphSession, stack: Stack, state: list[np.ndarray]) -> None:
    graph, count = running.graph, len(running.graph.variables)
    variables = [*graph.variables, graph.global_step]
    values: list[object] = [*unstacked(state[:count], 0), stack.step]
    slot_count = len(state) // count - 1
    for index, name in enumerate(graph.optimizer.get_slot_names()[:slot_count]):
        variables += [graph.optimizer.get_slot(variable, name) for variable in graph.variables]
        values += unstacked(state[count + index :: slot_count], 0)
    for variable in running.session.graph.get_collection("variables"):
        for name, beta in (("beta1_power", 0.9), ("beta2_power", 0.999)):
            if name in variable.name:
                variables.append(variable)
                values.append(float(np.float32(beta)) ** (stack.step + 1))
    running.load(variables, values)


def _rows_on_a_kink(running: GraphSession, rows: np.ndarray, ours: list[np.ndarray]) -> np.ndarray:
    """Rows where rounding alone puts the sides on either side of a kink, so that both are right."""
    theirs = running.session.run(running.graph.outputs, running.feed(rows))
    on_kink = np.zeros(len(rows), bool)
    for a, b in zip(ours, theirs, strict=True):
        on_kink |= (((a > 0) != (b > 0)) & (np.abs(a - b) < TOLERANCE)).any(axis=1)
    loss = running.config.loss
    if loss.name == "hinge":
        labels, scores = running.dataset.labels[rows], ours[-1]
        lead = scores[np.arange(len(rows)), labels][:, None] - scores
        on_kink |= ((np.abs(loss.margin - lead) < TOLERANCE) & (lead != 0)).any(axis=1)
    return on_kink
