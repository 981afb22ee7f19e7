"""Whole fits from files as people have them."""

import numpy as np
import polars as pl
import pyreadstat
import pytest
from simulated import wide_panel

import choicelang

MODEL = """
    person id
    param b, c
    param d per region base 2
    let south = 3
    choice picked {
      alternatives a = 1, b = 2, c = 3
      utility = b * x_{alt}
      utility a += d + c * (region == south)  * age + c * (region == home)
      available = av_{alt}
    }
    param g
    outcome rating ~ ordered_logit(g * age)
"""


@pytest.mark.parametrize(("suffix", "write"), [(".dta", pyreadstat.write_dta), (".sav", pyreadstat.write_sav)])
def test_value_labels_do_not_hide_their_codes(tmp_path, suffix, write):
    wide, rng = wide_panel(100, 3), np.random.default_rng(0)
    codes = {name: rng.integers(1, 4, len(wide)) for name in ("region", "home", "rating")}
    plain = wide.with_columns(picked=pl.col("picked").replace_strict({"a": 1, "b": 2, "c": 3}), **codes)
    labels = {
        "picked": {1: "Own car", 2: "b", 3: "On foot"},
        "region": {1: "North", 2: "East", 3: "South"},
        "rating": {1: "poor", 2: "fair", 3: "good"},
    }
    write(plain.to_pandas(), str(tmp_path / f"data{suffix}"), variable_value_labels=labels)
    model = choicelang.Model(MODEL)
    labelled = model.fit(tmp_path / f"data{suffix}")
    assert labelled.loglik == pytest.approx(model.fit(plain).loglik, abs=1e-6)
    assert labelled.parameters["d[East]"].fixed
