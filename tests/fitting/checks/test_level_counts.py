"""The counts of levels, and the people who always choose the same, against counting by hand."""

import polars as pl
import pytest
from click.testing import CliRunner

import choicelang
from choicelang.cli import choice
from tests.analysis.test_conjoint import BRAND, BRANDS, COST, OLD, PICKED, long, text, wide


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_levels_are_counted(layout):
    model = text(layout, "fixed") + "frequency 1 + old"
    check = choicelang.Model(model).check(wide() if layout == "wide" else long())
    found = {(one.attribute, one.level): (one.offered, one.chosen) for one in check.levels}
    times, chosen = 1 + OLD[:, None, None], PICKED[..., None] == [0, 1]
    for key, cells in {("brand", "core"): BRANDS[BRAND] == "core", ("cost", "3"): COST == 3}.items():
        assert found[key] == ((times * cells).sum(), (times * cells * chosen).sum())
    assert {attribute for attribute, _ in found} == {"brand", "cost", "size"}
    assert "Levels in y" in repr(check)


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_the_keep_line_drops_those_who_always_choose_the_same(layout, tmp_path):
    data = wide() if layout == "wide" else long()
    data.with_columns(id=pl.format("R {}", "id")).write_csv(tmp_path / "data.csv")
    model = tmp_path / "model.choice"
    model.write_text('data "data.csv"\n' + text(layout, "fixed"))
    fit = choicelang.load(model).fit()
    fit.save(tmp_path / "fit.json")
    same = {f"R {at}": ["a", "b", "none"][row[0]] for at, row in enumerate(PICKED) if len(set(row)) == 1}
    assert same
    assert dict(fit.people().select("id", "always").drop_nulls().rows()) == same
    line = CliRunner().invoke(choice, ["people", str(tmp_path / "fit.json")]).stderr.splitlines()[-1]
    model.write_text(model.read_text() + line)
    sample = choicelang.load(model).check().sample
    assert sample.people == len(PICKED) - len(same)
    assert not any(one.always_chosen_by for one in sample.choices[0].alternatives.values())
