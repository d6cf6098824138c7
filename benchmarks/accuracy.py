"""The accuracy of the bundled configs, and what activations, losses and distortions cost."""

import os
from statistics import fmean
from typing import Any

import numpy as np

import kerasmlp
from benchmarks.common import command, scratch, trained
from benchmarks.epochs import peer_epoch, peer_processes
from benchmarks.photos import STYLES, save_picture
from kerasmlp import store
from kerasmlp.config import labels
from kerasmlp.config.files import bundled_config
from kerasmlp.data.readers.idx import MNIST, read_idx_folder
from kerasmlp.report.curves import curve, late_jitter
from legacy_graph.train import train as train_graph

ACTIVATIONS = ("relu", "sigmoid", "tanh", "gelu")
FIVE_SEEDS = {"sweep.seed": [0, 1, 2, 3, 4]}
HINGE = FIVE_SEEDS | {"loss.name": "hinge", "sweep.model.activation": ["relu", "gelu"]}
CLASSICS: dict[str, tuple[str, dict[str, Any]]] = {
    **{
        name: (name, {})
        for name in (
            "activation_loss_grid", "two_hidden", "fashion_relu", "deep_softmax",
            "softmax_regression", "onehot_squared", "linear_collapse", "own_parts",
        )
    },
    "fashion_activations": ("fashion_activations", FIVE_SEEDS),
    "hinge": ("relu_ce", HINGE),
    "hinge, lower rate": ("relu_ce", HINGE | {"optimizer.learning_rate": 0.03}),
    "hinge, unit pixels": ("relu_ce", HINGE | {"data.scale": "unit"}),
}  # fmt: skip


def _archives(name: str) -> dict[str, str]:
    """FASHION_ARCHIVES names a folder of archives, for a machine without a network."""
    is_fashion = "fashion_mnist" in bundled_config(name).read_text()
    folder = os.environ.get("FASHION_ARCHIVES")
    return {"data.archives": folder} if folder and is_fashion else {}


def _scores(run: store.StoredRun) -> dict[str, Any]:
    names = [f"{split}_{measure}" for split in store.SPLITS for measure in ("accuracy", "loss")]
    scores = {name: getattr(run.result, name) for name in names}
    scores["jitter"] = late_jitter(curve(run, "test", "accuracy")[1])
    return {name: round(value, 4) for name, value in scores.items() if value is not None}


def classics() -> dict[str, Any]:
    found = {}
    for title, (name, overrides) in CLASSICS.items():
        with trained(name, overrides | _archives(name)) as experiment:
            scores = {labels.label(run.result.settings): _scores(run) for run in experiment.runs}
            found[title] = experiment.conclusion if name == "own_parts" else scores
    for seed in range(5):
        with scratch() as out:
            run = train_graph("legacy_he", overrides={"seed": seed}, out=out, verbose=False)
            found[f"legacy_he as a graph, seed {seed}"] = _scores(run)
    return found


def _one_seed(name: str, seed: int) -> dict[str, float]:
    """In a process of its own, so that compilation counts every time."""
    with scratch() as out:
        flags = [f"--set={key}={value}" for key, value in _archives(name).items()]
        cost = command("train", "--config", name, "--seed", seed, "--out", out, *flags)
        result = store.StoredRun(out).result
    return {
        "test": 100 * result.test_accuracy,
        "training": result.train_seconds,
        "command": cost.seconds,
    }


def _over_seeds(rows: list[dict[str, float]]) -> dict[str, Any]:
    columns = {key: [round(row[key], 2) for row in rows] for key in rows[0]}
    return columns | {"mean test": round(fmean(columns["test"]), 2)}


def long_recipe(name: str) -> dict[str, Any]:
    return _over_seeds([_one_seed(name, seed) for seed in range(3)])


def fast_recipe() -> dict[str, Any]:
    with peer_processes() as start, trained("relu_ce", {"train.epochs": 1}) as usual:
        stock = start("Keras fit")
        rows = []
        for seed in range(5):
            first, second = (peer_epoch(stock, new)[0] for new in ([usual.runs[0].config], []))
            peers = {"stock Keras, two epochs": first + second, "without tracing": 2 * second}
            rows.append(_one_seed("fast", seed) | peers)
    return _over_seeds(rows)


def function_costs() -> dict[str, Any]:
    """Each alone, by its fastest epoch: the machine's drift is larger than the differences."""
    cases: dict[str, tuple[str, dict[str, Any]]] = {
        **{name: ("relu_ce", {"model.activation": name}) for name in ACTIVATIONS},
        **{name: ("relu_ce", {"loss.name": name}) for name in ("euclidean", "hinge")},
        "best.yaml": ("best", {"train.epochs": 2}),
        "best.yaml, undistorted": ("best", {"train.epochs": 2, "data.augment": None}),
    }
    times: dict[str, list[float]] = {}
    for _ in range(5):
        for name, (config, change) in cases.items():
            with trained(config, {"train.epochs": 5} | change) as experiment:
                times.setdefault(name, []).extend(e["seconds"] for e in experiment.runs[0].history)
    return {"ms per epoch": {name: round(1000 * min(found)) for name, found in times.items()}}


def photos() -> dict[str, Any]:
    mnist, random = read_idx_folder(MNIST, "mnist"), np.random.default_rng(0)
    x, y = mnist.inputs[60_000:61_000], mnist.labels[60_000:61_000]
    with trained("fast") as experiment, scratch() as folder:
        model = kerasmlp.load(experiment)
        found = {"originals": model.evaluate((x, y)).accuracy}
        for style in STYLES:
            paths = [save_picture(digit, style, folder, random) for digit in x]
            found[style] = float(np.mean(model.predict(paths) == y))
    return found
