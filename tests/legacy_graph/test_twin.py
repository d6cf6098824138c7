import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import kerasmlp
from kerasmlp.backend import tf
from kerasmlp.config.files import to_yaml
from kerasmlp.config.parts import ACTIVATIONS, OUR_LOSSES
from kerasmlp.config.schema import Config
from legacy_graph import compare, graph, train
from legacy_graph.compare import probe
from legacy_graph.experiment import read_one_run
from tests.helpers import weights_of, write


@pytest.fixture
def first_disagreement(small, monkeypatch):
    monkeypatch.setattr(probe, "PROBE_POINTS", 4)

    def find(settings):
        _, config, dataset = read_one_run(
            small | {"optimizer.learning_rate": 0.02} | settings, None
        )
        differences, _ = probe.probe(config, dataset)
        assert {found.step for found in differences} >= {0, 20}
        return next(((d.layer, d.quantity) for d in differences if not d.agrees), None)

    return find


@pytest.mark.parametrize(("activation", "loss"), [*itertools.product(ACTIVATIONS[:11], OUR_LOSSES)])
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


def test_the_graph_s_own_initialisation_is_he():
    with tf.Graph().as_default(), graph.tf.Session() as session:
        built = graph.build_graph(Config(), (200, 500, 10), total_steps=1)
        session.run(graph.tf.global_variables_initializer())
        for values in session.run(built.variables[:2]):
            assert values.std() == pytest.approx(0.1, rel=0.15)


@pytest.mark.parametrize(
    "setting", ["model.dropout=0.5", "data.augment.shift=1", "sweep.seed=[1,2]"]
)
def test_a_setting_that_the_graph_cannot_honour_is_refused_by_name(cli, setting):
    status, _, err = cli("--set", setting, parser=train.build_parser)
    assert status == 2 and f"cannot honour {setting[:5]}" in err
