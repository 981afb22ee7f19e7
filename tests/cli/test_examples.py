import pytest
from click.testing import CliRunner

from choicelang.api.examples import all_examples
from choicelang.cli import choice
from choicelang.dsl.parser import parse, read_source
from choicelang.dsl.syntax import Data, Join


def examples(*arguments):
    return CliRunner().invoke(choice, ["examples", *map(str, arguments)])


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_the_list_has_a_summary_of_each():
    listed = dict(line.split(maxsplit=1) for line in examples().stdout.partition("\n\n")[0].splitlines())
    assert listed["ordered"] == "An ordered logit of how passengers rate a journey."
    assert "course" in listed


def test_a_model_comes_with_its_data_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert examples("survey").exit_code == 0
    data = [f"data/survey_{part}.csv" for part in ("answers", "design", "people")]
    assert files_in(tmp_path) == [*data, "survey.choice"]


@pytest.mark.parametrize("name", [example.name for example in all_examples()])
def test_every_copy_has_the_files_that_it_reads(name, tmp_path):
    assert examples(name, tmp_path / "new" / "folder").exit_code == 0
    assert (models := list(tmp_path.rglob("*.choice")))
    for model in models:
        for statement in parse(read_source(model)):
            if isinstance(statement, Data | Join) and name != "heating" and "papers" not in name:
                assert (model.parent / statement.path.text).is_file()


@pytest.mark.parametrize(("name", "fix"), [("forrest", "`forest`?"), ("../course", "certainty, forest, housing")])
def test_an_unknown_paper(name, fix):
    """The papers' own pages run each of them."""
    run = CliRunner().invoke(choice, ["reproduce", name])
    assert run.exit_code == 1 and fix in run.stderr


def test_examples_share_a_folder(tmp_path):
    assert [examples(name, tmp_path).exit_code for name in ("logit", "nested.choice", "logit")] == [0, 0, 0]
    assert files_in(tmp_path) == ["data/trips.csv", "logit.choice", "nested.choice"]


@pytest.mark.parametrize(("mine", "code"), [("data/trips.csv", "file-exists"), ("data", "unwritable-file")])
def test_nothing_is_replaced_or_half_copied(mine, code, tmp_path):
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text("mine")
    run = examples("logit", tmp_path)
    assert run.exit_code == 1 and code in run.stderr
    assert files_in(tmp_path) == [mine] and (tmp_path / mine).read_text() == "mine"


@pytest.mark.parametrize(("name", "fix"), [("nestd", "`nested`?"), ("../pyproject.toml", "lists them")])
def test_an_unknown_name(name, fix, tmp_path):
    run = examples(name, tmp_path)
    assert run.exit_code == 1 and fix in run.stderr
