"""Fits the shipped examples. Those under papers/ are run by their pages."""

import re
import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner

import choicelang
from choicelang.cli import choice

SPECS = Path(__file__).parents[1] / "specs"
MODELS = sorted([*SPECS.glob("*.choice"), *SPECS.glob("course/*.choice")])
NUMBER = r"-?\d+(?:\.\d+)?"


def models(mistaken):
    chosen = [path for path in MODELS if ("mistake" in path.name) == mistaken]
    return pytest.mark.parametrize("path", chosen, ids=lambda path: path.stem)


def true_values(text):
    """From comments such as `param b  # [0.5]` and `random b ~ normal  # [mean 1, sd 2]`."""
    for owner, values in re.findall(r"^ *\w+ (\w+).*# \[(.*)\]$", text, re.MULTILINE):
        for label, value in re.findall(rf"(?:(\w+) )?({NUMBER})", values):
            yield owner, label, float(value)


@models(mistaken=False)
def test_an_example_converges_near_its_true_values(path):
    fit = choicelang.load(path).fit()
    assert fit.converged
    text = path.read_text(encoding="utf-8")
    truths = list(true_values(text))
    assert bool(truths) == ("brackets" in text)
    labels = {}
    if "keen" in text:  # which class is the keen one is arbitrary
        keen, other = sorted("12", key=lambda label: -fit.parameters[f"b_tax[{label}]"].estimate)
        labels = {"keen": keen, "other": other}
    for owner, label, value in truths:
        if labels and owner.startswith("g_"):
            label, value = "1", value if labels["keen"] == "1" else -value
        (name,) = {owner, f"{owner}.{label}", f"{owner}[{labels.get(label, label)}]"} & fit.parameters.keys()
        assert fit.parameters[name].estimate == pytest.approx(value, abs=3 * fit.parameters[name].se), name


@models(mistaken=True)
def test_a_mistake_is_refused_or_warned_about(path):
    printed = CliRunner().invoke(choice, ["check", str(path)], catch_exceptions=False).output
    assert re.search(rf"{path.name}:\d+:\d+: (error|warning): ", printed)


def test_the_script_makes_the_data_again(tmp_path):
    runpy.run_path(str(SPECS / "data" / "simulate.py"))["main"](tmp_path)
    made = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert made == {path.name: path.read_text() for path in SPECS.glob("data/*.csv")}
