import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import choicelang
from choicelang.dsl.diagnostics import ChoiceError
from choicelang.runtime.data.tables import write_table

LOGIT = 'param a = 0\nparam b = 2\nparam c = -0.5\noutcome y ~ logit(a + b * (group == "high") + c * size)'


@pytest.fixture
def stata(tmp_path):
    """Simulated answers. The model reads `group` by its labels and `size` by its codes."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"group": random.integers(1, 3, 2000), "size": random.integers(1, 4, 2000)})
    frame["y"] = (2 * (frame.group == 2) - 0.5 * frame["size"] + random.logistic(size=2000) > 0).astype(int)
    labels = {"group": {1: "low", 2: "high"}, "size": {1: "small", 3: "large"}, "y": {0: "refuse", 1: "accept"}}
    pyreadstat.write_dta(frame, tmp_path / "a.dta", variable_value_labels=labels)
    return tmp_path / "a.dta"


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_value_labels_survive_a_written_file(load, stata, tmp_path, suffix):
    table = load('data "a.dta"', "size").take(np.arange(30))
    write_table(table.frame(), tmp_path / f"b.{suffix}")
    again = load(f'data "b.{suffix}"', "size")
    assert again.labels("size").texts == ["2", "large", "small"]
    assert again.numbers("size").tolist() == table.numbers("size").tolist()


def test_simulated_answers_follow_value_labels(stata):
    model = choicelang.Model(LOGIT)
    sample = model.simulate(stata, seed=1)
    assert set(sample.select("y", "y.value_label").rows()) == {(0, "refuse"), (1, "accept")}
    found = model.fit(sample).parameters
    assert abs(found["b"].estimate - 2) < 4 * found["b"].se
    assert abs(found["c"].estimate + 0.5) < 4 * found["c"].se


def test_a_bootstrap_is_the_same_in_another_process(stata):
    def through_pickle(function, tasks):
        return [function(pickle.loads(pickle.dumps(task))) for task in tasks]

    fit = choicelang.Model(LOGIT).fit(stata)
    here, there = fit.bootstrap(4), fit.bootstrap(4, map=through_pickle)
    np.testing.assert_allclose(there.estimates.to_numpy(), here.estimates.to_numpy())


def test_a_table_pickles_with_its_places_and_faults(load):
    files = {"a.csv": "id,Q1,Q2\n1,5,6\n2,7,x\n", "b.csv": "id,age\n1,30\n"}
    statements = 'data "a.csv"\nstack Q1 to Q2 into y by task\njoin "b.csv" by id'
    sent = load(statements, "y age", files).take(np.array([3, 0]))
    table = load(statements, "y age", replacement=pickle.loads(pickle.dumps(sent)))
    with pytest.raises(ChoiceError, match="a.csv, row 3, column `Q2` holds `x`"):
        table.numbers("y")
    with pytest.raises(ChoiceError, match="a.csv, row 3 has `id` = 2, but no row of b.csv"):
        table.numbers("age")


def test_codes_that_were_changed_under_their_labels(load):
    frame = pl.DataFrame({"group": [1, 1], "group.value_label": ["low", "high"]})
    with pytest.raises(ChoiceError, match="row 1, column `group.value_label` labels the code 1 `high`"):
        load("", "group", replacement=frame)


@pytest.mark.parametrize(("usual", "rare"), [("air", "Air"), ("by air", "by  air"), ("air", "air."), ("air", "ａｉｒ")])
def test_two_spellings_of_a_label(load, usual, rare):
    files = {"a.csv": f"id,mode\n1,{usual}\n2,bus\n3,{rare}\n4,{usual}\n"}
    with pytest.raises(ChoiceError, match=f"row 4, column `mode` holds `{rare}`, but other rows hold `{usual}`"):
        load('data "a.csv"', "mode", files).labels("mode")
    assert len(load('data "a.csv" (case = "keep")', "mode").labels("mode").texts) == 3


def test_spellings_in_stacked_columns(load):
    files, stack = {"a.csv": "Q1,Q2\nAir,air\nBus,#N/A\n"}, 'stack Q1 to Q2 into y by task\nmissing "#N/A" in y'
    with pytest.raises(ChoiceError, match="two-spellings"):
        load(f'data "a.csv"\n{stack}', "y", files).labels("y")
    assert load(f'data "a.csv" (case = "lower")\n{stack}', "y").labels("y").codes.tolist() == [0, 0, 1, -1]


def test_yes_and_no_have_no_case(load):
    assert load('data "a.csv"', "y", {"a.csv": "y\nYes\nno\nyes\nNO\n"}).labels("y").codes.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("text", ["#N/A", "#DIV/0!", "#NULL!", "#NAME?", "#WERT!", "#¡VALOR!", "Err:502", "######"])
def test_spreadsheet_errors_are_neither_blanks_nor_levels(load, text):
    table = load('data "a.csv"', "x mode", {"a.csv": f"id,x,mode\n1,2,#1\n2,{text},{text}\n3,4,bus\n"})
    for read, name in [(table.numbers, "x"), (table.labels, "mode")]:
        with pytest.raises(ChoiceError, match=f"row 3, column `{name}` holds the spreadsheet error"):
            read(name)
    declared = load(f'data "a.csv"\nmissing "{text}" in x, mode', "x mode")
    assert declared.frame().rows() == [(2, "#1"), (None, None), (4, "bus")]
