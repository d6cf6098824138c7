import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as reference

from kerasmlp.analysis import metrics


@pytest.mark.parametrize("classes", [2, 3, 40])
@pytest.mark.parametrize("link", ["softmax", "identity"])
def test_every_metric_equals_scikit_learns(classes, link):
    random = np.random.default_rng(classes)
    labels = random.integers(classes, size=600).astype(np.int32)
    logits = random.normal(size=(600, classes)) + np.eye(classes)[labels]
    logits[300:] = logits[:300]  # ties
    chances, predictions = softmax(logits, axis=1), logits.argmax(axis=1)
    scores = logits if link == "softmax" else chances
    assert metrics.probabilities(scores, link) == pytest.approx(chances)
    assert metrics.summary(labels, scores, link) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(labels, predictions),
            "balanced_accuracy": reference.balanced_accuracy_score(labels, predictions),
            "f1": reference.f1_score(labels, predictions, average="macro"),
            "log_loss": reference.log_loss(labels, chances),
            "auc": reference.roc_auc_score(
                labels, chances[:, 1] if classes == 2 else chances, multi_class="ovr"
            ),
        }
    )


def test_a_metric_that_means_nothing_is_none():
    scores = np.array([[2.0, 0], [0, 1]], np.float32)
    found = metrics.summary(np.array([0, 1]), scores, None)
    assert (found["log_loss"], found["auc"]) == (None, 1)
    assert metrics.probabilities(scores, None) is None
    assert metrics.summary(np.array([0, 0]), scores, "softmax")["auc"] is None
    assert set(metrics.summary(np.array([0, 1]), scores * np.nan, "softmax").values()) == {None}


@pytest.mark.parametrize(
    ("sizes", "metric", "folds"),
    [
        ([500, 400], "accuracy", True),
        ([970, 30], "balanced_accuracy", True),
        ([15_000, 15_000, 1], "accuracy", False),
        ([50_000, 500], "balanced_accuracy", True),
        ([500_000, 500], "balanced_accuracy", False),
    ],
)
def test_the_defaults_follow_the_class_sizes(sizes, metric, folds):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    assert (metrics.default_metric(labels), metrics.needs_folds(labels)) == (metric, folds)
