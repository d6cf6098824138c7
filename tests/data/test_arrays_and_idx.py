import gzip
import hashlib
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from kerasmlp import InputError
from kerasmlp.config.settings import validate
from kerasmlp.data.datasets import prepare
from kerasmlp.data.readers.arrays import read_arrays
from kerasmlp.data.readers.idx import MNIST, read_idx
from tests.helpers import read, write

X = np.random.default_rng(0).integers(0, 256, (30, 5, 4), dtype=np.uint8)
Y = np.arange(30, dtype=np.uint8) % 3


def idx(array):
    return struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()


def test_the_bundled_mnist_is_the_canonical_one(mnist):
    content = gzip.decompress((MNIST / "train-images-idx3-ubyte.gz").read_bytes())
    assert hashlib.md5(content).hexdigest() == "6bbc9ace898e44ae57da46a324031adb"
    assert (mnist.inputs.shape, mnist.own_test_rows) == ((70_000, 28, 28), 10_000)
    assert mnist.labels[[0, 1, 60_000]].tolist() == [5, 0, 7]


def test_idx_files_may_be_zipped_or_not_whatever_their_names():
    write(Path("d/train-images.idx3-ubyte"), gzip.compress(idx(X)))
    write(Path("d/train-labels-idx1-ubyte.gz"), idx(Y))
    source = read(Path("d"))
    assert np.array_equal(source.inputs, X) and np.array_equal(source.labels, Y)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(idx(X))[:-40], "truncated"),
        (idx(X)[:-1], "truncated"),
        (idx(X)[:9], "truncated"),
        (b"\n<!DOCTYPE html><html>", "HTML page"),
        (b"", "not IDX"),
        (struct.pack(">2xBB3I", 8, 3, 2**31, 2**20, 28), "GB of memory"),
    ],
    ids=range(6),
)
def test_a_bad_idx_file_is_named(content, message):
    with pytest.raises(InputError, match=rf"bad\.gz .*{message}"):
        read_idx(write(Path("bad.gz"), content))


def test_a_missing_idx_file_is_named():
    shutil.copytree(MNIST, "d", ignore=shutil.ignore_patterns("t10k-labels*"))
    with pytest.raises(InputError, match="lacks the test labels"):
        read(Path("d"))


@pytest.mark.parametrize("labels", [Y, Y[:, None], np.eye(3)[Y], Y.astype(float), Y.astype(str)])
def test_labels_of_any_form_give_the_same_source(labels):
    np.savez("d.npz", X=X.astype(float), y=labels)
    assert read(Path("d.npz")).hash == read((X, Y)).hash


def test_classes_are_in_natural_order():
    assert read((X[:4], [10, 2, -1, 2])).classes == ["-1", "2", "10"]


def test_a_test_file_takes_the_place_of_the_own_split():
    np.savez("d.npz", x_train=X[:20], y_train=Y[:20], x_test=X[20:], y_test=Y[20:])
    source = read(Path("d.npz"), (X[:2], Y[1:3]))
    assert (len(source.labels), source.own_test_rows) == (22, 2)
    assert source.labels[-2:].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X}, "needs x and y"),
        ({"x": X, "y": Y[1:]}, "30 inputs and 29 labels"),
        ({"x": X, "y": np.linspace(0, 1, 30)}, "continuous"),
        ({"x": X, "y": np.where(Y == 2, np.nan, Y)}, "row 2 .* has no label"),
        ({"x": [[1, 2], [3, np.inf]], "y": [0, 1]}, "row 1, column 1 .* is inf"),
        ({"x": np.array([{}], object), "y": [0]}, "never unpickled"),
    ],
)
def test_a_bad_npz_is_named(arrays, message):
    np.savez("d.npz", **arrays)
    with pytest.raises(InputError, match=rf"d\.npz.*{message}"):
        read(Path("d.npz"))


def test_emnist_files_are_turned_upright():
    write(Path("d/emnist-letters-train-images-idx3-ubyte"), idx(X.swapaxes(1, 2)))
    write(Path("d/emnist-letters-train-labels-idx1-ubyte"), idx(Y))
    assert np.array_equal(read(Path("d")).inputs, X)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_is_read_like_a_dense_one(form):
    x = X.reshape(30, -1) / 2
    assert read((form(x), Y)).hash == read((x, Y)).hash
    sparse.save_npz("x.npz", form(x))
    assert np.array_equal(read_arrays(Path("x.npz"))["x"], x)
    with pytest.raises(InputError, match="GB of memory"):
        read((form((10**6, 10**7)), Y))


def test_byte_labels_are_utf8_or_refused():
    words = np.array(["é", "è"] * 15)
    assert read((X, np.char.encode(words, "utf-8"))).classes == ["è", "é"]
    with pytest.raises(InputError, match="is not UTF-8"):
        read((X, np.char.encode(words, "latin-1")))


@pytest.mark.parametrize("labels", [Y == 1, Y, Y / 2, Y.astype(str), (Y == 1).astype(object)])
def test_classes_come_back_as_they_went_in(labels):
    dataset = prepare(read((X, labels)), validate({}))
    assert dataset.recipe.class_values()[dataset.labels].tolist() == labels.tolist()


def test_masked_values_are_not_read_as_numbers():
    with pytest.raises(InputError, match="masked values"):
        read((np.ma.masked_greater(X, 250), Y))
