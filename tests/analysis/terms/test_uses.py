"""What the text of the utilities shows about each coefficient."""

import pytest

from choicelang.analysis.terms.uses import classes_using, subtracted_names
from choicelang.dsl.checker import check_statements
from choicelang.dsl.diagnostics import Source
from choicelang.dsl.includes import with_included


def model(utility, head=""):
    text = f"param b, c\n{head}\nchoice y {{\n alternatives p, q\n utility = {utility}\n}}"
    return check_statements(*with_included(Source(text)))


@pytest.mark.parametrize(
    ("utility", "names"),
    [
        ("c * x - b * cost / income", {"b"}),
        ("c * x + b * -log(cost)", {"b"}),
        ("c * x - b * -cost", set()),
        ("-b * (cost + c * x)", {"b", "c"}),
        ("b * (c * x - cost)", set()),
        ("c * x - b * cost + b * refund", set()),
        ("c * x - exp(b) * cost", set()),
        ("c * x + (if poor then -2 * b else -b) * cost", {"b"}),
    ],
)
def test_subtracted_names(utility, names):
    assert subtracted_names(model(utility)) == names


@pytest.mark.parametrize(
    ("utility", "users"),
    [
        ("c * x + ({class} != 2) * b * cost", {"b": ["1", "3"]}),
        ("(if {class} in [1, 2] then b else c) * x", {"b": ["1", "2"], "c": ["3"]}),
        ("c * x + ({class} not in [1, 2]) * b * x + b * cost", {}),
        ("(if {class} == group then b else c) * x", {}),
    ],
)
def test_classes_that_use_a_coefficient(utility, users):
    assert classes_using(model(utility, "classes 3")) == users
