import json
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import kerasmlp
from kerasmlp.backend import keras, tf
from kerasmlp.config import defaults
from kerasmlp.config.files import to_yaml
from kerasmlp.config.schema import Config, Optimizer, fields
from legacy_graph import compare, convert, experiment, graph, layers, train
from legacy_graph.compare import probe
from legacy_graph.experiment import CHOICES, read_one_run
from legacy_graph.session import open_session
from tests.helpers import ROOT, python, weights_of, write

RATE = {"optimizer.learning_rate": 0.02}


@pytest.fixture
def first_disagreement(small, monkeypatch):
    monkeypatch.setattr(probe, "PROBE_POINTS", 4)

    def find(settings):
        _, config, dataset = read_one_run(small | RATE | settings, None)
        differences, _ = probe.probe(config, dataset)
        assert {found.step for found in differences} >= {0, 20}
        return next(((d.layer, d.quantity) for d in differences if not d.agrees), None)

    return find


@pytest.mark.parametrize("activation", CHOICES["model.activation"])
@pytest.mark.parametrize("loss", CHOICES["loss.name"])
def test_every_activation_agrees_with_every_loss(first_disagreement, activation, loss):
    assert first_disagreement({"model.activation": activation, "loss.name": loss}) is None


@pytest.mark.parametrize(
    "optimizer",
    [
        {"momentum": 0.9, "schedule": "one_cycle", "weight_decay": 0.01},
        {"momentum": 0.9, "nesterov": True, "schedule": "cosine"},
        {"name": "adam", "weight_decay": 0.01, "learning_rate": 0.002},
        {"name": "adamw", "weight_decay": 0.1, "learning_rate": 0.002, "schedule": "cosine"},
    ],
)
def test_every_optimizer_agrees(first_disagreement, optimizer):
    settings = {f"optimizer.{key}": value for key, value in optimizer.items()}
    settings |= {
        "loss.class_weight": "balanced",
        "loss.label_smoothing": 0.1,
        "model.hidden": [9, 9, 9],
    }
    assert first_disagreement(settings) is None


def test_planted_faults_are_caught_where_they_are(first_disagreement, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(graph.ACTIVATIONS, "gelu", tf.nn.gelu)
        assert first_disagreement({"model.activation": "gelu"}) == ("hide1_scope", "outputs")
    with monkeypatch.context() as patch:
        patch.setitem(graph.ACTIVATIONS, "tanh", tf.grad_pass_through(tf.tanh))
        assert first_disagreement({}) == ("hide1_scope", "gradient of biases")
    with monkeypatch.context() as patch:
        patch.setattr(graph, "row_losses", lambda _, t, z: tf.reduce_mean((z - t) ** 2, axis=1))
        assert first_disagreement({"loss.name": "euclidean"}) == ("hide2_scope", "loss")
    rate = graph.learning_rate
    monkeypatch.setattr(graph, "learning_rate", lambda o, step, total: rate(o, step + 1, total))
    late = {"optimizer.schedule": "cosine", "optimizer.momentum": 0.9}
    assert first_disagreement(late) == ("hide1_scope", "weights after the step")


IDIOMS = {"model.dropout": 0.3, "model.normalization": "batch", "model.activation": "relu"}


@pytest.mark.parametrize(
    "settings",
    [
        IDIOMS | {"optimizer.momentum": 0.9, "optimizer.weight_decay": 0.01},
        IDIOMS | {"optimizer.name": "adamw", "optimizer.learning_rate": 0.002},
    ],
)
def test_dropout_and_batch_normalisation_agree(first_disagreement, settings):
    assert first_disagreement(settings | {"model.hidden": [12, 9]}) is None


def test_the_classic_mistakes_of_a_migration_are_caught(first_disagreement, small, monkeypatch):
    # The faults are all in the graph, so Keras need compile only once.
    keras_side = probe.KerasSide(*read_one_run(small | RATE | IDIOMS, None)[1:])
    start = keras_side.state()
    monkeypatch.setattr(probe, "KerasSide", lambda *_: keras_side.restore(start, 0) or keras_side)
    with monkeypatch.context() as patch:  # the rate for keep_prob
        patch.setattr(graph, "dropout", lambda x, keep, noise: layers.dropout(x, 1 - keep, noise))
        assert first_disagreement(IDIOMS) == ("hide2_scope", "outputs")
    with monkeypatch.context() as patch:  # the update ops are forgotten
        patch.setattr(graph.tf, "add_to_collection", lambda name, op: None)
        assert first_disagreement(IDIOMS) == ("hide1_scope", "moving_mean after the step")
    # is_training stays on
    monkeypatch.setattr(graph, "batch_norm", lambda x, _: layers.batch_norm(x, True))
    assert first_disagreement(IDIOMS) == ("hide2_scope", "outputs when predicting")


def test_the_graph_s_own_dropout_keeps_its_share_in_training_only(small):
    _, config, dataset = read_one_run(small | {"model.dropout": 0.3}, None)
    with open_session(config, dataset) as running:
        hidden = running.graph.outputs[0]
        dropped = running.session.graph.get_operation_by_name("hide2_scope/MatMul").inputs[0]
        rows = dataset.rows["train"]
        before, after = running.session.run([hidden, dropped], running.feed(rows, True))
        assert (after != 0).mean() == pytest.approx(0.7, abs=0.02)
        np.testing.assert_allclose(after[after != 0], before[after != 0] / 0.7, rtol=1e-6)
        np.testing.assert_array_equal(*running.session.run([hidden, dropped], running.feed(rows)))


def test_the_stored_model_and_the_converted_checkpoint_keep_the_moving_averages(small, mnist):
    run = train.train(small | IDIOMS, verbose=False)
    assert convert.convert(run.folder, "new.keras").written
    stored, converted = (
        keras.saving.load_model(p) for p in (run.folder / "model.keras", "new.keras")
    )
    assert np.abs(stored.get_layer("normalization_1").moving_mean).min() > 0
    x = mnist.inputs[:20].astype("float32")
    np.testing.assert_allclose(stored(x), converted(x.reshape(20, -1) / 255), atol=1e-5)


ON_ANOTHER_DEVICE = """
import json, sys
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from legacy_graph import convert
from legacy_graph.compare import probe
from legacy_graph.convert import conversion
from legacy_graph.experiment import read_one_run

devices = set()
def compare_step(keras, running, real=probe._compare_step):
    devices.update(variable.value.device for variable in keras.stack.variables)
    devices.update(tensor.device for tensor in running.graph.outputs)
    return real(keras, running)
def difference(model, *others, real=conversion._difference):
    devices.update(variable.value.device for variable in model.variables)
    return real(model, *others)
probe._compare_step, conversion._difference, probe.PROBE_POINTS = compare_step, difference, 1

with tf.device("CPU:1"):
    assert tf.Variable(0.0).device.endswith("CPU:1")
    assert probe.probe(*read_one_run(json.loads(sys.argv[1]), None)[1:])[0]
    assert convert.convert(sys.argv[2], "new.keras").written
print(*{device.rpartition("device:")[2] for device in devices})
"""


def test_the_checks_run_on_the_cpu_where_another_device_is_the_default(small):
    frozen = ROOT / "tests/legacy_graph/tf1/frozen.pb"
    done = python("-c", ON_ANOTHER_DEVICE, json.dumps(small), frozen)
    assert done.stdout.split() == ["CPU:0"], done.stderr


def test_compare_reports_and_exits_by_its_verdict(cli, small, monkeypatch):
    config = write(Path("c.yaml"), to_yaml(small))
    status, out, _ = cli("--config", config, "--out", "a", "--json", parser=compare.build_parser)
    assert status == 0 and json.loads(out)["agree"] and Path("a/drift.png").exists()
    monkeypatch.setitem(graph.ACTIVATIONS, "tanh", tf.sigmoid)
    status, out, _ = cli("--config", config, parser=compare.build_parser)
    assert status == 1 and "first in hide1_scope, outputs" in out


def test_the_graph_leaves_an_ordinary_run_and_the_process_as_it_was(small, digits):
    settings = small | {"train.early_stopping": 1, "train.epochs": 12, "train.log_every": 7}
    settings |= {"optimizer.momentum": 0.9, "optimizer.learning_rate": 0.3}
    before = kerasmlp.train(settings, verbose=False).runs[0]
    run = train.train(settings, verbose=False)
    after = kerasmlp.train(settings, verbose=False).runs[0]
    assert tf.executing_eagerly() and all(
        map(np.array_equal, weights_of(before), weights_of(after))
    )

    assert run.result.epochs == before.result.epochs < 12
    np.testing.assert_allclose(weights_of(run)[0], weights_of(before)[0], atol=1e-4)
    assert kerasmlp.load(run).evaluate(digits).accuracy == run.result.test_accuracy
    assert "legacy_graph" in kerasmlp.write_report(run, before).path.read_text()
    events = EventAccumulator(str(run.folder)).Reload()
    assert [point.step for point in events.Scalars("error_rate")][:2] == [7, 14]
    assert {"input_x", "input_y", "hide2_scope/biases"} <= {
        node.name for node in events.Graph().node
    }
    assert (run.folder / "classified.png").exists()


@pytest.mark.parametrize(
    ("model", "spread", "is_normal", "draws_biases"),
    [
        ({"init": "he", "random_biases": True}, (2 / 200) ** 0.5, True, True),
        ({"init": "he"}, (2 / 200) ** 0.5, True, False),
        ({"init": "normal", "std": 0.03}, 0.03, True, False),
        ({"init": "glorot"}, (2 / 1200) ** 0.5, False, False),
        ({"init": "torch"}, (1 / 600) ** 0.5, False, True),
    ],
)
def test_the_graph_s_own_initialiser_draws_what_the_docs_say(
    model, spread, is_normal, draws_biases
):
    with tf.Graph().as_default(), graph.tf.Session() as session:
        graph.tf.set_random_seed(0)
        config = Config(model=model | {"hidden": [1000]})
        built = graph.build_graph(config, (200, 1000, 10), total_steps=1)
        session.run(graph.tf.global_variables_initializer())
        weights, biases = session.run(built.variables[:2])
    assert weights.std() == pytest.approx(spread, rel=0.01) and abs(weights.mean()) < spread / 100
    # An untruncated normal has 4.55% beyond two deviations, and a uniform none.
    assert (abs(weights) > 2 * spread).mean() == pytest.approx(
        0.0455 if is_normal else 0, abs=0.003
    )
    assert biases.std() == pytest.approx(spread if draws_biases else 0, rel=0.1)


def test_train_uses_the_graph_s_own_draw_on_request_and_by_its_seed(cli, small):
    settings = small | {"optimizer.learning_rate": 1e-20, "train.epochs": 1}
    config = write(Path("c.yaml"), to_yaml(settings))
    assert (
        cli("--config", config, "--own-init", "--out", "a", parser=train.build_parser).status == 0
    )

    def first_kernel(seed, own_init):
        with open_session(*read_one_run(settings, {"seed": seed})[1:], own_init) as running:
            return running.weights()["hidden_1/kernel"]

    np.testing.assert_array_equal(weights_of("a")[0], first_kernel(0, True))
    for other in (first_kernel(0, False), first_kernel(1, True)):
        assert abs(np.corrcoef(weights_of("a")[0].ravel(), other.ravel())[0, 1]) < 0.05


@pytest.mark.parametrize(
    "setting",
    [
        "data.augment.shift=1",
        "data.folds=5",
        "model.activation=mish",
        "model.activation=mine.py:swirl",
        "model.activation_args={negative_slope: 0.1}",
        "model.normalization=layer",
        "model.factory=mine.py:build",
        "loss.name=huber",
        "loss.args={gamma: 2}",
        "optimizer.name=rmsprop",
        "optimizer.name=muon_adamw",
        "optimizer.args={clipnorm: 1}",
        "sweep.seed=[1,2]",
        "sweep.ensemble=true",
        "optimizer.learning_rate=auto",
    ],
)
@pytest.mark.parametrize("command", [train, compare])
def test_a_setting_that_the_graph_cannot_honour_is_refused_by_name(cli, command, setting):
    status, _, err = cli("--set", setting, parser=command.build_parser)
    assert status == 2 and f"cannot honour {setting.partition('=')[0]}" in err
    assert not Path("logs").exists()


def test_a_key_that_is_not_listed_is_refused(monkeypatch):
    assert experiment.ANY_VALUE | CHOICES.keys() <= fields().keys()
    assert set(CHOICES["model.activation"]) == layers.ACTIVATIONS.keys()
    monkeypatch.setattr(experiment, "ANY_VALUE", experiment.ANY_VALUE - {"train.log_every"})
    with pytest.raises(kerasmlp.InputError, match=r"cannot honour train\.log_every: 5"):
        read_one_run({"train.log_every": 5}, None)


def test_an_unknown_optimizer_never_becomes_adam():
    with pytest.raises(ValueError, match="no optimizer lion"):
        graph.make_optimizer(Optimizer(name="lion"), 0.1)


def test_defaults_that_the_graph_lacks_give_way_to_its_own(parcels_csv, monkeypatch):
    table = {"data.source": str(parcels_csv), "data.label": "kind"}
    assert train.train(table | {"train.epochs": 2}, verbose=False).finished
    later = {"optimizer.name": "lion", "model.normalization": "layer", "optimizer.args.clipnorm": 1}
    recipe = defaults._own_data_recipe
    monkeypatch.setattr(defaults, "_own_data_recipe", lambda *rows: recipe(*rows) | later)
    _, config, _ = read_one_run(table, None)
    assert (config.optimizer.name, config.model.normalization) == ("adamw", None)
    assert not config.optimizer.args


def test_a_search_over_a_range_is_refused():
    with pytest.raises(kerasmlp.InputError, match=r"cannot honour .*sweep\.trials"):
        read_one_run({"sweep": {"model.dropout": {"low": 0, "high": 0.5}, "trials": 4}}, None)
