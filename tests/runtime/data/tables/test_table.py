import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from choicelang.dsl.diagnostics import ChoiceError
from choicelang.dsl.labels import label_order, label_text, label_value
from choicelang.runtime.data.tables import Wanted


@pytest.mark.parametrize(
    ("text", "tidy"),
    [
        (" 01 ", "1"),
        ("1.0", "1"),
        ("-0.0", "0"),
        (".50", "0.5"),
        ("1e3", "1000"),
        ("9007199254740993", "9007199254740993"),
        ("1e999", "1e999"),
        ("1_0", "1_0"),
        (" Bus ", "Bus"),
    ],
)
def test_label_text(text, tidy):
    assert label_text(text) == tidy


def test_label_values_and_order():
    assert [label_value(text) for text in ("2.5", "YES", "False")] == [2.5, 1, 0]
    values = {label_value(text) for text in ("bus", "Bus", "nan", "inf")}
    assert len(values) == 4 and all(1e200 <= value < 2e200 for value in values)
    assert sorted(["b", "10", "a", "9"], key=label_order) == ["9", "10", "a", "b"]


@pytest.mark.parametrize(("header", "matches"), [(" ID", True), ("ic.gc", True), ("icxgc", False), ("ic.", False)])
def test_wanted(header, matches):
    assert Wanted(frozenset(["id", "ic.{alt}", "{alt}"])).matches(header) == matches


CELLS = st.one_of(
    st.lists(st.none() | st.integers(-3, 9), min_size=1),
    st.lists(st.none() | st.integers(-(2**70), 2**70), min_size=1),
    st.lists(st.none() | st.floats(-1e6, 1e6), min_size=1),
    st.lists(st.sampled_from([None, "b", " b", "É", "yes", "1", "01", "1.0", "10", "2", "none"]), min_size=1),
)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(CELLS)
def test_labels_agree_with_a_cell_by_cell_reading(load, cells):
    labels = load("", "x", replacement={"x": cells}).labels("x")
    texts = [None if cell is None else label_text(str(cell)) for cell in cells]
    assert [labels.texts[code] if code >= 0 else None for code in labels.codes] == texts
    assert list(labels.texts) == sorted(set(texts) - {None}, key=label_order)
    assert labels.values.tolist() == [label_value(text) for text in labels.texts]


def test_only_the_current_rows_count(load):
    table = load("", "x", replacement={"x": ["Yes", "FALSE", "2", "", "two"]})
    with pytest.raises(ChoiceError, match="the data frame, row 4, column `x` holds `two`"):
        table.numbers("x")
    kept = table.filter(np.arange(5) < 4)
    np.testing.assert_array_equal(kept.numbers("x"), [1, 0, 2, np.nan])
    assert kept.labels("x").texts == ["2", "FALSE", "Yes"]
    nothing = table.filter(np.zeros(5, dtype=bool))
    assert (nothing.height, len(nothing.numbers("x")), len(nothing.labels("x").texts)) == (0, 0, 0)


def test_with_columns_leaves_the_original(load):
    table = load("", "x", replacement={"X": [1, 2]})
    assert table.numbers("x").tolist() == [1, 2]
    changed = table.with_columns({"x": np.array([np.nan, 5.0]), "mode": ["car", "bus"]})
    assert changed.frame().to_dict(as_series=False) == {"X": [None, 5], "mode": ["car", "bus"]}
    assert (changed.numbers("x")[1], table.numbers("x")[1]) == (5, 2)
