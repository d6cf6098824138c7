"""The factory's models as one network with a members axis."""

from collections.abc import Callable, Sequence
from typing import Any

from kerasmlp.backend import keras, tf
from kerasmlp.model.weights import Weights, read_weights
from kerasmlp.stacking.layers import EachMember, lift


class LiftedNetwork(keras.Layer):
    """Lifts the models layer by layer, and joins the lifted layers as the plain ones are joined."""

    def __init__(self, models: Sequence[keras.Model], lanes: int, joins_weights: bool) -> None:
        super().__init__(name="network", dtype="float32")
        self.member_count = len(models)
        # The models differ in their dropout layers at most, so the longest has every layer.
        first, *others = max((model.layers for model in models), key=len)
        self.lifted = [lift(_named(models, layer.name), lanes, joins_weights) for layer in others]
        maker = {id(layer.output): layer.name for layer in (first, *others)}
        sources = {
            layer.name: keras.tree.map_structure(lambda x: maker[id(x)], layer.input)
            for layer in others
        }
        self.source_of = sources.get
        self.built = True

    def call(self, inputs: tf.Tensor, key: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        """Every layer's output by its name, and the last one's as `scores`."""
        outputs = {"inputs": inputs}
        for layer in self.lifted:
            x = keras.tree.map_structure(outputs.get, self.source_of(layer.name))
            outputs[layer.name] = layer(x, key=key)
        return outputs | {"scores": outputs[self.lifted[-1].name]}

    def load(self, models: Sequence[keras.Model]) -> None:
        for layer in self.lifted:
            layer.load(_named(models, layer.name))
        self.set_member_weights([read_weights(model) for model in models])

    def weight_reader(self) -> Callable[[int], Weights]:
        """For many members, this is quicker than `member_weights`. Use it before the next step."""
        readers = [layer.weight_reader() for layer in self.lifted]
        return lambda member: {k: w for read in readers for k, w in read(member).items()}

    def member_weights(self, member: int) -> Weights:
        return self.weight_reader()(member)

    def set_member_weights(self, weights: Sequence[Weights]) -> None:
        for layer in self.lifted:
            layer.set_member_weights(weights)

    def plain_layers(self, member: int) -> list[Any]:
        """The layers that run member by member."""
        return [layer.members[member] for layer in self.lifted if isinstance(layer, EachMember)]

    def joined_variables(self) -> list[keras.Variable]:
        joined = (layer for layer in self.lifted if not isinstance(layer, EachMember))
        return [variable for layer in joined for variable in layer.trainable_weights]

    def sees_batches(self) -> bool:
        """Whether a layer might look across the rows of a batch, as batch normalisation does."""
        return any(
            type(layer) not in (keras.layers.Dense, keras.layers.EinsumDense)
            for layer in self.plain_layers(0)
        )

    def member_penalties(self) -> tf.Tensor:
        """What regularisers and `add_loss` add to each member's loss."""
        return tf.stack(
            [
                sum((loss for layer in self.plain_layers(m) for loss in layer.losses), 0.0)
                for m in range(self.member_count)
            ]
        )

    def are_finite(self) -> tf.Tensor:
        """Per member: whether all its trainable weights are finite."""
        checks = [tf.reduce_all(tf.math.is_finite(v), axis=(1, 2)) for v in self.joined_variables()]
        plain = [
            [
                tf.reduce_all(tf.math.is_finite(v))
                for layer in self.plain_layers(m)
                for v in layer.trainable_weights
            ]
            for m in range(self.member_count)
        ]
        checks.append(tf.stack([tf.reduce_all([True, *own]) for own in plain]))
        return tf.reduce_all(checks, axis=0)


def _named(models: Sequence[keras.Model], name: str) -> list[Any]:
    return [next((layer for layer in m.layers if layer.name == name), None) for m in models]
