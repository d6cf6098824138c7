"""Single steps that Keras and the graph take from equal state, and their free drift."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kerasmlp.backend import tf
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.model.weights import Weights
from kerasmlp.training import steps
from kerasmlp.training.optimizers import BETA_1, BETA_2
from kerasmlp.training.stack import Stack, unstacked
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
    free, prober = Stack([config], dataset), _KerasProbe(config, dataset)
    last = min(free.total_steps, DRIFT_STEPS)
    points = np.unique(np.geomspace(1, last, PROBE_POINTS).round().astype(int)).tolist()
    # Half of the probes move the step counter on, to cover the schedule and the last batch.
    far_steps = np.linspace(free.total_steps - 1, 0, len(points)).astype(int).tolist()
    differences: list[Difference] = []
    drift = []
    with open_session(config, dataset) as graph_free, open_session(config, dataset) as graph:
        for point, far_step in zip(points, far_steps, strict=True):
            state = free.state()
            if not all(np.abs(array).max() < 1e6 for array in state):
                break  # diverging: there is no sane state left to compare from
            for step in dict.fromkeys([free.step, far_step]):
                differences += _compare_step(prober, graph, state, step)
            while free.step < point:
                epoch, start = divmod(free.step, free.epoch_steps)
                count = min(point - free.step, free.block_steps)
                batches = free.batches(epoch)[start : start + count]
                free.take_steps(batches)
                graph_free.train([rows[rows != steps.PADDING] for rows in batches])
            pairs = zip(free.member_weights(0), graph_free.weights(), strict=True)
            drift.append((point, max(float(np.abs(a - b).max()) for a, b in pairs)))
    return differences, drift


class _KerasProbe:
    def __init__(self, config: Config, dataset: Dataset) -> None:
        self.stack = Stack([config], dataset)
        gradients = partial(steps.batch_gradients, self.stack.parts.network)
        self._gradients = tf.function(gradients, jit_compile=True, autograph=False)

    def look(self, rows: np.ndarray) -> tuple[list[np.ndarray], float, Weights]:
        """Each layer's outputs, the loss and the gradients, for a padded batch."""
        stack, parts = self.stack, self.stack.parts
        weights = [tf.constant(array) for array in stack.state()[: len(stack.parameters)]]
        outputs, losses, _, gradients = self._gradients(
            weights, parts.knobs, parts.data, tf.constant(rows), tf.constant(stack.step)
        )
        real = rows != steps.PADDING
        return [h[0].numpy()[real] for h in outputs], float(losses[0]), unstacked(gradients, 0)


def _compare_step(
    prober: _KerasProbe, running: GraphSession, state: list[np.ndarray], step: int
) -> Iterator[Difference]:
    stack, graph = prober.stack, running.graph
    stack.set_state(state)
    stack.step = step
    _load_state(running, stack, state)
    epoch, place = divmod(step, stack.epoch_steps)
    batch = stack.batches(epoch)[place]
    rows = batch[batch != steps.PADDING]

    on_kink = _rows_on_a_kink(running, rows, prober.look(batch)[0])
    if not on_kink.all():
        rows = rows[~on_kink]
        batch = np.pad(rows, (0, len(batch) - len(rows)), constant_values=steps.PADDING)
    outputs, loss, gradients = prober.look(batch)
    fetches = [graph.outputs, graph.loss, graph.gradients]
    graph_outputs, graph_loss, graph_gradients = running.session.run(fetches, running.feed(rows))
    stack.take_steps(batch[None])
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
    after = zip(parts, stack.member_weights(0), running.weights(), _steady(stack), strict=True)
    for (layer, part), ours, theirs, steady in after:
        yield compare(layer, f"{part} after the step", ours, np.where(steady, theirs, ours))


def _steady(stack: Stack) -> list[np.ndarray]:
    """False for the weights where Adam divides a gradient's rounding error by almost nothing."""
    count, optimizer = len(stack.parameters), stack.parts.configs[0].optimizer
    if optimizer.name == "sgd":
        return [np.array(True)] * count
    squares = unstacked(stack.state()[count + 1 :: 2], 0)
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
    slot_count = stack.parts.rule.slot_count
    for index, name in enumerate(graph.optimizer.get_slot_names()[:slot_count]):
        variables += [graph.optimizer.get_slot(variable, name) for variable in graph.variables]
        values += unstacked(state[count + index :: slot_count], 0)
    for variable in running.session.graph.get_collection("variables"):
        for name, beta in (("beta1_power", BETA_1), ("beta2_power", BETA_2)):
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
