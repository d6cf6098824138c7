import shutil

import numpy as np
import pytest

import kerasmlp
from kerasmlp import store
from kerasmlp.backend import tf
from kerasmlp.config.sweep import read_experiment
from kerasmlp.experiment.materials import Materials
from tests.experiment.test_resume import interrupt
from tests.helpers import python

PLAIN_KERAS = """
import sys, keras
model = keras.saving.load_model(sys.argv[1])
assert "kerasmlp" not in sys.modules
print(sum(layer.name.startswith("member") for layer in model.layers))
"""


def test_a_table_with_no_config_gets_a_blend_that_is_an_ordinary_run(blend_run):
    result = blend_run.result
    assert len(result.blend) >= 5 and sum(result.blend.values()) == pytest.approx(1)
    assert result.test_accuracy > 0.9 and result.rows == {"train": 480, "val": 480, "test": 120}
    model = kerasmlp.load(blend_run)
    assert model.evaluate().loss == pytest.approx(result.test_loss, abs=1e-4)
    assert int(python("-c", PLAIN_KERAS, blend_run.folder / "model.keras").stdout) == len(
        result.blend
    )


def test_the_columns_that_make_the_label_matter_most(blend_run, table_run):
    for run in (blend_run, table_run):
        importance = run.details.importance
        assert set(sorted(importance, key=importance.get)[-2:]) == {"weight", "city"}
        assert abs(importance["fragile"]) < importance["weight"] / 10


def test_its_config_stands_for_the_same_members(blend_run):
    wish = read_experiment(blend_run.folder / "config.yaml")
    members = [run.config for run in store.find_runs(blend_run.folder / "runs")]
    assert wish.ensemble
    assert {request.config.model_dump_json() for request in wish.requests} == {
        config.model_copy(update={"data": wish.requests[0].config.data}).model_dump_json()
        for config in members
    }


def test_a_kill_before_the_blend_is_made_good_from_the_members_folders(blend_run, parcels_csv):
    shutil.copytree(blend_run, "copy", ignore=lambda folder, names: (
        {"result.json", "model.keras", "model.onnx"} if folder == str(blend_run.folder) else ()
    ))  # fmt: skip
    resumed = kerasmlp.load(kerasmlp.resume("copy", verbose=False))
    expected = kerasmlp.load(blend_run).scores(parcels_csv)
    np.testing.assert_allclose(resumed.scores(parcels_csv), expected, atol=1e-5)


@pytest.mark.parametrize("format", ["savedmodel", "litert", "onnx"])
def test_a_blend_exports_with_its_scores(blend_run, format):
    model = kerasmlp.load(blend_run)
    model.export("exported", format)
    dataset = Materials().datasets.get(blend_run.config)
    x = dataset.encoded[dataset.rows["test"]]
    if format == "savedmodel":
        loaded = tf.saved_model.load("exported")
        scores = loaded.serve(x)
    elif format == "litert":
        from ai_edge_litert.interpreter import Interpreter

        (scores,) = Interpreter("exported").get_signature_runner()(inputs=x).values()
    else:
        import onnxruntime

        (scores,) = onnxruntime.InferenceSession("exported").run(None, {"inputs": x})
    np.testing.assert_allclose(scores, blend_run.held_out("test").scores, atol=2e-3)


def test_any_sweep_blends_on_images_too_and_resumes(small):
    variants = [{"name": "a", "loss.name": "hinge"}, {"name": "b", "optimizer.learning_rate": 0.3}]
    interrupt(small | {"sweep": {"seed": [0, 1], "variants": variants, "ensemble": True}})
    run = kerasmlp.resume("out", verbose=False).runs[0]
    members = store.find_runs("out/runs")
    assert run.result.test_accuracy >= np.mean([m.result.test_accuracy for m in members])
    x = np.load(small["data.source"])["x_test"]
    scores = kerasmlp.load("out").scores(x)
    np.testing.assert_allclose(scores, run.held_out("test").scores, atol=1e-3)


def test_a_table_can_decline_the_blend(parcels_csv):
    settings = {"sweep.ensemble": False, "train.epochs": 1}
    run = kerasmlp.train(settings, data=parcels_csv, label="kind", verbose=False).runs[0]
    assert not run.result.blend and run.config.model.hidden == (128, 128)


def test_members_with_other_test_rows_are_refused(small):
    with pytest.raises(kerasmlp.InputError, match=r"one value of data\.test_seed"):
        kerasmlp.train(small | {"sweep": {"data.test_seed": [0, 1], "ensemble": True}})


def test_a_single_network_keeps_its_best_epoch_by_the_loss_that_it_trains_on():
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 20))
    y = x[:, 0] + random.normal(size=600) > 1.8
    settings = {"model.hidden": [128, 128], "train.epochs": 40}
    plain = kerasmlp.train(settings, data=(x, y), verbose=False).runs[0]
    assert plain.result.saved_epoch < 20 and plain.result.epochs == 40
    assert plain.result.test_loss < plain.history[-1]["test_loss"] / 1.5
    settings["loss.class_weight"] = "balanced"
    weighted = kerasmlp.train(settings, data=(x, y), verbose=False).result
    assert weighted.test_balanced_accuracy > max(0.65, plain.result.test_balanced_accuracy)
