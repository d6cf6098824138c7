"""Random numbers inside the compiled step, as a pure function of a key.

A stacked, resumed or lone run therefore draws the same ones. They come from hashing a counter,
which XLA fuses into the operation that uses them.
"""

import math
from collections.abc import Sequence

from kerasmlp.backend import tf

_GOLDEN = 0x9E3779B9


def _mix(bits: tf.Tensor) -> tf.Tensor:
    # MurmurHash3's finaliser: each input bit flips each output bit half of the time.
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, shift)) * factor
    return bits


def derive(key: tf.Tensor, index: tf.Tensor | int) -> tf.Tensor:
    """A new key for each index, such as a step or a layer."""
    return _mix(key + _mix(tf.cast(index, tf.uint32) + _GOLDEN))


def uniform(key: tf.Tensor, shape: Sequence[int]) -> tf.Tensor:
    """Values in [0, 1), of the shape (*key.shape, *shape)."""
    key = tf.reshape(key, (*key.shape, *[1] * len(shape)))
    counter = tf.cast(tf.reshape(tf.range(math.prod(shape)), shape), tf.uint32)
    bits = tf.bitwise.right_shift(_mix(counter * _GOLDEN + key), 8)
    return tf.cast(tf.cast(bits, tf.int32), tf.float32) / 2**24
