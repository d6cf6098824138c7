"""Train the members of one stack, from their start or from a snapshot."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kerasmlp.backend import keras, tf
from kerasmlp.model.factory import model_for
from kerasmlp.model.weights import write_weights
from kerasmlp.progress import Listener
from kerasmlp.stacking.feed import Feed, Member
from kerasmlp.stacking.outcomes import Evaluation
from kerasmlp.stacking.pool import stack_of
from kerasmlp.stacking.stack import Stack
from kerasmlp.training.callbacks import Record
from kerasmlp.training.tracker import HISTOGRAMS_PER_RUN, RunState, Snapshot, Tracker, Watcher
from kerasmlp.training.user_callbacks import UserCallbacks, need_every_step

# Scoring the training rows is quick below this. Above, it gets a twentieth of the training's work.
QUICK_SCORING_FLOPS = 1e11
FEWEST_ROWS_SCORED = 2000


@dataclass
class Trained:
    """One run after training. The model holds the weights that were kept."""

    member: Member
    model: keras.Model
    state: RunState
    evaluations: dict[str, Evaluation]  # by split


def fit_stack(
    members: Sequence[Member],
    *,
    listener: Listener | None = None,
    watchers: Sequence[Watcher | None] = (),
    start: Snapshot | None = None,
    before_block: Callable[[Callable[[], Snapshot]], None] | None = None,
    user_callbacks: Sequence[keras.callbacks.Callback] = (),
    scope: object = None,
) -> list[Trained]:
    """`before_block` gets a function that takes a snapshot, and may raise to stop the training.

    Calls that pass one `scope` object belong to one experiment, and share more compiled code.
    """
    listener = listener or Listener()
    models = [model_for(*member) for member in members]
    histograms = HISTOGRAMS_PER_RUN if len(members) == 1 else HISTOGRAMS_PER_RUN // 4
    trackers = [
        Tracker(member.config, watcher, listener, histograms=histograms)
        for member, watcher in zip(members, watchers or [None] * len(members), strict=True)
    ]
    with stack_of(models, Feed(members), not user_callbacks, scope or object()) as stack:
        if start:
            _restore(stack, trackers, start)
        record = Record(trackers, listener)
        callbacks = [record]
        if before_block:

            def hook(batch: int, logs: Any) -> None:
                before_block(lambda: _snapshot(stack, trackers))

            callbacks.append(keras.callbacks.LambdaCallback(on_train_batch_begin=hook))
        if user_callbacks:
            if need_every_step(user_callbacks):
                stack.limit_blocks(1)
            callbacks.append(UserCallbacks(user_callbacks, trackers[0], models[0]))
            models = [model_for(*members[0])]  # theirs is compiled, and would be saved so
        listener.advanced(len(members) * stack.step / stack.total_steps)
        _fit(stack, max(len(tracker.state.history) for tracker in trackers), callbacks)
        listener.advanced(len(members) * (1 - stack.step / stack.total_steps))

        read = stack.network.weight_reader()
        weights = [tracker.best_weights or read(index) for index, tracker in enumerate(trackers)]
        evaluations = record.evaluations
        if stack.network.plain_layers(0) or any(tracker.best_weights for tracker in trackers):
            stack.network.set_member_weights(weights)
            evaluations = {}
        evaluations["train"] = stack.evaluate_split("train", _rows_to_score(stack))
        for split in members[0].dataset.rows.keys() - evaluations.keys():
            evaluations[split] = stack.evaluate_split(split)

    trained = []
    for index, (member, model, tracker) in enumerate(zip(members, models, trackers, strict=True)):
        write_weights(model, weights[index])
        own = {split: evaluations[split][index] for split in member.dataset.rows}
        tracker.state.diverged |= not own["train"].is_finite
        trained.append(Trained(member, model, tracker.state, own))
    return trained


def _fit(stack: Stack, first_epoch: int, callbacks: list[keras.callbacks.Callback]) -> None:
    # These debugging switches would cut a run short without its record saying so.
    keras.config.set_max_epochs(None)
    keras.config.set_max_steps_per_epoch(None)
    epochs = stack.total_steps // stack.feed.epoch_steps
    blocks = tf.data.Dataset.range(first_epoch * stack.epoch_blocks, epochs * stack.epoch_blocks)
    # The autotuner's thread takes ever longer naps, and the end of `fit` can wait out the last.
    options = tf.data.Options()
    options.autotune.enabled = False
    stack.fit(
        blocks.with_options(options),
        initial_epoch=first_epoch,
        epochs=epochs,
        steps_per_epoch=stack.epoch_blocks,
        callbacks=callbacks,
        shuffle=False,
        verbose=0,
    )


def _rows_to_score(stack: Stack) -> int:
    weights = sum(math.prod(variable.shape) for variable in stack.network.weights)
    row_flops = 2 * weights / len(stack.feed.members)
    # A training step costs three forward passes.
    affordable = 3 * stack.step * stack.feed.batch_size / 20
    return int(max(FEWEST_ROWS_SCORED, QUICK_SCORING_FLOPS / row_flops, affordable))


def _snapshot(stack: Stack, trackers: Sequence[Tracker]) -> Snapshot:
    return Snapshot(
        step=stack.step,
        states=[tracker.state for tracker in trackers],
        weights=list(map(stack.network.weight_reader(), range(len(trackers)))),
        best_weights=[tracker.best_weights for tracker in trackers],
        optimizer=stack.optimizer_state(),
    )


def _restore(stack: Stack, trackers: Sequence[Tracker], snapshot: Snapshot) -> None:
    stack.step = snapshot.step
    stack.network.set_member_weights(snapshot.weights)
    stack.set_optimizer_state(snapshot.optimizer)
    for tracker, state, best in zip(trackers, snapshot.states, snapshot.best_weights, strict=True):
        tracker.state, tracker.best_weights = state, best
