"""tests/stored holds folders as released versions wrote them. Never write them again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import kerasmlp
from tests.data.test_arrays_and_idx import idx
from tests.helpers import ROOT, weights_of, write

STORED = ROOT / "tests/stored"


@pytest.fixture(autouse=True, params=["format-1", "format-2"])
def copy(request):
    shutil.copytree(STORED / request.param, ".", dirs_exist_ok=True)


def table():
    import pandas as pd

    return pd.read_csv("parcels.csv")


def test_a_stored_run_predicts_evaluates_and_reports():
    model = kerasmlp.load("finished")
    np.testing.assert_allclose(model.scores("parcels.csv"), np.loadtxt("scores.txt"), atol=1e-5)
    assert len(model.run.history) == model.run.result.epochs == 4
    metric = {1: "accuracy", 2: "balanced accuracy"}[model.run.result.format_version]
    assert f"Test {metric} is" in kerasmlp.write_report("finished").conclusion


def test_a_stored_config_and_a_stored_checkpoint_reach_the_stored_weights():
    again = kerasmlp.train("finished/config.yaml", data=table(), verbose=False)
    resumed = kerasmlp.resume("interrupted", data=table(), verbose=False)
    for run in (again, resumed):
        for found, stored in zip(weights_of(run), weights_of("finished"), strict=True):
            np.testing.assert_allclose(found, stored, atol=1e-4)


@pytest.mark.parametrize(
    ("content", "message"), [('{"format_version": 99}', "a later kerasmlp"), ("{", "damaged")]
)
def test_a_later_or_damaged_folder_is_named(content, message):
    write(Path("finished/result.json"), content)
    with pytest.raises(kerasmlp.InputError, match=rf"result\.json.*{message}"):
        kerasmlp.load("finished")


def test_a_format_1_model_of_emnist_still_gets_its_images_as_stored(mnist, small):
    for name in ("train", "test"):
        write(Path(f"d/emnist-{name}-images-idx3-ubyte"), idx(mnist.inputs[:300].swapaxes(1, 2)))
        write(Path(f"d/emnist-{name}-labels-idx1-ubyte"), idx(mnist.labels[:300].astype("uint8")))
    # Trained on the images as the files hold them, and labelled as format 1's run on those files.
    sideways = mnist.inputs[:300].swapaxes(1, 2), mnist.labels[:300]
    run = kerasmlp.train(small, data=sideways, out="old", verbose=False)
    expected = kerasmlp.load(run).scores(sideways[0])
    for name, old, new in (("config.yaml", "<memory>", "d"), ("result.json", ": 2,", ": 1,")):
        write(Path("old", name), Path("old", name).read_text().replace(old, new, 1))
    Path("old/seen_rows.npy").unlink()
    model = kerasmlp.load("old")
    np.testing.assert_allclose(model.scores("d"), expected, atol=1e-5)
    assert model.evaluate("d").accuracy == np.mean(expected.argmax(axis=1) == sideways[1])
