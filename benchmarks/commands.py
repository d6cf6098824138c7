"""What whole commands cost beyond training, on small and large inputs."""

import json
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.common import IMPORT_ONLY, command, median_cost, process, scratch
from kerasmlp.data.readers.idx import MNIST, read_idx_folder


def _train(out: Path, *flags: object) -> dict[str, float]:
    cost = command("train", "--out", out, *flags)
    result = json.loads((out / "result.json").read_text())
    return cost._asdict() | {"training": result["train_seconds"], "test": result["test_accuracy"]}


def overhead() -> dict[str, Any]:
    with scratch() as folder:
        bases, runs = [], []
        for turn in range(5):
            bases.append(process(*IMPORT_ONLY))
            runs.append(_train(folder / str(turn), "--config", "relu_ce", "--epochs", 5))
        base = median_cost(bases)
        return {
            "importing TensorFlow and Keras": base._asdict(),
            "seconds beyond that and training": round(
                median(run["seconds"] - run["training"] for run in runs) - base.seconds, 2
            ),
            "MB above that": median(run["peak_mb"] for run in runs) - base.peak_mb,
            "relu_ce.yaml in full": _train(folder / "full", "--config", "relu_ce"),
            "--help": command("train", "--help").seconds,
            "a config error": command("train", "--activation", "rleu", status=2).seconds,
        }


def sizes() -> dict[str, Any]:
    mnist, found = read_idx_folder(MNIST, "mnist"), {}
    with scratch() as folder:
        tiny, tenfold = folder / "tiny.csv", folder / "tenfold.npz"
        rows = np.random.default_rng(0).normal(size=(150, 5))
        rows[:, 4] = rows[:, :3].argmax(axis=1)
        np.savetxt(tiny, rows, "%g", ",", header="a,b,c,d,label", comments="")
        x, y = np.tile(mnist.inputs, (10, 1, 1)), np.tile(mnist.labels, 10)
        np.savez(
            tenfold,
            x_train=x[100_000:],
            y_train=y[100_000:],
            x_test=x[:100_000],
            y_test=y[:100_000],
        )
        once = ("--config", "relu_ce", "--epochs", 1)
        cases = {
            "150 rows, no config": ("--data", tiny),
            "MNIST": once,
            "ten times MNIST": (*once, "--data", tenfold),
            "4096-4096": (*once, "--batch", 500, "--set", "model.hidden=[4096, 4096]"),
            "30 layers of 64": (*once, "--set", f"model.hidden={[64] * 30}"),
            "batch 1": (*once, "--batch", 1, "--set", "optimizer.learning_rate=0.003"),
            "full batch": (*once, "--batch", 60_000),
        }
        for name, flags in cases.items():
            found[f"train: {name}"] = _train(folder / name, *flags)
        small, images = folder / "150 rows, no config", folder / "MNIST"
        uses = {
            "predict: 150 rows": ("predict", small, tiny),
            "predict: 100,000 images": ("predict", images, tenfold),
            "evaluate: MNIST": ("evaluate", images),
            "report: one run": ("report", images),
            **{
                f"export: {format}": (
                    "export",
                    images,
                    "--format",
                    format,
                    "--out",
                    folder / format,
                )
                for format in ("savedmodel", "litert", "onnx")
            },
        }
        return found | {name: command(*argv)._asdict() for name, argv in uses.items()}


def long_sweep() -> dict[str, Any]:
    found = {}
    rates = "sweep.optimizer.learning_rate=[0.01, 0.02, 0.03, 0.05, 0.1]"
    with scratch() as folder:
        for seeds in (2, 20):
            flags = ["--config", "relu_ce", "--epochs", 1, "--set", "data.validation=0.1"]
            flags += ["--set", rates, "--set", "sweep.model.activation=[relu, tanh]"]
            flags += ["--set", f"sweep.seed={[*range(seeds)]}", "--out", folder / str(seeds)]
            found[f"{10 * seeds} runs"] = command("train", *flags)._asdict()
        found["report on 200 runs"] = command("report", folder / "20")._asdict()
        for count in (5, 25):
            shapes = f"sweep.model.hidden={[[units] for units in range(1, count + 1)]}"
            flags = ["--config", "relu_ce", "--epochs", 1, "--set", shapes]
            cost = command("train", *flags, "--out", folder / f"shapes{count}")
            found[f"{count} runs, each of its own shape"] = cost._asdict()
    return found
