"""Writing a run's folder when it starts and when it ends."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp import store
from kerasmlp.analysis import metrics
from kerasmlp.backend import keras, tf
from kerasmlp.config.defaults import is_own_data
from kerasmlp.config.files import to_yaml
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.devices import device_name
from kerasmlp.inference.seen_rows import write_seen_rows
from kerasmlp.model.objective import build_loss
from kerasmlp.stacking.outcomes import Evaluation, held_out, spread
from kerasmlp.store.board import Board
from kerasmlp.system import whole_file, write_whole
from kerasmlp.training.tracker import RunState

DEAD_SPAN = 1e-6
MISTAKES_KEPT = 24


@dataclass
class RunFolder:
    path: Path
    config: Config
    dataset: Dataset
    result: store.Result

    @classmethod
    def start(cls, path: Path, config: Config, dataset: Dataset, **facts: Any) -> "RunFolder":
        """Until the run ends, its folder says `interrupted`, which a kill then leaves true."""
        result = store.Result(
            rows={split: len(rows) for split, rows in dataset.rows.items()},
            data_hash=dataset.source.hash,
            labels_hash=dataset.source.labels_hash,
            device=device_name(),
            versions=_versions(),
            **facts,
        )
        path.mkdir(parents=True, exist_ok=True)
        write_whole(path / store.CONFIG, to_yaml(config.resolved()))
        store.write_json(path / store.RECIPE, dataset.recipe)
        store.write_json(path / store.RESULT, result)
        return cls(path, config, dataset, result)

    def save_model(self, model: keras.Model, portable: bool = True) -> None:
        """`portable` adds the form that predicts without TensorFlow."""
        with whole_file(self.path / store.MODEL) as partial:
            model.save(partial)
        if portable:
            add_portable(self.path, model, self.config)

    def finish(
        self,
        state: RunState,
        evaluations: Mapping[str, Evaluation],
        board: Board,
        importance: Mapping[str, float] | None = None,
    ) -> None:
        """Write the rest. result.json comes last, so a run that says it ended is complete."""
        result = self.result
        result.epochs, result.train_seconds = len(state.history), round(state.seconds, 4)
        if state.diverged:
            result.status = "diverged"
            result.message = (
                f"The loss or weights became infinite or NaN by step {state.step:,}. Try an "
                f"optimizer.learning_rate below {self.config.optimizer.learning_rate:g}, such as "
                "a tenth of it, and check that data.scale suits the data."
            )
        else:
            result.status, result.saved_epoch = "finished", state.best_epoch or result.epochs
            if (scored := len(evaluations["train"].labels)) < result.rows["train"]:
                result.train_rows_scored = scored
            scores = self._scores(evaluations)
            result = result.model_copy(update=scores)
            board.scalars(state.step, "final", scores)
            self._write_details(evaluations, importance or {})
            splits = evaluations.keys() - {"train"}
            store.write_held_out(
                self.path, {s: held_out(self.dataset, s, evaluations[s]) for s in sorted(splits)}
            )
            if is_own_data(self.config.data.source) or self.config.model.start_from:
                write_seen_rows(self.dataset, self.path)
        board.sink.flush()
        store.write_history(self.path, state.history)
        store.write_json(self.path / store.RESULT, result)

    def _scores(self, evaluations: Mapping[str, Evaluation]) -> dict[str, float | None]:
        scores: dict[str, float | None] = {}
        for split, found in evaluations.items():
            balanced = metrics.balanced_accuracy(found.labels, found.predictions)
            own: dict[str, Any] = {"accuracy": found.accuracy, "balanced_accuracy": balanced}
            if split != "train":
                own = metrics.summary(found.labels, found.scores, self.config.link)
            scores |= {f"{split}_{name}": value for name, value in own.items()}
            scores[f"{split}_loss"] = found.loss
        return scores

    def _write_details(
        self, evaluations: Mapping[str, Evaluation], importance: Mapping[str, float]
    ) -> None:
        dataset, train = self.dataset, evaluations["train"]
        split = next(split for split in reversed(store.SPLITS) if split in evaluations)
        labels, predictions, losses, *_ = evaluations[split]
        classes = len(dataset.recipe.classes)
        worst = np.flatnonzero(labels != predictions)
        worst = worst[np.argsort(-losses[worst], kind="stable")[:MISTAKES_KEPT]]
        if dataset.recipe.takes_pixels and len(worst):
            rows = spread(dataset.rows[split], len(labels))
            with whole_file(self.path / store.MISTAKES) as partial:
                np.save(partial, dataset.encoded[rows[worst]].reshape(-1, *dataset.recipe.shape))
        else:
            worst = worst[:0]
        details = store.Details(
            split=split,
            confusion=list(metrics.confusion(labels, predictions, classes)),
            mistakes=list(zip(labels[worst].tolist(), predictions[worst].tolist(), strict=True)),
            dead_units=[int((span < DEAD_SPAN).sum()) for span in train.unit_spans],
            never_predicted=np.setdiff1d(train.labels, train.predictions).tolist(),
            importance=dict(importance),
        )
        write_whole(self.path / store.DETAILS, details.model_dump_json() + "\n")


def add_portable(folder: Path, model: keras.Model, config: Config) -> None:
    from kerasmlp.inference.conversion import write_portable

    write_portable(model, folder, build_loss(config))


def graph_of(model: keras.Model) -> bytes:
    forward = tf.function(lambda inputs: model(inputs), autograph=False)
    graph = forward.get_concrete_function(tf.TensorSpec(model.input_shape)).graph
    return bytes(graph.as_graph_def().SerializeToString())


@cache
def _versions() -> dict[str, str]:
    return {
        "kerasmlp": version("kerasmlp"),
        "python": platform.python_version(),
        "tensorflow": tf.__version__,
        "keras": keras.__version__,
        "numpy": np.__version__,
    }
