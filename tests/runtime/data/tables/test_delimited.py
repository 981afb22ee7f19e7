import csv
import gzip
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from choicelang.dsl.diagnostics import ChoiceError
from choicelang.runtime.data.tables import grid

CLEAN = "id,mode,cost,note\n1,bus,1.5,a\n2,vélo,1200,b\n3,car,,c\n4,bus,-0.25,d\n"
ROWS = [(1, "bus", 1.5), (2, "vélo", 1200), (3, "car", None), (4, "bus", -0.25)]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
QUALTRICS = 'Who,"How did\nyou go?",Cost,Note\n' + ",".join(['"{""ImportId"":""QID1""}"'] * 4) + "\n"

SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "undefined byte unused": CLEAN.encode("cp1252").replace(b",a\n", b",\x81\0\n"),
    "decimal commas": SEMICOLONS,
    "thousands with points": SEMICOLONS.replace("1200", "1.200"),
    "thousands with spaces": SEMICOLONS.replace("1200", "1\u00a0200,0"),
    "thousands with commas": CLEAN.replace("1200", '"1,200"'),
    "currency": CLEAN.replace("1.5", "£1.50").replace("1200", '"£1,200.00"').replace("-0", "-£0"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "titles": "Survey of mode, cost and more\n\ncost\n" + CLEAN,
    "empty rows": CLEAN.replace("\n2", "\n\n,,,\n2") + "\n\n",
    "row of separators": CLEAN.replace("\n2", "\n,,,\n2"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after each row": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "spaces": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace(",bus", ', "bus"'),
    "upper-case header": CLEAN.replace("id,mode,cost", "ID,Mode,COST"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "dot": CLEAN.replace(",,", ",.,"),
    "separator in quotes": CLEAN.replace(",a\n", ',"a, ""b"""\n'),
    "line end in quotes": CLEAN.replace(",a\n", ',"a\nb"\n'),
    "inch marks": CLEAN.replace(",a\n", ',5" wide\n').replace(",c\n", ',6"\n'),
    "long unused cell": CLEAN.replace(",a\n", f",{'a' * 200_000}\n"),
    "repeated unused header": CLEAN.replace("\n", ",note\n"),
    "header again": CLEAN.replace("\n3", "\nid,mode,cost,note\n3"),
    "total": CLEAN + "Total,,1201.25,\n",
    "bare total": CLEAN + ",,1201.25,\n",
    "subtotals": CLEAN.replace("\n3", "\nSubtotal,,1201.5,\n3") + "Subtotal,,-0.25,\nTotal,,1201.25,\n",
    "subtotal of a group": CLEAN.replace("\n2", "\n1 Total,,1.5,\n2"),
    "averages": CLEAN.replace("\n3", "\nAverage,,600.75,\n3"),
    "subtotal in an unread column": CLEAN.replace("\n3", "\n,,1201.5,b Total\n3"),
    "bare subtotal": CLEAN.replace("\n3", "\n,,1201.5,\n3"),
    "starts as zlib does": "".join(f"x^2,{line}\n" for line in CLEAN.splitlines()),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "footnote": CLEAN + "\nSource: our survey, 2020\n",
    "qualtrics": CLEAN.replace("note\n", "note\n" + QUALTRICS),
}


@pytest.mark.parametrize("case", SAME)
def test_variations_read_as_the_clean_file(load, case):
    assert load('data "a.csv"', "id mode cost", {"a.csv": SAME[case]}).frame().rows() == ROWS


@pytest.mark.parametrize(
    ("options", "content"),
    [
        ('decimal = ","', CLEAN.replace("1.5", '"1,5"').replace("1200", "1.200").replace("-0.25", '"-0,25"')),
        ('separator = ":"', CLEAN.replace(",", ":")),
        ('encoding = "mac-roman"', CLEAN.encode("mac-roman")),
        ("header = 61", "id,mode,cost,x,y\n" * 60 + CLEAN),
        ("skip = 1", CLEAN.replace("note\n", "note\n,,euros,\n")),
    ],
)
def test_options(load, options, content):
    assert load(f'data "a.csv" ({options})', "id mode cost", {"a.csv": content}).frame().rows() == ROWS


def test_gzip(load):
    assert load('data "a.csv.gz"', "id mode cost", {"a.csv.gz": gzip.compress(CLEAN.encode())}).frame().rows() == ROWS


@pytest.mark.parametrize(
    ("case", "place", "note"),
    [
        ("titles", 8, "rows 1, 3 (above the header)"),
        ("qualtrics", 7, "rows 2, 3 (Qualtrics headers)"),
        ("header again", 6, "row 4 (the header again)"),
        ("total", 5, "row 6 (totals)"),
        ("footnote", 5, "row 7 (notes below the data)"),
    ],
)
def test_skipped_rows_are_noted_and_counted(load, case, place, note):
    table = load('data "a.csv"', "id mode cost", {"a.csv": SAME[case]})
    assert table.place(3, "cost") == f"a.csv, row {place}, column `cost`"
    assert table.notes == [f"a.csv: skipped {note}"]


MANY = "id,cost,note\n" + "1,2,a\n" * 150


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ('id,cost\n1,"1,234"\n2,5\n', "ambiguous-number", "row 2, column `cost` holds `1,234`"),
        ("id;cost\n1;950\n2;1.234\n", "ambiguous-number", "1234 or 1.234"),
        ("id\tcost\n1\t1,234\n", "ambiguous-number", "decimal"),
        ("id;cost\n1;1.5\n2;2,5\n3;1.234\n", "ambiguous-number", "row 4"),
        ('id,cost\n1,"1,5"\n', "not-a-number", 'decimal = ","'),
        ("id,cost\n1,£5\n2,$5\n", "not-a-number", "one unit"),
        ("id,cost\n1,5%\n", "not-a-number", 'units = "%"'),
        ("id,cost\n1,0\n2,10 km\n", "not-a-number", 'units = "km"'),
        ("id,cost\n1,500 m\n2,10 km\n", "not-a-number", "one unit"),
        ("id,cost\n1,low\n2,high\n", "not-a-number", "per cost base"),
        ("id,cost\n,euros\n1,5\n", "not-a-number", "skip = 1"),
        (MANY + "1,free,a\n", "not-a-number", "row 152, column `cost` holds `free`"),
        (MANY + "1,2,5,a\n1,2,a\n", "ragged-row", "row 152 has 4 cells"),
        (MANY + "1,2,5,\n1,2,a\n", "ragged-row", "row 152 has 4 cells"),
        (MANY + "1,2,5,a\n1,2\n1,2,a\n", "ragged-row", "row 152"),
        (MANY + '1,"2,a"\n1,2,a\n', "ragged-row", "row 152 has 2 cells"),
        (MANY + '1,2,"a\n1,2,a\n1,2,a"\n1,2,a\n', "stray-quote", "row 152"),
        (MANY + '1,2,"a\n1,2,a\n', "stray-quote", "row 152"),
        (MANY + "cost,id,note\n1,2,a\n", "changed-header", "row 152"),
        ("id,cost,cost\n1,2,3\n", "repeated-column", "`cost`"),
        ("id,Cost,COST\n1,2,3\n", "ambiguous-column", "`COST` and `Cost`"),
        ("id,costs\n1,2\n", "unknown-column", "did you mean `costs`"),
        ("id,cost\n", "no-rows", "no rows"),
        ("", "no-rows", "empty"),
        (CLEAN.encode("utf-16-le"), "unreadable-file", "encoding"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_what_cannot_be_read_for_sure_is_refused(load, content, code, words):
    with pytest.raises(ChoiceError) as caught:
        load('data "a.csv"', "id cost", {"a.csv": content}).numbers("cost")
    assert caught.value.diagnostics[0].code == code
    assert words in str(caught.value)


@pytest.mark.parametrize("note", ["a", "", '"a, b"'])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_large_plain_file_is_not_read_row_by_row(load, monkeypatch, note, ending):
    monkeypatch.delattr(grid, "grid_table")
    costs = [*range(100_000), 0.5]
    content = ending.join(["Title", "id,cost,note", *(f"1234,{cost},{note}" for cost in costs), "", ""])
    table = load('data "a [1].csv"', "id cost", {"a [1].csv": content})
    assert table.numbers("cost").tolist() == costs
    assert table.place(100_000) == "a [1].csv, row 100003"


@settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(st.tuples(st.floats(-1e9, 1e9), st.text('ab ,;\t"\né', max_size=4)), max_size=6),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_written_file_reads_back(load, rows, separator, ending, encoding, quoting):
    rows = [*rows, (0.5, "")]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([("id", "note", "x", "y"), *((id, note, x, 0) for id, (x, note) in enumerate(rows))])
    table = load('data "a.csv"', "id x", {"a.csv": text.getvalue().encode(encoding)})
    np.testing.assert_array_equal(table.numbers("x"), [x for x, _ in rows])


def test_words_like_total_may_be_data(load):
    content = (
        "brand,rating,price\nShell,Good,1\nEsso,Poor,2\nTotal,Average,3\nShell,Good,2\nTotal,Average,1\nEsso,Poor,1\n"
    )
    table = load('data "a.csv"', "brand rating price", {"a.csv": content})
    assert (table.height, table.notes) == (6, [])


def test_subtotals_are_noted_and_doubtful_ones_refused(load):
    content = "region,x,y\nnorth,1,1\nnorth,2,0\nnorth Total,3,1\nsouth,4,1\nsouth,5,1\nsouth Total,9,2\nwest,1,0\n"
    table = load('data "a.csv"', "x y", {"a.csv": content})
    assert table.numbers("x").tolist() == [1, 2, 4, 5, 1]
    assert table.notes == ["a.csv: skipped rows 4, 7 (subtotals)"]
    with pytest.raises(ChoiceError, match="row 4 looks like a subtotal"):
        load('data "a.csv"', "x y", {"a.csv": "brand,x,y\na,1,1\nb,2,0\nTotal Care,7,\nc,4,1\n"})


def test_a_binary_file_is_refused(load):
    noise = np.random.default_rng(0).bytes(5000)
    with pytest.raises(ChoiceError, match="a.pdf does not look like a text file"):
        load('data "a.pdf"', "id", {"a.pdf": b"%PDF-1.4\n" + noise})


def test_the_csv_modules_limit_is_left_alone(load):
    before = csv.field_size_limit(1000)
    try:
        assert load('data "a.csv"', "id", {"a.csv": SAME["long unused cell"]}).height == 4
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(before)


@pytest.mark.parametrize("odd", ["Total,3,1,a", ",3,1,a", "north,3,1,the total", "north,3,NA,in total"])
def test_a_word_like_total_or_a_gap_does_not_slow_a_file(load, monkeypatch, odd):
    monkeypatch.delattr(grid, "grid_table")
    rows = [f"north,{at},1,a" for at in range(200)]
    content = "\n".join(["region,x,y,note", *rows, odd, *rows])
    assert load('data "a.csv"', "x y", {"a.csv": content}).height == 401


@pytest.mark.parametrize("size", [3, 600])
@pytest.mark.parametrize("kind", ["csv", "parquet", "polars", "pandas", "pandas index"])
def test_subtotals_are_left_out_of_any_table(load, tmp_path, kind, size):
    x = np.random.default_rng(0).normal(size=(2, size))
    frame = pl.DataFrame(
        {
            "region": [*["north"] * size, "north Total", *["south"] * size, "south Total", "Grand Total"],
            "x": [*x[0], x[0].sum(), *x[1], x[1].sum(), x.sum()],
        }
    )
    frame.write_csv(tmp_path / "a.csv")
    frame.write_parquet(tmp_path / "a.parquet")
    given = {"polars": frame, "pandas": frame.to_pandas(), "pandas index": frame.to_pandas().set_index("region")}
    table = load(f'data "a.{kind}"', "x", replacement=given.get(kind))
    assert table.numbers("x") == pytest.approx(x.ravel())
    assert "total" in table.notes[0]


def test_unused_columns_of_any_type_do_not_stop_a_frame(load):
    frame = pl.DataFrame({"list": [[1], None, [2]], "kind": ["Total", "a", "b"], "x": [1, 2, 3], "b": [b"a"] * 3})
    for data in (frame, frame.to_pandas(), frame.with_columns(pl.col("kind").cast(pl.Categorical))):
        assert load("", "x", replacement=data).height == 3


@pytest.mark.parametrize(
    ("cells", "units", "numbers"),
    [
        (["10 km", "2,5km", "0", "1 200 km"], '"km"', [10, 2.5, 0, 1200]),
        (["1 hour", "2 hours", "-3 hours"], '["km", "hours"]', [1, 2, -3]),
        (["£25 per year", "£0 per year"], '"per year"', [25, 0]),
        (["5%", "12 %"], '"%"', [5, 12]),
    ],
)
def test_stated_units_are_taken_off(load, cells, units, numbers):
    content = "id;cost\n" + "".join(f"1;{cell}\n" for cell in cells)
    table = load(f'data "a.csv" (units = {units})', "id cost", {"a.csv": content})
    assert table.columns[1].numbers(None).tolist() == numbers


@pytest.mark.parametrize("cells", ["500 m\n1;2 km", "1.234 km\n1;5 km", "5 ms\n1;5 m"])
def test_stated_units_leave_doubtful_numbers_refused(load, cells):
    table = load('data "a.csv" (units = ["km", "m"])', "id cost", {"a.csv": f"id;cost\n1;{cells}\n"})
    with pytest.raises(ChoiceError):
        table.columns[1].numbers(None)
