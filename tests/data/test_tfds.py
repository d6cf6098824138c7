import shutil
import socket
from pathlib import Path

import numpy as np
import pytest

from kerasmlp import InputError
from kerasmlp.data.readers.idx import MNIST
from kerasmlp.data.readers.tfds import cache_folder
from tests.helpers import SHARED_DATA, python, read

FASHION = SHARED_DATA / "fashion_mnist"


@pytest.mark.skipif(not FASHION.exists(), reason="Fashion-MNIST's archives are not distributed")
def test_the_real_builder_runs_on_archives_and_is_cached():
    source, plain = read("fashion_mnist", archives=str(FASHION)), read(FASHION)
    assert (source.classes[0], source.own_test_rows) == ("T-shirt/top", 10_000)
    for label in range(10):
        sums = [s.inputs[s.labels == label].sum(axis=0, dtype=int) for s in (source, plain)]
        assert np.array_equal(*sums)
    assert read("tfds:fashion_mnist").hash == source.hash


def test_colour_pictures_of_mixed_sizes_and_named_classes():
    import tensorflow_datasets as tfds

    class Swatches(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {
                "photo": tfds.features.Image(),
                "hue": tfds.features.ClassLabel(names=["red", "green"]),
            }
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            for index in range(8):
                photo = np.zeros((5 + index, 9, 3), np.uint8)
                photo[..., index % 2] = 200
                yield index, {"photo": photo, "hue": index % 2}

    source = read("tfds:swatches", image_size=6)
    assert (source.inputs.shape, source.classes) == ((8, 6, 6, 3), ["red", "green"])
    assert np.array_equal(source.inputs[:, 0, 0].argmax(axis=1), source.labels)


def test_another_dataset_s_archives_never_stand_in():
    shutil.copytree(MNIST, "archives")
    with pytest.raises(InputError, match="is not fashion_mnist's archive"):
        read("fashion_mnist", archives="archives")
    Path("archives/t10k-labels-idx1-ubyte.gz").unlink()
    with pytest.raises(InputError, match=r"lacks a file\. Download http.*t10k-labels"):
        read("fashion_mnist", archives="archives")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cifar_10", "Did you mean 'cifar10'"),
        ("iris", "not an image"),
        ("../x", "not a dataset name"),
    ],
)
def test_a_wrong_dataset_is_named(name, message):
    with pytest.raises(InputError, match=message):
        read(f"tfds:{name}")


def test_without_a_network_the_error_says_what_to_do():
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
        env = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "", "NO_PROXY": ""}
        done = python("-m", "kerasmlp", "train", "--data", "fashion_mnist", env=env)
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert "train-images-idx3-ubyte.gz" in done.stderr and "data.archives" in done.stderr


def test_emnist_is_upright_and_large_pictures_are_shrunk():
    cache_folder().mkdir(parents=True, exist_ok=True)
    tall = np.zeros((2, 28, 28), np.uint8)
    tall[:, :, 14] = 255
    large = np.zeros((2, 250, 500, 3), np.uint8)
    for name, x in (("emnist+letters", tall.swapaxes(1, 2)), ("beans", large)):
        np.savez(cache_folder() / name, x_train=x, y_train=[0, 1], classes=["a", "b"])
    assert np.array_equal(read("tfds:emnist/letters").inputs, tall)
    assert read("tfds:beans").inputs.shape == (2, 32, 64, 3)
