"""One table, spelled in many ways, gives the model the same inputs."""

import datetime
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerasmlp.data.recipe import Recipe
from kerasmlp.inference.table_inputs import table_batches
from tests.helpers import python
from tests.spelled_tables import QUICK, ROWS, STYLES, TRAINING, as_text
from tests.tables import cell_values, fitted, model_inputs, saved, with_label


def as_file(rows, style, name):
    text = as_text(rows, style)
    return saved(text.encode(style.encoding), name)


@QUICK
@given(style=STYLES)
def test_a_training_table_reads_the_same_in_any_style(style):
    recipe, reference = fitted(as_file(TRAINING, style, "t.csv")), fitted(pd.DataFrame(TRAINING))
    for own, expected in zip(recipe.columns, reference.columns, strict=True):
        assert (own.name, own.kind[:4]) == (expected.name, expected.kind[:4])
        assert (own.levels, own.periods) == (expected.levels, expected.periods)
    frame = pd.DataFrame(TRAINING).drop(columns="wait")  # whose unit differs
    recipe.columns, reference.columns = recipe.columns[:-1], reference.columns[:-1]
    expected = cell_values(frame, reference)
    np.testing.assert_allclose(cell_values(Path("t.csv"), recipe), expected, rtol=1e-6)


@QUICK
@given(style=STYLES, rows=ROWS, data=st.data())
def test_a_row_is_the_same_alone_in_company_and_in_any_container(style, rows, data):
    recipe = fitted(as_file(TRAINING, style, "t.csv"))
    frame = pd.DataFrame(rows)
    expected = model_inputs(frame, recipe)
    frame.to_parquet("new.parquet")
    containers = {
        "the training file's style": as_file(rows, style, "new.csv"),
        "parquet": Path("new.parquet"),
        "records": rows,
        "columns": frame.to_dict("list"),
        "columns by row": frame.to_dict(),
        "objects": frame.astype(object),
        "nullable types": frame.convert_dtypes(),
        "other order": frame[frame.columns[::-1]].rename(columns=str.upper),
    }
    for name, item in containers.items():
        np.testing.assert_allclose(model_inputs(item, recipe), expected, rtol=1e-6, err_msg=name)
    index = data.draw(st.integers(0, len(rows) - 1))
    for alone in (rows[index], frame.iloc[index], as_file([rows[index]], style, "one.csv")):
        np.testing.assert_allclose(model_inputs(alone, recipe)[0], expected[index], rtol=1e-6)


def test_a_workbook_of_new_rows_equals_the_frame():
    frame = pd.DataFrame(TRAINING).drop(columns="wait")
    frame.to_excel("t.xlsx", index=False)
    recipe = fitted(frame)
    np.testing.assert_allclose(model_inputs(Path("t.xlsx"), recipe), model_inputs(frame, recipe))


def test_rows_keep_their_numbers_past_empty_ones():
    recipe = fitted(saved(with_label([0.5, 0.25], "a")))
    batches = table_batches(saved("a,b\n2,0\n,\n-2,0\n  \n2,0\n"), recipe, None)
    assert [name for batch in batches for name in batch.names] == [1, 3, 5]


def test_unseen_categories_and_empty_cells_are_counted():
    recipe = fitted(pd.DataFrame(TRAINING))
    rows = [TRAINING[0] | {"city": "Atlantis", "rent": -1}] * 2 + [TRAINING[0] | {"rent": None}]
    (batch,) = table_batches(rows, recipe, None)
    assert (batch.unseen, batch.empty) == (Counter(city=2), Counter(rent=1))


def test_batches_shrink_where_there_are_many_classes():
    recipe = fitted(saved(with_label([0.5, 0.25])))
    recipe.classes = [*map(str, range(5000))]
    batches = table_batches(pd.DataFrame({"x": np.zeros(1000)}), recipe, None)
    assert max(len(batch.x) for batch in batches) * 5000 <= 2**21


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("pm25,no2,o3,so2", [1, 2, 3, 4]),
        ("pm25,pm10,pm1,pm4", [1, 2, 3, 4]),
        ("x,y,z,w", [1, 2, 3, 4]),
        ("f3,f2,f1,f0", [4, 3, 2, 1]),
    ],
)
def test_an_array_model_takes_columns_in_their_order_unless_they_are_numbered(header, expected):
    recipe = Recipe(kind="array", shape=[4], classes=["0", "1"])
    for text in (f"{header}\n1,2,3,4\n", f"id,{header},label\n7,1,2,3,4,0\n"):
        assert model_inputs(saved(text), recipe).tolist() == [expected]


def test_reading_new_rows_imports_nothing_slow():
    frame = pd.DataFrame(TRAINING).assign(sent=datetime.datetime(2024, 1, 31, 12))
    frame.to_csv("t.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    Path("recipe.json").write_text(fitted(pd.DataFrame(TRAINING)).model_dump_json())
    program = """
import pathlib, sys
from kerasmlp.data.recipe import Recipe
from kerasmlp.inference.table_inputs import table_batches
recipe = Recipe.model_validate_json(pathlib.Path("recipe.json").read_text())
assert list(table_batches(pathlib.Path("t.csv"), recipe, "city"))
print(*{"pandas", "scipy", "sklearn", "chardet", "tensorflow"} & set(sys.modules))
"""
    done = python("-c", program)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr
