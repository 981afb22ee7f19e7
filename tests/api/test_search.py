"""`include`, `option`, `label`, `test` and `search`, as a user meets them."""

import json
import pickle
import shutil

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.stats import chi2

import choicelang
from choicelang.cli import choice
from choicelang.fitting.workers import PackedProblem
from choicelang.runtime.problem import prepare
from tests.simulated import wide_panel

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

DATA = wide_panel(people=150).with_columns(size=pl.col("task") % 3 + 1)
MODEL = """
person id
option form = ["log", "linear"]
option constants = [1, 0]
param b_x, b_y
param asc per alternative base a
choice picked {
  alternatives a, b, c
  available = av_{alt}
  utility = constants * asc + b_x * x_{alt} + b_y * (if form == "log" then log(y_{alt}) else y_{alt})
}
"""


def run(*words):
    return CliRunner().invoke(choice, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture
def main(tmp_path):
    (tmp_path / "parts").mkdir()
    DATA.write_csv(tmp_path / "parts" / "tasks.csv")
    (tmp_path / "parts" / "sample.choice").write_text('data "tasks.csv"\n' + MODEL)
    (tmp_path / "main.choice").write_text('include "parts/sample.choice"')
    return tmp_path / "main.choice"


def test_a_saved_result_remembers_its_options_and_included_text(main, tmp_path):
    saved = tmp_path / "fit.json"
    assert "constants = 0" in run("fit", main, "--option", "constants=0", "--json", saved).output
    expected = choicelang.Model(MODEL).fit(DATA, options={"constants": 0}).predict()["probability"]
    main.unlink()
    (tmp_path / "parts" / "sample.choice").unlink()
    moved = shutil.move(tmp_path, tmp_path.with_name(f"{tmp_path.name}-moved"))
    fit = choicelang.load_fit(f"{moved}/fit.json")
    assert list(fit.parameters) == ["b_x", "b_y"]
    assert fit.predict()["probability"].to_numpy() == pytest.approx(expected.to_numpy())
    assert "option constants" in fit.report(plots=False).to_markdown()


@pytest.mark.parametrize("command", ["fit", "check", "explain", "simulate", "report", "compare", "search"])
def test_every_command_takes_an_option(main, command):
    more = {"simulate": ["--set", "b_x=1", "--set", "b_y=1", "--option", "constants=0"], "compare": ["--split-half"]}
    assert run(command, main, "--option", "form=linear", *more.get(command, ())).exit_code == 0
    refused = run(command, main, "--option", "form=liner")
    assert refused.exit_code == 1
    assert "did you mean `linear`" in refused.output


def test_classes_are_counted_in_an_included_file(main):
    part = main.parent / "parts" / "sample.choice"
    part.write_text(part.read_text().replace("param b_x, b_y", "classes 3\nparam b_x per class\nparam b_y"))
    fits = choicelang.load(main).fit_classes([1, 2], options={"constants": 0}, starts=1)
    assert [fit.n_parameters for fit in fits.values()] == [2, 4]


def test_parameters_are_in_the_order_of_the_text_written_out(main):
    main.write_text(
        '# A comment.\nparam first\ninclude "parts/sample.choice"\nparam last\noutcome age ~ normal(first, last)'
    )
    assert choicelang.load(main).check(options={"constants": 0}).parameters == ["first", "b_x", "b_y", "last"]


def test_a_search_ranks_the_same_fits_as_are_made_one_by_one(main):
    models = json.loads(run("search", main, "--json", "-").stdout)["models"]
    assert len(models) == 4
    assert [one["bic"] for one in models] == sorted(one["bic"] for one in models)
    assert models[0]["options"]["constants"] == 0
    for one in models:
        fit = choicelang.load(main).fit(options=one["options"])
        keys = ("loglik", "n_parameters", "aic", "bic")
        assert [one[key] for key in keys] == pytest.approx([getattr(fit, key) for key in keys])


def test_a_variant_draws_no_warning_for_what_it_leaves_out(main):
    for options in ({"constants": 0}, {"form": "linear"}):
        assert not choicelang.load(main).check(options=options).warnings


def test_a_keep_is_cited_with_its_file(main):
    (main.parent / "young.choice").write_text("\nkeep age < 0.7")
    main.write_text(main.read_text() + '\ninclude "young.choice"')
    assert "keep, line 2 of young.choice" in run("check", main).output


def test_a_worker_makes_the_variant_again_without_its_files(main):
    problem = prepare(choicelang.load(main, {"constants": 0}).checked)
    packed = pickle.loads(pickle.dumps(PackedProblem.of(problem)))
    shutil.rmtree(main.parent / "parts")
    assert packed.bind(lambda remade, _: list(remade.program.registry.numbers))(None) == ["b_x", "b_y"]


def test_a_search_holds_the_options_that_are_given():
    assert (
        choicelang.Model(MODEL).search(DATA, options={"form": "linear"}).table()["options.form"].to_list()
        == ["linear"] * 2
    )


def test_variants_on_different_samples_are_ranked_apart():
    model = choicelang.Model(MODEL + "option last = [150, 60]\nkeep id <= last")
    found = model.search(DATA)
    assert [(one.sample, one.rank) for one in found.models] == [(s, r) for s in (1, 2) for r in (1, 2, 3, 4)]
    assert "compare only within" in " ".join(str(found).split())
    stepped = model.search(DATA, stepwise=True)
    assert stepped.models[0].options == found.models[0].options


def test_a_failed_variant_is_shown_and_never_best():
    found = choicelang.Model(MODEL.replace("log(y_{alt})", "log(x_{alt})")).search(DATA)
    assert [(one.converged, one.rank) for one in found.models] == [(True, 1), (True, 2), (False, None), (False, None)]
    assert "outside-domain" in str(found)


def test_many_variants_are_searched_stepwise():
    names = range(13)
    text = "".join(f"option use{at} = [0, 1]\nparam b{at}\n" for at in names)
    terms = " + ".join(f"use{at} * b{at} * x{at}" for at in names)
    x = np.random.default_rng(0).normal(size=(1000, 14))
    frame = pl.DataFrame(x, [f"x{at}" for at in range(14)]).with_columns(y=pl.col("x2") - pl.col("x7") > pl.col("x13"))
    model = choicelang.Model(f"{text}param a\noutcome y ~ logit(a + {terms})")
    found = model.search(frame)
    assert found.stepwise
    assert len(found.models) < 40
    assert [name for name, value in found.models[0].options.items() if value] == ["use2", "use7"]
    with pytest.raises(choicelang.ChoiceError, match="too-many-variants"):
        model.search(frame, stepwise=False)


@pytest.mark.parametrize("errors", ["robust", "hessian", "bhhh"])
def test_a_wald_test_follows_the_errors_of_the_fit(errors):
    tests = """
    test same { asc[b] = asc[c], b_x = -2 * b_y }
    test again { asc[b] = 0, asc[c] = 0, asc[b] = asc[c], asc[a] = 0 }
    test family { asc = 0 }
    test ratio { b_x / b_y = -1 }
    test absurd { b_x = 0, b_x = 1 }
    derive ratio = b_x / b_y
    """
    fit = choicelang.Model(MODEL + tests).fit(DATA, errors=errors)
    assert list(fit.parameters) == ["b_x", "b_y", "asc[a]", "asc[b]", "asc[c]"]
    for name, rows in {
        "same": [[0, 0, 0, 1, -1], [1, 2, 0, 0, 0]],
        "again": np.eye(5)[3:],
        "family": np.eye(5)[3:],
    }.items():
        rows = np.array(rows)
        gaps = rows @ fit.values
        statistic = gaps @ np.linalg.solve(rows @ fit.covariances[errors] @ rows.T, gaps)
        assert dict(fit.tests[name]) == pytest.approx({"statistic": statistic, "df": 2, "p": chi2.sf(statistic, 2)})
    ratio = fit.derived["ratio"]
    assert fit.tests["ratio"].statistic == pytest.approx(((ratio.estimate + 1) / ratio.error) ** 2)
    assert fit.tests["absurd"].p is None
    assert "contradict" in str(fit)


def test_a_wald_test_of_a_parameter_per_class_has_an_equation_for_each():
    text = MODEL.replace("param b_x, b_y", "classes 2\nparam b_x per class\nparam b_y") + "test none { b_x = 0 }"
    data = wide_panel(people=200, tasks=8, spreads=(1.5, 0))
    assert choicelang.Model(text).fit(data, options={"constants": 0}, starts=2).tests["none"].df == 2


def test_labels_are_printed_and_names_are_saved(tmp_path):
    labels = """
    price y_{alt}
    param b_size per size base 1
    label b_x = "Comfort & <speed>"
    label asc = "Constant"
    label c = "Car"
    label size[2] = "Medium"
    label x_a = "Comfort of A"
    label x_{alt} = "Comfort"
    """
    text = MODEL.replace("\n}", "\n  utility a += b_size\n}") + labels
    fit = choicelang.Model(text).fit(DATA)
    for shown in ("Comfort & <speed>", "Constant: Car", "Constant: b", "b_size: Medium", "b_size[3]"):
        assert shown in str(fit)
    assert "size: Medium against 1" in str(fit)
    assert "b_x" in fit.parameters
    assert "Comfort &amp; &lt;speed&gt;" in fit.report(plots=False).to_html()
    fit.save(tmp_path / "fit.json")
    DATA.write_csv(tmp_path / "tasks.csv")
    printed = run("predict", tmp_path / "fit.json", "--data", tmp_path / "tasks.csv", "--elasticities").output
    assert "Comfort: Car" in printed
    assert "Comfort of A" in printed
    plain = str(choicelang.Model(text).fit(DATA, options={"constants": 0, "form": "linear"}))
    assert "Constant" not in plain
    assert "Comfort: a, b, Car" in plain


def test_labels_reach_joined_columns_families_checks_and_explanations(tmp_path):
    cards = [(task, card, "xyz"[(task + card) % 3], 1 + task * card % 2) for task in range(6) for card in (1, 2, 3)]
    pl.DataFrame(cards, ["card", "place", "brand", "pack"], orient="row").write_csv(tmp_path / "cards.csv")
    model = choicelang.Model(f"""
    join "{tmp_path / "cards.csv"}" by card, {{alt}} = place
    person id
    random u ~ normal(sd = 0.5) per brand effects
    param s per pack base 2
    derive twice = 2 * s
    test brand {{ u.mean = 0 }}
    draws 16 sobol
    choice y {{
      outside 4
      utility = u + s
    }}
    label u = "Brand"
    label x = "Xylo"
    label pack[1] = "Small"
    label alternative[4] = "None of these"
    """)
    data = pl.DataFrame({"id": np.arange(120) // 4, "card": np.arange(120) % 6, "y": 1 + np.arange(120) * 7 % 13 % 4})
    fit = model.fit(data)
    assert all(shown in str(fit) for shown in ("Brand, mean: Xylo", "Brand, mean: y", "twice: Small"))
    assert all(shown in str(model.check(data)) for shown in ("Xylo", "Small", "None of these"))
    assert all(shown in str(fit.explain()) for shown in ("Brand, mean: Xylo", "3 estimated, 1 implied and 1 fixed"))
    assert fit.tests["brand"].df == 2
    assert "among `1`, `2`, `3` and `4`" in str(fit.explain())
    assert "Uptake against None of these" in str(fit.report(plots=False))


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ('label b_z = "Z"', "unknown-label"),
        ('label asc[d] = "D"', "unknown-label"),
        ('label 2 = "Two"', "unknown-label"),
        ("test t { 1 = 2 }", "bad-test"),
        ("test t { b_x = age }", "derive-varies"),
        ("test t { b_z = 0 }", "unknown-name"),
    ],
)
def test_misuse_is_located_before_the_fit(line, code):
    with pytest.raises(choicelang.ChoiceError) as caught:
        choicelang.Model(MODEL + line).check(DATA)
    fault = caught.value.diagnostics[0]
    assert (fault.code, fault.span.line) == (code, fault.span.source.first_line + MODEL.count("\n"))
