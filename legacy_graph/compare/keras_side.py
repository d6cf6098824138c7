"""kerasmlp's own training code, opened so that single steps can be set up and looked into."""

from typing import Any, NamedTuple

import numpy as np

from kerasmlp.backend import tf
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.model.factory import hidden_outputs, model_for
from kerasmlp.model.weights import Weights
from kerasmlp.stacking import noise
from kerasmlp.stacking.feed import PADDING, Feed, Member
from kerasmlp.stacking.stack import Stack


class State(NamedTuple):
    weights: Weights
    optimizer: list[np.ndarray]


class Look(NamedTuple):
    """One batch in training mode, before the step."""

    outputs: list[np.ndarray]
    loss: float
    gradients: Weights


class KerasSide:
    def __init__(self, config: Config, dataset: Dataset) -> None:
        self.config = config
        self.stack = Stack([model_for(config, dataset)], Feed([Member(config, dataset)]))
        forward_and_back = self.stack.functions.forward_and_back
        self._forward_and_back = tf.function(forward_and_back, jit_compile=True, autograph=False)

    def weights(self) -> Weights:
        return self.stack.network.member_weights(0)

    def slots(self) -> list[Weights]:
        """The optimizer's state: none, the velocities, or Adam's two averages."""
        slots: dict[int, Weights] = {}
        for updater in self.stack.functions.updaters:
            # After the step counter come all the slots of one variable, then those of the next.
            count = (len(updater.state) - 1) // len(updater.variables)
            for index in range(count):
                found = self._by_name(updater.variables, updater.state[1 + index :: count])
                slots.setdefault(index, {}).update(found)
        return list(slots.values())

    def state(self) -> State:
        return State(self.weights(), self.stack.optimizer_state())

    def restore(self, state: State, step: int) -> None:
        self.stack.network.set_member_weights([state.weights])
        self.stack.set_optimizer_state(state.optimizer)
        self.stack.step = step
        for updater in self.stack.functions.updaters:
            updater.state[0].assign(step)

    def next_rows(self) -> np.ndarray:
        epoch, place = divmod(self.stack.step, self.stack.feed.epoch_steps)
        batch = self.stack.feed.batches(epoch)[place, 0]
        return batch[batch != PADDING]

    def kept(self, rows: np.ndarray) -> list[np.ndarray]:
        """For each hidden layer, the outputs that dropout will keep in the next step."""
        model = self.config.model
        if not model.dropout:
            return []
        key = noise.derive(self.stack.feed.data.keys[0], self.stack.step)
        return [
            (noise.uniform(noise.derive(key, depth), (len(rows), units)) >= model.dropout).numpy()
            for depth, units in enumerate(model.hidden, start=1)
        ]

    def look(self, rows: np.ndarray) -> Look:
        stack, before = self.stack, self.weights()
        batch = rows if stack.network.sees_batches() else self._padded(rows)
        found = self._forward_and_back(
            stack.feed.data, tf.constant(batch[None]), tf.constant(stack.step)
        )
        stack.network.set_member_weights([before])  # batch normalisation has moved its averages
        layers = [*hidden_outputs(self.config.model), "scores"]
        gradients: Weights = {}
        for updater, own in zip(stack.functions.updaters, found.gradients, strict=True):
            gradients |= self._by_name(updater.variables, own)
        outputs = [found.outputs[name].numpy()[0, : len(rows)] for name in layers]
        return Look(outputs, float(found.losses[0]), gradients)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        feed = self.stack.feed
        x = feed.layout.inputs(feed.data, tf.constant(rows[None]))
        return self.stack.network(x)["scores"].numpy()[0]

    def train(self, rows: np.ndarray) -> None:
        self.stack.take_steps(self._padded(rows)[None, None])

    def _padded(self, rows: np.ndarray) -> np.ndarray:
        return np.pad(rows, (0, self.stack.feed.batch_size - len(rows)), constant_values=PADDING)

    def _by_name(self, variables: list[Any], values: list[Any]) -> Weights:
        """Values that go with the stack's variables, named and laid out as the plain model's."""
        shapes = {name: weight.shape for name, weight in self.weights().items()}
        found = {}
        for variable, value in zip(variables, values, strict=True):
            name = "/".join(variable.path.replace(".", "/").split("/")[-2:])
            found[name] = value.numpy().T.reshape(shapes[name])
        return found
