"""Training stacks on a Dask cluster, with no shared file system."""

import copy
import dataclasses
import inspect
import pickle
import tempfile
import threading
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from kerasmlp import store
from kerasmlp.config.parts import LivePart
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.source import aligned
from kerasmlp.errors import InputError, RunError
from kerasmlp.experiment.materials import with_parts
from kerasmlp.experiment.plan import PlannedRun
from kerasmlp.experiment.state import checkpoint_path, has_ended
from kerasmlp.model.own_code import load_part
from kerasmlp.progress import Listener
from kerasmlp.system import write_whole

CONNECT_SECONDS = 5
POLL_SECONDS = 0.1
WAIT_FOR_WORKERS_SECONDS = 600
_LOST = "The connection to the Dask scheduler was lost."

Files = dict[str, bytes]


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A client for an address or a cluster. The user's own client or cluster is left open."""
    import distributed

    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    if not isinstance(scheduler, str | distributed.deploy.Cluster):
        raise InputError(
            f"scheduler cannot be a {type(scheduler).__name__}. "
            "Give a Dask scheduler's address, a client or a cluster."
        )
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from None
    with client:
        yield client


def worker_slots(client: Any) -> int:
    return sum(_threads(client).values())


def _threads(client: Any) -> dict[str, int]:
    with suppress(OSError, RuntimeError):
        if client.status == "running":
            return dict(client.nthreads())
    raise RunError(_LOST)


def _free_threads(client: Any, threads: Mapping[str, int]) -> list[str]:
    """A worker's address for each of its threads that has no task."""
    busy = {worker: len(tasks) for worker, tasks in client.processing().items()}
    return list((Counter(threads) - Counter(busy)).elements())


def run_on_cluster(
    client: Any,
    folder: Path,
    stacks: Mapping[int, Sequence[PlannedRun]],
    datasets_of: Callable[[int], Sequence[Dataset]],
    on_end: Callable[[int, BaseException | None], None],
    stop: threading.Event,
) -> None:
    data: dict[int, tuple[np.ndarray, Any]] = {}  # each encoded array is sent once
    futures: dict[int, Any] = {}
    waiting = deque(stacks)

    def send(number: int, worker: str | None = None) -> None:
        planned, datasets = stacks[number], datasets_of(number)
        encoded = datasets[0].encoded
        if id(encoded) not in data:
            data[id(encoded)] = encoded, _publish(client, encoded)
        work = (
            _with_their_code(planned),
            [*map(_without_inputs, datasets)],
            _earlier_work(folder, number, planned),
        )
        arguments = (number, _Sealed(work), data[id(encoded)][1])
        place = {"workers": [worker], "allow_other_workers": True} if worker else {}
        futures[number] = _submit(client, _train_remotely, *arguments, **place)

    try:
        last_worker_seen = time.monotonic()
        while futures or waiting:
            if stop.is_set():
                raise KeyboardInterrupt
            threads = _threads(client)
            # A cluster object starts its own workers, which may wait in a queue for hours.
            if threads or client.cluster:
                last_worker_seen = time.monotonic()
            elif time.monotonic() - last_worker_seen > WAIT_FOR_WORKERS_SECONDS:
                raise RunError("The Dask scheduler has had no workers for ten minutes.")
            slots = sum(threads.values())
            # Free threads are served by name. Dask would prefer the worker that has the data.
            if waiting and len(futures) < slots:
                for worker in _free_threads(client, threads)[: slots - len(futures)]:
                    if waiting:
                        send(waiting.popleft(), worker)
            # An adaptive cluster grows only while work is pending. The last stacks are kept
            # back for whichever threads come free, so that all finish together.
            while len(waiting) > slots and len(futures) <= 2 * slots:
                send(waiting.popleft())
            time.sleep(POLL_SECONDS)
            for number in [number for number, future in futures.items() if future.done()]:
                future = futures.pop(number)
                if future.cancelled():
                    raise RunError(_LOST)
                if (error := future.exception()) is None:
                    _store(folder, stacks[number], future.result())
                on_end(number, error)
    finally:
        if client.status == "running":
            client.cancel([*futures.values(), *(sent for _, sent in data.values())])


class _Sealed:
    """Hides a value from Dask, which would otherwise search it for tasks and keys."""

    def __init__(self, value: Any) -> None:
        import cloudpickle

        self.value = cloudpickle.dumps(value)


def _submit(client: Any, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, *arguments, pure=False, **options)


def _publish(client: Any, encoded: np.ndarray) -> Any:
    # As a task's result, not by `scatter`: the scheduler can then restore it when workers die.
    return _submit(client, pickle.loads, pickle.dumps(encoded))


def _without_inputs(dataset: Dataset) -> Dataset:
    source = copy.copy(dataset.source)  # a copy keeps the hashes that the plan computed
    source.inputs = []
    return dataclasses.replace(dataset, source=source, encoded=dataset.encoded[:0])


def _with_their_code(planned: Sequence[PlannedRun]) -> list[PlannedRun]:
    """Parts from the user's files travel as objects, since workers do not have those files."""
    import cloudpickle

    names = {name for run in planned for name in run.config.parts().values() if ".py:" in name}
    parts = [LivePart.of(load_part(name), name) for name in names]
    for module in filter(None, (inspect.getmodule(part.value) for part in parts)):
        if any(name.startswith(f"{module.__file__}:") for name in names):
            cloudpickle.register_pickle_by_value(module)
    return [run.model_copy(update={"config": with_parts(run.config, parts)}) for run in planned]


def _earlier_work(folder: Path, number: int, planned: Sequence[PlannedRun]) -> Files:
    """What a worker needs to go on from a checkpoint that a local run left."""
    checkpoint = checkpoint_path(folder, number)
    if not checkpoint.exists():
        return {}
    paths = [checkpoint, *(folder / run.folder / store.EVENTS for run in planned)]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths if path.exists()}


def _train_remotely(number: int, work: _Sealed, encoded: np.ndarray) -> list[Files]:
    from kerasmlp.experiment.job import train_stack  # first, so that Keras starts on TensorFlow

    planned, datasets, earlier = pickle.loads(work.value)
    encoded = aligned(encoded)
    datasets = [dataclasses.replace(dataset, encoded=encoded) for dataset in datasets]
    with tempfile.TemporaryDirectory(prefix="kerasmlp-") as scratch:
        folder = Path(scratch)
        for name, content in earlier.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        train_stack(folder, number, planned, datasets, Listener(), threading.Event())
        checkpoint_path(folder, number).unlink(missing_ok=True)
        return [
            {path.name: path.read_bytes() for path in (folder / run.folder).iterdir()}
            for run in planned
        ]


def _store(folder: Path, planned: Sequence[PlannedRun], returned: Sequence[Files]) -> None:
    for run, files in zip(planned, returned, strict=True):
        target = folder / run.folder
        if not has_ended(target):
            target.mkdir(parents=True, exist_ok=True)
            for name in sorted(files, key=lambda name: name == store.RESULT):
                write_whole(target / Path(name).name, files[name])
