import csv
import datetime
import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from kerasmlp import InputError
from kerasmlp.config.settings import validate
from kerasmlp.data.datasets import prepare
from kerasmlp.data.readers import delimited
from tests.helpers import SHARED_DATA, as_csv, parcels, read, write

ROWS = parcels(120)
CLEAN = as_csv(ROWS)


def changed(column, change, rows=ROWS):
    index = rows[0].index(column)
    body = [
        [*row[:index], change(row[index]) if row[index] else "", *row[index + 1 :]]
        for row in rows[1:]
    ]
    return [rows[0], *body]


def dates(pattern):
    return changed("sent", lambda day: datetime.date.fromisoformat(day).strftime(pattern))


def with_cell(row, column, value):
    rows = [list(cells) for cells in ROWS]
    rows[row - 1][ROWS[0].index(column)] = value
    return as_csv(rows)


def prepared(item, **settings):
    settings = {"label": "kind", **settings}
    config = validate({"data.scale": "standard"} | {f"data.{k}": v for k, v in settings.items()})
    return prepare(read(item, **settings), config)


def assert_like_the_clean_file(item):
    clean, other = prepared(write(Path("clean.csv"), CLEAN)), prepared(item)
    everything = np.arange(len(ROWS) - 1)
    np.testing.assert_allclose(other.scaled(everything), clean.scaled(everything), atol=1e-6)
    assert np.array_equal(other.labels, clean.labels)
    assert other.recipe.classes == clean.recipe.classes


COMMAS = changed("weight", lambda cell: cell.replace(".", ","))
SPELLINGS = {
    "tabs": as_csv(ROWS, delimiter="\t"),
    "decimal commas": as_csv(COMMAS, delimiter=";"),
    "quoted decimal commas": as_csv(COMMAS),
    "excel utf-8": as_csv(ROWS, lineterminator="\r\n").encode("utf-8-sig"),
    "excel western": as_csv(COMMAS, delimiter=";").encode("cp1252"),
    "excel unicode": as_csv(ROWS, delimiter="\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "all quoted": as_csv(ROWS, quoting=csv.QUOTE_ALL),
    "padded": as_csv([[f" {cell}  " for cell in row] for row in ROWS]),
    "empty rows": as_csv([[], ROWS[0], [], *ROWS[1:50], [""] * 7, ["  "], *ROWS[50:], [], []]),
    "title": as_csv([["Parcels, 2024"], [], *ROWS]),
    "padded title": as_csv([["Parcels", *[""] * 6], [""] * 7, *ROWS], delimiter=";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "upper-case header": as_csv([[name.upper() for name in ROWS[0]], *ROWS[1:]]),
    "yes and no": as_csv(changed("fragile", {"true": "Yes", "false": "No"}.get)),
    "letter case": CLEAN.replace("New York", "NEW  york", 5).replace(",box", ",Box", 3),
    "NA": as_csv([[cell or "NA" for cell in row] for row in ROWS]),
    "currency": as_csv(changed("weight", "${}".format)),
    "day first": as_csv(dates("%d/%m/%Y")),
    "month first": as_csv(dates("%m/%d/%y")),
    "month names": as_csv(dates("%d %b %Y")),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_equals_the_clean_one(spelling):
    assert_like_the_clean_file(write(Path("t.csv"), SPELLINGS[spelling]))


@pytest.mark.parametrize("spelling", ["decimal commas", "day first", "excel western", "empty rows"])
def test_small_batches_change_nothing(spelling, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    assert_like_the_clean_file(write(Path("t.csv"), SPELLINGS[spelling]))


def test_frames_parquet_and_spreadsheets_equal_the_csv():
    frame = pd.read_csv(write(Path("t.csv"), CLEAN), parse_dates=["sent"])
    frame.astype({"city": "category"}).to_parquet("t.parquet")
    frame.to_excel("t.xlsx", index=False, startrow=2)
    book = openpyxl.load_workbook("t.xlsx")
    book.active["A1"] = "Parcels"
    book.save("t.xlsx")
    for item in (
        frame,
        (frame.drop(columns="kind"), frame.kind),
        Path("t.parquet"),
        Path("t.xlsx"),
    ):
        assert_like_the_clean_file(item)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("delimiter", "group", "mark"), [(",", ",", "."), (";", ".", ","), (";", " ", ",")]
)
def test_numbers_with_thousands_separators_keep_their_values(seed, delimiter, group, mark):
    values = np.round(np.random.default_rng(seed).normal(size=40) * 10.0 ** (seed + 1), 2)
    cells = [f"{value:,.2f}".translate({44: group, 46: mark}) for value in values]
    text = as_csv([["x", "label"], *zip(cells, "ab" * 20, strict=True)], delimiter=delimiter)
    np.testing.assert_allclose(read(write(Path("t.csv"), text)).inputs[0].values, values, rtol=1e-6)


def test_training_says_how_it_read_each_column():
    rows = [[*row, row[-1].upper()[::-1], "x"] for row in ROWS]
    notes = "\n".join(prepared(write(Path("t.csv"), as_csv(rows))).notes)
    for line in (
        "id: left out, it numbers", "weight: number", "city: category, 3 values",
        "fragile: boolean", "sent: date", "note: left out, it is an identifier or free text",
        "DNIK: left out, it is the label", "x: left out, it has one value",
    ):  # fmt: skip
        assert line in notes


def test_a_strong_predictor_stays_and_the_user_can_overrule():
    rows = [[*ROWS[0], "guess"]] + [
        [*r, r[-1] if i % 20 else "box"] for i, r in enumerate(ROWS[1:])
    ]
    dataset = prepared(
        write(Path("t.csv"), as_csv(rows)), columns={"ID": "category"}, drop=["sent"]
    )
    kinds = {column.name: column.kind for column in dataset.recipe.columns}
    assert (
        kinds.keys() == {"id", "weight", "city", "fragile", "guess"} and kinds["id"] == "category"
    )


def test_the_vocabulary_comes_from_training_rows_alone():
    test_row = prepared(write(Path("t.csv"), CLEAN)).rows["test"][0]
    dataset = prepared(write(Path("t.csv"), with_cell(test_row + 2, "city", "Atlantis")))
    assert "atlantis" not in dataset.recipe.model_dump_json().lower()


def test_large_numbers_with_small_differences_survive():
    rows = [["time", "label"]] + [[1_700_000_000.5 + i % 7, "ab"[i % 2]] for i in range(70)]
    dataset = prepared(write(Path("t.csv"), as_csv(rows)), label="label")
    assert len(np.unique(dataset.scaled(np.arange(70)))) == 7


def test_a_column_that_turns_to_text_late_is_a_category(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 100)
    rows = [["children", "label"]] + [[i % 3, "ab"[i % 2]] for i in range(200)] + [["3+", "a"]]
    assert read(write(Path("t.csv"), as_csv(rows))).inputs[0].levels == ["0", "1", "2", "3+"]


def test_short_codes_keep_their_case():
    rows = [["gene", "label"], ["Aa", "a"], ["aa", "A"], ["AA", "a"]]
    source = read(write(Path("t.csv"), as_csv(rows)))
    assert (source.inputs[0].levels, source.classes) == (["AA", "Aa", "aa"], ["A", "a"])


def test_a_test_table_matches_by_name():
    reordered = write(Path("test.csv"), as_csv([row[::-1] for row in ROWS[:11]], delimiter=";"))
    source = read(write(Path("t.csv"), CLEAN), reordered, label="kind")
    assert source.own_test_rows == 10
    for column in source.inputs:
        np.testing.assert_array_equal(column.values[-10:], column.values[:10])


@pytest.mark.parametrize("style", ["pixel", "1x1", "none", "label last"])
def test_pixel_csvs_are_images(style, mnist):
    x, y = mnist.inputs[:30], mnist.labels[:30, None]
    flat = x.reshape(30, -1)
    headers = {
        "pixel": [["label", *(f"pixel{i}" for i in range(784))]],
        "1x1": [["label", *(f"{r}x{c}" for r in range(1, 29) for c in range(1, 29))]],
    }
    body = np.hstack([flat, y] if style == "label last" else [y, flat]).tolist()
    source = read(write(Path("t.csv"), as_csv(headers.get(style, []) + body)))
    assert source.has_pixels and np.array_equal(source.inputs, x)
    assert np.array_equal(source.labels, y[:, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_cell(9, "kind", ""), "row 9, column 'kind': '' is no label"),
        (with_cell(9, "weight", "inf"), "row 9, column 'weight': 'inf' is infinite"),
        (with_cell(9, "weight", "1O"), "row 9, column 'weight': '1O' is not a number"),
        (with_cell(9, "sent", "2024-02-30"), "row 9, column 'sent': '2024-02-30' is not a date"),
        ("Title\n\n" + with_cell(9, "weight", "x"), "row 11, column 'weight'"),
        (as_csv([*ROWS[:8], ROWS[8][:3], *ROWS[9:]]), "row 9 has 3 cells"),
        (as_csv([*ROWS[:1], [*ROWS[1], "x"], *ROWS[2:]]), "row 2 has 8 cells"),
        (as_csv(dates("01/%m/%Y")), "may have the day or the month first"),
        (as_csv(changed("weight", lambda _: "1,234"), delimiter="\t"), "decimal or a thousands"),
        (CLEAN.replace("kind", "knid"), "has no column 'kind' (the label). Did you mean 'knid'?"),
        (
            CLEAN.replace("kind", "a").replace("id,weight", "id,kind").replace(",,", ",1,"),
            "continuous",
        ),
        (CLEAN.replace("city", "weight"), "2 columns named 'weight'"),
        (as_csv(changed("kind", lambda _: "box")), "only one class"),
        (as_csv(ROWS[:1]), "no rows"),
        ("", "is empty"),
        ("<!DOCTYPE html>\n<html>", "HTML page"),
        (gzip.compress(CLEAN.encode())[:-50], "truncated"),
    ],
    ids=range(17),
)
def test_a_bad_table_is_named_with_its_row_or_column(text, message):
    with pytest.raises(InputError) as error:
        prepared(write(Path("t.csv"), text))
    assert str(error.value).startswith("t.csv") and message in str(error.value)


def test_a_table_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("kerasmlp.data.tables.scan.free_memory", lambda: 1000)
    with pytest.raises(InputError, match="too large"):
        prepared(write(Path("t.csv"), CLEAN))


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="the Titanic table is not distributed")
def test_titanic_loses_only_the_column_that_repeats_its_label():
    notes = prepared(SHARED_DATA / "tables/titanic.csv", label="survived").notes
    assert [note.split(":")[0].strip() for note in notes if "left out" in note] == ["alive"]
