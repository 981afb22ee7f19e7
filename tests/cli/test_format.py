"""`choice format` on files, folders and standard input."""

import pytest
from click.testing import CliRunner

from choicelang.cli import choice

UNTIDY = "param größe,b # two\nseed  1"
TIDY = "param größe, b  # two\nseed 1\n"


def run(*words, **options):
    return CliRunner().invoke(choice, ["format", *map(str, words)], catch_exceptions=False, **options)


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "m.choice"
    path.write_bytes(UNTIDY.encode())
    return path


def test_check_and_diff_change_nothing_and_fail_until_the_file_is_formatted(model):
    assert (run("--check", model).exit_code, run("--check", model).stdout) == (1, f"would format {model}\n")
    assert "-seed  1\n" in (diff := run("--diff", model)).stdout and diff.exit_code == 1
    assert model.read_bytes() == UNTIDY.encode()
    assert run(model).stdout == f"formatted {model}\n"
    assert model.read_bytes() == TIDY.encode()
    number = model.stat().st_ino
    assert [(one.exit_code, one.output) for one in (run("--check", model), run("--diff", model), run(model))] == [
        (0, "")
    ] * 3
    assert model.stat().st_ino == number


def test_a_file_from_windows_keeps_its_line_ends(model):
    model.write_bytes(UNTIDY.replace("\n", "\r\n").encode("utf-8-sig"))
    assert run(model).exit_code == 0
    assert model.read_bytes() == TIDY.replace("\n", "\r\n").encode()
    assert run("--check", model).exit_code == 0


@pytest.mark.parametrize(
    ("content", "code"), [(b"let  a = (b\n", "unclosed-bracket"), (UNTIDY.encode("utf-16"), "unreadable-model")]
)
def test_a_faulty_file_is_left_alone_and_the_others_are_formatted(model, content, code):
    faulty = model.with_name("a.choice")
    faulty.write_bytes(content)
    result = run(model.parent)
    assert result.exit_code == 1 and code in result.stderr and f"{faulty} was not formatted" in result.stderr
    assert (faulty.read_bytes(), model.read_bytes()) == (content, TIDY.encode())
    assert sorted(model.parent.iterdir()) == [faulty, model]


def test_a_folder_is_searched_except_for_hidden_folders_and_other_files(tmp_path):
    names = {"deep/er/a.choice": TIDY, ".venv/b.choice": UNTIDY, "env/site-packages/c.choice": UNTIDY, "d.txt": UNTIDY}
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(UNTIDY.encode())
    assert run(tmp_path).exit_code == 0
    assert {name: (tmp_path / name).read_text(encoding="utf-8") for name in names} == names


def test_a_link_stays_a_link_and_permissions_are_kept(model):
    model.chmod(0o640)
    mode = model.stat().st_mode
    link = model.with_name("link.choice")
    link.symlink_to(model)
    assert run(link).exit_code == 0
    assert link.is_symlink() and model.read_bytes() == TIDY.encode() and model.stat().st_mode == mode


def test_standard_input_is_printed():
    assert run("-", input=UNTIDY.encode("utf-8-sig")).stdout == TIDY
    assert run("--check", "-", input=UNTIDY.encode()).exit_code == 1
    faulty = run("-", input="let a = ")
    assert (faulty.exit_code, faulty.stdout) == (1, "") and "<stdin>:1" in faulty.stderr


def test_a_missing_file_is_an_error(tmp_path):
    result = run(tmp_path / "absent.choice")
    assert result.exit_code == 1 and "cannot read the model" in result.stderr
