"""A panel is noticed whatever its columns are called, and a cross-section is left in peace. All data are simulated."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import long_panel, wide_panel
from survey import choice

import choicelang
from choicelang.fitting.checks import panels
from choicelang.runtime.problem import prepare

WIDE = choice(person="")
LONG = "task task\nalternative alt\nparam bx, by\nchoice picked { utility = bx * x + by * y }"


def noticed(data, text=WIDE):
    return list(panels.undeclared_panel(prepare(choicelang.Model(text).checked, data), data))


PANELS = {
    "balanced": lambda: wide_panel(60, 4).drop("age"),
    "ragged, with a trait": lambda: wide_panel(60, 6, ragged=True),
    "shuffled, with a trait": lambda: wide_panel(60, 4).sample(fraction=1, shuffle=True, seed=1),
    "ids that are text": lambda: wide_panel(60, 4).with_columns(pl.format("R{}", "id").alias("id")),
}


@pytest.mark.parametrize("name", PANELS)
def test_a_panel_is_noticed_under_any_name(name):
    (found,) = noticed(PANELS[name]().rename({"id": "Befragte"}))
    assert "`Befragte` has 60 values" in found.message and "`person Befragte`" in found.fix


def test_a_panel_in_long_layout_is_noticed():
    (found,) = noticed(long_panel(wide_panel(60, 4)).rename({"id": "who"}), LONG)
    assert "`who` has 60 values in 240 tasks" in found.message


def test_without_any_id_the_shared_traits_are_named():
    (found,) = noticed(wide_panel(60, 4).drop("id"), choice("utility a += g * age", head="param g", person=""))
    assert "runs of 4 tasks have the same `age`" in found.message


def test_a_declared_cluster_is_taken_at_its_word():
    assert not noticed(wide_panel(60, 4).rename({"id": "who"}), choice(person="cluster who", head="random bx ~ normal"))


@pytest.mark.parametrize("suffix", [".csv", ".parquet", None])
def test_only_the_top_of_large_data_is_read_again(suffix, tmp_path, monkeypatch):
    data = frame = wide_panel(3000, 4).rename({"id": "who"})
    if suffix:
        data = tmp_path / f"panel{suffix}"
        frame.write_csv(data) if suffix == ".csv" else frame.write_parquet(data)
    load_table, heights = panels.load_table, []

    def counting(*arguments):
        heights.append((table := load_table(*arguments)).height)
        return table

    monkeypatch.setattr(panels, "load_table", counting)
    monkeypatch.setattr(panels, "MOST_CELLS", 400 * frame.width)
    (found,) = noticed(data)
    assert "`who` has 100 values in the first 400 tasks" in found.message
    assert max(heights) < 1000


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from(["task", "years", "zone", "region", "card", "picked"]))
def test_a_cross_section_is_silent_in_any_order(seed, order):
    rng, frame = np.random.default_rng(seed), wide_panel(600, 1, seed)
    years, card = rng.integers(18, 80, 600), np.arange(600) % 24
    frame = frame.with_columns(
        pl.col("^[xy]_.$").gather(card),
        card=card,
        years=years,
        band=years // 15,
        born=2020 - years,
        zone=rng.integers(0, 150, 600),
        region=rng.integers(0, 5, 600),
    )
    assert not noticed(frame.sort(order))


def test_a_ragged_panel_without_traits_is_known_by_its_loyal_choices():
    data = choicelang.dataset("Ecdat/Yogurt").rename(columns={"id": "home"})
    text = "param b\nchoice choice {\nalternatives yoplait, dannon, hiland, weight\nutility = b * price.{alt}\n}"
    (found,) = noticed(data, text)
    assert "`home` has 100 values" in found.message and "choose alike" in found.message


def test_a_large_shuffled_panel_is_noticed(monkeypatch):
    data = wide_panel(3000, 4).rename({"id": "who"}).sample(fraction=1, shuffle=True, seed=1)
    monkeypatch.setattr(panels, "MOST_CELLS", 1000 * data.width)
    (found,) = noticed(data)
    assert "`who` has 3,000 values in 12,000 tasks" in found.message
