import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import kerasmlp
from kerasmlp.inference.export import FORMATS, export
from tests.helpers import ROOT, as_csv, parcels, python, write
from tests.spelled_tables import QUICK, ROWS, TRAINING, Style, as_text
from tests.tables import fitted, model_inputs, saved, with_label

# What the manual tells a user to write.
ENCODING, WITH_ONNX, WITH_SAVED_MODEL = re.findall(
    r"```py\n(.*?)```", (ROOT / "docs/export.md").read_text(encoding="utf-8"), re.DOTALL
)
MANUAL = {}
exec(ENCODING, MANUAL)
GERMAN = Style(marks=(",", "."), date="%d.%m.%y", booleans=("No", "Yes"), empty="NA")


def runner(path, format):
    if format == "onnx":
        from kerasmlp.inference.portable import onnx_function

        return onnx_function(path.read_bytes())
    if format == "litert":
        from ai_edge_litert.interpreter import Interpreter

        signature = Interpreter(str(path)).get_signature_runner()
        return lambda x: signature(inputs=x)["scores"]
    from kerasmlp.backend import tf

    model = tf.saved_model.load(str(path))
    return lambda x: model.serve(x).numpy()


@pytest.mark.filterwarnings("ignore:Column 'city' has a category")
def test_the_manuals_program_equals_predict_without_kerasmlp(cli, table_run):
    rows = parcels(45, seed=2)
    rows[1][2], rows[2][2] = "Atlantis", "NEW YORK"
    write(Path("new.csv"), as_csv(rows))
    for format, name in (("onnx", "model.onnx"), ("savedmodel", "model.saved")):
        assert cli("export", table_run.folder, "--format", format, "--out", name).status == 0
    check = "import sys; assert 'kerasmlp' not in sys.modules; np.save('onnx', scores)"
    done = python("-c", ENCODING + WITH_ONNX + check)
    assert done.returncode == 0, done.stderr
    model, names = kerasmlp.load(table_run), dict(MANUAL)
    assert done.stdout.strip() == str(model.predict("new.csv").tolist())
    exec(WITH_SAVED_MODEL, names)
    for scores in (np.load("onnx.npy"), names["scores"]):
        np.testing.assert_allclose(scores, model.scores("new.csv"), atol=1e-4)
    assert cli("export", table_run.folder, "--format", "onnx", "--out", "model.onnx").status == 2


@pytest.mark.parametrize("format", FORMATS)
def test_an_exported_image_model_equals_predict(format, digit_run, mnist):
    model, x = kerasmlp.load(digit_run), mnist.inputs[-9:].astype("float32")
    description = json.loads(model.export("digit", format).read_text())
    assert description["classes"] == digit_run.recipe.classes
    np.testing.assert_allclose(runner(Path("digit"), format)(x), model.scores(x), atol=1e-4)


def exported_inputs(recipe, path, format):
    """Export a model whose scores are its inputs. Returns the description's columns."""
    from kerasmlp.backend import keras

    same = keras.layers.Dense(recipe.width, kernel_initializer="identity")
    model = keras.Sequential([keras.Input([recipe.width]), same])
    sidecar = export(lambda: model, recipe, None, path, format)
    return json.loads(sidecar.read_text(encoding="utf-8"))["columns"]


def from_raw_cells(path, columns):
    from kerasmlp.backend import tf

    model = tf.saved_model.load(str(path))

    def cells(rows, column):
        texts = [row[column["name"]] for row in rows]
        if column["levels"]:
            return tf.constant(texts)
        return tf.constant([float(MANUAL["to_number"](text, column)) for text in texts], tf.float64)

    def run(rows):
        arguments = {column["argument"]: cells(rows, column) for column in columns}
        return model.signatures["serving_default"](**arguments)["scores"].numpy()

    return run


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """A recipe, and for each way of running its exports a function of rows of text."""
    folder = tmp_path_factory.mktemp("exports")
    recipe = fitted(write(folder / "t.csv", as_text(TRAINING, GERMAN)))
    ways = {}
    for format in FORMATS:
        columns = exported_inputs(recipe, folder / format, format)
        run = runner(folder / format, format)
        ways[format] = lambda rows, run=run, own=columns: run(MANUAL["to_inputs"](rows, own))
        if format == "savedmodel":
            ways["raw cells"] = from_raw_cells(folder / format, columns)
    return recipe, ways


@QUICK
@given(rows=ROWS)
def test_every_export_reads_a_row_as_predict_does(exports, rows):
    recipe, ways = exports
    expected = model_inputs(pd.DataFrame(rows), recipe)
    texts = list(csv.DictReader(io.StringIO(as_text(rows, GERMAN))))
    for name, run in ways.items():
        np.testing.assert_allclose(run(texts), expected, rtol=1e-5, atol=2e-3, err_msg=name)


@pytest.mark.parametrize("kind", ["category", "case_sensitive"])
def test_a_saved_model_matches_categories_as_predict_does(kind):
    levels = [
        "00476",
        "4002872849906",
        "1.5",
        "Köln",
        "ｶﾞｽ",
        "서울",
        "NA",
        "01:02:00",
        "2024-01-31",
        "é",
        "É",
    ]
    others = ["476", "476.0", "4.002872849906e+12", "1,5", "KO\u0308LN", "ガス", "na", " ", "Koln"]
    words = [
        *levels,
        *others,
        "2024-01-31 00:00:00",
        "e\u0301",
        "none",
        "01:02:00.000",
        "\u00a0köln",
    ]
    recipe = fitted(saved(with_label(levels * 3)), columns={"x": kind})
    run = from_raw_cells(Path("m"), exported_inputs(recipe, Path("m"), "savedmodel"))
    found = run([{"x": word} for word in words])
    np.testing.assert_array_equal(found, model_inputs({"x": words}, recipe))
