import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from simulated import wide_panel

import choicelang
from choicelang.cli import choice

MODEL = """data "d.csv"
join "people.csv" by id
person id
param β, k
choice picked {
  alternatives a, b, c
  utility = β * x_{alt} + k * y_{alt} * size
}
"""
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs links, pipes and /dev/full")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = wide_panel(50, 4)
    frame.write_csv("d.csv")
    frame.select("id").unique().with_columns(size=1).write_csv("people.csv")
    Path("m.choice").write_text(MODEL, encoding="utf-8")
    assert run("fit m.choice --json r.json").exit_code == 0


def run(words):
    return CliRunner().invoke(choice, words.split())


def shell(words, **environment):
    command = f'"{sys.executable}" -m choicelang {words}'
    return subprocess.run(command, shell=True, capture_output=True, env=os.environ | environment, timeout=200)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@posix
@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("fit m.choice --people d.csv", "overwrites-file"),
        ("fit m.choice --json m.choice", "overwrites-file"),
        ("fit m.choice --people people.csv", "overwrites-file"),
        ("fit m.choice --people soft.csv", "overwrites-file"),
        ("fit m.choice --people hard.csv", "overwrites-file"),
        ("fit m.choice --start r.json --json r.json", "overwrites-file"),
        ("fit m.choice --json new.csv --people ./new.csv", "overwrites-file"),
        ("predict r.json --json r.json", "overwrites-file"),
        ("predict r.json --json m.choice", "overwrites-file"),
        ("people r.json -o people.csv", "overwrites-file"),
        ("bootstrap r.json -o d.csv", "overwrites-file"),
        ("report r.json -o d.csv", "overwrites-file"),
        ("compare m.choice r.json -o d.csv", "overwrites-file"),
        ("simulate m.choice -o d.csv", "overwrites-file"),
        ("fit m.choice --json absent/r.json", "unwritable-file"),
        ("fit m.choice --json .", "unwritable-file"),
        ("fit m.choice --people p.doc", "unknown-format"),
    ],
)
def test_a_bad_output_is_refused_before_the_work(monkeypatch, words, code):
    Path("soft.csv").symlink_to("d.csv")
    Path("hard.csv").hardlink_to("d.csv")
    monkeypatch.setattr("choicelang.runtime.likelihood.Likelihood.__init__", None)
    before, done = contents(), run(words)
    assert done.exit_code == 1
    assert f"[{code}]" in done.output
    assert contents() == before


def test_a_study_does_not_overwrite_its_design():
    Path("d.csv").rename("fits.csv")
    Path("m.choice").write_text(MODEL.replace("d.csv", "fits.csv"), encoding="utf-8")
    Path("s.toml").write_text('model = "m.choice"\nreplications = 2\n')
    before = contents()
    assert "would overwrite `fits.csv`" in run("study s.toml -o .").output
    assert contents() == before


def test_python_keeps_its_inputs_but_may_replace_a_result():
    fit, before = choicelang.load_fit("r.json"), contents()
    for write, path in [(fit.save, "m.choice"), (fit.save, "people.csv"), (fit.report, "d.csv")]:
        with pytest.raises(choicelang.ChoiceError, match="overwrites-file"):
            write(path)
    with pytest.raises(choicelang.ChoiceError, match="overwrites-file"):
        fit.tables().save("r.json", "txt")
    assert contents() == before
    choicelang.load("m.choice").fit(seed=7).save("r.json")
    assert choicelang.load_fit("r.json").result.settings.seed == 7


@posix
def test_writing_goes_through_a_link_and_keeps_permissions():
    Path("kept").mkdir()
    target = Path("kept/real.json")
    target.touch(0o640)
    Path("link.json").symlink_to(target)
    assert run("fit m.choice --json link.json").exit_code == 0
    assert Path("link.json").is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert [choicelang.load_fit(path).people().height for path in (target, "link.json")] == [50, 50]


@posix
def test_writing_goes_into_a_pipe():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert run("people r.json -o pipe").exit_code == 0
        assert len(reader.read().splitlines()) == 51
    assert Path("pipe").is_fifo()


@posix
@pytest.mark.parametrize(("redirection", "reason"), [("> /dev/full", b"No space"), (">&-", b"closed"), ("| true", b"")])
def test_a_failed_standard_output_loses_no_result(redirection, reason):
    done = shell(f"fit m.choice --json new.json --people new.csv {redirection}")
    assert choicelang.load_fit("new.json").converged
    assert Path("new.csv").exists()
    assert reason in done.stderr
    assert b"Traceback" not in done.stderr
    assert done.returncode == (1 if reason else 0)


@posix
def test_redirected_output_is_utf8_and_whole():
    shell("fit m.choice --json /dev/stdout > all.txt", PYTHONIOENCODING="cp1252")
    result, end = json.JSONDecoder().raw_decode(text := Path("all.txt").read_text(encoding="utf-8"))
    assert result["converged"]
    assert "β" in text[end:]
