"""The layers of the TF1 graph. Each makes its variables in the current variable scope.

They are written independently of kerasmlp's, on purpose: `legacy_graph.compare` checks each side
against the other.
"""

import math
from collections.abc import Callable
from typing import Any

from kerasmlp.backend import tf as tf2
from kerasmlp.config.schema import Model

tf = tf2.compat.v1
Tensor = Any

# The defaults of tf.layers.batch_normalization, which Keras has kept.
NORM_MOMENTUM = 0.99
NORM_EPSILON = 1e-3


def gelu(u: Tensor) -> Tensor:
    return 0.5 * u * (1 + tf.tanh(math.sqrt(2 / math.pi) * (u + 0.044715 * u * u * u)))


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": tf.nn.relu,
    "sigmoid": tf.sigmoid,
    "tanh": tf.tanh,
    "gelu": gelu,
    "softmax": tf.nn.softmax,
    "linear": tf.identity,
    "elu": tf.nn.elu,
    "selu": tf.nn.selu,
    "silu": lambda u: u * tf.sigmoid(u),
    "softplus": tf.nn.softplus,
    "leaky_relu": lambda u: tf.nn.leaky_relu(u, alpha=0.2),
}


def initializer(model: Model, fan_in: int, fan_out: int) -> Any:
    match model.init:
        case "he":
            return tf.random_normal_initializer(stddev=math.sqrt(2 / fan_in))
        case "normal":
            return tf.random_normal_initializer(stddev=model.std)
        case "glorot":
            limit = math.sqrt(6 / (fan_in + fan_out))
        case "torch":
            limit = 1 / math.sqrt(fan_in)
    return tf.random_uniform_initializer(-limit, limit)


def dense(inputs: Tensor, units: int, model: Model) -> Tensor:
    fan_in = int(inputs.shape[1])
    draw = initializer(model, fan_in, units)
    weights = tf.get_variable("weights", [fan_in, units], initializer=draw)
    if not (model.random_biases or model.init == "torch"):
        draw = tf.zeros_initializer()
    biases = tf.get_variable("biases", [units], initializer=draw)
    return tf.nn.bias_add(tf.matmul(inputs, weights), biases)


def batch_norm(inputs: Tensor, is_training: Tensor) -> Tensor:
    """By the batch's own mean and variance in training, and else by their moving averages."""
    shape, zeros, ones = inputs.shape[1:], tf.zeros_initializer(), tf.ones_initializer()
    gamma = tf.get_variable("gamma", shape, initializer=ones)
    beta = tf.get_variable("beta", shape, initializer=zeros)
    moving_mean = tf.get_variable("moving_mean", shape, initializer=zeros, trainable=False)
    moving_variance = tf.get_variable("moving_variance", shape, initializer=ones, trainable=False)

    mean, variance = tf.nn.moments(inputs, axes=[0])
    for average, value in ((moving_mean, mean), (moving_variance, variance)):
        # No loss depends on this, so it runs only if the training op is made to wait for it.
        update = tf.assign_sub(average, (1 - NORM_MOMENTUM) * (average - value))
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, update.op)

    mean = tf.where_v2(is_training, mean, moving_mean)
    variance = tf.where_v2(is_training, variance, moving_variance)
    return tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, NORM_EPSILON)


def dropout(inputs: Tensor, keep_prob: Tensor, noise: Tensor) -> Tensor:
    """TF1's tf.nn.dropout, with its uniform `noise` outside, so that a check can feed it."""
    return inputs / keep_prob * tf.floor(keep_prob + noise)
