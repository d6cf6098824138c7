"""What training decides about a column, and that new rows are read by that alone."""

import datetime
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kerasmlp.config.data_section import Data
from kerasmlp.data.selection import fit_columns
from tests.helpers import read
from tests.tables import as_format_1, cell_values, fitted, refusal, saved, with_label

DAYS = [datetime.date(2023, 1, 1) + datetime.timedelta(3 * day) for day in range(120)]
RENTS = ["2.857", "1.744", "505", "870", "1.200"] * 4


def column_of(cells, delimiter=",", **settings):
    return read(saved(with_label(cells), delimiter=delimiter), **settings).inputs[0]


def since_1970(days):
    return [(day - datetime.date(1970, 1, 1)).days for day in days]


def written(days, pattern):
    return [day.strftime(pattern) for day in days]


@pytest.mark.parametrize("delimiter", ";,\t")
def test_points_that_may_group_thousands_are_settled_by_the_setting(delimiter):
    assert "data.decimal" in refusal(column_of, RENTS, delimiter)
    assert column_of(RENTS, delimiter, decimal=",").values[:3].tolist() == [2857, 1744, 505]
    assert column_of(RENTS, delimiter, decimal=".").values[0] == np.float32(2.857)


def german_recipe():
    rows = [[rent, "2,5" if i % 3 else "3", "ab"[i % 2]] for i, rent in enumerate(RENTS)]
    return fitted(saved([["rent", "rooms", "label"], *rows], delimiter=";"))


@pytest.mark.parametrize(
    "new",
    [
        "rent;rooms\n2.800;3\n",
        "rent;rooms\n2.800;3\n900;1,5\n",
        "rent,rooms\n2.800,3.000\n",
        "rent,rooms\n2800.0,3\n",
        {"rent": "2.800", "rooms": 3},
        {"rent": 2800, "rooms": "3"},
    ],
)
def test_the_run_stores_the_decimal_mark(new):
    recipe = german_recipe()
    assert cell_values(saved(new) if isinstance(new, str) else new, recipe)[0].tolist() == [2800, 3]


def test_a_typed_number_is_never_bent_by_the_stored_mark():
    new = {"rent": [2.857, "NA"], "rooms": [1, 1]}
    np.testing.assert_allclose(cell_values(new, german_recipe())[:, 0], [2.857, np.nan])


def test_a_file_that_contradicts_the_stored_mark_is_refused():
    recipe = german_recipe()
    assert "contradict" in refusal(cell_values, saved("rent,rooms\n2.857,1\n0.5,1\n"), recipe)


def test_no_mark_groups_thousands_among_small_numbers():
    recipe = fitted(saved(with_label(["0.713", "1.401", "2.5"])))
    np.testing.assert_allclose(cell_values(saved("x;y\n1,401;1\n"), recipe), [[1.401]])


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1'234.5", 1234.5),
        ("1 234", 1234),
        ("(12.5)", -12.5),
        ("-$3", -3),
        ("1,23,456", 123456),
        ("2.5-", -2.5),
        ("\uff12\uff0e\uff15", 2.5),
    ],
)
def test_decorated_numbers_keep_their_value(cell, value):
    assert column_of([cell, "0.5"]).values[0] == value


@pytest.mark.parametrize("cell", ["5'10", "5 10", "5$10"])
def test_two_numbers_in_a_cell_are_not_run_together(cell):
    assert column_of([cell, "6'4"]).kind == "category"


@pytest.mark.parametrize("junk", ["####", "#DIV/0!", "#WERT!", "oops"])
def test_junk_among_a_few_different_fractions_is_named(junk):
    cells = ["-1.5", "0.25", "1.0", "2.75"] * 30 + [junk]
    assert f"row 122, column 'x': '{junk}' is not a number" in refusal(column_of, cells)


@pytest.mark.parametrize(
    "pattern",
    ["%a %d/%m/%Y", "%A, %m/%d/%Y", "%y-%m-%d", "%d-%m-%y", "%m.%d.%Y", "%d-%b-%y", "%B %d, %Y"],
)
def test_dates_are_read_in_the_order_that_the_column_shows(pattern):
    assert column_of(written(DAYS, pattern)).values.tolist() == since_1970(DAYS)


def test_a_clock_is_read_with_any_date():
    cells = ["31/01/2024 6:00 PM", "01/02/2024 06:00:00+02:00"]
    assert (column_of(cells).values % 1).tolist() == [0.75, 0.25]


def test_an_open_order_of_day_and_year_is_settled_by_the_kind():
    cells = written(DAYS[4:7], "%y-%m-%d")
    assert "date_dmy or date_ymd" in refusal(column_of, cells)
    assert column_of(cells, columns={"x": "date_ymd"}).values.tolist() == since_1970(DAYS[4:7])


def test_two_digit_years_lie_together_whatever_the_year_today():
    births = [datetime.date(year, 10, 16) for year in range(1940, 2005)]
    recipe = fitted(saved(with_label(written(births, "%d/%m/%y"))))
    found = cell_values({"x": ["16/10/40", "16/10/62", "16/10/04"]}, recipe)
    assert found[:, 0].tolist() == since_1970([births[0], births[22], births[-1]])
    century = [f"16/10/{year:02}" for year in range(100)]
    assert "all four digits" in refusal(column_of, century)


def test_the_run_stores_the_order_of_dates():
    recipe = fitted(saved(with_label(written(DAYS, "%m.%d.%Y"))))
    for company in ([], ["03.18.2023"], ["2023-01-31"]):
        found = cell_values({"x": ["10.03.2023", *company]}, recipe)
        assert found[0].tolist() == since_1970([datetime.date(2023, 10, 3)])
    assert "month-day-year" in refusal(cell_values, {"x": ["10.03.2023", "25.03.2023"]}, recipe)


def test_a_format_1_run_still_lets_each_file_speak_for_itself():
    recipe = as_format_1(fitted(saved(with_label(written(DAYS, "%m/%d/%Y")))))
    assert cell_values({"x": written(DAYS, "%d/%m/%y")}, recipe)[:, 0].tolist() == since_1970(DAYS)
    recipe = as_format_1(german_recipe())
    assert cell_values(saved("rent;rooms\n2.800;3\n900;1,5\n"), recipe)[0, 0] == 2800


def test_a_duration_is_the_same_in_any_unit():
    times = pd.to_timedelta([90, 4000, 100_000, -5], unit="s")
    frame = pd.DataFrame({"x": times.as_unit("ns"), "label": list("abab")})
    frame.to_csv("t.csv", index=False)
    others = [frame.assign(x=times.as_unit("us")), {"x": [*times.to_pytimedelta()]}, Path("t.csv")]
    for training in (frame, Path("t.csv")):
        recipe = fitted(training)
        for other in others:
            np.testing.assert_allclose(cell_values(other, recipe), cell_values(frame, recipe))
    assert "is not a duration" in refusal(cell_values, {"x": 90}, recipe)


@pytest.mark.parametrize("codes", [["00476", "07261", ""], ["4002872849906", "4536855392519", ""]])
def test_codes_that_pandas_took_for_numbers_match_their_categories(codes):
    path = saved(with_label(codes * 2))
    recipe, frame = fitted(path, columns={"x": "category"}), pd.read_csv(path)
    frame.to_parquet("t.parquet")
    for item in (frame, Path("t.parquet"), frame.to_dict("records")):
        np.testing.assert_array_equal(cell_values(item, recipe)[:3, 0], [0, 1, np.nan])
    from_frame = fitted(frame, columns={"x": "category"})
    assert sorted(cell_values(path, from_frame)[:2, 0]) == [0, 1]


def test_codes_of_equal_value_stay_apart():
    recipe = fitted(saved(with_label(["07", "007", "7a"] * 2)), columns={"x": "category"})
    assert cell_values({"x": ["007", "07", "7"]}, recipe)[:, 0].tolist() == [0, 1, -1]


@pytest.mark.parametrize(
    "cells",
    [
        pd.cut([1, 5, 9] * 2, 3),
        pd.Categorical([10, 20, 30] * 2),
        pd.PeriodIndex(["2024-01", "2024-02", "2024-03"] * 2, freq="M"),
        [uuid.UUID(int=number % 3) for number in range(6)],
        [b"\xe9", b"\xe8", b"a"] * 2,
    ],
    ids=["intervals", "integers", "periods", "uuids", "bytes"],
)
def test_pandas_own_types_are_categories(cells):
    frame = pd.DataFrame({"x": cells, "label": list("aabbab")})
    items = [frame]
    if not isinstance(frame.x[0], pd.Interval | pd.Period):
        if isinstance(cells[0], uuid.UUID):  # older pyarrow writes them only from bytes
            ids = pa.array([cell.bytes for cell in cells], pa.uuid())
            pq.write_table(pa.table({"x": ids, "label": frame.label}), "t.parquet")
        else:
            frame.to_parquet("t.parquet")
        items.append(Path("t.parquet"))
    for item in items:
        recipe = fitted(item)
        assert (recipe.columns[0].kind, len(recipe.columns[0].levels)) == ("category", 3)
        assert sorted(cell_values({"x": frame.x.tolist()[:3]}, recipe)[:, 0]) == [0, 1, 2]


def test_a_column_of_lists_is_named():
    table = pa.table({"x": [[1], [2]], "label": ["a", "b"]})
    assert "row 1, column 'x': '[1]' holds a list" in refusal(read, table)


@pytest.mark.parametrize(
    "labels",
    [[False, True], [-1, 10], [0.5, 2.0], ["m²", "Ｋg"], ["1", "2"], ["1.0", "true"]],  # noqa: RUF001
)
def test_classes_come_back_as_they_went_in(labels):
    frame = pd.DataFrame({"x": [0.5, 0.7, 0.2, 0.1], "label": labels * 2})
    frame.to_parquet("t.parquet")
    frame.to_csv("t.csv", index=False)
    items = [frame, (frame[["x"]], frame.label), (frame[["x"]], labels * 2), Path("t.parquet")]
    for item in items if "1" in str(labels[0]) else [*items, Path("t.csv")]:
        values = fitted(item).class_values()[read(item).labels].tolist()
        assert values == labels * 2 and type(values[0]) is type(labels[0])


def left_out(cells):
    source = read(saved([[*row, i % 3] for i, row in enumerate(with_label(cells))]))
    return fit_columns(source, np.arange(len(cells)), Data())[1][1]


def test_codes_are_told_from_numbers_with_units():
    codes = [f"{1000 + i}-{'ABCDEFGH'[i % 8]}X" for i in range(40)]
    assert "an identifier" in left_out(codes)
    assert "carry units" in left_out([f"{i}.5 kg" for i in range(40)])


def test_every_category_with_rows_to_learn_from_gets_an_input():
    cells = [f"shop{i % 601}" for i in range(3005)] + [f"rare{i}" for i in range(50)]
    path = saved(with_label(cells))
    assert len(fitted(path).columns[0].levels) == 601
    assert len(fitted(path, max_categories=256).columns[0].levels) == 256
