"""Finding the rows and columns of a file, and accounting for every one of them."""

import bz2
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from kerasmlp.data.readers import delimited
from kerasmlp.data.tables.raw import RawTable
from tests.helpers import as_csv, read
from tests.tables import cell_values, fitted, refusal, saved, with_label

RANDOM = np.random.default_rng(0)
HEADER = ["mass", "size", "kind"]
BODY = [[*RANDOM.uniform(0, 2, 2).round(2).tolist(), ["crate", "tube"][i % 2]] for i in range(40)]
LINES = [" ".join(map(str, row)) for row in BODY]
NAMED = [[str(number), *row] for number, row in enumerate(BODY, 1)]
ARFF = "% parcels\n@relation p\n@attribute mass numeric\n@attribute size real\n"
LIBSVM = "".join(f"{2 * (i % 2) - 1:+d} 1:{r[0]} 2:{r[1]}\n" for i, r in enumerate(BODY))


def assert_parcels(source):
    values = np.stack([column.values for column in source.inputs[-2:]], axis=1)
    np.testing.assert_allclose(values, [row[:2] for row in BODY], rtol=1e-6)
    assert source.labels.tolist() == [0, 1] * 20


FORMATS = {
    "spaces.data": ("\n".join(" " + line.replace(" ", "   ") for line in LINES), "column_3"),
    "uneven tabs.txt": (as_csv(BODY, delimiter="\t").replace("\t", "\t\t", 1), "column_3"),
    "savetxt.dat": ("\n".join(["# mass size kind", *LINES]), "kind"),
    "write.table.txt": (as_csv([HEADER, *NAMED], delimiter=" ", quoting=2), "kind"),
    "row names.csv": (as_csv([HEADER, *NAMED], quoting=2), "kind"),
    "rows end in commas.csv": (as_csv([HEADER, *([*row, ""] for row in BODY)]), "kind"),
    "comments.csv": ("# made in 2024, by hand\n#\n" + as_csv([HEADER, *BODY]), "kind"),
    "two headers.csv": (as_csv([["X1", "X2", "Y"], HEADER, *BODY]), "kind"),
    "parcels.test": (as_csv(BODY), "column_3"),
    "parcels.csv.bz2": (bz2.compress(as_csv([HEADER, *BODY]).encode()), "kind"),
    "parcels.arff": (f"{ARFF}@attribute kind {{crate,tube}}\n@data\n{as_csv(BODY)}", None),
    "parcels.libsvm": (LIBSVM, None),
    "parcels_scale": (LIBSVM, None),
}


@pytest.mark.parametrize("name", FORMATS)
def test_the_formats_that_students_are_handed_are_read(name):
    content, label = FORMATS[name]
    source = read(saved(content, name), label=label, drop=["column_4"] if "commas" in name else [])
    assert_parcels(source)
    assert len(source.inputs) == 2


def test_arff_declares_the_kinds_and_every_row_counts():
    head = (
        "@relation r\n@attribute y {1,2,3}\n@attribute 'a note' string\n@attribute k {a,é}\n@data\n"
    )
    source = read(saved(head + "1,x,a\n% aside\n?, 'it\\'s, so',é\n3,x,a\n", "t.arff"))
    assert [column.levels for column in source.inputs] == [["1", "3"], ["it's, so", "x"]]
    assert (source.inputs[1].name, source.classes) == ("a note", ["a", "é"])
    assert "row 6 has 4 cells" in refusal(read, saved(head + "1,x,a,4\n", "t.arff"))
    assert "row 6 is sparse" in refusal(read, saved(head + "{0 1, 2 a}\n", "t.arff"))


def test_a_libsvm_feature_that_a_file_never_mentions_is_zero():
    recipe = fitted(saved(LIBSVM, "t.txt"))
    np.testing.assert_allclose(cell_values(saved("0 2:0.5\n", "new.txt"), recipe), [[0, 0.5]])


def test_a_partitioned_parquet_folder_is_one_table():
    pd.DataFrame(BODY, columns=HEADER).to_parquet("t.parquet", partition_cols=["kind"])
    source = read(Path("t.parquet"), label="kind")
    assert (source.classes, np.bincount(source.labels).tolist()) == (["crate", "tube"], [20, 20])
    assert [column.name for column in source.inputs] == ["mass", "size"]


@pytest.mark.parametrize("word", ["Москва", "≥50", "£5", "°C", "µg", "東京", "é"])
def test_valid_utf8_is_always_utf8(word):
    path = saved([["x", "label"], [1, word], [2, "other"]])
    for settings in ({}, {"encoding": "cp1250"}):
        assert word in read(path, **settings).classes


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["München", "Köln", "Düsseldorf"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk", "Poznań"]),
        ("cp1253", ["Αθήνα", "Βόλος", "Πάτρα"]),
        ("cp949", ["서울", "부산", "대구"]),
    ],
)
def test_excels_code_pages_are_read_and_named(encoding, words):
    text = as_csv([["x", "label"], *enumerate(words * 20)])
    source = read(saved(text.encode(encoding)))
    assert sorted(source.classes) == sorted(words)
    assert f"Read as {encoding}, which gives {words[0]!r}" in source.notes[0]


def test_a_stated_code_page_holds_for_new_rows_too():
    rows = with_label(["£5k", "£9k", "£9k"] * 10)
    recipe = fitted(saved(as_csv(rows).encode("mac_roman")), encoding="mac_roman")
    for encoding in ("mac_roman", "utf-8", "utf-16"):
        assert cell_values(saved("x\n£9k\n".encode(encoding)), recipe).tolist() == [[1]]


def test_a_model_of_western_words_reads_a_western_file():
    recipe = fitted(saved(with_label(["Århus", "naïve", "naïve"] * 10)))
    assert cell_values(saved("x\nnaïve\n".encode("cp1252")), recipe).tolist() == [[0]]


WORDS = [["ab"[i % 2], *RANDOM.choice(["red", "blue", "y", "n"], 2).tolist()] for i in range(30)]


@pytest.mark.parametrize("label", ["column_1", "column_3"])
def test_a_first_row_of_words_that_recur_is_data(label):
    assert len(read(saved(WORDS), label=label).labels) == 30


def test_a_heading_may_equal_a_value_of_its_column():
    assert len(read(saved([["kind", "colour", "y"], *WORDS]), label="kind").labels) == 30


def test_an_open_header_is_settled_by_the_setting():
    path = saved([["a", "green"], *(row[:2] for row in WORDS)])
    assert "data.header" in refusal(read, path)
    assert len(read(path, header=False, label="column_1").labels) == 31
    assert len(read(path, header=True, label="a").labels) == 30


def test_headings_that_are_numbers_are_found_by_name():
    recipe = fitted(saved([[400, 402, "label"], *BODY]))
    np.testing.assert_allclose(cell_values(saved("402,400\n0.1,0.2\n"), recipe), [[0.2, 0.1]])


def test_without_a_header_new_rows_may_leave_the_label_out():
    recipe = fitted(saved([[row[2], *row[:2]] for row in BODY]), label="column_1")
    for text in ("tube,0.5,0.25\n", "0.5,0.25\n"):
        assert cell_values(saved(text), recipe).tolist() == [[0.5, 0.25]]
    assert "4 columns and no header" in refusal(cell_values, saved("1,2,3,4\n"), recipe)


def notes_file(delimiter, changes, rows=1000):
    cells = [changes.get(row, "big") for row in range(2, rows + 2)]
    lines = [delimiter.join(["ab"[i % 2], f"{i % 7}.5", cell]) for i, cell in enumerate(cells)]
    return saved("\n".join([delimiter.join(["label", "x", "note"]), *lines]) + "\n")


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize(
    "changes", [{302: '"big'}, {302: '"big', 700: '12"'}, {302: '"big', 303: '12"'}]
)
def test_a_stray_quote_is_named_with_its_row(delimiter, changes):
    assert "row 302 opens a quote" in refusal(read, notes_file(delimiter, changes))


def test_a_quote_that_runs_past_a_block_is_named(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    assert "never closed" in refusal(read, notes_file(",", {302: '"big'}, rows=5000))


def test_cells_of_several_lines_and_inch_marks_lose_no_row():
    changes = {5: '"12 Main St\nSpringfield, IL, USA"', 9: '12" pipe', 20: '"one\n\ntwo"'}
    assert len(read(notes_file(",", changes)).labels) == 1000


def test_errors_count_rows_past_blank_lines():
    text = as_csv([HEADER, *BODY[:20], ["   "], [], *BODY[20:], [1, "x", "tube"]])
    assert "row 44, column 'size'" in refusal(read, saved(text), label="kind")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return Path("t.xlsx")


def test_the_visible_sheet_that_has_the_label_is_read():
    notes, old = [["About", "parcels"], ["Units", "kg"]], [HEADER, *BODY[:9]]
    assert_parcels(read(workbook(hidden=old, notes=notes, data=[HEADER, *BODY]), label="kind"))


def test_several_sheets_that_fit_are_listed_and_can_be_chosen():
    path = workbook(old=[HEADER, *BODY[:9]], new=[HEADER, *BODY])
    assert "'old', 'new'. Choose one with data.sheet" in refusal(read, path, label="kind")
    assert "Did you mean 'new'?" in refusal(read, path, label="kind", sheet="neww")
    assert_parcels(read(path, label="kind", sheet="2"))
    assert len(cell_values(path, fitted(path, label="kind", sheet="New"))) == 40


@pytest.mark.parametrize(
    ("row", "message"),
    [(["#REF!", 1, "tube"], "'#REF!' is not a number"), ([1, 1, "#REF!"], "not a label")],
)
def test_a_workbooks_errors_are_named(row, message):
    found = refusal(read, workbook(data=[HEADER, *BODY, row]), label="kind")
    assert "row 42" in found and message in found


def test_a_test_files_unknown_class_is_blamed_on_that_file():
    test = saved([[*row[:2], row[2] + "."] for row in BODY], "test.csv")
    message = refusal(read, saved(BODY), test, label="column_3")
    assert message.startswith("test.csv: row 1") and "'crate.' is no class of t.csv" in message


def test_late_words_in_many_columns_cost_one_more_pass(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES_PER_COLUMN", 20)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    rows = [[i % 3] * 12 + ["ab"[i % 2]] for i in range(200)]
    for column in range(12):
        rows[100 + 8 * column][column] = "3+"
    passes, batches = [], RawTable.batches
    monkeypatch.setattr(RawTable, "batches", lambda table: passes.append(1) or batches(table))
    source = read(saved(rows), label="column_13")
    assert {column.kind for column in source.inputs} == {"category"} and len(passes) == 2


def test_groups_and_times_come_from_their_columns():
    rows = [["who", "when", "x", "label"]]
    rows += [[f"P{i // 2}", f"2024-{12 - i:02}", i / 4, "ab"[i % 2]] for i in range(6)]
    source = read(saved(rows), group="who", time="when")
    assert [column.name for column in source.inputs] == ["when", "x"]
    assert source.groups.tolist() == [0, 0, 1, 1, 2, 2]
    assert (np.diff(source.times) < 0).all()
    assert len(read(saved(rows), time="x", drop=["x"]).inputs) == 2
    assert "needs dates or numbers" in refusal(read, saved(rows), time="who")
    rows[3][0] = ""
    assert "row 4, column 'who': '' is empty" in refusal(read, saved(rows), group="who")
