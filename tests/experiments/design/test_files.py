"""Designs that come from other programs, and the cards and files that go out."""

import json
import re

import polars as pl
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

import choicelang
from choicelang.cli import choice

MODEL = """
person id
levels brand_{alt} = ["acme", "bolt", "core"]
levels cost_{alt} = [2, 4.5, 6]
param b_brand per brand_{alt} base acme
param b_cost = -0.3
param none = -1
choice y {
  alternatives a, b, out
  utility a, b = b_brand + b_cost * cost_{alt}
  utility out = none
}
label bolt = "<b>[[Block]] ${e} é"
"""
BRANDS, COSTS = ["acme", "bolt", "core"], [2, 4.5, 6]
TASKS = [((0, 0), (1, 2)), ((1, 0), (2, 1)), ((2, 2), (0, 1)), ((2, 0), (1, 1))]  # each alternative's level numbers
EXPECTED = pl.DataFrame(
    [
        {"brand_a": BRANDS[a[0]], "brand_b": BRANDS[b[0]], "cost_a": COSTS[a[1]] + 0.0, "cost_b": COSTS[b[1]] + 0.0}
        for a, b in TASKS
    ]
)
ROWS = [(task, place, levels) for task, pair in enumerate(TASKS, 1) for place, levels in enumerate(pair, 1)]


def ngene():
    head = "Design\tChoice situation\talt1.brand\talt1.cost\talt2.brand\talt2.cost\tBlock\t\n"
    rows = [
        f"1\t{n}\t{a[0]}\t{COSTS[a[1]]}\t{b[0]}\t{COSTS[b[1]]}\t{(n + 1) // 2}\t\n" for n, (a, b) in enumerate(TASKS, 1)
    ]
    return (
        head
        + "".join(rows)
        + "||||||||||\ndesign\n;alts = alt1, alt2, alt3\n;rows = 4\n;model:\n\tU(alt1) = b * cost[2,4.5,6] /\n$"
    )


def sawtooth(order=1):
    head = ["Att 1 - Brand", "Att 2 - Cost"][::order]
    rows = [[(task + 1) // 2, 2 - task % 2, place, *[n + 1 for n in levels][::order]] for task, place, levels in ROWS]
    return "\n".join(",".join(map(str, row)) for row in [["Version", "Task", "Concept", *head], *rows])


def idefix(codes):
    rows = [
        f'"set{task}.alt{place}",0,{codes[brand]},{COSTS[cost]}\n' + '"no.choice",1,0,0,0\n' * (place == 2)
        for task, place, (brand, cost) in ROWS
    ]
    return '"","no.choice.cte","Var11","Var12","Var2"\n' + "".join(rows)


@pytest.mark.parametrize(
    ("name", "text", "blocks"),
    [
        ("d.ngd", ngene(), 2),
        ("d.csv", sawtooth(), 2),
        ("d.csv", sawtooth(-1), 2),
        ("d.csv", idefix(["1,0", "0,1", "-1,-1"]), 1),
        ("d.csv", idefix(["0,0", "1,0", "0,1"]), 1),
        ("d.csv", EXPECTED.write_csv(separator=";"), 1),
    ],
    ids=["ngene", "sawtooth", "sawtooth reordered", "idefix effects", "idefix dummies", "plain"],
)
def test_a_design_is_imported(tmp_path, name, text, blocks):
    (tmp_path / name).write_text(text)
    design = choicelang.Model(MODEL).design(evaluate=tmp_path / name)
    assert design.frame.drop("block", "task").equals(EXPECTED)
    assert design.score.blocks == blocks


def test_fixed_tasks_are_left_out_with_a_warning(tmp_path):
    (tmp_path / "d.csv").write_text(sawtooth() + "\n0,1,1,1,1\n0,1,2,2,2")
    with pytest.warns(choicelang.ChoiceWarning, match="fixed tasks"):
        assert choicelang.Model(MODEL).design(evaluate=tmp_path / "d.csv").score.tasks == 4


def test_a_file_supplies_the_levels():
    bare = choicelang.Model(re.sub(r"levels.*", "", MODEL))
    assert bare.design(evaluate=EXPECTED).d_error == pytest.approx(
        choicelang.Model(MODEL).design(evaluate=EXPECTED).d_error
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (EXPECTED.drop("cost_b").write_csv(), "has no `cost_b`"),
        (EXPECTED.write_csv().replace("core", "dyno"), "`dyno` in `brand_a`"),
        (EXPECTED.write_csv().replace("6.0,4.5", ",4.5"), "no value of `cost_a` in task 3"),
        (sawtooth() + "\n2,3,1,4,1\n2,3,2,1,1", "should number the levels"),
        (idefix(["1,0", "0,1", "1,1"]), "no dummy or effects coding"),
        (pl.concat([EXPECTED[:1]] * 4).write_csv(), "in this design, no probability changes with `b_brand[core]`"),
        ("p,q\n1,2\n", "none of the model's attributes"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused(tmp_path, text, reason):
    (tmp_path / "d.csv").write_text(text)
    with pytest.raises(choicelang.ChoiceError, match=re.escape(reason)):
        choicelang.Model(MODEL).design(evaluate=tmp_path / "d.csv")


def test_the_command_writes_cards_that_show_the_design(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.choice").write_text(MODEL, encoding="utf-8")
    words = "design m.choice --tasks 6 --blocks 2 -o d.csv --cards c.html --qualtrics q.txt --question Why? --json -"
    result = CliRunner().invoke(choice, words.split(), catch_exceptions=False)
    frame = pl.read_csv("d.csv")
    assert json.loads(result.stdout)["d_error"] == pytest.approx(choicelang.Model(MODEL).design(evaluate=frame).d_error)
    survey = (tmp_path / "q.txt").read_text(encoding="ascii")
    assert re.findall(r"\[\[ID:(\w+)]]", survey) == [f"B{block}_T{task}" for block in (1, 2) for task in (1, 2, 3)]
    assert survey.count("[[Block") == 2 and "${" not in survey and survey.count("[[Choice:3]]\nout") == 6
    brands = [brand.replace("bolt", "<b>[[Block]] ${e} é") for brand in frame["brand_b"]]
    for page in (survey, (tmp_path / "c.html").read_text(encoding="utf-8")):
        assert page.count("Why?") == 6
        rows = [table.find_all("tr") for table in BeautifulSoup(page, "html.parser").find_all("table")]
        assert [own[1].find_all("td")[1].text for own in rows] == brands
        assert [float(own[2].td.text) for own in rows] == frame["cost_a"].to_list()
