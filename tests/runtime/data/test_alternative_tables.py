"""Joins by `{alt}`, against a naive likelihood and against the same simulated data in long layout."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp

import choicelang
from choicelang.dsl.diagnostics import ChoiceError
from choicelang.runtime.data.selection import read_table

PEOPLE, TASKS, VERSIONS = 120, 5, 4
WIDE = 'data "answers.csv"\njoin "design.csv" by version = Version, task, {alt} = Concept\nperson id\ntask task\n'
LONG = 'data "long.csv"\nperson id\ntask task\nalternative Concept\n'
LONG_JOINED = LONG.replace("long.csv", "marks.csv") + 'join "design.csv" by version = Version, task, {alt} = Concept\n'
LOGIT = "param b_brand per brand base a\nparam b_cost\n"
BLOCK = "price cost\nchoice y { utility = b_brand + b_cost * cost }\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The third concept is missing from some tasks, and the design's rows are shuffled."""
    folder, random = tmp_path_factory.mktemp("alternatives"), np.random.default_rng(3)
    version, task, concept = np.indices((VERSIONS, TASKS, 3)).reshape(3, -1) + 1
    design = pl.DataFrame({"Version": version, "task": task, "Concept": concept})
    design = design.with_columns(brand=pl.Series(random.choice(list("abc"), len(task))), cost=random.integers(1, 6, 60))
    design = design.filter((concept < 3) | ((version + task) % 3 > 0)).sample(fraction=1, shuffle=True, seed=1)
    people = pl.DataFrame({"id": range(PEOPLE), "version": np.arange(PEOPLE) % VERSIONS + 1})
    people = people.with_columns(w=random.uniform(1, 2, PEOPLE), taste=random.choice([-0.1, -1.2], PEOPLE))
    marks = people.join(pl.DataFrame({"task": task[:15], "Concept": concept[:15]}), how="cross")
    long = marks.join(design.rename({"Version": "version"}), ["version", "task", "Concept"], maintain_order="left")
    utility = pl.col("taste") * pl.col("cost") + (pl.col("brand") == "b") + pl.Series(random.gumbel(size=len(long)))
    long = long.with_columns(u=utility).with_columns(y=(pl.col("u") == pl.col("u").max().over("id", "task")) + 0)
    long.write_csv(folder / "long.csv")
    marks.join(long.select("id", "task", "Concept", "y"), ["id", "task", "Concept"], "left").write_csv(
        folder / "marks.csv"
    )
    long.filter(y=1).select("id", "version", "task", "w", y="Concept").write_csv(folder / "answers.csv")
    design.write_csv(folder / "design.csv")
    return folder


def model(folder, text):
    (folder / "model.choice").write_text(text)
    return choicelang.load(folder / "model.choice")


def test_the_likelihood_is_the_naive_one(folder):
    fit = model(folder, WIDE + LOGIT + BLOCK).fit()
    b = {name: found.estimate for name, found in fit.parameters.items()}
    design, naive = pl.read_csv(folder / "design.csv"), 0
    for answer in pl.read_csv(folder / "answers.csv").iter_rows(named=True):
        rows = design.filter(Version=answer["version"], task=answer["task"]).select("Concept", "brand", "cost").rows()
        utility = {concept: b[f"b_brand[{brand}]"] + b["b_cost"] * cost for concept, brand, cost in rows}
        naive += utility[answer["y"]] - logsumexp(list(utility.values()))
    assert fit.loglik == pytest.approx(naive, abs=1e-8)
    assert "b_cost" in repr(fit.explain(person=3))


@pytest.mark.parametrize(
    ("head", "tastes"),
    [
        (WIDE, LOGIT + "scenario dear { cost = cost + ({alt} == 1) }\n"),
        (LONG_JOINED, LOGIT + "scenario dear { cost = cost + ({alt} == 1) }\n"),
        (WIDE, "param b_brand per brand base a\nrandom b_cost ~ -lognormal\nweight w\ndraws 12 quadrature\n"),
        (WIDE, "param b_brand per brand base a\nparam b_cost per class\nclasses 2\nweight w\nstarts 2\n"),
    ],
    ids=["wide", "long", "random", "classes"],
)
def test_everything_equals_the_long_layout(folder, head, tastes):
    joined, long = (model(folder, start + tastes + BLOCK).fit() for start in (head, LONG))
    assert not joined.result.figures.not_computed
    assert joined.loglik == pytest.approx(long.loglik, abs=1e-5)
    assert joined.wtp["brand[b]"].estimate == pytest.approx(long.wtp["brand[b]"].estimate, rel=1e-2)
    assert joined.predict()["probability"].to_numpy() == pytest.approx(long.predict()["probability"], abs=1e-3)
    if "scenario" in tastes:
        assert joined.scenarios["dear"].shares == pytest.approx(long.scenarios["dear"].shares)
        effects = [fit.elasticities()["marginal_effect"].to_numpy() for fit in (joined, long)]
        assert effects[0] == pytest.approx(effects[1], abs=1e-6)


def test_simulated_answers_have_rows_and_recover_the_truth(folder):
    truth = model(folder, WIDE + "param b_cost = -0.6\nchoice y { utility = b_cost * cost }\n")
    frame = truth.simulate(people=400, seed=1)
    assert "cost" not in frame.columns
    found = truth.fit(frame).parameters["b_cost"]
    assert abs(found.estimate + 0.6) < 3 * found.se


def test_the_table_stays_apart_and_pickles(folder):
    table = pickle.loads(pickle.dumps(read_table(model(folder, WIDE + LOGIT + BLOCK).checked)))
    assert not table.find("cost")
    assert (table.height, table.holder("cost").height) == (PEOPLE * TASKS, pl.read_csv(folder / "design.csv").height)


def test_a_table_of_alternatives_takes_a_join_and_a_summary(folder):
    (folder / "brands.csv").write_text("name,is_b\na,0\nb,1\nc,0\n")
    block = "param b, c\nchoice y {{ utility = b * {} + c * {} }}"
    joined = WIDE + 'join "brands.csv" by brand = name\n' + block.format("is_b", "(cost - least(cost, over = task))")
    plain = WIDE + block.format('(brand == "b")', "cost")
    assert model(folder, joined).fit().loglik == pytest.approx(model(folder, plain).fit().loglik)


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ("y { utility = b_brand + b_cost * cost }", "y {\noutside 3\nutility = b_cost * cost\n}", "bad-outside", "`3`"),
        ("{alt} = Concept", "{alt}", "bad-join", "{alt} = COLUMN"),
        ("{alt} = Concept", "x_{alt} = Concept", "bad-join", "placeholder"),
        ("{alt} = Concept", "{alt} = Koncept", "unknown-column", "Concept"),
        (", {alt} = Concept", ", y = brand", "repeated-key", "{alt} = COLUMN"),
        ("version = Version, ", "", "repeated-key", "design.csv, row"),
        ("version = Version", "id = Version", "unmatched-key", "answers.csv, row 2"),
        ("person id", "person id\nkeep cost > 1", "no-alternative", "`cost`"),
        ("person id", "person id\nweight cost", "no-alternative", "`cost`"),
        ("person id", "person id\nmissing 5 in cost", "missing-value", "design.csv, row"),
        ("{ utility", "{\nalternatives a, b\nutility", "unmatched-key", "not for"),
        ("choice y", "let z = 3\nchoice z", "chosen-unavailable", "no row"),
        ("answers.csv", "long.csv", "repeated-column", "both"),
    ],
)
def test_misuse(folder, old, new, code, words):
    text = (WIDE + LOGIT + BLOCK).replace(old, new).replace("task task\n", "")
    with pytest.raises(ChoiceError) as caught:
        model(folder, text).check()
    first = caught.value.diagnostics[0]
    assert (first.code, bool(first.span)) == (code, True)
    assert words in str(caught.value)
