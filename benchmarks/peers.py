"""The alternatives, each as a competent user would write it.

A peer takes configs and returns a function that trains each of them for one more epoch, with
its test evaluation, and gives (seconds, test accuracies). As a script, this serves one peer.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kerasmlp.config.schema import Config
from kerasmlp.data.datasets import prepare
from kerasmlp.data.sources import Sources
from kerasmlp.model.initializers import initial_weights

Epoch = Callable[[], tuple[float, list[float]]]


class Data:
    def __init__(self, config: Config) -> None:
        dataset = prepare(Sources().read(config.data), config)
        self.x, self.x_test = (dataset.scaled(dataset.rows[split]) for split in ("train", "test"))
        self.y, self.y_test = (dataset.labels[dataset.rows[split]] for split in ("train", "test"))
        self.widths = dataset.widths(config)

    def weights(self, config: Config) -> list[np.ndarray]:
        return initial_weights(config.model, self.widths, config.seed)


def timed(epoch: Callable[[], Any]) -> Epoch:
    def run() -> tuple[float, list[float]]:
        started = time.perf_counter()
        accuracies = np.ravel(epoch()).tolist()
        return time.perf_counter() - started, accuracies

    return run


def stock_keras(config: Config, data: Data, steps_per_execution: int = 1) -> Epoch:
    import keras

    from kerasmlp.model.objective import build_loss

    activation = keras.ops.gelu if config.model.activation == "gelu" else config.model.activation
    hidden = [keras.layers.Dense(units, activation) for units in config.model.hidden]
    model = keras.Sequential([keras.Input(data.widths[:1]), *hidden, keras.layers.Dense(10)])
    model.set_weights(data.weights(config))
    settings, loss = config.optimizer, build_loss(config)
    optimizer = keras.optimizers.SGD(settings.learning_rate, settings.momentum)
    if settings.name == "adam":
        optimizer = keras.optimizers.Adam(settings.learning_rate)
    if config.loss.name == "cross_entropy":
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, metrics=["accuracy"], steps_per_execution=steps_per_execution)

    def epoch() -> tuple[float, list[float]]:
        # Between the epoch's hooks, so that the set-up of each call to fit is not counted.
        marks = []
        clock = keras.callbacks.LambdaCallback(
            *[lambda epoch, logs: marks.append(time.perf_counter())] * 2
        )
        history = model.fit(
            data.x,
            data.y,
            config.train.batch_size,
            validation_data=(data.x_test, data.y_test),
            validation_batch_size=5000,
            callbacks=[clock],
            verbose=0,
        )
        return marks[1] - marks[0], history.history["val_accuracy"]

    return epoch


def pytorch(config: Config, data: Data, compiled: bool = False) -> Epoch:
    import torch
    from torch import nn
    from torch.nn import functional

    activations = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid, "gelu": partial(nn.GELU, "tanh")}
    weights, layers = data.weights(config), []
    for kernel, bias in zip(weights[::2], weights[1::2], strict=True):
        linear = nn.Linear(*kernel.shape)
        linear.load_state_dict({"weight": torch.tensor(kernel.T), "bias": torch.tensor(bias)})
        layers += [linear, activations[config.model.activation]()]
    model = nn.Sequential(*layers[:-1])
    loss = {
        "cross_entropy": functional.cross_entropy,
        "euclidean": lambda z, y: 5 * functional.mse_loss(z, functional.one_hot(y, 10).float()),
        "hinge": lambda z, y: 10 * functional.multi_margin_loss(z, y, margin=0.5),
    }[config.loss.name]
    settings = config.optimizer
    optimizer = torch.optim.SGD(model.parameters(), settings.learning_rate, settings.momentum)
    if settings.name == "adam":
        optimizer = torch.optim.Adam(model.parameters(), settings.learning_rate, fused=True)
    x, x_test = torch.from_numpy(data.x), torch.from_numpy(data.x_test)
    y = torch.from_numpy(data.y).long()

    def batch_loss(inputs: Any, labels: Any) -> Any:
        return loss(model(inputs), labels)

    if compiled:
        torch.compiler.reset()
        batch_loss = torch.compile(batch_loss, dynamic=False)

    def epoch() -> float:
        for rows in torch.randperm(len(x)).split(config.train.batch_size):
            optimizer.zero_grad()
            batch_loss(x.index_select(0, rows), y[rows]).backward()
            optimizer.step()
        with torch.no_grad():
            return float((model(x_test).argmax(1).numpy() == data.y_test).mean())

    return timed(epoch)


def scikit_learn(config: Config, data: Data) -> Epoch:
    from sklearn.neural_network import MLPClassifier

    settings = config.optimizer
    model = MLPClassifier(
        config.model.hidden,
        solver=settings.name,
        alpha=0,
        batch_size=config.train.batch_size,
        learning_rate_init=settings.learning_rate,
        momentum=settings.momentum,
        nesterovs_momentum=False,
        random_state=0,
    )
    return timed(
        lambda: model.partial_fit(data.x, data.y, classes=range(10)).score(data.x_test, data.y_test)
    )


def jax_loop(configs: list[Config], data: Data) -> Epoch:
    """One model in a `lax.scan`, or several under `vmap`, each choosing its own functions."""
    import jax
    import jax.numpy as jnp

    activations = {"relu": jax.nn.relu, "sigmoid": jax.nn.sigmoid, "gelu": jax.nn.gelu}
    losses = {
        "cross_entropy": lambda z, t: -(t * jax.nn.log_softmax(z)).sum(1),
        "euclidean": lambda z, t: 0.5 * ((z - t) ** 2).sum(1),
        "hinge": lambda z, t: ((1 - t) * jax.nn.relu(0.5 - (t * z).sum(1)[:, None] + z)).sum(1),
    }
    first = configs[0]
    settings, batch = first.optimizer, first.train.batch_size

    def chosen(table: dict[str, Any], name: str, index: Any, *arguments: Any) -> Any:
        if len(configs) == 1:
            return table[name](*arguments)
        return jax.lax.switch(index, [*table.values()], *arguments)

    def scores(weights: Any, kind: Any, x: Any) -> Any:
        for kernel, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            x = chosen(activations, first.model.activation, kind[0], x @ kernel + bias)
        return x @ weights[-2] + weights[-1]

    def loss(weights: Any, kind: Any, x: Any, y: Any) -> Any:
        z = scores(weights, kind, x)
        return chosen(losses, first.loss.name, kind[1], z, jax.nn.one_hot(y, 10)).mean()

    def one_model(state: Any, kind: Any, order: Any, x: Any, y: Any, x_test: Any) -> Any:
        def step(state: Any, rows: Any) -> Any:
            weights, means, squares, count = state
            value, steps = jax.value_and_grad(loss)(weights, kind, x[rows], y[rows])
            count += 1
            if settings.name == "adam":
                means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, steps)
                squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, steps)
                scale = jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
                steps = jax.tree.map(lambda m, v: scale * m / (jnp.sqrt(v) + 1e-7), means, squares)
            elif settings.momentum:
                steps = means = jax.tree.map(lambda m, g: settings.momentum * m + g, means, steps)
            weights = jax.tree.map(lambda w, s: w - settings.learning_rate * s, weights, steps)
            return (weights, means, squares, count), value

        whole = len(order) // batch * batch
        state, values = jax.lax.scan(step, state, order[:whole].reshape(-1, batch))
        state = step(state, order[whole:])[0] if whole < len(order) else state
        return state, values.mean(), scores(state[0], kind, x_test).argmax(1)

    def start(config: Config) -> Any:
        weights = data.weights(config)
        zeros = [*map(np.zeros_like, weights)]
        kind = [[*activations].index(config.model.activation), [*losses].index(config.loss.name)]
        return (weights, zeros, zeros, np.float32(0)), np.array(kind)

    state, kinds = start(first)
    if len(configs) > 1:
        state, kinds = jax.tree.map(lambda *parts: np.stack(parts), *map(start, configs))
        one_model = jax.vmap(one_model, (0, 0, None, None, None, None))
    compiled, arrays = jax.jit(one_model), jax.device_put((data.x, data.y, data.x_test))

    def epoch() -> Any:
        nonlocal state
        state, _, predictions = compiled(state, kinds, np.random.permutation(len(data.x)), *arrays)
        return (np.asarray(predictions) == data.y_test).mean(axis=-1)

    return timed(epoch)


ONE_AT_A_TIME: dict[str, Callable[[Config, Data], Epoch]] = {
    "Keras fit": stock_keras,
    "Keras, 100 steps a call": partial(stock_keras, steps_per_execution=100),
    "Keras on JAX": stock_keras,
    "PyTorch eager": pytorch,
    "torch.compile": partial(pytorch, compiled=True),
    "scikit-learn": scikit_learn,
    "JAX scan": lambda config, data: jax_loop([config], data),
}


def serve(peer: str) -> None:
    """A line of configs starts new models. Every line is answered with one epoch's figures."""
    os.environ["KERAS_BACKEND"] = "jax" if peer == "Keras on JAX" else "tensorflow"
    epochs: list[Epoch] = []
    for line in sys.stdin:
        if configs := [*map(Config.model_validate, json.loads(line))]:
            data = Data(configs[0])
            if peer == "JAX vmap":
                epochs = [jax_loop(configs, data)]
            else:
                epochs = [ONE_AT_A_TIME[peer](config, data) for config in configs]
        seconds, accuracies = zip(*(epoch() for epoch in epochs), strict=True)
        print(json.dumps([sum(seconds), float(np.median(np.concatenate(accuracies)))]), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
