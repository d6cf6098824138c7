import numpy as np
import pytest
from scipy.stats import rankdata

import kerasmlp
from kerasmlp.backend import keras
from kerasmlp.config.settings import validate
from kerasmlp.data.datasets import prepare
from kerasmlp.data.sources import Sources
from kerasmlp.model.factory import model_for
from kerasmlp.model.muon import orthogonalized
from tests.helpers import weights_of


def test_ranks_follow_the_training_rows_through_ties_and_heavy_tails():
    random = np.random.default_rng(0)
    x = np.c_[random.lognormal(size=900), random.integers(4, size=900), random.normal(size=900)]
    config = validate(
        {"data.source": "<memory>", "data.scale": "robust", "model.embedding": "ranks"}
    )
    dataset = prepare(Sources((x, x[:, 2] > 0)).read(config.data), config)
    model, rows = model_for(config, dataset), x[dataset.rows["train"]]
    found = keras.Model(model.input, model.get_layer("ranks").output)(rows).numpy()
    np.testing.assert_allclose(found / 12**0.5 + 0.5, rankdata(rows, axis=0) / len(rows), atol=0.06)


@pytest.mark.parametrize("shape", [(2, 6, 20), (20, 6)])
def test_newton_schulz_keeps_the_directions_and_evens_out_their_sizes(shape):
    matrix = np.random.default_rng(0).normal(size=shape).astype("float32")
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    found = (
        np.swapaxes(left, -1, -2)
        @ orthogonalized(keras.ops.array(matrix), 5).numpy()
        @ np.swapaxes(right, -1, -2)
    )
    np.testing.assert_allclose(found, np.broadcast_to(np.eye(6), found.shape), atol=0.35)


def test_embeddings_and_muon_train_in_a_stack_as_in_the_plain_layers(parcels_csv):
    settings = {"model.embedding": "periodic", "model.hidden": [8], "model.activation": "silu"}
    settings |= {"optimizer.name": "muon_adamw", "optimizer.weight_decay": 1, "train.epochs": 1}
    settings |= {"data.source": parcels_csv, "data.label": "kind", "data.folds": 2}
    stacked = kerasmlp.train(settings, verbose=False).runs[1]
    # With a callback, Keras's own layers and variables train.
    idle = [keras.callbacks.Callback()]
    plain = kerasmlp.train(stacked.folder / "config.yaml", callbacks=idle, verbose=False)
    for ours, theirs in zip(weights_of(stacked), weights_of(plain), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)
    assert (
        keras.saving.load_model(stacked.folder / "model.keras")
        .get_layer("amplitudes")
        .kernel.numpy()
        .any()
    )
