import numpy as np
import pytest

import kerasmlp
from kerasmlp.backend import keras, tf
from kerasmlp.config.data_section import Augment
from kerasmlp.data.datasets import prepare
from kerasmlp.data.randomness import batch_order
from kerasmlp.data.sources import Sources
from kerasmlp.model.factory import model_for
from kerasmlp.model.schedules import rate_shares
from kerasmlp.stacking import noise
from kerasmlp.stacking.augment import distort
from tests.helpers import weights_of


def train(settings, **options):
    return kerasmlp.train(settings, verbose=False, **options).runs


@pytest.mark.parametrize(
    ("settings", "optimizer"),
    [
        ({}, lambda: keras.optimizers.SGD(0.1)),
        (
            {
                "optimizer.momentum": 0.9,
                "optimizer.nesterov": True,
                "loss.class_weight": "balanced",
            },
            lambda: keras.optimizers.SGD(0.1, 0.9, nesterov=True),
        ),
        ({"optimizer.name": "adam", "data.scale": "robust"}, lambda: keras.optimizers.Adam(0.002)),
        (
            {
                "optimizer.name": "adamw",
                "optimizer.weight_decay": 0.5,
                "optimizer.schedule": "cosine",
            },
            lambda: keras.optimizers.AdamW(keras.optimizers.schedules.CosineDecay(0.002, 21), 0.5),
        ),
        (
            {"optimizer.name": "RMSprop", "optimizer.args": {"rho": 0.8, "clipnorm": 0.1}},
            lambda: keras.optimizers.RMSprop(0.002, rho=0.8, clipnorm=0.1),
        ),
        (
            {"optimizer.name": "lamb", "optimizer.args.use_ema": True, "train.epochs": 1},
            lambda: keras.optimizers.Lamb(0.002, use_ema=True),
        ),
        ({"model.normalization": "batch"}, lambda: keras.optimizers.SGD(0.1)),
    ],
    ids=["sgd", "nesterov", "adam", "adamw", "clipped", "averaged", "batch_norm"],
)
def test_the_fast_path_equals_plain_keras_steps(small, settings, optimizer):
    (run,) = train(small | settings)
    config = run.config
    data = prepare(Sources().read(config.data), config)
    x, y = data.source.inputs.astype("float32"), data.labels
    assert len(data.rows["train"]) % config.train.batch_size
    counts = np.bincount(y[data.rows["train"]])
    row_weights = (counts.mean() / counts)[y] if config.loss.class_weight else np.ones(len(y))

    model = model_for(config, data)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer(), loss, metrics=["accuracy"])
    for epoch, row in enumerate(run.history):
        order, val = batch_order(0, epoch, data.rows["train"]), data.rows["val"]
        options = {"batch_size": 100, "shuffle": False, "verbose": 0}
        options |= {"sample_weight": row_weights[order], "validation_data": (x[val], y[val])}
        for name, (value,) in model.fit(x[order], y[order], **options).history.items():
            assert row[name] == pytest.approx(value, abs=1e-5), name
    for ours, theirs in zip(weights_of(run), model.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_stored_config_repeats_the_run_exactly_and_another_seed_does_not(small):
    (first,) = train(small | {"model.dropout": 0.3, "data.augment.rotate": 10})
    (again,) = train(first.folder / "config.yaml")
    (other,) = train(first.folder / "config.yaml", overrides={"seed": 1})
    assert all(map(np.array_equal, weights_of(first), weights_of(again)))
    assert not np.array_equal(weights_of(first)[0], weights_of(other)[0])


def test_augmentation_leaves_evaluation_alone(small, digits):
    (run,) = train(small | {"data.augment": {"shift": 3, "elastic": 1}})
    assert kerasmlp.load(run).evaluate(digits).loss == pytest.approx(run.result.test_loss, abs=1e-5)
    assert run.result.train_loss != train(small)[0].result.train_loss


def test_schedules_have_their_shapes():
    steps = np.arange(800)
    cycle = 2 * rate_shares("one_cycle", steps, 800)
    assert cycle[[50, 100, 450]] == pytest.approx([1, 2, 1], abs=0.02) and cycle.min() > 0


def test_noise_is_uniform_and_independent_between_keys():
    key = tf.constant(7, tf.uint32)
    a, b = (noise.uniform(noise.derive(key, step), (100_000,)).numpy() for step in (0, 1))
    assert np.histogram(a, 10, (0, 1))[0] == pytest.approx([10_000] * 10, rel=0.04)
    assert max(abs(np.corrcoef(a, b)[0, 1]), abs(np.corrcoef(a[1:], a[:-1])[0, 1])) < 0.015


@pytest.mark.parametrize(
    ("how", "largest"),
    [({}, 0), ({"shift": 2}, 2), ({"zoom": 0.2}, 1.3), ({"rotate": 10}, 6.5 * np.sin(np.pi / 18))],
)
def test_distortions_move_pixels_by_the_stated_amount(how, largest):
    assert np.abs(displacements(Augment(**how))).max() == pytest.approx(largest, abs=0.13)


def test_the_elastic_warp_has_the_stated_size():
    assert displacements(Augment(elastic=1.5)).std() == pytest.approx(1.5, rel=0.1)


def displacements(how):
    """Distort images whose colours are their own coordinates, and look at one pixel."""
    places = np.indices((28, 28, 3))[:2, ..., 0].transpose(1, 2, 0).astype("float32")
    image = np.dstack([places, np.zeros((28, 28, 1), "float32")])
    batch = tf.constant(np.tile(image.ravel(), (400, 1)))
    moved = distort(batch, image.shape, how, tf.constant(1, tf.uint32)).numpy()
    return (moved.reshape(-1, 28, 28, 3) - image)[:, 20, 13, :2]
