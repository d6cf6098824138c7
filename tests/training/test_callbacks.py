import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

import kerasmlp
from kerasmlp.backend import keras
from tests.helpers import weights_of


def train(settings, *callbacks):
    return kerasmlp.train(settings, callbacks=callbacks, verbose=False).runs[0]


def test_tensorboard_reads_scalars_histograms_the_graph_and_hparams(small):
    run = train(small | {"train.log_every": 5, "train.eval_every": 2})
    events = EventAccumulator(str(run.folder), {"histograms": 0}).Reload()
    assert [point.step for point in events.Scalars("batch/loss")] == [5, 10, 15, 20]
    assert [point.step for point in events.Scalars("epoch/val_loss")] == [14, 21]
    losses = [point.value for point in events.Scalars("epoch/loss")]
    assert losses == pytest.approx([row["loss"] for row in run.history])
    kernel, histogram = weights_of(run)[0], events.Histograms("hidden_1/kernel")[-1].histogram_value
    assert (histogram.max, sum(histogram.bucket)) == (kernel.max(), kernel.size)
    assert any(node.op == "MatMul" for node in events.Graph().node)

    content = events.PluginTagToContent("hparams")
    start = metadata.parse_session_start_info_plugin_data(content[metadata.SESSION_START_INFO_TAG])
    assert start.hparams["model.hidden"].string_value == "[16]"
    declared = metadata.parse_experiment_plugin_data(content[metadata.EXPERIMENT_TAG]).metric_infos
    assert {metric.name.tag for metric in declared} <= set(events.Tags()["scalars"])


def test_stock_callbacks_see_a_plain_model_and_can_stop_it(small):
    stop = keras.callbacks.EarlyStopping(
        "val_accuracy", min_delta=1, patience=1, restore_best_weights=True
    )
    save = keras.callbacks.ModelCheckpoint("epoch-{epoch}.keras")
    run = train(small | {"train.epochs": 9}, save, stop)
    assert (run.result.epochs, run.result.saved_epoch) == (2, 1)
    assert run.result.val_loss == pytest.approx(run.history[0]["val_loss"])
    first = keras.saving.load_model("epoch-1.keras").get_weights()
    assert all(map(np.array_equal, weights_of(run), first))


def test_a_callback_can_set_the_learning_rate(small):
    scheduled = train(small, keras.callbacks.LearningRateScheduler(lambda epoch: 0.025))
    configured = train(small | {"optimizer.learning_rate": 0.025})
    np.testing.assert_allclose(weights_of(scheduled)[0], weights_of(configured)[0], atol=1e-6)


def test_own_hooks_see_every_step_and_no_test_scores(small):
    steps, logs = [], []
    watch = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda step, logs: steps.append(step),
        on_epoch_end=lambda _, found: logs.append(set(found)),
    )
    run = train(small, watch)
    assert steps == list(range(7)) * 3
    assert logs == [{"loss", "accuracy", "val_loss", "val_accuracy"}] * 3
    np.testing.assert_allclose(weights_of(run)[0], weights_of(train(small))[0], atol=1e-6)


def test_callbacks_see_the_real_optimizer_and_the_validation(small):
    seen, tested = [], []

    class Watch(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            seen.append((type(self.model.optimizer), int(self.model.optimizer.iterations)))

        def on_test_end(self, logs):
            tested.append(logs["loss"])

    board = keras.callbacks.TensorBoard("board", update_freq=5, write_graph=False)
    run = train(small | {"optimizer.name": "adam"}, Watch(), board)
    assert seen == [(keras.optimizers.Adam, steps) for steps in (7, 14, 21)]
    assert tested == [row["val_loss"] for row in run.history]
    points = EventAccumulator("board/train", {"tensors": 0}).Reload().Tensors("batch_loss")
    assert [point.step for point in points] == [5, 10, 15, 20]


def test_a_frozen_layer_stops_moving(small):
    kept = []

    class Freeze(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            self.model.get_layer("hidden_1").trainable = False
            kept.append(self.model.get_weights())

    run = train(small | {"optimizer.name": "adamw"}, Freeze())
    first, _, last, _ = weights_of(run)
    assert np.array_equal(first, kept[0][0]) and not np.array_equal(last, kept[0][2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: setattr(model.get_layer("dropout_1"), "rate", 0.5), "the layer dropout_1"),
        (lambda model: model.compile("adam", model.loss), "the optimizer"),
    ],
)
def test_a_change_that_training_cannot_follow_is_an_error(small, change, message):
    class Change(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs):
            change(self.model)

    with pytest.raises(kerasmlp.InputError, match=f"changed {message}"):
        train(small | {"model.dropout": 0.1}, Change())
