import numpy as np
import pytest

from kerasmlp import InputError, build_model
from kerasmlp.backend import keras
from kerasmlp.config.parts import ACTIVATIONS
from kerasmlp.config.schema import Model
from kerasmlp.model.initializers import initial_weights

X = np.random.default_rng(0).normal(size=(5, 3)).astype("float32") * 2


@pytest.mark.parametrize("activation", [name for name in ACTIVATIONS if name != "threshold"])
def test_every_activation_survives_saving_in_stock_layers(activation):
    model = build_model(3, 2, hidden=[4], activation=activation, dropout=0.1)
    model.save("model.keras")
    loaded = keras.saving.load_model("model.keras")
    assert all(type(layer).__module__.startswith("keras.") for layer in loaded.layers)
    np.testing.assert_array_equal(loaded(X), model(X))


def test_gelu_is_the_tanh_form():
    model = build_model(3, 3, hidden=[], output_activation="gelu")
    model.set_weights([np.eye(3), np.zeros(3)])
    expected = 0.5 * X * (1 + np.tanh(np.sqrt(2 / np.pi) * (X + 0.044715 * X**3)))
    np.testing.assert_allclose(model(X), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("init", "std", "largest"),
    [("he", (2 / 400) ** 0.5, None), ("normal", 0.01, None),
     ("glorot", (2 / 800) ** 0.5, (6 / 800) ** 0.5), ("torch", (1 / 1200) ** 0.5, 1 / 20)],
)  # fmt: skip
def test_initialisers_follow_their_formulas(init, std, largest):
    first, bias, second, _ = initial_weights(Model(init=init), (400, 400, 400), seed=0)
    assert first.std() == pytest.approx(std, rel=0.01)
    assert abs(first).max() <= largest if largest else abs(first).max() > 3.5 * std
    assert bias.any() == (init == "torch")
    assert not np.array_equal(first, second)


def test_a_wrong_argument_is_named():
    with pytest.raises(InputError, match=r"Did you mean 'model\.activation'"):
        build_model(activaton="relu")
