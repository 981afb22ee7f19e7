"""The compiled reader of numbers agrees with Python's `float` and with polars, or else it declines."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import choicelang
from choicelang.dsl.diagnostics import ChoiceError
from choicelang.runtime.data.tables import Wanted, rectangle
from choicelang.runtime.data.tables import plain_numbers as module
from choicelang.runtime.data.tables.formats import read_file
from choicelang.runtime.data.tables.options import Options
from choicelang.runtime.data.tables.plain_numbers import plain_numbers

FIXED = settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def read(text, *dtypes):
    data, wanted = text.encode(), {at: dtype for at, dtype in enumerate(dtypes) if dtype}
    found = plain_numbers(data, slice(0, len(data)), ",", len(dtypes), wanted)
    return found and list(found.values())


@FIXED
@given(st.lists(st.from_regex(r"-?[0-9]{1,7}(\.[0-9]{0,8})?([eE][+-][01]?[0-4])?", fullmatch=True), min_size=1))
def test_each_number_is_the_nearest_double(cells):
    (column,) = read("\n".join(cells), pl.Float64)
    assert column.to_numpy().tobytes() == np.array([float(cell) for cell in cells]).tobytes()


@pytest.mark.parametrize(
    "cell",
    ["9007199254740993", "0.12345678901234567", "1" * 40, "1e+23", "1e-400", "1e+", "1e5x", "-", ".", "-NA", "N", "NAN"]
    + ["1.2.3", "1 ", " 1", "+1", '"1"', "1,2", "inf", "1\r2", "--1", "1\0"],
)
def test_it_declines_any_other_cell(cell):
    assert read(f"1,2\n3,{cell}\n4,5", pl.Int64, pl.Float64) is None


@pytest.mark.parametrize("line", ["1.5,a", "1", "", "1,a,b", '1,a"b', '1,"a"b', '1,"a\nb"', '1,"a'])
def test_it_declines_any_other_line(line):
    assert read(f"1,a\n{line}\n2,b", pl.Int64, None) is None
    assert read(f"1,a\n{line}", pl.Int64, None) is None


def test_blanks_quotes_and_the_bytes_of_whole_numbers(monkeypatch):
    monkeypatch.setattr(module, "BATCH", 5)
    text = '1,"a, ""b""",,127,NA\r\n-128,é,40000,-127,.5\n300,,NA,0,'
    columns = read(text, pl.Int64, None, pl.Int64, pl.Int64, pl.Float64)
    expected = [[1, -128, 300], [None, 40000, None], [127, -127, 0], [None, 0.5, None]]
    assert [column.to_list() for column in columns] == expected
    assert [column.dtype for column in columns] == [pl.Int16, pl.Int32, pl.Int8, pl.Float64]


WHOLE = st.sampled_from(["1"] * 9 + ["", "-0", "007", "-129", "-3000000000", "NA", "2.5", "x"])
FRACTION = st.sampled_from(["0.5"] * 9 + ["", "-0.0", "-1e-03", "7", "5.", "NA", "NaN", "1e3", "0.30000000000000004"])
TEXT = st.sampled_from(["bus"] * 9 + ["", "NA", "Total", '"a, b"', '"two\nlines"', 'a"b', "a,b"])


def outcome(path, names):
    try:
        table = read_file(path, Wanted(frozenset(names)), Options(None))
        return table.frame().schema, table.frame().rows(), table.notes, table.place(table.height - 1)
    except ChoiceError as mistake:
        return str(mistake)


@FIXED
@given(
    st.lists(st.tuples(WHOLE, TEXT, FRACTION), max_size=5),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(",;\t"),
    st.integers(0, 2),
    st.sampled_from([["n", "x"], ["x"], ["n", "word", "x"]]),
)
def test_a_long_file_reads_as_a_short_one_does(tmp_path, rows, line_end, separator, last_ends, names):
    rows = [("n", "word", "x"), *[("1", "car", "0.25")] * 110, *rows]  # past the rows from which types are guessed
    path = tmp_path / "data.csv"
    path.write_bytes((line_end.join(map(separator.join, rows)) + line_end * last_ends).encode())
    short = outcome(path, names)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rectangle, "LONG", 0)
        patch.setattr(module, "BATCH", 200)
        assert outcome(path, names) == short


def test_a_fit_on_columns_of_one_byte_is_the_same(tmp_path, monkeypatch):
    random, row = np.random.default_rng(0), np.arange(1200)
    columns = {"id": row // 12, "task": row // 3 % 4, "alt": row % 3, "n": random.integers(-127, 128, len(row))}
    columns |= {"age": row // 12 % 9, "code": np.where(row % 50, row % 5, -99), "rail": row % 3 // 2}
    columns["chosen"] = (row % 3 == random.integers(3, size=400).repeat(3)).astype(int)
    pl.DataFrame(columns).write_csv(path := tmp_path / "data.csv")
    utility = "a * n * n / 10000 + b * age * age * rail + c * code"
    model = choicelang.Model(
        f"person id\ntask task\nalternative alt\nparam a, b, c\nchoice chosen {{ utility = {utility} }}"
    )

    def fitted():
        with pytest.warns(choicelang.ChoiceWarning, match="missing-code"):
            fit = model.fit(path)
        return fit.estimates.rows(), json.loads(fit.to_json())["sample"]

    wide = fitted()
    monkeypatch.setattr(rectangle, "LONG", 0)
    assert fitted() == wide


@pytest.mark.parametrize("mark", [2, -1])
def test_a_wrong_mark_of_one_byte_is_refused(tmp_path, monkeypatch, mark):
    monkeypatch.setattr(rectangle, "LONG", 0)
    (path := tmp_path / "data.csv").write_text(f"task,alt,x,chosen\n1,1,1,1\n1,2,3,0\n2,1,2,{mark}\n2,2,1,{1 - mark}")
    model = choicelang.Model("task task\nalternative alt\nparam b\nchoice chosen { utility = b * x }")
    with pytest.raises(ChoiceError, match=r"row 4.*bad-choice-mark"):
        model.check(path)
