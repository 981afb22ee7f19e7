"""Ctrl-C keeps the best point, and progress goes on while the work says nothing. The data are simulated."""

import json
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest
from click.testing import CliRunner
from simulated import wide_panel

import choicelang
from choicelang.cli import choice, fit, progress

MODEL = """data "d.csv"
person id
random s ~ normal
param k
choice picked {
  alternatives a, b, c
  utility = s * x_{alt} + k * y_{alt}
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wide_panel(80, 6).write_csv("d.csv")
    Path("m.choice").write_text(MODEL, encoding="utf-8")


def interrupting(trigger):
    def tell(message):
        if message.startswith(trigger):
            raise KeyboardInterrupt

    return tell


def run(words, monkeypatch=None):
    if monkeypatch:
        monkeypatch.setattr(fit, "progress", lambda: nullcontext(interrupting("standard errors")))
    return CliRunner().invoke(choice, words.split())


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
@pytest.mark.parametrize("trigger", ["iteration 1,", "standard errors", "checking"])
def test_in_python_the_interrupt_carries_a_start(trigger):
    model = choicelang.load("m.choice")
    with pytest.raises(KeyboardInterrupt) as caught:
        model.fit(progress=interrupting(trigger))
    point = caught.value.result
    assert not point.converged and point.covariance is None
    resumed = model.fit(start=point)
    assert resumed.converged and resumed.loglik == pytest.approx(model.fit().loglik, abs=0.02)


@pytest.mark.parametrize(("option", "saved"), [("--json r.json", "r.json"), ("", "m.interrupted.json")])
def test_the_command_saves_the_point_and_goes_on_from_it(option, saved, monkeypatch):
    with monkeypatch.context() as patch:
        done = run(f"fit m.choice {option}", patch)
    assert done.exit_code == 130 and f"--start {saved}" in done.stderr
    assert "NOT CONVERGED" in str(choicelang.load_fit(saved))
    assert run(f"report {saved}").exit_code == 3
    assert run(f"fit m.choice --start {saved} --json {saved}").exit_code == 0


def test_a_finished_result_is_not_replaced(monkeypatch):
    assert run("fit m.choice --json r.json").exit_code == 0
    before = Path("r.json").read_bytes()
    for _ in range(2):
        assert "`r.json` is left as it was" in run("fit m.choice --json r.json", monkeypatch).stderr
    assert Path("r.json").read_bytes() == before
    (kept,) = Path().glob("r.interrupted*")
    assert json.loads(kept.read_bytes())["converged"] is False


def test_progress_is_repeated_while_the_work_is_silent(monkeypatch):
    lines = threading.Semaphore(0)
    monkeypatch.setattr(progress, "LOG_SECONDS", 0.001)
    monkeypatch.setattr(progress, "_write", lambda text: text.endswith("s: working\n") and lines.release())
    with progress.progress() as tell:
        tell("working")
        assert all(lines.acquire(timeout=60) for _ in range(3))
