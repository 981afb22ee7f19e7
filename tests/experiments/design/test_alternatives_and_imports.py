"""Which alternatives are compared and shown, and imported tables that must not be misread."""

import numpy as np
import pytest

import choicelang

PAIRS = """
levels p_{alt}, q_{alt}, r_{alt} = 1..3
param bp = -0.5
param bq = 0.3
param br = 0.4
param first = 0.1
choice y {
  alternatives ONE, TWO
  utility = bp * p_{alt} + bq * q_{alt} + br * r_{alt}
  utility ONE += first
}
"""
STATUS_QUO = """
levels p_{alt}, q_{alt} = 1..3
levels p_now, q_now = [77]
param bp = -0.5
param bq = 0.3
param stay = 0.1
choice y {
  alternatives a, b, now, none
  utility a, b = bp * p_{alt} + bq * q_{alt}
  utility now = stay
  utility none = 0
}
"""
TASKS = [(1, 1, 2, 3, 3, 1), (3, 2, 3, 1, 3, 1), (2, 3, 1, 3, 1, 3), (1, 1, 1, 3, 2, 2), (3, 3, 2, 2, 1, 3)]


def pairs(one="a", two="b"):
    return choicelang.Model(PAIRS.replace("ONE", one).replace("TWO", two))


def ngene(path, numbers="12345", blocks="11222", step=1):
    header = ["Choice situation", *(f"alt{alt}.{name}" for alt in (1, 2) for name in "pqr"), "Block"]
    rows = [[number, *map(str, task), block] for number, task, block in zip(numbers, TASKS, blocks, strict=True)]
    path.write_text("".join(",".join(row[::step]) + "\n" for row in [header, *rows]))
    return path


@pytest.mark.parametrize("names", [("a", "b"), ("alt1", "alt2")])
def test_an_order_effect_admits_no_dominated_alternative(names):
    design = pairs(*names).design(8, balance=True)
    one, two = (design.frame.select(f"{name}_{alt}" for name in "pqr").to_numpy() for alt in names)
    gains = (one - two) * np.array([-1, 1, 1])
    assert ((gains > 0).any(axis=1) & (gains < 0).any(axis=1)).all()
    assert design.score.dominance == 0


def test_labelled_alternatives_are_not_said_to_be_free_of_dominance():
    design = pairs("car", "bus").design(8)
    assert design.score.dominance is None
    assert "not checked" in repr(design.report())


def test_a_status_quo_with_a_constant_utility_shows_its_levels(tmp_path):
    design = choicelang.Model(STATUS_QUO).design(4)
    assert set(design.frame.columns) == {"block", "task", "p_a", "p_b", "p_now", "q_a", "q_b", "q_now"}
    design.save_cards(tmp_path / "cards.html")
    assert (tmp_path / "cards.html").read_text().count(">77<") == 8


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"numbers": [*"1234", ""]}, "no number under .* task 5"), ({"blocks": ["1", "", *"222"]}, "no block for task 2")],
)
def test_a_blank_cell_neither_drops_a_task_nor_adds_a_block(tmp_path, fault, message):
    with pytest.raises(choicelang.ChoiceError, match=message):
        pairs().design(evaluate=ngene(tmp_path / "ngene.csv", **fault))


def test_ngene_alternatives_go_by_their_numbers_in_any_order_of_columns(tmp_path):
    frame = pairs().design(evaluate=ngene(tmp_path / "ngene.csv", step=-1)).frame
    assert frame.select(f"{name}_{alt}" for alt in "ab" for name in "pqr").rows() == TASKS


@pytest.mark.parametrize(("title", "separator", "end"), [("", "\t", "\n"), ("", ",", "\r"), ("sep=;\n", ";", "\n")])
def test_idefix_row_names_need_no_header_however_the_file_is_saved(tmp_path, title, separator, end):
    rows = [["", "Var1", "Var2", "Var3"]]
    for number, task in enumerate(TASKS, 1):
        rows += [[f"set{number}.alt1", *map(str, task[:3])], [f"set{number}.alt2", *map(str, task[3:])]]
    path = tmp_path / "idefix.csv"
    path.write_bytes((title + "".join(separator.join(row) + end for row in rows)).encode())
    frame = pairs().design(evaluate=path).frame
    assert frame.select(f"{name}_{alt}" for alt in "ab" for name in "pqr").rows() == TASKS
