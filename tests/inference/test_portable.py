import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import kerasmlp
from kerasmlp import InputError
from kerasmlp.backend import keras, tf
from kerasmlp.data.recipe import Recipe
from kerasmlp.inference import conversion, translation
from kerasmlp.inference.classifier import Classifier
from kerasmlp.inference.portable import onnx_function
from tests.helpers import python, write

layers = keras.layers
X = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32) * 3
# Runs commands in a fresh process, and prints their statuses and whether TensorFlow was imported.
COMMANDS = """
import sys
from kerasmlp.cli import main, shell
statuses = [shell.run(main.build_parser(), command.split()) for command in sys.argv[1:]]
print(statuses, "tensorflow" in sys.modules)
"""


def swirl(x):
    return x * keras.ops.sin(x)


def beyond_onnx(x):
    return tf.math.lgamma(1 + x * x)


def network(activation="tanh", width=4, classes=3):
    return keras.Sequential(
        [keras.Input((width,)), layers.Dense(5, activation), layers.Dense(classes)]
    )


def member(activation, dropout):
    inputs = keras.Input((4,))
    numbers = keras.ops.take(layers.Rescaling([1, 2, 3, 4.0])(inputs), [0, 2], axis=1)
    waves = layers.EinsumDense("bi,ik->bik", (2, 3), keras.ops.cos, "ik")(numbers)
    sums = layers.EinsumDense("bik,ik->bi", (2,))(layers.EinsumDense("bik,ik->bik", (2, 3))(waves))
    scaled = layers.EinsumDense("bi,i->bi", (4,))(inputs)
    x = layers.Concatenate()([scaled, layers.Flatten()(waves), sums])
    x = layers.Dropout(dropout)(layers.Dense(5, activation)(x))
    return keras.Model(inputs, layers.Dense(3)(x))


@pytest.fixture
def run(table_run):
    return shutil.copytree(table_run.folder, Path("run"))


def replace_model(run, activation):
    recipe = kerasmlp.load(run).recipe
    model = network(activation, recipe.width, len(recipe.classes))
    model.save(run / "model.keras")
    return model


def keras_scores(run, data, **options):
    classifier = kerasmlp.load(run, **options)
    assert isinstance(classifier.model, keras.Model) and classifier.network.portable is None
    return classifier.scores(data)


def test_onnx_runtime_gives_keras_s_scores(run, parcels_csv):
    classifier = kerasmlp.load(run)
    found = classifier.scores(parcels_csv)
    assert classifier.network.portable is not None
    np.testing.assert_allclose(found, keras_scores(run, parcels_csv), atol=1e-4)


@pytest.mark.parametrize(
    "activation", ["gelu", keras.ops.gelu, "celu", "mish", swirl, tf.function(swirl)]
)
def test_activations_convert(activation):
    model = network(activation)
    np.testing.assert_allclose(onnx_function(conversion.converted(model))(X), model(X), atol=1e-4)


def test_a_blend_translates_each_design_once(monkeypatch):
    inputs = keras.Input((4,))
    members = [member("silu", 0), member("silu", 0.3), member("relu", 0), member("silu", 0.1)]
    shares = [layers.Rescaling(0.25)(layers.Softmax()(own(inputs))) for own in members]
    blend = keras.Model(inputs, keras.ops.log(layers.Add()(shares)))
    calls, translated = [], translation.translated
    monkeypatch.setattr(translation, "translated", lambda *a: calls.append(1) or translated(*a))
    content = conversion.converted(blend)
    assert len(calls) == 3  # two designs, and what joins them
    onnx.checker.check_model(content)
    np.testing.assert_allclose(onnx_function(content)(X), blend(X), atol=1e-5)
    blend.save("blend.keras")
    np.testing.assert_array_equal(keras.saving.load_model("blend.keras")(X), blend(X))


def test_threads_convert_at_once():
    models = [network() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for model, content in zip(models, pool.map(conversion.converted, models), strict=True):
            np.testing.assert_allclose(onnx_function(content)(X), model(X), atol=1e-5)


def test_a_translation_with_other_values_is_not_kept():
    assert conversion.converted(network(lambda x: x if tf.executing_eagerly() else 2 * x)) is None


def test_a_preparation_goes_in_front():
    model = network()
    content = conversion.with_preparation(conversion.converted(model), lambda x: x[:, 1:], [5])
    onnx.checker.check_model(content)
    wide = np.hstack([X[:, :1], X])
    np.testing.assert_allclose(onnx_function(content)(wide), model(X), atol=1e-5)


def test_a_replaced_model_answers_for_itself(run, parcels_csv):
    before = kerasmlp.load(run).scores(parcels_csv)
    replace_model(run, "tanh")
    after = kerasmlp.load(run).scores(parcels_csv)
    assert np.abs(after - before).max() > 1
    np.testing.assert_array_equal(after, keras_scores(run, parcels_csv))
    network().save(run / "model.keras")
    with pytest.raises(InputError, match="has 4 inputs and 3 outputs"):
        kerasmlp.load(run).scores(parcels_csv)


def test_changes_to_the_open_model_count(run, parcels_csv):
    classifier = kerasmlp.load(run)
    classifier.scores(parcels_csv)
    classifier.model.set_weights([0 * weights for weights in classifier.model.get_weights()])
    assert np.ptp(classifier.scores(parcels_csv)) < 1e-6


def test_damaged_files_give_the_right_scores_or_an_error(run, parcels_csv):
    expected = keras_scores(run, parcels_csv)
    whole = (run / "model.onnx").read_bytes()
    weights = max(onnx.load_from_string(whole).graph.initializer, key=lambda t: len(t.raw_data))
    for damaged in (whole.replace(weights.raw_data, bytes(len(weights.raw_data))), whole[:99]):
        write(run / "model.onnx", damaged)
        np.testing.assert_array_equal(kerasmlp.load(run).scores(parcels_csv), expected)
    write(run / "model.onnx", whole)
    write(run / "model.keras", (run / "model.keras").read_bytes()[:-500])
    with pytest.raises(InputError, match=r"model\.keras does not load"):
        kerasmlp.load(run).scores(parcels_csv)


def test_a_graph_cannot_take_its_weights_from_another_file(tmp_path):
    model = onnx.load_from_string(conversion.converted(network()))
    onnx.save(model, "graph.onnx", save_as_external_data=True, location="w.bin", size_threshold=40)
    assert onnx_function(onnx.load("graph.onnx").SerializeToString()) is not None
    assert onnx_function(Path("graph.onnx").read_bytes()) is None


def test_an_own_activation_predicts_without_its_code(run, parcels_csv):
    assert conversion.write_portable(replace_model(run, swirl), run)
    expected = keras_scores(run, parcels_csv, custom_objects={"swirl": swirl})
    found = kerasmlp.load(run).scores(parcels_csv)
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_a_function_that_onnx_lacks_is_asked_for(cli, run, parcels_csv):
    assert not conversion.write_portable(replace_model(run, beyond_onnx), run)
    assert not (run / "model.onnx").exists()
    status, _, err = cli("predict", run, parcels_csv)
    assert status == 2 and "custom_objects={'beyond_onnx': beyond_onnx}" in err
    classifier = kerasmlp.load(run, custom_objects={"beyond_onnx": beyond_onnx})
    assert len(classifier.predict(parcels_csv)) == 600


def test_predict_and_evaluate_start_without_tensorflow(run, parcels_csv):
    shutil.copy(parcels_csv, "new.csv")
    done = python("-c", COMMANDS, "predict run new.csv", "evaluate run", "evaluate run new.csv")
    assert done.stdout.endswith("[0, 0, 0] False\n"), done.stderr
    assert ", loss 0." in done.stdout


def test_a_classifier_in_memory_pickles_before_and_after_predicting():
    recipe, model = Recipe(kind="array", shape=[4], classes=["a", "b", "c"]), network(swirl)
    classifier = Classifier.from_model(model, recipe, "softmax")
    before = pickle.dumps(classifier)
    expected = classifier.predict_proba(X)
    np.testing.assert_allclose(expected, keras.ops.softmax(model(X)), atol=1e-6)
    for copy in map(pickle.loads, (before, pickle.dumps(classifier))):
        np.testing.assert_array_equal(copy.predict_proba(X), expected)
    assert not any(Path().iterdir())
