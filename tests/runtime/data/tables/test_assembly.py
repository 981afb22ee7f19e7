import itertools

import numpy as np
import pandas as pd
import pytest

from choicelang.dsl.diagnostics import ChoiceError

FILES = {
    "answers.csv": "id,Q1,Q2,C1,C2\nann,1,2,5,4\nbob,2,-9,3,2\n",
    "people.csv": "id;block;age\nbob;2;30\ncy;-9;old\nann;1,0;40\n",
    "design.csv": "block,task,cost\n2,2,22\n2,1,21\n01,1,11\n1,2,12\n",
}
STATEMENTS = [
    'join "design.csv" by block, task',
    'join "people.csv" by id',
    "stack Q1 to Q2 into picked by task",
    "stack C1 to C2 into sure by task",
]
SURVEY = "\n".join(['data "answers.csv"', *STATEMENTS, "missing -9 in Q2, block"])
NAMES = "id task picked sure age cost"
ROWS = [("ann", 1, 1, 5, 40, 11), ("ann", 2, 2, 4, 40, 12), ("bob", 1, 2, 3, 30, 21), ("bob", 2, None, 2, 30, 22)]


@pytest.mark.parametrize("missing", ["Q2", "picked"])
def test_three_files_combine_in_any_order(load, missing):
    for order in itertools.permutations(STATEMENTS):
        table = load("\n".join([f"missing -9 in {missing}", *order, 'data "answers.csv"']), NAMES, FILES)
        assert list(zip(*(table.numbers(name) for name in ["age", "cost"]), strict=True)) == [row[4:] for row in ROWS]
        assert table.frame().select(NAMES.split()[:4]).rows() == [row[:4] for row in ROWS]


def test_cells_keep_their_place(load):
    table = load(SURVEY, NAMES, FILES).filter(np.array([False, False, True, True]))
    assert [table.place(1, name) for name in (None, "picked", "sure", "age", "cost")] == [
        "answers.csv, row 3",
        "answers.csv, row 3, column `Q2`",
        "answers.csv, row 3, column `C2`",
        "people.csv, row 2, column `age`",
        "design.csv, row 2, column `cost`",
    ]


def test_a_finished_table_can_replace_the_data(load):
    frame = load(SURVEY, NAMES, FILES).with_columns({"cost": np.zeros(4)}).frame().drop("Q1", "Q2", "C1", "C2")
    assert load(SURVEY, NAMES, replacement=frame).frame().equals(frame)


def test_counts_stack_under_their_names(load):
    table = load("stack yes, no into n by answer", "bid", replacement={"bid": [5, 9], "yes": [7, 2], "no": [1, 6]})
    assert table.frame().select("bid", "answer", "n").rows() == [
        (5, "yes", 7),
        (5, "no", 1),
        (9, "yes", 2),
        (9, "no", 6),
    ]


def test_missing_codes(load):
    columns = {"x_a": ["-99.0", "refused", "3"], "x_b": [1, -99, 2], "y": [-99, 0, 0]}
    table = load('missing -99, "refused" in x_{alt}', "y", replacement=columns)
    assert table.frame().rows() == [(None, 1, -99), (None, None, 0), (3, 2, 0)]


def test_a_join_agrees_with_pandas(load, tmp_path):
    random = np.random.default_rng(1)
    design = pd.DataFrame(itertools.product(range(7), "abc", [0.5, 2]), columns=["a", "b", "c"]).sample(
        frac=1, random_state=1
    )
    design["x"] = random.normal(size=len(design))
    design.to_csv(tmp_path / "design.csv", index=False)
    answers = design.sample(200, replace=True, random_state=2)[["a", "b", "c"]]
    table = load('join "design.csv" by a, b, c', "x", replacement=answers)
    np.testing.assert_array_equal(table.numbers("x"), answers.merge(design, how="left")["x"])


def test_rows_without_a_match_can_be_dropped_first(load):
    table = load('join "design.csv" by block, task', "cost", FILES, {"block": [3, 2, None], "task": [1, 1, 1]})
    assert table.filter(np.array([False, True, False])).numbers("cost") == [21]


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ("2,2,22\n", "", "unmatched-key", "answers.csv, row 3 has `block` = 2 and `task` = 2"),
        ("bob;2", "bob;-9", "unmatched-key", "people.csv, row 2, column `block` is missing"),
        ("bob;2;30\n", "", "unmatched-key", "`id` = bob"),
        ("2,2,22", "1,2,22", "repeated-key", "row 2, column `block` and design.csv, row 5"),
        ("block;age", "block;cost", "repeated-column", "people.csv"),
        ("by id", "by idd", "unknown-column", "did you mean `id`"),
        ("in Q2", "in Q22", "unknown-column", "did you mean `Q2`"),
        ("Q1 to Q2", "Q1, Q1", "bad-stack", "repeats"),
        ("into picked", "into id", "bad-stack", "already has a column `id`"),
        ("C1 to C2", "C1 = 1, C2 = 3", "bad-stack", "no key `3`"),
    ],
)
def test_mistakes(load, old, new, code, words):
    with pytest.raises(ChoiceError) as caught:
        load(SURVEY.replace(old, new), NAMES, {name: text.replace(old, new) for name, text in FILES.items()}).frame()
    assert caught.value.diagnostics[0].code == code
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("headers", "run", "expected"),
    [
        ("Q1,Q2,Q3,Q4", "Q2 to Q4 = 1..3", [(1, 20), (2, 30), (3, 40)]),
        ("Q1,Q2,Q3,Q4", "Q2 to Q4 = 2..4", [(2, 20), (3, 30), (4, 40)]),
        ("id,Q7,Q31,Q9", "Q7 to Q9 = 1..3", [(1, 20), (2, 30), (3, 40)]),
        ("id,first,next,last", "first to last = 0..2", [(0, 20), (1, 30), (2, 40)]),
        ("Q1,Sure1,Q2,Sure2", "Q1 to Q2", [(1, 10), (2, 30)]),
        ("Q2,Sure2,Q3,Sure3", "Q2 to Q3 = 1..2", [(1, 10), (2, 30)]),
    ],
)
def test_a_run_of_columns_with_its_keys(load, headers, run, expected):
    table = load(f'data "a.csv"\nstack {run} into y by task', "y", {"a.csv": f"{headers}\n10,20,30,40\n"})
    assert table.frame().select("task", "y").rows() == expected


@pytest.mark.parametrize(
    ("headers", "run", "words"),
    [
        ("a,b,c,d", "a to c = 1..4", "has 3 columns, `a`, `b` and `c` in a.csv, and has 4 keys"),
        ("a,b,c,d", "c to a = 1..3", "runs backwards"),
        ("a,b,c,d", "a to e = 1..3", "has no column `e`"),
        ("Q2,Q4,Q3,Q5", "Q2 to Q5 = 1..4", "could go two ways"),
    ],
)
def test_a_run_that_does_not_fit_its_keys(load, headers, run, words):
    with pytest.raises(ChoiceError, match=words):
        load(f'data "a.csv"\nstack {run} into y by task', "y", {"a.csv": f"{headers}\n10,20,30,40\n"})
