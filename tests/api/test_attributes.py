import json
from dataclasses import fields
from pathlib import Path

import pytest

import choicelang
from choicelang.runtime.results.figures import Figures
from choicelang.runtime.results.result import Result

SAVED = Path(__file__).parent.parent / "saved" / "version1.json"


def test_every_key_of_a_result_is_a_declared_attribute():
    assert {item.name for kind in (Result, Figures) for item in fields(kind)} <= set(dir(choicelang.Fit))


def test_a_fit_reads_by_attribute_and_by_subscript():
    fit, saved = choicelang.load_fit(SAVED), json.loads(SAVED.read_text())
    assert fit.sample.fingerprint.answers == fit.sample["fingerprint"]["answers"]
    assert fit.search.iterations == saved["search"]["iterations"]
    assert fit.derived["area_worth"]["estimate"] == saved["derived"]["area_worth"]["estimate"]
    with pytest.raises(AttributeError, match="has no `splines`; its figures are: .*wtp"):
        _ = fit.splines


def test_estimates_are_a_frame_and_the_summary_is_what_is_printed():
    fit, saved = choicelang.load_fit(SAVED), json.loads(SAVED.read_text())
    unsaved = {
        "implied": False,
        "calibrated": False,
        "limit": None,
        "undetermined": False,
    }  # saved only where they hold
    expected = {name: unsaved | entry for name, entry in saved["parameters"].items()}
    assert fit.estimates.rows_by_key("parameter", named=True, unique=True) == expected
    assert repr(fit) in repr(fit.summary())
