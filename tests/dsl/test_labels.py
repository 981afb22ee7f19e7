import pytest

from choicelang.dsl.labels import label_order, label_text, label_value


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("1.0", "1"),
        (" 01", "1"),
        ("1e3", "1000"),
        (".50", "0.5"),
        ("9007199254740993", "9007199254740993"),
        ("nan", "nan"),
    ],
)
def test_spellings_of_one_number_are_one_label(written, shown):
    assert label_text(written) == shown


def test_numbers_sort_by_value_and_before_text():
    assert sorted(["bus", "10", "air", "9", "-1"], key=label_order) == ["-1", "9", "10", "air", "bus"]


def test_text_has_a_value_that_no_data_hold():
    assert [label_value(text) for text in ("2.5", "Yes", "false")] == [2.5, 1, 0]
    assert label_value("bus") == label_value(" bus ") != label_value("car") > 1e100
