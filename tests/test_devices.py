"""No test has a GPU. A second logical CPU and a stand-in for nvidia-smi take its place."""

import os
import sys
from pathlib import Path

import pytest

from kerasmlp import devices
from kerasmlp.backend import tf
from tests.helpers import python, write

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or bool(tf.config.list_physical_devices("GPU")),
    reason="for Linux without a GPU",
)


@pytest.fixture
def card(monkeypatch):
    write(Path("bin/nvidia-smi"), "#!/bin/sh\necho Tesla T4\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices._nvidia_cards.cache_clear()
    yield
    devices._nvidia_cards.cache_clear()


def test_a_gpu_that_tensorflow_cannot_use_is_named_with_the_fix(card):
    assert devices.device_name() == "CPU"
    first, second = devices.describe_device().splitlines()
    assert first.startswith("Device: CPU, ")
    assert "a GPU (Tesla T4) that TensorFlow cannot use" in second
    assert "tensorflow[and-cuda]" in second


def test_a_gpu_that_the_user_hid_is_not_mentioned(card, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert "GPU" not in devices.describe_device()


def test_a_gpu_gives_its_name_and_its_memory(card, monkeypatch):
    allowed = devices.memory_of("CPU")
    assert 0 < allowed < devices.device_memory()
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: ["a GPU"])
    details = {"device_name": "Tesla T4"}
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: details)
    monkeypatch.setattr(devices, "memory_of", {"GPU": allowed}.get)
    assert devices.describe_device() == "Device: GPU (Tesla T4)"
    assert devices.device_memory() == allowed


ON_A_SECOND_DEVICE = """
import gc, weakref
import tensorflow as tf
cpu, = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

import kerasmlp
from kerasmlp.data.datasets import Datasets
from kerasmlp.data.sources import Sources
from kerasmlp.stacking.feed import Feed, Member

with tf.device("CPU:1"):
    config = kerasmlp.train({settings!r}, out="second", verbose=False).runs[0].config
    datasets = Datasets(Sources())
    configs = [config.model_copy(update={{"seed": seed}}) for seed in (1, 2)]
    one, other = (Feed([Member(c, datasets.get(c))]).data.encoded for c in configs)
assert one.device.endswith("CPU:1"), one.device
assert one is other
copy = weakref.ref(one)
del one, other
gc.collect()
assert copy() is None, "the copy outlives its stacks"
"""


def test_stacks_share_one_copy_of_the_data_on_another_device_and_train_alike(small):
    import kerasmlp

    ran = python("-c", ON_A_SECOND_DEVICE.format(settings=small))
    assert ran.returncode == 0, ran.stderr
    here = kerasmlp.train(small, verbose=False).result
    assert kerasmlp.resume("second").result.val_loss == pytest.approx(here.val_loss, abs=1e-5)
