"""Running the graph in a Session, on kerasmlp's data and first weights."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.model.initializers import initial_weights
from kerasmlp.model.weights import Weights
from kerasmlp.stacking.records import Evaluation, Steps
from legacy_graph.graph import Graph, build_graph, tf


class GraphSession:
    def __init__(self, session: Any, graph: Graph, config: Config, dataset: Dataset) -> None:
        self.session, self.graph, self.config, self.dataset = session, graph, config, dataset
        self.step = 0
        self._one_hot = np.eye(len(dataset.recipe.classes), dtype=np.float32)
        # One fetch for the step and its figures: each further one costs Python time.
        figures = tf.concat([[graph.loss, graph.rate], tf.reshape(graph.outputs[-1], [-1])], 0)
        with tf.control_dependencies([graph.train_op]):
            self._train_step = tf.identity(figures)

    def feed(self, rows: np.ndarray) -> dict[Any, np.ndarray]:
        return {
            self.graph.input_x: self.dataset.scaled(rows),
            self.graph.input_y: self._one_hot[self.dataset.labels[rows]],
        }

    def train(self, batches: Sequence[np.ndarray], writer: Any = None) -> Steps:
        """A step per batch of row numbers, with the merged summaries every `log_every` steps."""
        first, figures = self.step, []
        for rows in batches:
            self.step += 1
            feed_dict = self.feed(rows)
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
        fetches = [
            graph.predictions,
            graph.row_losses,
            graph.outputs[:-1] * (split == "train"),
            graph.outputs[-1],
        ]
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
        depths = range(1, len(self.config.model.hidden) + 1)
        layers = [*(f"hidden_{depth}" for depth in depths), "scores"]
        names = [f"{layer}/{part}" for layer in layers for part in ("kernel", "bias")]
        return dict(zip(names, self.session.run(self.graph.variables), strict=True))

    def load(self, variables: Sequence[Any], values: Sequence[Any]) -> None:
        """Set variables by feeding their initialisers, which adds nothing to the graph."""
        pairs = zip(variables, values, strict=True)
        feed_dict = {variable.initializer.inputs[1]: value for variable, value in pairs}
        self.session.run([variable.initializer for variable in variables], feed_dict)


@contextmanager
def open_session(config: Config, dataset: Dataset) -> Iterator[GraphSession]:
    widths = dataset.widths(config)
    total_steps = dataset.batching(config)[1] * config.train.epochs
    # Graph mode holds inside this block only, so Keras works before, after and beside a session.
    with tf.Graph().as_default():
        graph = build_graph(config, widths, total_steps, dataset.class_weights(config))
        # Operations this small finish sooner one after another than handed between threads.
        threads = tf.ConfigProto(inter_op_parallelism_threads=1, use_per_session_threads=True)
        session = tf.Session(config=threads)
        running = GraphSession(session, graph, config, dataset)
        session.run(tf.global_variables_initializer())
    with closing(session):
        # kerasmlp's draw replaces the graph's own, so that both sides start alike.
        running.load(graph.variables, initial_weights(config.model, widths, config.seed))
        yield running
