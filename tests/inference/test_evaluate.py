import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier

import kerasmlp
from kerasmlp import InputError, store
from tests.helpers import as_csv, parcels, write

pytestmark = pytest.mark.filterwarnings("ignore:.*what this run trained on")


def frame_of(rows):
    return pd.read_csv(write(Path("rows.csv"), as_csv(rows)))


@pytest.fixture(scope="module")
def memory_run(parcels_csv, tmp_path_factory):
    settings = {"model.hidden": [16], "train.epochs": 10, "loss.label_smoothing": 0.1}
    frame, out = pd.read_csv(parcels_csv), tmp_path_factory.mktemp("runs") / "memory"
    return kerasmlp.train(settings, data=frame, label="kind", out=out, verbose=False).runs[0]


def test_every_metric_stands_beside_the_constant_guess(cli, table_run):
    new, model = frame_of(parcels(200, seed=1)), kerasmlp.load(table_run)
    scores = json.loads(cli("evaluate", table_run.folder, "rows.csv", "--json").out)
    constant = DummyClassifier().fit(new, new.kind)
    for found, peer in ((scores, model), (scores["constant_guess"], constant)):
        guesses, chances = peer.predict(new), peer.predict_proba(new)
        expected = {
            "accuracy": metrics.accuracy_score(new.kind, guesses),
            "balanced_accuracy": metrics.balanced_accuracy_score(new.kind, guesses),
            "f1": metrics.f1_score(new.kind, guesses, average="macro"),
            "auc": metrics.roc_auc_score(new.kind, chances, multi_class="ovr"),
            "log_loss": metrics.log_loss(new.kind, chances),
        }
        assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert "constant guess" in cli("evaluate", table_run.folder, "rows.csv").out


def test_the_training_data_is_scored_on_its_test_rows(memory_run, parcels_csv):
    with pytest.warns(UserWarning, match="what this run trained on"):
        scores = kerasmlp.load(memory_run).evaluate(pd.read_csv(parcels_csv))
    result = memory_run.result
    assert (scores.split, scores.rows) == ("test", result.rows["test"])
    assert scores.accuracy == pytest.approx(result.test_accuracy)
    assert scores.loss == pytest.approx(result.test_loss, abs=1e-5)
    assert scores.loss != pytest.approx(scores.log_loss, abs=1e-2)


def test_training_rows_among_new_ones_are_counted(memory_run, parcels_csv):
    model, new = kerasmlp.load(memory_run), frame_of(parcels(100, seed=1))
    old = pd.read_csv(parcels_csv).drop(memory_run.held_out("test").rows).sample(70, random_state=0)
    with pytest.warns(UserWarning, match="70 of these 170 rows"):
        mixed = model.evaluate(pd.concat([new, old]))
    alone = model.evaluate(new)
    assert (alone.seen_rows, mixed.seen_rows, mixed.new_accuracy) == (0, 70, alone.accuracy)
    with pytest.warns(UserWarning, match="All 70 rows"):
        model.evaluate(old)


def test_training_images_are_counted_in_any_type(small, mnist):
    run = kerasmlp.train(small, verbose=False)
    x, y = mnist.inputs[:30].reshape(30, -1).astype(float), mnist.labels[:30]
    with pytest.warns(UserWarning, match="All 30 rows"):
        kerasmlp.load(run).evaluate((x, y))


def test_stored_scores_stand_in_for_lost_data_only_while_the_model_is_unchanged(memory_run):
    model = kerasmlp.load(memory_run)
    scores = model.evaluate()
    assert scores.accuracy == pytest.approx(memory_run.result.test_accuracy)
    assert "training stored" in scores.notes[-1]
    model.model.set_weights([0 * weights for weights in model.model.get_weights()])
    with pytest.raises(InputError, match="data in memory"):
        model.evaluate()


def test_a_blend_s_validation_rows_are_not_scored_again(memory_run, parcels_csv):
    folder = shutil.copytree(memory_run.folder, Path("blend"))
    val = memory_run.held_out("val")
    always_wrong = np.eye(3, dtype=np.float32)[(val.labels + 1) % 3]
    store.write_held_out(folder, {"val": val._replace(scores=always_wrong)})
    changes = {"blend": {"member": 1.0}, "rows": memory_run.result.rows | {"test": 0}}
    store.write_json(folder / store.RESULT, memory_run.result.model_copy(update=changes))
    scores = kerasmlp.load(folder).evaluate(pd.read_csv(parcels_csv))
    assert (scores.split, scores.accuracy) == ("val", 0)
