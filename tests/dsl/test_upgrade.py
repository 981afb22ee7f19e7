import pytest

from choicelang.dsl.upgrade import with_explicit_keys


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Q2 to Q4", "Q2 = 2, Q3 = 3, Q4 = 4"),
        ("w1_Q09_2 to w1_Q11_2", "w1_Q09_2 = 9, w1_Q10_2 = 10, w1_Q11_2 = 11"),
        ("`Q 20` to `Q 21`, x, R0 to R1", "`Q 20` = 20, `Q 21` = 21, x, R0 = 0, R1 = 1"),
        ("Q1 to Q4", "Q1 to Q4"),
        ("Q2 to Q4 = 1..3", "Q2 to Q4 = 1..3"),
    ],
)
def test_a_run_keeps_the_keys_that_its_names_gave_it(old, new):
    template = "# Q2 to Q4\nstack @ into y by task\nseed 1"
    assert with_explicit_keys(template.replace("@", old)) == template.replace("@", new)
