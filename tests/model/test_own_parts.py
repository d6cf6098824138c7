import functools
from pathlib import Path

import numpy as np
import pytest

import kerasmlp
from kerasmlp import InputError
from kerasmlp.backend import keras
from kerasmlp.config import parts
from kerasmlp.config.settings import validate
from kerasmlp.model.objective import build_loss
from tests.experiment.test_resume import interrupt
from tests.helpers import weights_of, write

MINE = """\
import keras, numpy, tensorflow as tf
from keras import ops

def tanh(x):
    return ops.sin(x)

def same_as_tanh(x):
    return 2 * ops.sigmoid(2 * x) - 1

class Entropy(keras.losses.Loss):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor
    def call(self, targets, scores):
        return -self.factor * ops.sum(targets * ops.log_softmax(scores), axis=-1)

class Plain(keras.optimizers.Optimizer):
    def update_step(self, gradient, variable, learning_rate):
        self.assign_sub(variable, learning_rate * gradient)

def convolutional(shape, classes):
    return keras.Sequential([
        keras.Input(shape), keras.layers.Reshape((*shape, 1)),
        keras.layers.Conv2D(2, 7, strides=7, kernel_regularizer="l2"),
        keras.layers.BatchNormalization(), keras.layers.Flatten(), keras.layers.Dropout(0.2),
        keras.layers.Dense(classes)])

def raises(x):
    return x / undefined
def summed(x):
    return ops.sum(x, axis=-1)
def centred(x):
    return x - ops.mean(x, axis=0)
def in_numpy(x):
    return tf.numpy_function(numpy.tanh, [x], tf.float32) + x
def pooled(targets, scores):
    return ops.mean(targets * scores)
def too_few(shape, classes):
    return keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(3)])
def softmaxed(shape, classes):
    return keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(classes, "softmax")])
"""


@pytest.fixture(autouse=True)
def mine():
    return write(Path("mine.py"), MINE)


def train(settings, **options):
    return kerasmlp.train(settings, verbose=False, **options).runs


def test_own_parts_stack_with_built_in_ones_and_train_alike(small):
    own = {"name": "own", "model.activation": "mine.py:same_as_tanh"}
    own |= {"loss.name": "mine.py:Entropy", "loss.args.factor": 2, "optimizer.learning_rate": 0.05}
    stock, ours = train(small | {"sweep.variants": [{"name": "stock"}, own]})
    (stepped,) = train(small | {"optimizer.name": "mine.py:Plain", "optimizer.learning_rate": 0.1})
    assert ours.result.stack_size == 2
    for run in (ours, stepped):
        np.testing.assert_allclose(
            run.held_out("test").scores, stock.held_out("test").scores, atol=1e-4
        )


def test_an_own_function_with_a_stock_name_is_not_taken_for_the_stock_one(small, mine):
    (run,) = train(small | {"model.activation": "mine.py:tanh"})
    mine.unlink()
    assert kerasmlp.load(run).evaluate().accuracy == run.result.test_accuracy
    with pytest.raises((TypeError, ValueError), match="own_tanh"):
        weights_of(run)


def test_objects_sweep_under_their_names_and_resume_when_passed_again(small):
    def scaled(by):
        return lambda x: keras.ops.tanh(by * x)

    functions = [scaled(1), scaled(2), functools.partial(keras.ops.leaky_relu, negative_slope=0.3)]
    loss, optimizer = keras.losses.CategoricalFocalCrossentropy(), keras.optimizers.Nadam(0.004)
    settings = small | {"sweep.model.activation": functions}
    settings |= {"loss.name": loss, "optimizer.name": optimizer}
    interrupt(settings)
    with pytest.raises(InputError, match="Pass it again"):
        kerasmlp.resume("out")
    runs = kerasmlp.resume("out", parts=[*functions, loss, optimizer], verbose=False).runs
    assert [run.result.settings["model.activation"] for run in runs] == [
        "<memory>:lambda(by=1)", "<memory>:lambda(by=2)", "<memory>:leaky_relu(negative_slope=0.3)",
    ]  # fmt: skip
    assert runs[0].config.optimizer.learning_rate == 0.004 and not optimizer.built
    assert len({run.result.val_loss for run in runs}) == 3
    assert min(run.result.test_accuracy for run in runs) > 0.5


def test_two_objects_with_one_name_are_refused(small):
    with pytest.raises(InputError, match="both called lambda"):
        train(small | {"sweep.model.activation": [lambda x: x, lambda x: 2 * x]})


def test_a_factory_s_model_trains_repeats_and_resumes_exactly(small, mine):
    settings = {key: value for key, value in small.items() if "model" not in key}
    settings["model.factory"] = "mine.py:convolutional"
    (unbroken,) = train(settings)
    interrupt(settings)
    write(mine, MINE.replace("Dropout(0.2)", "Dropout(0.3)"))
    with pytest.raises(InputError, match="convolutional has changed"):
        kerasmlp.resume("out")
    write(mine, MINE)
    resumed = kerasmlp.resume("out", verbose=False)
    assert all(map(np.array_equal, weights_of(resumed), weights_of(unbroken)))
    assert weights_of(unbroken)[0].shape == (7, 7, 1, 2) and unbroken.result.test_accuracy > 0.3


@pytest.mark.parametrize(
    "settings",
    [
        {"activation": "keras.layers:PReLU", "normalization": "layer"},
        {"activation": "leaky_relu", "activation_args": {"negative_slope": 0.5}},
    ],
)
def test_stock_parts_with_arguments_or_weights_stay_stock(small, settings):
    (run,) = train(small | {f"model.{key}": value for key, value in settings.items()})
    model = keras.saving.load_model(run.folder / "model.keras")
    x = np.load(small["data.source"])["x_test"].astype("float32")
    np.testing.assert_allclose(model(x), run.held_out("test").scores, atol=1e-4)
    assert all(weight.any() for weight in model.get_layer("activation_1").get_weights())


@pytest.mark.parametrize(
    ("key", "name", "message"),
    [
        ("model.activation", "raises", r"mine\.py, line 29: .*NameError"),
        ("model.activation", "summed", r"mine\.py, line 30: .*into \(6,\)"),
        ("model.activation", "centred", r"line 32: .*other rows"),
        ("model.activation", "in_numpy", r"line 34: .*in_numpy does not work"),
        ("model.activation", "centered", "Did you mean 'centred'"),
        ("loss.name", "pooled", r"line 36: .*one loss per row"),
        ("loss.name", "Entropy", r"line 10: .*'factor'"),
        ("optimizer.name", "Entropy", r"line 10: optimizer.name"),
        ("model.factory", "too_few", r"line 38: .*\(6, 10\)"),
        ("model.factory", "softmaxed", r"line 40: .*ends in a softmax"),
    ],
)
def test_a_faulty_part_is_named_with_its_line_before_any_run_starts(digits, key, name, message):
    with pytest.raises(InputError, match=message):
        train({"data.source": digits, key: f"mine.py:{name}"})
    assert not Path("logs").exists()


def test_a_file_that_does_not_import_is_named_with_its_line(small, mine):
    write(mine, "x = 1\ndef f(:\n")
    with pytest.raises(InputError, match=r"mine\.py, line 2: .*SyntaxError"):
        train(small | {"model.activation": "mine.py:f"})


def test_the_lists_of_names_cover_keras():
    def names(module, kind):
        found = {n for n in dir(module) if n[0] != "_" and kind(n)}
        return {parts.bare(n) for n in found - {"get", "serialize", "deserialize"}}

    def missing(theirs, ours):
        return theirs - set(map(parts.bare, ours))

    assert missing(names(keras.activations, str.islower), parts.ACTIVATIONS) == {
        "swish",
        "hardswish",
    }
    # These two are no classification losses of one row.
    assert missing(names(keras.losses, str.islower), parts.LOSSES) == {"circle", "ctc"}
    wrappers = {"optimizer", "optimizermap", "multioptimizer", "lossscaleoptimizer"}
    assert missing(names(keras.optimizers, lambda n: n[0].isupper()), parts.OPTIMIZERS) <= wrappers


@pytest.mark.parametrize("name", parts.LOSSES)
def test_every_named_loss_gives_a_row_less_for_the_right_answer(name):
    loss = build_loss(validate({"loss.name": name}))
    targets = np.eye(3, dtype="float32")
    right, wrong = (np.asarray(loss(targets, scores)) for scores in (targets, 1 - targets))
    assert right < wrong and loss.call(*map(keras.ops.array, (targets, targets))).shape == (3,)


@pytest.mark.parametrize(
    "loss",
    [
        "categorical_crossentropy",
        "kl_divergence",
        keras.losses.SparseCategoricalCrossentropy(),
        keras.losses.categorical_crossentropy,
        "keras.losses:sparse_categorical_crossentropy",
    ],
)
def test_keras_s_losses_on_probabilities_get_probabilities(loss):
    scores, targets = np.array([[0.2, 0.1, -0.1]], "float32"), np.array([[1, 0, 0]], "float32")
    config = validate({"loss.name": loss})
    found = build_loss(config)(targets, scores)
    assert config.link == "softmax"
    assert float(found) == pytest.approx(0.9729, abs=1e-4)


def test_a_function_is_compiled_anew_with_the_values_that_it_reads_now(small):
    sign = [1]

    def flipped(x):
        return sign[0] * keras.ops.tanh(x)

    train(small | {"model.activation": flipped})
    sign[0] = -1
    (run,) = train(small | {"model.activation": flipped})
    assert kerasmlp.load(run).evaluate().accuracy == run.result.test_accuracy > 0.5


def test_averaged_weights_are_the_ones_kept(small):
    settings = {key: value for key, value in small.items() if key != "train.early_stopping"}
    plain, averaged = (
        train(settings | {"optimizer.args.use_ema": ema})[0] for ema in (False, True)
    )
    assert averaged.result.test_loss > plain.result.test_loss + 0.1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.factory": "mine.py:convolutional", "sweep.model.dropout": [0, 0.5]}, "nothing"),
        ({"optimizer.args.loss_scale_factor": 8}, "remove optimizer.args.loss_scale_factor"),
        ({"optimizer.args.use_ema": True, "train.early_stopping": 2}, "averaged weights"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(digits, settings, message):
    with pytest.raises(InputError, match=message):
        train({"data.source": digits} | settings)
