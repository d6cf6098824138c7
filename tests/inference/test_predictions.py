import csv
import io
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kerasmlp
from kerasmlp import InputError
from kerasmlp.backend import keras
from kerasmlp.data.recipe import Recipe
from kerasmlp.inference.classifier import Classifier
from kerasmlp.inference.predictions import PredictionWriter, all_columns, chosen_columns
from kerasmlp.store.writing import spreadsheet_cell
from tests.helpers import as_csv, parcels, write

TEXT = st.text(st.sampled_from('ab,"\n\r={}é -1'), min_size=1, max_size=4)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(TEXT, min_size=2, max_size=4, unique=True), st.lists(TEXT, min_size=2), st.data())
def test_csv_and_json_read_back_as_what_was_written(classes, names, data):
    chances = np.random.default_rng(0).dirichlet([0.05] * len(classes), len(names)).astype("f4")
    places = data.draw(st.permutations(range(3 + len(classes))))
    columns = {f"column, {place}": place for place in places}
    texts = []
    for as_json in (False, True):
        writer = PredictionWriter(file := io.StringIO(), classes, columns, as_json)
        for part in (slice(1), slice(1, None)):
            writer.add(names[part], chances[part].argmax(axis=1), chances[part])
        writer.finish()
        texts.append(file.getvalue())
    from_csv, from_json = csv.DictReader(io.StringIO(texts[0])), json.loads(texts[1])
    for name, row, cells, record in zip(names, chances, from_csv, from_json, strict=True):
        assert list(cells) == list(record) == list(columns)
        cells, record = ([own[key] for key in sorted(columns)] for own in (cells, record))
        assert record[:2] == [name, classes[row.argmax()]]
        assert cells[:2] == [*map(spreadsheet_cell, record[:2])]
        assert record[2:] == [*map(float, cells[2:])] == pytest.approx([row.max(), *row], abs=6e-7)


def test_a_submission_has_just_the_id_and_the_chosen_column(cli, table_run):
    path, model = write(Path("new.csv"), as_csv(parcels(5, seed=1))), kerasmlp.load(table_run)
    command = ("predict", table_run.folder, path, "--id", "id", "--columns")
    expected = [f"{row},{kind}" for row, kind in enumerate(model.predict(path), 1)]
    assert cli(*command, "id,Kind=prediction").out.splitlines() == ["id,Kind", *expected]
    header, *rows = csv.reader(cli(*command, "Id=id, target=p_letter").out.splitlines())
    assert header == ["Id", "target"]
    np.testing.assert_allclose(np.float32(rows)[:, 1], model.predict_proba(path)[:, 1], atol=1e-6)


def test_columns_are_found_by_any_class_name_or_refused_by_name():
    names = all_columns(["<=50K", "a,b"], True, None)
    assert chosen_columns('p_<=50K,low=p_<=50K,"p_a,b"', names) == {
        "p_<=50K": 3,
        "low": 3,
        "p_a,b": 4,
    }
    for wanted, message in (("predicton", "'prediction'"), ("input,input", "twice"), ("", "no")):
        with pytest.raises(InputError, match=message):
            chosen_columns(wanted, names)


def test_unseen_categories_and_empty_cells_are_counted(cli, table_run):
    header, *rows = parcels(10, seed=1)
    for number, row in enumerate(rows):
        row[1:3] = ("", "Málaga") if number < 3 else ("4", "Atlantis")
    path, model = write(Path("new.csv"), as_csv([header, *rows])), kerasmlp.load(table_run)
    assert cli("predict", table_run.folder, path).err.splitlines() == [
        "Column 'city' has a category that training never saw in 7 of 10 rows.",
        "Column 'weight' has an empty cell in 3 of 10 rows.",
    ]
    counts = model.count_cells(path)
    assert (counts.unseen, counts.empty) == ({"city": 7}, {"weight": 3})
    with pytest.warns(UserWarning, match="'city'.* 7 of 10"):
        model.predict(path)


def linear_classifier(classes):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(classes)])
    recipe = Recipe(kind="array", shape=[2], classes=[*map(str, range(classes))])
    return Classifier.from_model(model, recipe, "softmax")


def test_many_classes_stream():
    classifier, x = linear_classifier(500), np.zeros((60_000, 2), np.float32)
    classifier.predict(x[:1])
    tracemalloc.start()
    assert len(classifier.predict(x)) == len(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(x) * 500 * 4 / 3


def test_nan_scores_are_no_prediction():
    classifier = linear_classifier(2)
    classifier.model.set_weights([np.nan * weights for weights in classifier.model.get_weights()])
    with pytest.raises(InputError, match="NaN for input 0"):
        classifier.predict([[1.0, 2.0]])
