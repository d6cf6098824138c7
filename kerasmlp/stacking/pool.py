"""Idle stacks, kept so that the next members of the same design need no compilation."""

import math
import threading
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from kerasmlp.backend import keras
from kerasmlp.stacking.feed import Feed
from kerasmlp.stacking.stack import Stack

MOST_WEIGHTS = 2_000_000  # past this, memory counts for more than a second of compilation
# Numbers that a stack holds in variables.
_FREE = {
    "model": {"dropout", "init", "std", "random_biases", "frequency"},
    "loss": {"class_weight"},
    "optimizer": {"learning_rate", "momentum", "weight_decay", "schedule"},
}

_idle: deque[tuple[Hashable, Stack]] = deque(maxlen=8)
_lock = threading.Lock()


@contextmanager
def stack_of(
    models: Sequence[keras.Model], feed: Feed, joins_weights: bool, scope: object
) -> Iterator[Stack]:
    """A user's function is compiled with the globals that it reads, which may change between two
    experiments. So stacks that hold one are reused only within one `scope`."""
    has_own_code = any(member.config.needs_code for member in feed.members)
    design = (_design(models, feed), joins_weights, scope if has_own_code else None)
    with _lock:
        entry = next((entry for entry in _idle if entry[0] == design), None)
        if entry:
            _idle.remove(entry)
    if entry:
        stack = entry[1]
        stack.load(models, feed)
    else:
        stack = Stack(models, feed, joins_weights)
    yield stack
    weights = sum(math.prod(variable.shape) for variable in stack.trainable_weights)
    # Layers that run member by member belong to these very models.
    if weights <= MOST_WEIGHTS and not stack.network.plain_layers(0):
        del stack.feed
        with _lock:
            _idle.append((design, stack))


def _design(models: Sequence[keras.Model], feed: Feed) -> Hashable:
    """Equal for stacks whose compiled code is the same."""
    configs = [member.config for member in feed.members]
    settings = [c.model_dump_json(include=set(_FREE), exclude=_FREE) for c in configs]
    layers = max((model.layers for model in models), key=len)
    shapes = [(layer.name, *(tuple(v.shape) for v in layer.weights)) for layer in layers]
    scaling = feed.members[0].dataset.recipe.scaling
    terms = (
        any(config.optimizer.momentum for config in configs),
        any(config.optimizer.weight_decay for config in configs),
        isinstance(scaling.factor, list),
    )
    return (*settings, *shapes, terms, feed.layout, len(feed.lanes))
