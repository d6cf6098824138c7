"""A dense network as a list of steps, and the Keras model of stock layers that takes them."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from kerasmlp.backend import keras
from kerasmlp.model.factory import activation_function

LINKS = ("softmax", "sigmoid", "log_softmax")


class Layer(NamedTuple):
    """The names that a dense layer's weights had."""

    kernel: str
    bias: str | None


class Dense(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray | None
    names: Layer


class Activation(NamedTuple):
    name: str
    slope: np.ndarray | None = None  # of a leaky relu, for each unit


class Scaling(NamedTuple):
    factor: np.ndarray
    offset: np.ndarray


class BatchNorm(NamedTuple):
    gamma: np.ndarray
    beta: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    epsilon: float


Step = Dense | Activation | Scaling | BatchNorm


@dataclass
class Network:
    input_shape: tuple[int, ...]
    steps: list[Step]
    is_fed_bytes: bool = False

    @property
    def dense(self) -> list[Dense]:
        return [step for step in self.steps if isinstance(step, Dense)]

    @property
    def activations(self) -> list[str]:
        """One for each dense layer: the first that follows it."""
        names: list[str] = []
        for step in self.steps:
            if isinstance(step, Dense):
                names.append("linear")
            elif isinstance(step, Activation) and names[-1:] == ["linear"]:
                names[-1] = step.name
        return names

    @property
    def input_scaling(self) -> Scaling:
        """All the scaling that comes before the first layer, as one."""
        width = self.dense[0].kernel.shape[0]
        factor, offset = np.ones(width), np.zeros(width)
        for step in self.steps:
            if isinstance(step, BatchNorm):
                gain = step.gamma / np.sqrt(step.variance + step.epsilon)
                step = Scaling(gain, step.beta - gain * step.mean)
            if not isinstance(step, Scaling):
                break
            factor, offset = factor * step.factor, offset * step.factor + step.offset
        return Scaling(factor, offset)

    @property
    def takes_raw_values(self) -> bool:
        """Whether its scaling is made for values far beyond 1, as `x / 255` and `x - 128` are.

        `2 * x - 1` is made for pixels from 0 to 1.
        """
        factor, offset = map(np.abs, self.input_scaling)
        return bool(
            self.is_fed_bytes or np.median(factor) < 0.1 or np.median(offset - 2 * factor) > 0
        )

    @property
    def link(self) -> str | None:
        """The name of a last step that turns scores into probabilities."""
        last = self.steps[-1]
        return last.name if isinstance(last, Activation) and last.name in LINKS else None

    def without_link(self) -> "Network":
        return replace(self, steps=self.steps[:-1]) if self.link else self

    def equals(self, other: "Network") -> bool:
        return [*map(type, self.steps)] == [*map(type, other.steps)] and all(
            np.array_equal(np.asarray(ours), np.asarray(theirs))
            for step, twin in zip(self.steps, other.steps, strict=True)
            for ours, theirs in zip(step, twin, strict=True)
        )


def activation(name: str) -> Any:
    return keras.activations.gelu if name == "exact_gelu" else activation_function(name)


def build_model(network: Network) -> Any:
    """A last softmax or sigmoid is a layer of its own, so the scores before it can be had."""
    x = inputs = keras.Input(network.input_shape, dtype="float32", name="inputs")
    counts = Counter[str]()

    def add(kind: Any, name: str, weights: Any = None, **options: Any) -> None:
        nonlocal x
        counts[name] += 1
        layer = kind(name=f"{name}_{counts[name]}", dtype="float32", **options)
        x = layer(x)
        if weights:
            layer.set_weights(weights)

    layers, steps = keras.layers, list(network.steps)
    if len(network.input_shape) > 1:
        add(layers.Flatten, "flatten", data_format="channels_last")
    if network.takes_raw_values:
        # A Rescaling layer tells `kerasmlp predict` to pass pixels on as they are.
        leading = [step for step in takewhile(_is_scaling, steps) if isinstance(step, Scaling)]
        del steps[: len(leading)]
        for factor, offset in leading or [Scaling(np.ones(1), np.zeros(1))]:
            add(layers.Rescaling, "rescaling", scale=_brief(factor), offset=_brief(offset))

    while steps:
        step = steps.pop(0)
        if isinstance(step, Dense):
            name = "linear"
            following = steps[0] if steps else None
            is_link = len(steps) == 1 and network.link
            if isinstance(following, Activation) and following.slope is None and not is_link:
                name = following.name
                del steps[0]
            weights = [step.kernel] if step.bias is None else [step.kernel, step.bias]
            options = {"use_bias": step.bias is not None, "activation": activation(name)}
            # Zeros cost nothing to draw.
            units = step.kernel.shape[1]
            add(layers.Dense, "dense", weights, units=units, kernel_initializer="zeros", **options)
        elif isinstance(step, BatchNorm):
            add(layers.BatchNormalization, "batch_norm", step[:4], epsilon=step.epsilon)
        elif isinstance(step, Scaling):
            # Frozen at mean 0 and variance 1, it only scales, and `predict` still divides by 255.
            weights = [*step, np.zeros_like(step.factor), np.ones_like(step.factor)]
            add(layers.BatchNormalization, "scaling", weights, epsilon=0.0, trainable=False)
        elif step.slope is None:
            add(layers.Activation, step.name, activation=activation(step.name))
        elif np.ptp(step.slope) == 0 and step.slope[0] >= 0:
            add(layers.LeakyReLU, "leaky_relu", negative_slope=float(step.slope[0]))
        else:
            add(layers.PReLU, "prelu", [step.slope])
    return keras.Model(inputs, x, name="converted")


def _is_scaling(step: Step) -> bool:
    return isinstance(step, Scaling)


def _brief(values: np.ndarray) -> Any:
    return float(values[0]) if np.ptp(values) == 0 else values.tolist()
