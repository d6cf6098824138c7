"""The TF1 training loop, which leaves an ordinary run folder."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.randomness import batch_order
from kerasmlp.experiment.importance import column_importance
from kerasmlp.experiment.recording import RunFolder
from kerasmlp.model.factory import model_for
from kerasmlp.model.weights import write_weights
from kerasmlp.progress import Listener
from kerasmlp.report.curves import SPLIT_NAMES
from kerasmlp.report.plots import sheet
from kerasmlp.report.single import write_run_report
from kerasmlp.stacking.feed import Member
from kerasmlp.stacking.outcomes import Evaluation
from kerasmlp.store import StoredRun
from kerasmlp.store.board import Board
from kerasmlp.system import write_whole
from kerasmlp.training.tracker import Tracker
from legacy_graph.graph import tf
from legacy_graph.session import GraphSession, open_session

CHECKPOINT = "tf1/model.ckpt"
PICTURE = "classified.png"
STEPS_PER_REPORT = 100


def train_graph(
    config: Config, dataset: Dataset, path: Path, listener: Listener, own_init: bool = False
) -> StoredRun:
    # Reports then tell the two apart, and can say how to train the run again.
    trainer = "legacy_graph --own-init" if own_init else "legacy_graph"
    folder = RunFolder.start(path, config, dataset, trainer=trainer)
    started = time.perf_counter()
    with ExitStack() as still_open:
        running = still_open.enter_context(open_session(config, dataset, own_init))
        with running.session.graph.as_default():
            saver = tf.train.Saver(save_relative_paths=True)
            writer = tf.summary.FileWriter(str(path), running.session.graph)
            still_open.callback(writer.close)
            board = Board(_Sink(writer))
            run = Tracker(config, board, listener)
            board.settings(config, str(path))

            _train_epochs(running, run, writer)
            run.state.seconds = time.perf_counter() - started

            weights = run.best_weights or running.weights()
            running.set_weights(weights)
            scores = {split: running.evaluate(split) for split in dataset.rows}
            run.state.diverged |= not scores["train"].is_finite
            if not run.state.diverged:
                saver.save(running.session, str(path / CHECKPOINT))
        # Graph mode has ended, so Keras can build the stored model.
        importance = {}
        if not run.state.diverged:
            model = model_for(config, dataset)
            write_weights(model, weights)
            folder.save_model(model)
            importance = column_importance([(Member(config, dataset), model)])
            _draw_one(dataset, scores, path / PICTURE, listener)
        folder.finish(run.state, scores, board, importance)
    stored = StoredRun(path)
    write_run_report(stored)
    return stored


def _train_epochs(running: GraphSession, run: Tracker, writer: Any) -> None:
    config, dataset = running.config, running.dataset
    batch_size, epoch_steps = dataset.batching(config)
    held_out = [split for split in dataset.rows if split != "train"]
    for epoch in range(config.train.epochs):
        started = time.perf_counter()
        order = batch_order(config.draw_seed, epoch, dataset.rows["train"])
        batches = [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
        for first in range(0, epoch_steps, STEPS_PER_REPORT):
            part = batches[first : first + STEPS_PER_REPORT]
            run.add_steps(running.train(part, writer))
            run.listener.advanced(len(part) / epoch_steps / config.train.epochs)
        scores = {split: running.evaluate(split) for split in held_out if run.wants_evaluation()}
        run.end_epoch(time.perf_counter() - started, scores, running.weights)
        if run.state.stopped:
            break


class _Sink:
    """Hands kerasmlp's events to the FileWriter, whose Event class is TensorFlow's own."""

    def __init__(self, writer: Any) -> None:
        self.writer = writer

    def flush(self) -> None:
        self.writer.flush()

    def add_event(self, event: Any) -> None:
        self.writer.add_event(tf.Event.FromString(event.SerializeToString()))


def _draw_one(
    dataset: Dataset, scores: dict[str, Evaluation], path: Path, listener: Listener
) -> None:
    if not dataset.recipe.takes_pixels:
        return
    split = next(split for split in ("val", "test", "train") if split in scores)
    image = np.reshape(dataset.encoded[dataset.rows[split][0]], dataset.recipe.shape)
    predicted, true = (
        dataset.recipe.classes[x[0]] for x in (scores[split].predictions, scores[split].labels)
    )
    write_whole(path, sheet([(image, (f"predicted {predicted}", f"true {true}"))]))
    listener.note(
        f"The first {SPLIT_NAMES[split]} image is a {true}, classified as {predicted}: {path}"
    )
