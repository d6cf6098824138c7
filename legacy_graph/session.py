"""Running the graph in a Session, on kerasmlp's data and first weights."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.model.initializers import initial_weights
from kerasmlp.model.weights import Weights
from kerasmlp.stacking.outcomes import Evaluation, Steps
from legacy_graph.graph import Graph, build_graph, tf


class GraphSession:
    def __init__(self, session: Any, graph: Graph, config: Config, dataset: Dataset) -> None:
        self.session, self.graph, self.config, self.dataset = session, graph, config, dataset
        self.step = 0
        depth = len(graph.outputs)
        self.variables = {_keras_name(v.op.name, depth): v for v in graph.variables}
        self._one_hot = np.eye(len(dataset.recipe.classes), dtype=np.float32)
        # One fetch for the step and its figures: each further one costs Python time.
        figures = tf.concat([[graph.loss, graph.rate], tf.reshape(graph.outputs[-1], [-1])], 0)
        with tf.control_dependencies([graph.train_op]):
            self._train_step = tf.identity(figures)

    def feed(self, rows: np.ndarray, is_training: bool = False) -> dict[Any, Any]:
        graph, model = self.graph, self.config.model
        feed_dict: dict[Any, Any] = {
            graph.input_x: self.dataset.scaled(rows),
            graph.input_y: self._one_hot[self.dataset.labels[rows]],
        }
        if is_training and model.dropout:
            feed_dict[graph.keep_prob] = 1 - model.dropout
        if is_training and model.normalization:
            feed_dict[graph.is_training] = True
        return feed_dict

    def train(self, batches: Sequence[np.ndarray], writer: Any = None) -> Steps:
        """A step per batch of row numbers, with the merged summaries every `log_every` steps."""
        first, figures = self.step, []
        for rows in batches:
            self.step += 1
            feed_dict = self.feed(rows, is_training=True)
            if writer and self.step % self.config.train.log_every == 0:
                writer.add_summary(self.session.run(self.graph.summaries, feed_dict), self.step)
            figures.append(self.session.run(self._train_step, feed_dict=feed_dict))
        losses, rates = np.array([found[:2] for found in figures], np.float64).T
        sizes = np.array([len(rows) for rows in batches])
        # NumPy counts the hits of all these steps sooner than the graph would one by one.
        scores = np.concatenate([found[2:] for found in figures]).reshape(sizes.sum(), -1)
        is_hit = scores.argmax(axis=1) == self.dataset.labels[np.concatenate(batches)]
        hits = np.add.reduceat(is_hit.astype(float), sizes.cumsum() - sizes)
        is_finite = all(np.isfinite(weight).all() for weight in self.weights().values())
        return Steps(first, sizes, losses, hits, rates, is_finite)

    def evaluate(self, split: str) -> Evaluation:
        graph, rows = self.graph, self.dataset.rows[split]
        hidden_layers = graph.outputs[:-1] if split == "train" else []
        fetches = [graph.predictions, graph.row_losses, hidden_layers, graph.outputs[-1]]
        predictions, losses, extremes, scores = [], [], [], []
        size = self.dataset.evaluation_rows(self.config)
        for start in range(0, len(rows), size):
            found = self.session.run(fetches, self.feed(rows[start : start + size]))
            predictions.append(found[0])
            losses.append(found[1])
            scores.append(found[3])
            extremes.append([[hidden.min(axis=0), hidden.max(axis=0)] for hidden in found[2]])
        spans = [np.ptp(np.concatenate(layer), axis=0) for layer in zip(*extremes, strict=True)]
        return Evaluation(
            self.dataset.labels[rows],
            np.hstack(predictions),
            np.hstack(losses),
            np.vstack(scores),
            spans,
        )

    def weights(self) -> Weights:
        """Under the names that the Keras model gives them."""
        return dict(self.session.run(self.variables))

    def set_weights(self, weights: Weights) -> None:
        self.load((self.variables[name], value) for name, value in weights.items())

    def load(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        """Set variables by feeding their initialisers, which adds nothing to the graph."""
        values = {variable.initializer: value for variable, value in pairs}
        self.session.run(list(values), {op.inputs[1]: value for op, value in values.items()})


def _keras_name(name: str, layer_count: int) -> str:
    """`hide1_scope/weights` is `hidden_1/kernel`."""
    scope, part = name.split("/")
    depth = int(scope.removeprefix("hide").removesuffix("_scope"))
    if part not in ("weights", "biases"):
        return f"normalization_{depth}/{part}"
    layer = "scores" if depth == layer_count else f"hidden_{depth}"
    return f"{layer}/kernel" if part == "weights" else f"{layer}/bias"


@contextmanager
def open_session(
    config: Config, dataset: Dataset, own_init: bool = False, device: str = ""
) -> Iterator[GraphSession]:
    """With `own_init` the graph draws its first weights, and else it starts as kerasmlp does."""
    widths = dataset.widths(config)
    total_steps = dataset.batching(config)[1] * config.train.epochs
    # Graph mode holds inside this block only, so Keras works before, after and beside a session.
    with tf.Graph().as_default(), tf.device(device):
        tf.set_random_seed(config.draw_seed)
        graph = build_graph(config, widths, total_steps, dataset.class_weights(config))
        # Operations this small finish sooner one after another than handed between threads.
        threads = tf.ConfigProto(inter_op_parallelism_threads=1, use_per_session_threads=True)
        session = tf.Session(config=threads)
        running = GraphSession(session, graph, config, dataset)
        session.run(tf.global_variables_initializer())
    with closing(session):
        if not own_init:
            dense = [v for v in graph.variables if v.op.name.endswith(("weights", "biases"))]
            drawn = initial_weights(config.model, widths, config.draw_seed)
            running.load(zip(dense, drawn, strict=True))
        yield running
