"""Time per model and epoch, beside the peers and the matrix-product limit."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np

from benchmarks.common import environment, peers_python, seconds_of, steady_epoch, trained
from benchmarks.peers import ONE_AT_A_TIME
from kerasmlp.config.schema import Config

ROUNDS = 3
ADAM = {"optimizer.name": "adam", "optimizer.learning_rate": 0.001, "model.init": "he"}
SHAPES: dict[str, tuple[str, dict[str, Any]]] = {
    "784-100-10, batch 100": ("relu_ce", {}),
    "784-256-10, batch 256": ("relu_ce", {"model.hidden": [256], "train.batch_size": 256}),
    "784-512-256-128-64-10, batch 64, momentum": ("deep_softmax", {}),
    # Nothing is tuned to these two.
    "784-64-32-10, batch 40, Adam": (
        "relu_ce",
        {"model.hidden": [64, 32], "train.batch_size": 40} | ADAM,
    ),
    "784-800-10, batch 400": ("relu_ce", {"model.hidden": [800], "train.batch_size": 400}),
    "3 by 3 grid": ("activation_loss_grid", {}),
}
GRID_PEERS = ("Keras fit", "Keras, 100 steps a call", "PyTorch eager", "JAX scan", "JAX vmap")


def peak_flops() -> float:
    square = np.random.default_rng(0).random((2048, 2048), np.float32)
    return 2 * 2048**3 / min(seconds_of(lambda: square @ square) for _ in range(10))


def epoch_flops(config: Config) -> float:
    """Forward, weight gradients, input gradients past the first layer, and the test rows."""
    sizes = [a * b for a, b in pairwise((784, *config.model.hidden, 10))]
    return 2 * (60_000 * (3 * sum(sizes) - sizes[0]) + 10_000 * sum(sizes))


def peer_epoch(worker: Any, configs: list[Config]) -> list[float]:
    """The seconds and accuracy of one more epoch. Configs start new models."""
    print(json.dumps([config.resolved() for config in configs]), file=worker.stdin, flush=True)
    answer = list(json.loads(worker.stdout.readline()))
    time.sleep(0.3)  # its threads spin for a moment, which would slow the next peer
    return answer


def _our_epoch(config: str, overrides: dict[str, Any], runs: int) -> float:
    def wall(epochs: int) -> float:
        started = time.perf_counter()
        with trained(config, overrides | {"train.epochs": epochs}):
            return time.perf_counter() - started

    if runs > 1:
        # Stacks run side by side, so only the wall clock can say what an epoch of all costs.
        # From four epochs on, the runs are stacked alike.
        return (wall(10) - wall(4)) / 6
    with trained(config, overrides | {"train.epochs": 3}) as experiment:
        return steady_epoch(experiment.runs[0])


def _measure_shape(name: str, overrides: dict[str, Any], start: Any) -> dict[str, Any]:
    with trained(name, overrides | {"train.epochs": ROUNDS + 1}) as experiment:
        configs = [run.config for run in experiment.runs]
        accuracy = {"kerasmlp": median(run.result.test_accuracy for run in experiment.runs)}
        first = {"kerasmlp": experiment.runs[0].history[0]["seconds"]}
    workers = {peer: start(peer) for peer in (GRID_PEERS if len(configs) > 1 else ONE_AT_A_TIME)}
    first |= {
        peer: peer_epoch(worker, configs)[0] / len(configs) for peer, worker in workers.items()
    }
    times: dict[str, list[float]] = {peer: [] for peer in first}
    # In turns, so that a drift in the machine's speed meets all alike.
    for _ in range(ROUNDS):
        times["kerasmlp"].append(_our_epoch(name, overrides, len(configs)))
        for peer, worker in workers.items():
            seconds, accuracy[peer] = peer_epoch(worker, [])
            times[peer].append(seconds)
    epoch = {peer: median(found) / len(configs) for peer, found in times.items()}
    flops = peak_flops()
    return {
        "ms": {peer: round(1000 * seconds) for peer, seconds in epoch.items()},
        "ratio": {peer: round(seconds / epoch["kerasmlp"], 2) for peer, seconds in epoch.items()},
        "first epoch, s": {peer: round(seconds, 1) for peer, seconds in first.items()},
        "accuracy": {peer: round(100 * value, 1) for peer, value in accuracy.items()},
        "peak GFLOP/s": round(flops / 1e9),
        "limit, ms": round(1000 * epoch_flops(configs[0]) / flops),
        "share of the limit": round(epoch_flops(configs[0]) / flops / epoch["kerasmlp"], 2),
    }


@contextmanager
def peer_processes() -> Iterator[Callable[[str], Any]]:
    """A function that gives a peer's process, and starts it when first asked."""
    with ExitStack() as running:

        @cache
        def start(peer: str) -> Any:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            command = [peers_python(), "-m", "benchmarks.peers", peer]
            return running.enter_context(subprocess.Popen(command, env=environment(), **pipes))

        yield start


def measure() -> dict[str, Any]:
    with peer_processes() as start:
        return {shape: _measure_shape(*settings, start) for shape, settings in SHAPES.items()}
