"""What a journal table says, before any format draws it."""

from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from paper_fits import FRAME, MODELS, ODD_LABEL, fitted, three_fits

import choicelang
from choicelang.cli import choice
from choicelang.report.journal.numbers import PlacedEstimate, estimate_rows
from choicelang.report.journal.options import TableOptions
from choicelang.runtime.results.result import Estimate

SAVED = sorted((Path(__file__).parents[2] / "saved").glob("version1*.json"))


def table(**options):
    return choicelang.table(*three_fits(), names=list(MODELS), **options).items[0]


def labels(panel):
    return [row.label for row in panel.rows if not row.continues]


def read(entry):
    return float(entry.text.strip("()").replace("−", "-").replace(",", ""))


def test_a_coefficient_has_one_row_and_its_spread_a_panel_below():
    logit, mixed, classes = (fit.parameters for fit in three_fits())
    means, spreads, *_ = table().panels
    expected = [logit["bx"], mixed["bx.mean"], classes["bx[1]"], classes["bx[2]"]]
    assert labels(means) == labels(spreads) == [ODD_LABEL, "Price"]
    assert [entry.value for entry in means.rows[0].entries] == [one.estimate for one in expected]
    assert [entry.value for entry in means.rows[1].entries] == [one.error for one in expected]
    assert [(entry.value < 0, entry.span) for entry in means.rows[2].entries] == [(True, 1), (True, 1), (True, 2)]
    assert [entry.value for entry in spreads.rows[0].entries] == [None, mixed["bx.sd"].estimate, None, None]


def test_rows_are_ordered_dropped_and_relabelled():
    assert labels(table(order="by", labels={"bx": "X"}).panels[0]) == ["Price", "X"]
    dropped = table(drop=["by"])
    assert "Price" not in " ".join(row.label for row in dropped.rows)
    assert any(note.startswith("Estimated but not shown: Price") for note in dropped.notes)


def test_one_label_joins_coefficients_of_different_models():
    other = fitted("param slope, by\nlet bx = slope")
    (joined,) = choicelang.table(fitted("logit"), other, labels={"slope": "X", "bx": "X"}).items
    assert labels(joined.panels[0]) == ["X", "Price"]
    assert all(entry.value for entry in joined.rows[0].entries)


@pytest.mark.parametrize(("p", "stars"), [(0.1, ""), (0.099, "*"), (0.049, "**"), (0.009, "***"), (None, "")])
def test_stars(p, stars):
    options = TableOptions(stars=(0.1, 0.05, 0.01), brackets="se")
    assert estimate_rows("", [PlacedEstimate(Estimate(1.0, error=0.5, p=p))], options)[0].entries[0].stars == stars


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.floats(-20, 20), st.floats(-50, 50), st.sampled_from([None, 0, 2, 8]))
def test_a_number_of_any_size_reads_back(power, ratio, digits):
    error = 10.0**power
    found = Estimate(ratio * error, error=error)
    above, below = estimate_rows("", [PlacedEstimate(found)], TableOptions(brackets="se", digits=digits))
    assert read(below.entries[0]) > 0
    assert read(above.entries[0]) or not above.entries[0].text.startswith("−")
    if digits is None:
        assert read(below.entries[0]) == pytest.approx(error, rel=0.051)
        assert read(above.entries[0]) == pytest.approx(found.estimate, abs=0.051 * error, rel=0.0051)


def test_a_limit_is_not_shown_as_a_number():
    found = [Estimate(-31.0, limit="-inf", undetermined=True), Estimate(4.0, undetermined=True)]
    (row,) = estimate_rows("", list(map(PlacedEstimate, found)), TableOptions(brackets="se"))
    assert [(entry.text, entry.value) for entry in row.entries] == [("→ −∞", None), ("n.d.", None)]


def test_wtp_has_each_class_and_its_interval():
    logit, mixed, classes = (fit.wtp["x_a"] for fit in three_fits())
    found = table(show="wtp", labels={"x": "Quality"}, digits=2)
    expected = [logit, mixed, classes, *classes.classes.values()]
    assert labels(found.panels[0]) == ["Quality"]
    assert [entry.value for entry in found.rows[0].entries] == [one.estimate for one in expected]
    assert found.rows[1].entries[0].text == f"[{logit.low:.2f}, {logit.high:.2f}]"


def test_a_wtp_without_a_mean_is_marked_as_a_median():
    fit = fitted("param bx\nrandom by ~ normal\ndraws 100 halton\nstarts 1")
    (found,) = fit.table(show="wtp").items
    assert (found.rows[0].entries[0].value, found.rows[0].entries[0].stars) == (fit.wtp["x_a"].median, "†")


def test_cutting_a_table_loses_no_entry():
    fits = three_fits() * 5
    whole = choicelang.table(*fits).items[0]
    pages = [page for part in whole.in_parts(60) for page in part.in_pages(12, 30)]

    def texts(*tables):
        return sorted(entry.text for one in tables for row in one.rows for entry in row.entries if entry.text)

    assert len(pages) > 4
    assert texts(*pages) == texts(whole)
    assert not any(page.rows[0].continues for page in pages)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_every_estimate_of_the_first_format_is_shown(path):
    fit = choicelang.load_fit(path)
    shown = {abs(entry.value or 0) for one in fit.table().items for row in one.rows for entry in row.entries}
    hidden = {name for spline in (fit.result.figures.splines or {}).values() for name in spline.parameters}
    assert {abs(one.estimate) for name, one in fit.parameters.items() if not one.fixed and name not in hidden} <= shown


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"order": "bxx"}, "did you mean `bx`"),
        ({"names": ["a", "b"]}, "a name of its own"),
        ({"stars": [0.01, 0.05]}, "falling levels"),
        ({"brackets": "sd"}, "cannot hold"),
        ({"digits": -1}, "whole number"),
        ({"show": "correlations"}, "add a `correlate`"),
        ({"show": "wtp", "brackets": "t"}, "is a ratio"),
    ],
)
def test_mistakes_are_named(options, phrase):
    with pytest.raises(choicelang.ChoiceError, match=phrase):
        fitted("logit").table(**options)


def test_the_command_marks_a_fit_that_failed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = fitted("logit")
    fit.save("good.json")
    choicelang.Fit(fit.fitted.at(replace(fit.result, converged=False))).save("bad.json")
    ran = CliRunner().invoke(choice, ["table", "good.json", "bad.json", "--star-levels", "0.05", "--label", "bx=a=b"])
    assert ran.exit_code == 3
    assert all(text in ran.stdout for text in ("bad (not converged)", "*p<0.05.", "\na=b "))


def test_wtp_that_differs_between_people_has_its_percentiles():
    found = table(show="wtp", digits=2, beside=True)
    low, high = (fitted("mixed").wtp["x_a"].quantiles[end] for end in ("5", "95"))
    (row,) = found.panels[1].rows
    assert [entry.text for entry in row.entries[:2]] == ["", f"{low:.2f} to {high:.2f}".replace("-", "−")]
    assert sum(entry.span for entry in row.entries) == found.n_columns


def test_a_coefficient_that_one_class_ignores_is_not_in_its_column():
    fit = fitted('classes heeds, ignores\nparam b, by\nlet bx = b * ({class} == "heeds")\nstarts 1')
    rows = {row.label: row.entries for row in fit.table().items[0].panels[0].rows}
    assert [entry.value for entry in rows["b"]] == [fit.parameters["b"].estimate, None]
    assert [entry.span for entry in rows["Price"]] == [2]


def test_thresholds_have_a_panel():
    frame = FRAME.with_columns(rating=(FRAME["x_a"] + FRAME["x_b"]).rank() * 3 // (len(FRAME) + 1))
    fit = choicelang.Model("person id\nparam b\noutcome rating ~ ordered_logit(b * x_a)").fit(frame)
    panel = fit.table().items[0].panels[1]
    assert (panel.title, labels(panel)) == ("Thresholds", ["rating.t1", "rating.t2"])


def test_a_mean_that_the_model_pins_down_is_fixed():
    fit = fitted("param b, by\nrandom s ~ lognormal(mu = -s.sigma^2 / 2)\nlet bx = s * b\ndraws 100 halton\nstarts 1")
    rows = fit.table(stars=True).items[0].panels[0].rows
    at = [row.label for row in rows].index("s")
    assert [row.entries[0].text + row.entries[0].stars for row in rows[at : at + 2]] == ["1.000", "(fixed)"]
