import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import kerasmlp
from kerasmlp import MLPClassifier

QUICK = {"hidden": [8], "epochs": 8, "dropout": 0, "learning_rate": 0.1, "batch_size": 32}
# Repeating a row changes the batches and the validation rows, which weighting it does not.
CANNOT_APPLY = {
    f"check_sample_weight_equivalence_on_{kind}_data": "training draws rows at random"
    for kind in ("dense", "sparse")
}


def numbers(rows=200):
    x = np.random.default_rng(0).normal(size=(rows, 3))
    return x, np.where(x[:, 1] > 0, "up", "down")


def test_it_passes_scikit_learn_s_checks():
    results = check_estimator(MLPClassifier(**QUICK), expected_failed_checks=CANNOT_APPLY)
    assert sum(result["status"] == "passed" for result in results) > 45


def test_it_works_in_pipelines_searches_and_inspection():
    x, y = numbers()
    assert (
        cross_val_score(make_pipeline(StandardScaler(), MLPClassifier(**QUICK)), x, y, cv=2).min()
        > 0.9
    )
    search = GridSearchCV(
        MLPClassifier(**QUICK), {"learning_rate": [1e-6, 0.1]}, cv=2, scoring="neg_log_loss"
    )
    assert search.fit(x, y).best_params_ == {"learning_rate": 0.1}
    assert permutation_importance(search, x, y, n_repeats=2).importances_mean.argmax() == 1


def test_with_no_arguments_it_is_the_command_s_blend_and_pickles(parcels_csv):
    frame = pd.read_csv(parcels_csv)
    x, y = frame.drop(columns="kind"), frame["kind"]
    with pytest.warns(UserWarning, match="note: left out"):
        model = MLPClassifier().fit(x, y)
    assert not [path for path in Path().iterdir() if path.name != "cache"]
    before = pickle.dumps(model)
    expected = model.predict_proba(x)
    for stored in (before, pickle.dumps(model)):
        np.testing.assert_allclose(pickle.loads(stored).predict_proba(x), expected, atol=1e-6)
    run = kerasmlp.train({"data.test": 0}, data=frame, label="kind", verbose=False)
    np.testing.assert_allclose(kerasmlp.load(run).predict_proba(x), expected, atol=1e-3)


def test_weights_of_rows_and_classes_shift_the_odds():
    x, y = numbers(600)
    y = np.random.default_rng(1).permutation(y)
    by_row = MLPClassifier(**QUICK).fit(x, y, sample_weight=np.where(y == "up", 4, 1))
    by_class = MLPClassifier(**QUICK, class_weight={"up": 4}).fit(x, y)
    for model in (by_row, by_class):
        assert model.predict_proba(x)[:, 1].mean() == pytest.approx(0.8, abs=0.06)


def test_a_loss_without_probabilities_gives_scores():
    x, y = numbers()
    model = MLPClassifier(**QUICK, loss="hinge").fit(x, y)
    assert not hasattr(model, "predict_proba")
    assert np.array_equal(model.decision_function(x) > 0, model.predict(x) == "up")
