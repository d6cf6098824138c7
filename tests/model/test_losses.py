import numpy as np
import pytest

from kerasmlp import build_model
from kerasmlp.backend import keras, tf
from kerasmlp.losses import EuclideanLoss, HingeLoss, SoftmaxCrossEntropyLoss

LOSSES = [EuclideanLoss(2.0), SoftmaxCrossEntropyLoss(0.1), HingeLoss(0.7)]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: type(loss).__name__)
SCORES = np.random.default_rng(0).normal(size=(6, 4)).astype("float32")
LABELS = np.array([0, 3, 1, 2, 3, 0])


@pytest.mark.parametrize(
    ("loss", "scores", "labels", "expected"),
    [
        (SoftmaxCrossEntropyLoss(), [[0.2, 0.1, -0.1]], [0], 0.9729),
        (
            SoftmaxCrossEntropyLoss(),
            [[0.1, 0.2, 0.9], [1.1, 0.1, 0.2], [0.2, 2.1, 0.1]],
            [2, 0, 1],
            0.4966,
        ),
        (
            SoftmaxCrossEntropyLoss(),
            [[0.8, 0.2, 0.3], [0.2, 0.3, 0.5], [0.2, 0.2, 0.5]],
            [2, 0, 1],
            1.2389,
        ),
        (EuclideanLoss(), [[0.2, 0.1, -0.1]], [0], 0.5 * (0.64 + 0.01 + 0.01)),
        (HingeLoss(), [[0.2, 0.1, -0.1, -2]], [0], 0.4 + 0.2),
    ],
)
def test_known_values(loss, scores, labels, expected):
    assert float(loss(np.array(labels), np.array(scores))) == pytest.approx(expected, abs=1e-4)


def test_label_smoothing_equals_that_of_keras():
    stock = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1)
    assert float(LOSSES[1](LABELS, SCORES)) == pytest.approx(
        float(stock(np.eye(4)[LABELS], SCORES))
    )


@every_loss
def test_labels_may_be_flat_a_column_or_one_hot(loss):
    forms = [LABELS, LABELS[:, None], np.eye(4)[LABELS], LABELS.astype("uint8")]
    assert len({float(loss(labels, SCORES)) for labels in forms}) == 1


@every_loss
def test_sample_weights_scale_each_row(loss):
    weights = np.arange(6.0)
    rows = [float(loss(LABELS[i : i + 1], SCORES[i : i + 1])) for i in range(6)]
    assert float(loss(LABELS, SCORES, weights)) == pytest.approx(np.mean(weights * rows))


@every_loss
def test_gradient_equals_the_numerical_one(loss):
    loss = type(loss).from_config(loss.get_config() | {"dtype": "float64"})
    scores = tf.Variable(SCORES.astype("float64"))
    with tf.GradientTape() as tape:
        value = loss(LABELS, scores)
    nudges = 1e-6 * np.eye(SCORES.size).reshape(-1, *SCORES.shape)
    numerical = [(loss(LABELS, scores + d) - loss(LABELS, scores - d)) / 2e-6 for d in nudges]
    np.testing.assert_allclose(tape.gradient(value, scores).numpy().ravel(), numerical, atol=1e-6)


@every_loss
def test_extreme_scores_stay_finite(loss):
    scores = tf.Variable([[1e15, -1e15, 0], [-1e4, 1e4, 1e4]])
    with tf.GradientTape() as tape:
        value = loss(np.array([1, 0]), scores)
    assert np.isfinite(value) and np.isfinite(tape.gradient(value, scores)).all()


@every_loss
def test_a_label_that_is_no_class_gives_nan_or_an_error(loss):
    assert np.isnan(loss(np.array([4]), SCORES[:1]))
    with pytest.raises(ValueError, match="one-hot rows of 4 classes"):
        loss(np.eye(3)[[0]], SCORES[:1])


@every_loss
def test_trains_a_plain_model_and_survives_saving(loss):
    model = build_model(4, 4, hidden=[8])
    model.compile("adam", loss)
    history = model.fit(SCORES, LABELS, epochs=5, verbose=0).history["loss"]
    assert history[-1] < history[0]
    model.save("model.keras")
    assert keras.saving.load_model("model.keras").loss.get_config() == loss.get_config()
