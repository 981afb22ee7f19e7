import datetime
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import rdata
import xlsxwriter

from choicelang.dsl.diagnostics import ChoiceError
from choicelang.runtime.data.tables import write_table

COLUMNS = {"id": [1, 2, 3], "mode": ["bus", None, "car"], "cost": [0.1, 1.234, None], "junk": [[1], [], [2]]}
ROWS = [(1, "bus", 0.1), (2, None, 1.234), (3, "car", None)]
FRAMES = {
    "dict": COLUMNS,
    "arrays": {**COLUMNS, "id": np.arange(1, 4, dtype=np.uint8), "cost": np.array([0.1, 1.234, np.nan], np.float32)},
    "polars": pl.DataFrame(COLUMNS),
    "lazy": pl.LazyFrame(COLUMNS),
    "arrow": pa.table(COLUMNS),
    "pandas": pd.DataFrame(COLUMNS),
    "nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "categories": pd.DataFrame(COLUMNS).astype({"mode": "category", "id": "category"}),
    "objects": pd.DataFrame(COLUMNS).astype(object),
    "index": pd.DataFrame(COLUMNS).set_index(["id", "mode"]),
    "repeated unused": pd.DataFrame(COLUMNS)[["id", "mode", "cost", "junk", "junk"]],
}


@pytest.mark.parametrize("statement", ["", 'data "absent.csv" (decimal = ",")'])
@pytest.mark.parametrize("case", FRAMES)
def test_frames(load, case, statement):
    table = load(statement, "id mode cost", replacement=FRAMES[case])
    assert table.frame().select("id", "mode", "cost").rows() == ROWS
    assert "junk" in table.names


@pytest.mark.parametrize("kind", [dict, pd.DataFrame])
def test_an_integer_na_from_r_is_missing(load, kind):
    frame = kind({"cost": np.array([3, -(2**31), -99], dtype=np.int32)})
    assert load("", "cost", replacement=frame).frame()["cost"].to_list() == [3, None, -99]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
def test_written_tables_read_back(load, tmp_path, suffix):
    frame = pl.DataFrame({"id": [2**53 + 1, 2**53, 3], "mode": ["=1+1", "+10%", None], "cost": [1e-12, None, -0.125]})
    write_table(frame, tmp_path / f"a.{suffix}")
    assert load(f'data "a.{suffix}"', "id mode cost").frame().equals(frame)
    assert [path.name for path in tmp_path.iterdir()] == [f"a.{suffix}"]


def test_written_text_is_no_formula(tmp_path):
    frame = pl.DataFrame({"=a": ["=1+1", "-5"]})
    write_table(frame, tmp_path / "a.xlsx")
    write_table(frame, tmp_path / "a.csv")
    assert [cell.data_type for cell in openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]] == ["s"] * 3
    assert (tmp_path / "a.csv").read_text() == "'=a\n'=1+1\n-5\n"


@pytest.mark.parametrize(("name", "code"), [("a.doc", "unknown-format"), ("absent/a.csv", "unwritable-file")])
def test_bad_destinations(tmp_path, name, code):
    with pytest.raises(ChoiceError, match=code):
        write_table(pl.DataFrame({"a": [1]}), tmp_path / name)


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_the_sheet_and_header_are_found(load, tmp_path):
    rows = [[], [None, "Wave 1"], [None, "id", "cost", "when"], [None, 1, 1 / 3, datetime.date(2020, 1, 1)], []]
    save_workbook(tmp_path / "a.xlsx", About=[["cost"]], Answers=[*rows, [None, "2", True, "#DIV/0!"]])
    table = load('data "a.xlsx"', "id cost")
    assert table.numbers("cost").tolist() == [1 / 3, 1]
    assert table.place(1, "id") == "a.xlsx, sheet `Answers`, row 6, column `id`"


def test_choosing_a_sheet(load, tmp_path):
    save_workbook(tmp_path / "a.xlsx", Pilot=[["cost"], [1]], Main=[["cost"], [2]])
    for option in ('"main"', "3"):
        assert load(f'data "a.xlsx" (sheet = {option})', "cost").numbers("cost") == [2]
    with pytest.raises(ChoiceError, match="ambiguous-sheet"):
        load('data "a.xlsx"', "cost")
    with pytest.raises(ChoiceError, match="did you mean `Main`"):
        load('data "a.xlsx" (sheet = "Mian")', "cost")


def test_a_decimal_comma_applies_to_text_cells_alone(load, tmp_path):
    save_workbook(tmp_path / "a.xlsx", Data=[["a", "b"], [1.234, "1.234"], ["2,5", "2,5"]])
    assert load('data "a.xlsx" (decimal = ",")', "a b").frame().rows() == [(1.234, 1234), (2.5, 2.5)]


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels_and_missing_codes(load, tmp_path, suffix):
    path, names = tmp_path / f"a.{suffix}", {"mode": {1: "car", 2: "bus", 8: "refused"}}
    if suffix == "dta":
        frame = pd.DataFrame({"mode": [1, 2, 3, "a", 8]})
        pyreadstat.write_dta(frame, path, variable_value_labels=names, missing_user_values={"mode": ["a"]})
    else:
        frame = pd.DataFrame({"mode": [1, 2, 3, -9, 8]})
        pyreadstat.write_sav(frame, path, variable_value_labels=names, missing_ranges={"mode": [-9]})
    table = load(f'data "{path.name}"\nmissing refused in mode', "mode")
    labels = table.labels("mode")
    np.testing.assert_array_equal(table.numbers("mode"), [1, 2, 3, np.nan, np.nan])
    assert (labels.texts, labels.aliases) == (["3", "bus", "car"], {"car": 1, "bus": 2})
    assert labels.positions_in(["car", "2", "3"]).tolist() == [0, 1, 2, -1, -1]
    for keys in ("car,bus,3", "1,2,3"):
        speeds = "mode,speed\n" + "".join(f"{key},{speed}\n" for speed, key in enumerate(keys.split(",")))
        joined = load(f'data "{path.name}"\njoin "b.csv" by mode', "speed", {"b.csv": speeds})
        assert joined.filter(np.arange(5) < 3).numbers("speed").tolist() == [0, 1, 2]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "feather", "dta", "sav", "sas7bdat", "xpt", "rds", "csv.gz"])
def test_a_broken_file_is_named(load, suffix):
    with pytest.raises(ChoiceError, match=f"cannot read a.{suffix}"):
        load(f'data "a.{suffix}"', "id", {f"a.{suffix}": "id\n1\n"})


@pytest.mark.parametrize(
    ("statement", "replacement", "words"),
    [
        ("", None, "no-data"),
        ("", 3, "bad-data"),
        ("", {"id": 3}, "bad-data"),
        ("", {"id": []}, "no-rows"),
        ("", {"id": [1], "x": [1, 2]}, "differ in length"),
        ('data "survy.csv"', None, "did you mean `survey.csv`"),
        ('data "."', None, "unreadable-file"),
        ('data "survey.csv" (seperator = ";")', None, "did you mean `separator`"),
        ('data "survey.csv" (header = 0)', None, "bad-option"),
        ('data "survey.csv" (header = 9)', None, "has no row 9"),
        ('data "survey.csv" (encoding = "hex")', None, "bad-option"),
    ],
)
def test_mistakes(load, statement, replacement, words):
    with pytest.raises(ChoiceError, match=words):
        load(statement, "id x", {"survey.csv": "id\n1\n"}, replacement)


@pytest.mark.parametrize(
    ("cell", "words"),
    [("#N/A", "the spreadsheet error `#N/A`"), ("#DIV/0!", "the spreadsheet error `#DIV/0!`"), ("=B4", "a formula")],
)
def test_failed_formulas_are_no_blanks(load, tmp_path, cell, words):
    rows = [[], [None, "id", "y", "unused"], [None, 1, None, cell], [None, 2, cell], [None, 3, 1]]
    save_workbook(tmp_path / "a.xlsx", Data=rows)
    table = load('data "a.xlsx"', "id y")
    for read in (table.numbers, table.labels):
        with pytest.raises(ChoiceError, match=f"row 4, column `y` holds {words}"):
            read("y")
    np.testing.assert_array_equal(table.filter(table.numbers("id") != 2).numbers("y"), [np.nan, 1])


def test_a_formula_is_read_by_its_saved_value_and_not_by_a_placeholder(load, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["saved", "unsaved"])
        sheet.write_formula(1, 0, "=1+1", value=2)
        sheet.write_formula(1, 1, "=1+1")
    table = load('data "a.xlsx"', "saved unsaved")
    assert table.numbers("saved") == [2]
    with pytest.raises(ChoiceError, match="saved without its value"):
        table.numbers("unsaved")


def test_failed_formulas_in_an_open_document(load, tmp_path):
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    cells = [
        'office:value-type="string"><text:p>y</text:p>',
        'office:value-type="float" office:value="2" table:formula="of:=1+1"><text:p>2</text:p>',
        'office:value-type="string" office:string-value="" table:formula="of:=1/0"><text:p>#DIV/0!</text:p>',
        'table:formula="of:=1+1">',
    ]
    rows = "".join(
        f"<table:table-row><table:table-cell/><table:table-cell {cell}</table:table-cell></table:table-row>"
        for cell in cells
    )
    sheet = f'<office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body>{sheet}</office:body></office:document-content>",
        )
    assert load('data "a.ods"', "y").frame()["y"].to_list() == ["2", "#DIV/0!", "#UNCALCULATED!"]


def save_sas(path, frame):
    pyreadstat.write_xport(frame.astype({"mode": object}), path)


SAVERS = {
    "feather": lambda path, frame: frame.to_feather(path),
    "rds": rdata.write_rds,
    "RData": lambda path, frame: rdata.write_rda(path, {"n": np.arange(2.0), "other": frame[["id"]], "trips": frame}),
    "xpt": save_sas,
}


@pytest.mark.parametrize("suffix", SAVERS)
def test_other_programs_files_with_factors_as_labels(load, tmp_path, suffix):
    frame = (
        pd.DataFrame(COLUMNS).drop(columns="junk").astype({"id": "int32", "mode": object}).astype({"mode": "category"})
    )
    SAVERS[suffix](tmp_path / f"a.{suffix}", frame)
    table = load(f'data "a.{suffix}"', "id mode cost")
    assert table.frame().rows() == ROWS
    assert table.place(0, "cost").endswith("row 1, column `cost`")


def test_a_workspace_as_r_saves_it(load):
    """Made in R by `save(trips, helper, file = "workspace.rda")`, with

    helper = function(x) x
    trips = tibble::tibble(
      mode = ordered(c("bus", NA, "car")),
      group = haven::labelled_spss(c(1, 2, 9), c(low = 1, high = 2, unsure = 9), na_values = 9),
      idx = data.frame(task = 1:3))
    """
    table = load("", "mode group task", replacement=Path(__file__).with_name("workspace.rda"))
    assert table.frame().rows() == [("bus", 1, "low", 1), (None, 2, "high", 2), ("car", None, None, 3)]


def test_an_r_file_without_a_table(load, tmp_path):
    rdata.write_rds(tmp_path / "a.rds", np.arange(3.0))
    with pytest.raises(ChoiceError, match="a.rds holds no data frame"):
        load('data "a.rds"', "id")
