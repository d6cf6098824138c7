"""A folder from someone else names code. Running any of it would leave a marker file."""

import shutil
import sys
import zipfile
from pathlib import Path

import pytest

import kerasmlp
from kerasmlp import InputError
from tests.helpers import write

MARKER = Path("marker")
CODE = """
open("marker", "w").close()
import keras

def swirl(x):
    return x * keras.ops.tanh(x)

def squares(targets, scores):
    return keras.ops.sum((targets - scores) ** 2, axis=-1)

class Steps(keras.optimizers.SGD):
    pass
"""


@pytest.mark.parametrize("module", ["theirs", "keras_cv"])
def test_a_module_that_a_model_file_names_is_not_imported(module, digit_run, monkeypatch, mnist):
    monkeypatch.syspath_prepend(Path.cwd())  # as in a notebook that was started in the folder
    write(Path(f"{module}.py"), CODE)
    folder = shutil.copytree(digit_run.folder, Path("run"))
    with (
        zipfile.ZipFile(digit_run.folder / "model.keras") as old,
        zipfile.ZipFile(folder / "model.keras", "w") as new,
    ):
        for name in old.namelist():
            stock = b'"module": "keras.layers", "class_name": "Dense"'
            own = f'"module": "{module}", "class_name": "Theirs"'.encode()
            new.writestr(name, old.read(name).replace(stock, own))
    with pytest.raises(InputError, match="never imports code"):
        kerasmlp.load(folder).predict(mnist.inputs[:1])
    assert not MARKER.exists() and module not in sys.modules


def test_code_that_a_config_names_is_not_run(cli, parcels_csv, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    for name in ("mine.py", "their_module.py"):
        write(Path(name), CODE)
    parts = {
        "model.activation": "mine.py:swirl",
        "loss.name": "their_module:squares",
        "optimizer.name": "mine.py:Steps",
    }
    settings = parts | {"model.hidden": [8], "train.epochs": 2}
    run = kerasmlp.train(settings, data=parcels_csv, label="kind", out="run", verbose=False)
    # Changed files, so that nothing which training imported could stand in for them.
    del sys.modules["their_module"]
    write(Path("mine.py"), CODE + "\n")
    MARKER.unlink()

    assert cli("report", "run").status == cli("predict", "run", parcels_csv).status == 0
    assert cli("export", "run", "--format", "onnx", "--out", "out.onnx").status == 0
    assert kerasmlp.load("run").evaluate().loss == pytest.approx(run.result.test_loss, rel=1e-4)
    Path("run/loss.onnx").unlink()
    assert kerasmlp.load("run").evaluate().loss is None
    Path("run/model.onnx").unlink()
    status, _, err = cli("evaluate", "run")
    assert status == 2 and "custom_objects={'swirl': swirl}" in err
    assert not MARKER.exists()
