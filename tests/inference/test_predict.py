import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

import kerasmlp
from benchmarks.photos import STYLES, save_picture
from kerasmlp import InputError
from kerasmlp.data.readers import delimited
from tests.helpers import as_csv, parcels, write

NEW = parcels(50, seed=1)


@pytest.fixture(scope="module")
def digit_model(digit_run):
    return kerasmlp.load(digit_run)


@pytest.fixture(scope="module")
def table_model(table_run):
    return kerasmlp.load(table_run)


def rows_of(outcome):
    assert outcome.status == 0, outcome.err
    return list(csv.DictReader(outcome.out.splitlines()))


def test_evaluate_repeats_the_run_s_own_figures(cli, table_run, digit_run):
    for run in (table_run, digit_run):
        scores = json.loads(cli("evaluate", run.folder, "--json").out)
        for name in ("accuracy", "balanced_accuracy", "loss"):
            assert scores[name] == pytest.approx(getattr(run.result, f"test_{name}"), abs=1e-5)
        assert np.sum(scores["confusion"]) == run.result.rows["test"]


def test_columns_match_by_name_and_the_id_is_carried(cli, table_run, table_model, monkeypatch):
    expected = table_model.predict(write(Path("a.csv"), as_csv(NEW)))
    assert np.mean(expected == [row[-1] for row in NEW[1:]]) > 0.85
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 400)
    other = [[name.upper() for name in NEW[0][-2::-1]], *(row[-2::-1] for row in NEW[1:])]
    path = write(Path("b.csv"), as_csv(other, delimiter=";"))
    rows = rows_of(cli("predict", table_run.folder, path, "--id", "id", "--plot", "p.png"))
    assert [row["prediction"] for row in rows] == expected.tolist()
    assert [row["id"] for row in rows] == [row[0] for row in NEW[1:]]
    assert all(row["probability"] == row[f"p_{row['prediction']}"] for row in rows)
    assert Image.open("p.png").width > 100


def test_frames_and_dicts_equal_the_file(table_model):
    path = write(Path("a.csv"), as_csv(NEW))
    frame, expected = pd.read_csv(path), table_model.predict_proba(path)
    for item in (frame, frame.to_dict("records"), frame.to_dict("list")):
        np.testing.assert_allclose(table_model.predict_proba(item), expected, atol=1e-6)
    assert table_model.evaluate(frame) == table_model.evaluate(
        (frame.drop(columns="kind"), frame.kind)
    )


def test_an_unseen_category_and_empty_cells_work(table_model):
    row = {"weight": 1, "city": "Atlantis", "fragile": None, "sent": ""}
    assert table_model.predict(row).tolist() == ["letter"]
    assert np.isfinite(table_model.scores(row | {"weight": None})).all()


def test_bad_rows_give_an_error_and_no_half_result(cli, table_run, monkeypatch):
    missing = write(Path("a.csv"), as_csv([row[2:] for row in NEW]))
    status, out, err = cli("predict", table_run.folder, missing)
    assert (status, out) == (2, "") and "no column 'weight'" in err
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 400)
    late = write(Path("b.csv"), as_csv([*NEW, ["51", "heavy", *NEW[1][2:]]]))
    status, out, err = cli("predict", table_run.folder, late)
    assert (status, out) == (2, "") and "row 52, column 'weight'" in err


def test_an_unknown_class_is_named(table_model):
    with pytest.raises(InputError, match="class 'crate'"):
        table_model.evaluate(write(Path("a.csv"), as_csv([*NEW, [*NEW[1][:-1], "crate"]])))


def test_images_in_any_container_give_the_same_classes(cli, digit_run, digit_model, mnist):
    x = mnist.inputs[-12:]
    expected = digit_model.predict(x)
    assert np.mean(expected == mnist.labels[-12:]) > 0.9
    assert digit_model.predict(x[0]) == digit_model.predict(Image.fromarray(x[0])) == expected[:1]
    Path("pictures").mkdir()
    for index, image in enumerate(x):
        Image.fromarray(image).save(f"pictures/{index}.png")
    np.save("x.npy", x[..., None])
    flat = x.reshape(12, -1).tolist()
    write(Path("plain.csv"), as_csv(flat))
    write(Path("labelled.csv"), as_csv([[7, *row] for row in flat]))
    write(
        Path("named.csv"),
        as_csv([[f"pixel{i}" for i in range(784)][::-1], *(r[::-1] for r in flat)]),
    )
    rows = rows_of(cli("predict", digit_run.folder, "pictures", "x.npy", *Path().glob("*.csv")))
    assert [int(row["prediction"]) for row in rows] == expected.tolist() * 5


@pytest.mark.parametrize(
    ("x", "message"),
    [(np.full((2, 28, 28), 0.5), "Multiply by 255"), (np.zeros((2, 30, 30)), "the model takes")],
)
def test_arrays_that_would_be_misread_are_refused(digit_model, x, message):
    with pytest.raises(InputError, match=message):
        digit_model.predict(x)


@pytest.mark.parametrize("style", STYLES)
def test_photos_of_digits_read_within_three_points_of_the_originals(style, digit_model, mnist):
    x, y, random = mnist.inputs[-150:], mnist.labels[-150:], np.random.default_rng(0)
    for digit, label in zip(x, y, strict=True):
        save_picture(digit, style, Path("photos", str(label)), random)
    assert digit_model.evaluate("photos").accuracy >= digit_model.evaluate((x, y)).accuracy - 0.03


def test_a_thin_pen_line_on_a_large_page_is_read(digit_model):
    page = Image.new("RGB", (2000, 1500), "ivory")
    ImageDraw.Draw(page).line([(1300, 300), (1520, 300), (1380, 640)], "navy", 5)
    ImageDraw.Draw(page).ellipse((200, 1200, 206, 1206), "black")
    assert digit_model.predict(page).tolist() == [7]


def test_probabilities_are_given_only_where_they_mean_something(cli, small, digits):
    run = kerasmlp.train(small | {"loss.name": "hinge"}, verbose=False)
    assert list(rows_of(cli("predict", run.folder, digits))[0]) == ["input", "prediction"]
    with pytest.raises(InputError, match="no probabilities"):
        kerasmlp.load(run).predict_proba(digits)


def test_a_bare_model_file_works(digit_run, mnist):
    bare = kerasmlp.load(shutil.copy(digit_run.folder / "model.keras", "bare.keras"))
    own = kerasmlp.load(digit_run)
    assert own.model.input_shape == bare.model.input_shape  # so both run on Keras from here
    np.testing.assert_array_equal(bare.scores(mnist.inputs[:5]), own.scores(mnist.inputs[:5]))


def test_a_model_that_holds_code_is_refused():
    from kerasmlp.backend import keras

    keras.Sequential([keras.Input((2,)), keras.layers.Lambda(lambda x: x)]).save("code.keras")
    with pytest.raises(InputError, match="does not load as a plain Keras model"):
        kerasmlp.load("code.keras").predict([[1, 2]])


def test_class_folders_train_and_predict():
    random = np.random.default_rng(0)
    for index in range(40):
        color = ("red", "blue")[index % 2]
        Path("d", color).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", tuple(random.integers(8, 20, 2)), color).save(f"d/{color}/{index}.jpg")
    model = kerasmlp.load(kerasmlp.train({"data.augment.shift": 1}, data="d", verbose=False))
    assert model.predict(Image.new("RGB", (99, 77), "blue")).tolist() == ["blue"]


def test_a_record_with_no_values_still_gets_its_row(table_model):
    assert len(table_model.predict([dict.fromkeys(NEW[0]), dict(zip(*NEW[:2], strict=True))])) == 2


def test_a_plot_replaces_an_earlier_plot_but_no_other_file(cli, digit_run, mnist):
    Image.fromarray(mnist.inputs[0]).save("five.png")
    names = ["plot.png", "plot.png", "five.png"]
    statuses = [cli("predict", digit_run.folder, "five.png", "--plot", n).status for n in names]
    assert statuses == [0, 0, 2]
