"""A quick form of benchmarks/calibration.py. So few replicates show only a gross error."""

from importlib import import_module
from pathlib import Path

import pytest


@pytest.fixture
def calibration(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    return import_module("calibration")


@pytest.mark.parametrize(("case", "replicates"), [("mixed", 12), ("nested", 40), ("hybrid", 12)])
def test_true_values_have_uniform_ranks(calibration, case, replicates):
    assert calibration.p_value(calibration.ranks(calibration.CASES[case], replicates)) > calibration.LEVEL


def test_a_broken_sampler_fails(calibration):
    with calibration.broken_sampler():
        assert calibration.p_value(calibration.ranks(calibration.CASES["mixed"], 8)) < calibration.LEVEL
