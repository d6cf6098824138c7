"""The members' losses as one Keras loss."""

from collections.abc import Sequence

from kerasmlp.backend import keras, tf
from kerasmlp.config.schema import Config
from kerasmlp.model.objective import build_loss
from kerasmlp.stacking.layers import by_member


class MemberLosses(keras.losses.Loss):
    """From one-hot targets and scores, each (members, rows, classes), to (members, rows)."""

    def __init__(self, configs: Sequence[Config]) -> None:
        super().__init__(reduction=None, dtype="float32")
        built: dict[str, keras.losses.Loss] = {}
        self.members = []
        for config in configs:
            key = config.loss.model_dump_json(exclude={"class_weight"})
            key += config.model.output_activation
            if key not in built:
                built[key] = build_loss(config)
            self.members.append(built[key])

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return by_member(lambda loss, *rows: loss.call(*rows), self.members, y_true, y_pred)
