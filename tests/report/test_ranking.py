"""A comparison of many models."""

import pytest
from paper_fits import fitted

import choicelang

HELD = {f"at {value}": f"param bx = {value} fixed\nparam by" for value in (0.2, 0.4, 0.6, 1.2, 1.4)}


@pytest.fixture(scope="module")
def fits():
    return {name: fitted(lines) for name, lines in (HELD | {"free": "logit"}).items()}


def test_each_model_has_a_row_and_a_test_against_the_best(fits):
    found = choicelang.compare(*fits.values(), names=list(fits))
    (table,) = found.items
    assert [row[0] for row in table.rows] == sorted(fits, key=lambda name: fits[name].bic)
    assert found.against == table.rows[0][0] == "free"
    pair = choicelang.compare(fits["at 0.6"], fits["free"]).tests[0]
    row = dict(zip(table.headers, next(row for row in table.rows if row[0] == "at 0.6"), strict=True))
    assert (row["Test"], row["p"].value) == ("LR", pair.p)
    assert len(repr(found).splitlines()) < len(fits) + 12


def test_the_pairs_can_be_chosen(fits):
    def pairs(**options):
        return {test.models for test in choicelang.compare(*fits.values(), names=list(fits), **options).tests}

    assert len(pairs(all_pairs=True)) == 15
    assert pairs(against="at 0.2") == {("at 0.2", name) for name in list(fits)[1:]}
    with pytest.raises(choicelang.ChoiceError, match="did you mean `free`"):
        pairs(against="fre")
