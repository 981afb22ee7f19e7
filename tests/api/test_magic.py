import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import choicelang

BODY = "param constant\noutcome y ~ logit(constant)\n"
LOG_3 = 1.099


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path), user_ns={"votes": {"y": [1, 1, 1, 0]}})
    shell.run_cell("%load_ext choicelang").raise_error()
    yield shell
    shell.cleanup()
    InteractiveShell.clear_instance()


def test_a_cell_is_fitted_to_a_variable_and_kept(shell):
    result = shell.run_cell(f"%%choice votes -o first\n{BODY}").result
    assert result is shell.user_ns["first"]
    assert result.parameters["constant"].estimate == pytest.approx(LOG_3, abs=1e-3)


def test_a_cell_reads_its_own_data(shell, tmp_path):
    (tmp_path / "votes.csv").write_text("y\n0\n0\n1\n0\n")
    result = shell.run_cell(f'%%choice\ndata "votes.csv"\n{BODY}').result
    assert result.parameters["constant"].estimate == pytest.approx(-LOG_3, abs=1e-3)


def test_a_cell_can_give_the_model(shell):
    shell.run_cell(f"%%choice --no-fit -o model\n{BODY}").raise_error()
    assert isinstance(shell.user_ns["model"], choicelang.Model)


def test_an_error_points_into_the_cell_and_fails_it(shell, capsys):
    outcome = shell.run_cell("%%choice votes\nparam constant\noutcome y ~ logit(constnt)\n")
    shown = capsys.readouterr().out
    assert isinstance(outcome.error_in_exec, choicelang.ChoiceError)
    assert "<cell>:3:19: error" in shown and "did you mean `constant`?" in shown
    assert "Traceback" not in shown


@pytest.mark.parametrize(
    ("line", "message"),
    [("vote", "did you mean `votes`?"), ("votes -o 1st", "cannot be the name"), ("votes --fast", "unrecognized")],
)
def test_wrong_usage(shell, capsys, line, message):
    assert not shell.run_cell(f"%%choice {line}\n{BODY}").success
    assert message in capsys.readouterr().err


def test_a_cell_takes_options(shell):
    cell = "%%choice votes --option shift=2\noption shift = [0, 2]\nparam c\noutcome y ~ logit(c + shift)"
    shifted, plain = (shell.run_cell(one).result for one in (cell, cell.replace("--option shift=2", "")))
    assert shifted.parameters["c"].estimate == pytest.approx(plain.parameters["c"].estimate - 2, abs=1e-3)
