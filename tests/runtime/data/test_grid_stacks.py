"""`stack` by two keys."""

import pytest

import choicelang
from choicelang.dsl.diagnostics import ChoiceError
from choicelang.runtime.data.selection import read_table

CELLS = [(task, place) for place in (1, 2, 3) for task in (1, 2)]
DATA = {f"C{t}_{k}": [10 * t + k, 0] for t, k in CELLS} | {f"{t}.0{k}_X": [f"i{t}{k}", "z"] for t, k in CELLS}
REST = "\nparam b\noutcome y ~ normal(b)"


def test_each_cell_lands_in_the_row_of_its_two_numbers():
    model = choicelang.Model("stack C1_1 to C2_3 into y by t, k\nstack `1.01_X` to `2.02_X` into x by t, k" + REST)
    rows = read_table(model.checked, DATA).frame().select("t", "k", "y", "x").rows()
    assert rows[:6] == [(t, k, 10 * t + k, f"i{t}{k}" if k < 3 else None) for t, k in sorted(CELLS)]
    assert len(rows) == 12


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("C1_1 to C1_3 into y by t, k", "stack-keys"),
        ("C1_2 to C2_3 into y by t, k", "stack-keys"),
        ("C1_1, C1_2 into y by t, k", "stack-keys"),
        ("C1_1 to C2_3 = 1..6 into y by t, k", "stack-keys"),
        ("C1_1 to C2_4 into y by t, k", "unknown-column"),
        ("C1_1 to C2_3 into y by t, t", "bad-stack"),
        ("C1_1 to C9000_9000 into y by t, k", "range-too-long"),
    ],
)
def test_misuse(line, code):
    with pytest.raises(ChoiceError) as caught:
        choicelang.Model(f"stack {line}{REST}").check(DATA)
    assert (caught.value.diagnostics[0].code, bool(caught.value.diagnostics[0].span)) == (code, True)
