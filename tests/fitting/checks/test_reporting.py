"""How findings reach the user: the commands, Python's warnings, the result, and the place in a calling program."""

import json
import runpy

import polars as pl
import pytest
from click.testing import CliRunner
from survey import choice, lines, survey

import choicelang
from choicelang.cli import choice as command

EVERY_CONSTANT = choice("utility += asc", head="param asc per alternative")


@pytest.fixture
def run(tmp_path):
    survey().write_csv(tmp_path / "survey.csv")

    def run(verb, text, *options):
        (tmp_path / "model.choice").write_text(f'{text}data "survey.csv"\n')
        return CliRunner().invoke(command, [verb, str(tmp_path / "model.choice"), *options])

    return run


@pytest.mark.parametrize("verb", ["check", "fit"])
def test_an_unidentified_model_is_refused(run, verb):
    done = run(verb, EVERY_CONSTANT)
    assert (done.exit_code, done.stdout) == (1, "")
    assert "model.choice:3:7: error: `asc[a]`" in done.stderr


@pytest.mark.parametrize("verb", ["check", "fit"])
def test_a_mistake_in_a_figure_is_found_first(run, verb):
    done = run(verb, choice(head="param bx, by\nderive ratio = bx / byy"))
    assert done.exit_code == 1 and "did you mean `by`?" in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        EVERY_CONSTANT,
        choice("utility a += g * lucky", head="param g"),
        choice("utility a, b += near", "utility c += far", head="random near, far ~ normal(mean = 0)"),
    ],
)
def test_it_can_be_fitted_anyway_without_errors(run, text):
    done = run("fit", text, "--allow-unidentified", "--json", "-")
    result = json.loads(done.stdout)
    assert (done.exit_code, result["converged"]) == (3, False)
    assert {entry[key] for entry in result["parameters"].values() for key in ("se", "se_robust")} == {None}
    assert result["warnings"][0] in done.stderr


@pytest.mark.parametrize("verb", ["check", "fit"])
def test_a_warning_goes_to_standard_error_once(run, verb):
    done = run(verb, choice(person=""))
    assert (done.exit_code, done.stderr.count("[no-person]"), done.stdout.count("[no-person]")) == (0, 1, 0)


def test_a_python_warning_points_at_the_caller_and_is_kept():
    with pytest.warns(choicelang.ChoiceWarning, match="no-person") as caught:
        fit = choicelang.Model(choice(person="")).fit(survey())
    assert (caught[0].filename, caught[0].message.diagnostic.code) == (__file__, "no-person")
    assert fit.converged and fit.warnings == [str(caught[0].message)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (choice(head="param bx between -1 and 0.2"), "`bx` ended on its bound, at 0.2"),
        (choice(head="param m", utility="bx * x_{alt} + exp(m) * y_{alt}"), "`m` goes to -inf"),
        (
            choice("utility += g * max(0, y_{alt} - knot)", head="param g\nparam knot = 50\nstarts 1"),
            "do not pin down `g`",
        ),
    ],
)
def test_a_fit_that_ends_badly_is_explained(text, words):
    with pytest.warns(choicelang.ChoiceWarning):
        fit = choicelang.Model(text).fit(survey())
    assert words in "\n".join(fit.warnings) and "fix: " in fit.warnings[-1]


def test_the_sample_is_described(run):
    text = choice("available c = av_c", "utility a += g * income", head="param g\nkeep age > 0.3\nfrequency 1 + female")
    kept = survey().filter(pl.col("age") > 0.3).with_columns(times=1 + pl.col("female"))
    people = kept.group_by("id").agg(pl.col("picked").n_unique().alias("kinds"), pl.first("picked", "times"))
    sample = json.loads(run("fit", text, "--json", "-").stdout)["sample"]
    assert sample["keeps"][0]["rows_after"] == sample["rows"] == len(kept)
    assert (sample["people"], sample["tasks"]) == (people["times"].sum(), kept["times"].sum())
    assert sample["tasks_per_person"] == {"fewest": 4, "mean": 4, "most": 4}
    assert sample["suspect_codes"] == [{"column": "income", "value": -99, "count": (kept["income"] == -99).sum()}]
    for label, found in sample["choices"][0]["alternatives"].items():
        assert found["chosen"] == kept.filter(picked=label)["times"].sum()
        assert found["offered"] == (kept[f"av_{label}"] * kept["times"]).sum()
        assert found["always_chosen_by"] == people.filter(kinds=1, picked=label)["times"].sum()
    printed = run("check", text).stdout
    assert f"dropped {360 - len(kept)} of 360 rows: age > 0.3" in printed and "-99 in income" in printed


def test_answers_are_counted_by_level():
    text = lines("param g", "missing 4 in rating", "outcome rating ~ ordered_logit(g * x_a)")
    counts = {str(level): count for level, count in survey()["rating"].value_counts().rows()}
    blank = counts.pop("4")
    expected = {"name": "rating", "answered": 360 - blank, "blank": blank, "levels": counts}
    assert choicelang.Model(text).check(survey()).sample["answers"] == [expected]


@pytest.mark.parametrize(
    ("program", "place"),
    [
        ('\nModel("""\nparam k\noutcome yes ~ logit(k +* 1)\n""")', "4:23"),
        ('TEXT = """\\\nparam k\nparam k\noutcome yes ~ logit(k)"""\n\n\nModel(TEXT)', "3:7"),
        (
            'if True:\n    Model("""\n        param k\n        outcome yes ~ logit(k * agee)\n    """).check(frame)',
            "4:33",
        ),
    ],
)
def test_embedded_text_is_located_in_its_program(tmp_path, program, place):
    (path := tmp_path / "program.py").write_text(program)
    with pytest.raises(choicelang.ChoiceError) as caught:
        runpy.run_path(str(path), {"Model": choicelang.Model, "frame": survey()})
    assert str(caught.value).startswith(f"{path}:{place}: error")


def test_embedded_data_are_relative_to_the_working_directory_even_when_saved(tmp_path, monkeypatch):
    survey().write_csv(tmp_path / "survey.csv")
    monkeypatch.chdir(tmp_path)
    model = choicelang.Model("""
        data "survey.csv"
        person id
        param g
        outcome yes ~ logit(g * x_a)
    """)
    assert model.checked.source.name == __file__
    model.fit().save("fit.json")
    monkeypatch.chdir(tmp_path.parent)
    assert choicelang.load_fit(tmp_path / "fit.json").fitted.problem.sample.table.height == 360
