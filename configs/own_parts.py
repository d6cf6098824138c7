"""An activation and a loss of your own, for own_parts.yaml. Copy both files, and change them."""

import keras
from keras import ops


def snake(x):
    """x + sin(x)^2, from Ziyin, Hartwig and Ueda (2020). Any function of keras.ops will do."""
    return x + ops.square(ops.sin(x))


class Focal(keras.losses.Loss):
    """-(1 - p)^gamma * log(p), where p is the true class's probability (Lin and others, 2017).

    `call` gets one-hot targets and the model's scores, and returns one loss per row.
    """

    def __init__(self, gamma=2.0):
        super().__init__()
        self.gamma = gamma

    def call(self, targets, scores):
        log_p = ops.sum(targets * ops.log_softmax(scores), axis=-1)
        return -ops.power(1 - ops.exp(log_p), self.gamma) * log_p
