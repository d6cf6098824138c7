"""An MLP as a TF1 graph: placeholders, variable scopes, a loss, a training op and summaries.

Like its layers, the losses and update rules are written independently of kerasmlp's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kerasmlp.config.schema import Config, Loss, Model, Optimizer
from legacy_graph.layers import ACTIVATIONS, Tensor, batch_norm, dense, dropout, tf


def network(
    model: Model, x: Tensor, classes: int, keep_prob: Tensor, is_training: Tensor
) -> tuple[list[Tensor], list[Tensor]]:
    """Each layer's outputs, of which the last are the scores, and each dropout's noise."""
    outputs, noises = [], []
    for depth, units in enumerate(model.hidden, start=1):
        with tf.variable_scope(f"hide{depth}_scope"):
            x = dense(x, units, model)
            if model.normalization == "batch":
                x = batch_norm(x, is_training)
            x = ACTIVATIONS[model.activation](x)
            outputs.append(x)
            if model.dropout:
                noises.append(tf.random_uniform(tf.shape(x)))
                x = dropout(x, keep_prob, noises[-1])
    with tf.variable_scope(f"hide{len(outputs) + 1}_scope"):
        outputs.append(ACTIVATIONS[model.output_activation](dense(x, classes, model)))
    return outputs, noises


def row_losses(loss: Loss, targets: Tensor, scores: Tensor) -> Tensor:
    if loss.name == "euclidean":
        return loss.scale * tf.reduce_sum(tf.squared_difference(scores, targets), axis=1)
    if loss.name == "hinge":
        true_score = tf.reduce_sum(targets * scores, axis=1, keepdims=True)
        return tf.reduce_sum((1 - targets) * tf.nn.relu(loss.margin - true_score + scores), axis=1)
    if loss.name == "cross_entropy":
        if share := loss.label_smoothing:
            targets = (1 - share) * targets + share / int(scores.shape[1])
        return tf.nn.softmax_cross_entropy_with_logits_v2(labels=targets, logits=scores)
    raise ValueError(f"The graph has no loss {loss.name}.")


def learning_rate(optimizer: Optimizer, global_step: Tensor, total_steps: int) -> Tensor:
    if optimizer.schedule == "constant":
        return tf.constant(optimizer.learning_rate)
    step = tf.cast(global_step, tf.float64)
    if optimizer.schedule == "cosine":
        share = 0.5 * (1 + tf.cos(math.pi * step / total_steps))
    else:
        progress = (step + 0.5) / total_steps
        share = tf.minimum(8 * progress, 8 / 7 * (1 - progress))
    return tf.cast(optimizer.learning_rate * share, tf.float32)


def make_optimizer(optimizer: Optimizer, rate: Tensor) -> Any:
    if optimizer.name in ("adam", "adamw"):
        # TF1's own epsilon is 1e-8, and Keras's 1e-7.
        return tf.train.AdamOptimizer(rate, epsilon=1e-7)
    if optimizer.name != "sgd":
        raise ValueError(f"The graph has no optimizer {optimizer.name}.")
    if optimizer.momentum:
        return tf.train.MomentumOptimizer(rate, optimizer.momentum, use_nesterov=optimizer.nesterov)
    return tf.train.GradientDescentOptimizer(rate)


@dataclass
class Graph:
    input_x: Tensor
    input_y: Tensor
    keep_prob: Tensor
    is_training: Tensor
    outputs: list[Tensor]  # of each layer; the last is the scores
    noises: list[Tensor]
    row_losses: Tensor
    loss: Tensor
    predictions: Tensor
    rate: Tensor
    global_step: Tensor
    variables: list[Tensor]  # the network's own, moving averages included
    gradients: dict[str, Tensor]  # by their variables' names
    optimizer: Any
    train_op: Any
    summaries: Tensor


def build_graph(
    config: Config, widths: Sequence[int], total_steps: int, class_weights: Any = None
) -> Graph:
    """Add the network with `widths` = (inputs, *hidden, classes) to the default graph."""
    input_x = tf.placeholder(tf.float32, [None, widths[0]], name="input_x")
    input_y = tf.placeholder(tf.float32, [None, widths[-1]], name="input_y")
    # Unless a training step feeds them, the graph predicts.
    keep_prob = tf.placeholder_with_default(1.0, [], name="keep_prob")
    is_training = tf.placeholder_with_default(False, [], name="is_training")

    outputs, noises = network(config.model, input_x, widths[-1], keep_prob, is_training)
    variables = tf.global_variables()
    scores = outputs[-1]

    with tf.name_scope("loss_op"):
        losses = weighted = row_losses(config.loss, input_y, scores)
        if config.loss.class_weight:
            weighted = losses * tf.reduce_sum(input_y * class_weights, axis=1)
        loss = tf.reduce_mean(weighted)

    with tf.name_scope("accuracy_op"):
        predictions = tf.argmax(scores, axis=1)
        is_right = tf.equal(predictions, tf.argmax(input_y, axis=1))
        accuracy = tf.reduce_mean(tf.cast(is_right, tf.float32))

    global_step = tf.train.get_or_create_global_step()
    weights = tf.trainable_variables()
    with tf.name_scope("training_op"):
        rate = learning_rate(config.optimizer, global_step, total_steps)
        optimizer = make_optimizer(config.optimizer, rate)
        gradients = tf.gradients(loss, weights)
        # Without this, batch normalisation trains well and then predicts with mean 0, variance 1.
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            train_op = _update(config.optimizer, optimizer, rate, weights, gradients, global_step)

    tf.summary.scalar("loss", loss)
    tf.summary.scalar("error_rate", 1 - accuracy)
    return Graph(
        input_x=input_x,
        input_y=input_y,
        keep_prob=keep_prob,
        is_training=is_training,
        outputs=outputs,
        noises=noises,
        row_losses=losses,
        loss=loss,
        predictions=predictions,
        rate=rate,
        global_step=global_step,
        variables=variables,
        gradients={w.op.name: gradient for w, gradient in zip(weights, gradients, strict=True)},
        optimizer=optimizer,
        train_op=train_op,
        summaries=tf.summary.merge_all(),
    )


def _update(
    settings: Optimizer,
    optimizer: Any,
    rate: Tensor,
    variables: list[Tensor],
    gradients: list[Tensor],
    global_step: Tensor,
) -> Any:
    decay, first = settings.weight_decay, gradients
    if decay and settings.name == "adamw":
        with tf.control_dependencies(gradients):
            first = [tf.assign_sub(w, rate * decay * w, name="decay").op for w in variables]
    elif decay:
        first = gradients = [g + decay * w for g, w in zip(gradients, variables, strict=True)]
    # A graph runs in any order that its edges allow, so no weight may move before this.
    with tf.control_dependencies(first):
        return optimizer.apply_gradients(zip(gradients, variables, strict=True), global_step)
