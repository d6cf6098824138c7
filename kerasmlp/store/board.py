"""A run's TensorBoard events.

They are written as plain records, which costs a small share of `tf.summary`'s time and lets a
resumed run cut the file back to its checkpoint.
"""

import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams import api_pb2, metadata
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.summary.writer.record_writer import RecordWriter

from kerasmlp.config.labels import shown
from kerasmlp.config.schema import PATH_KEYS, Config, fields, lookup
from kerasmlp.config.settings import KEYS, SECTIONS
from kerasmlp.model.weights import Weights

BINS = 30
# Every run declares the same lists, since TensorBoard shows a whole logs folder by one of them.
HPARAMS = [key for key in KEYS if key not in SECTIONS and key != "data.archives"]
SHOWN_FIRST = ("model.activation", "model.hidden", "loss.name", "optimizer.learning_rate", "seed")
_UNSET_NUMBERS = (
    "model.waves",
    "train.early_stopping",
    "data.image_size",
    "data.folds",
    "data.fold",
)
METRICS = [f"final/{split}_accuracy" for split in ("val", "test", "train")]


class EventFile:
    """Appends events after the first `size` bytes of a file."""

    def __init__(self, path: Path, size: int = 0) -> None:
        self._path = path
        self._pending = bytearray()
        self._records = RecordWriter(self)
        with path.open("ab") as file:
            self.size = file.truncate(min(size, file.tell()))
        if not self.size:
            self.add_event(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def add_event(self, event: Event) -> None:
        self._records.write(event.SerializeToString())

    def write(self, record: bytes) -> None:
        self._pending += record
        self.size += len(record)

    def flush(self) -> None:
        if self._pending:
            with self._path.open("ab") as file:
                file.write(self._pending)
            self._pending.clear()


class EventSink(Protocol):
    def add_event(self, event: Any) -> None: ...

    def flush(self) -> None: ...


class Board:
    def __init__(self, sink: EventSink) -> None:
        self.sink = sink

    def _add(self, step: int, **content: Any) -> None:
        self.sink.add_event(Event(wall_time=time.time(), step=step, **content))

    def scalars(self, step: int, group: str, values: Mapping[str, Any]) -> None:
        points = [
            Summary.Value(tag=f"{group}/{name}", simple_value=value)
            for name, value in values.items()
            if value is not None
        ]
        self._add(step, summary=Summary(value=points))

    def histograms(self, step: int, weights: Weights) -> None:
        values = [
            Summary.Value(tag=name, histo=_histogram(weight))
            for name, weight in weights.items()
            if weight.dtype.kind == "f" and np.isfinite(weight).all()
        ]
        self._add(step, summary=Summary(value=values))

    def graph(self, serialized: bytes) -> None:
        self._add(0, graph_def=serialized)

    def settings(self, config: Config, trial: str) -> None:
        tree = config.resolved()
        found = {key: lookup(tree, key) for key in HPARAMS}
        found |= {key: shown(name) for key, name in config.parts().items()}
        found |= {
            key: Path(found[key]).name for key in PATH_KEYS if isinstance(found.get(key), str)
        }
        # HParams takes neither lists nor None.
        values = {
            key: str(value) if isinstance(value, list | dict) or key == "data.test" else value
            for key, value in found.items()
            if value is not None
        }
        for summary in (_declaration(), hparams.hparams_pb(values, trial_id=trial)):
            self._add(0, summary=Summary.FromString(summary.SerializeToString()))


@cache
def _declaration() -> Summary:
    """The HParams page's columns, with the types that it needs to sort and filter them."""
    columns = []
    for key in HPARAMS:
        default = fields()[key].default
        kind = api_pb2.DATA_TYPE_STRING
        if isinstance(default, bool) or key == "data.header":
            kind = api_pb2.DATA_TYPE_BOOL
        elif isinstance(default, int | float) or key in _UNSET_NUMBERS:
            kind = api_pb2.DATA_TYPE_FLOAT64
        columns.append(api_pb2.HParamInfo(name=key, type=kind, differs=key in SHOWN_FIRST))
    metrics = [hparams.Metric(tag).as_proto() for tag in METRICS]
    experiment = api_pb2.Experiment(hparam_infos=columns, metric_infos=metrics)
    about = metadata.create_summary_metadata(HParamsPluginData(experiment=experiment))
    value = Summary.Value(tag=metadata.EXPERIMENT_TAG, tensor=metadata.NULL_TENSOR)
    value.metadata.ParseFromString(about.SerializeToString())
    return Summary(value=[value])


def _histogram(weight: np.ndarray) -> HistogramProto:
    values = weight.astype(np.float64).ravel()
    low, high = values.min(), values.max()
    width = (high - low) / BINS
    bins = ((values - low) / (width or 1)).astype(np.intp).clip(max=BINS - 1)
    return HistogramProto(
        min=low,
        max=high,
        num=values.size,
        sum=values.sum(),
        sum_squares=np.square(values).sum(),
        bucket_limit=(low + width * np.arange(1, BINS + 1)).tolist(),
        bucket=np.bincount(bins, minlength=BINS).tolist(),
    )
