"""Runs the manual. Each page gets a folder with a copy of specs/, and its fences run there in order.

- `choice`: a model. It is saved under the name in its first comment, or else the last `NAME.choice` in the paragraph
  before it. If that file exists already, the two must agree. A model that nothing else uses is fitted at the end.
- `choice lines`: some lines of a model. They must parse.
- `sh`: `choice` and `cd` commands run, and others are passed over. `# exit status N` marks one that should fail.
- `text output`: each line must be in what the commands before it printed. `...` stands for anything.
- `text output roughly`: the same, but decimal numbers may be a little off, for figures that rest on random draws.
- `text file`: each line must be in the last file that the paragraph before it names.
- `csv`, `toml`: saved as the file with this ending that the paragraph before it names, if that is new.
- `r`: a page's R code runs as one script, where R has jsonlite and a recent reticulate.
- `python`: runs in the page's one namespace.
- `text`, and any other: not run.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from choicelang.cli import choice
from choicelang.dsl.diagnostics import Source
from choicelang.dsl.parser import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("specs/**/*.md"))]
FRONT_PAGE = ROOT / "docs" / "README.md"
FENCE = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)
DECIMAL = re.compile(r"(-?\d+\.\d+)")
MODEL_NAME = r"([\w./-]+\.choice)\b"

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def run(words, status=0):
    result = CliRunner().invoke(choice, words, catch_exceptions=False)
    assert result.exit_code == status, f"choice {shlex.join(words)}\n{result.output}"
    return result


def run_commands(script):
    printed = ""
    for line in script.replace("\\\n", " ").splitlines():
        status = re.search(r"#.*exit status (\d+)", line)
        match shlex.split(line, comments=True):
            case ["cd", folder] if Path(folder).is_dir():
                os.chdir(folder)
            case ["choice" | "choicelang", *words, ">", target]:
                Path(target).write_text(run(words).stdout, encoding="utf-8")
            case ["choice" | "choicelang", *words]:
                printed += run(words, int(status[1]) if status else 0).output
    return printed


def paragraph_before(fence):
    return fence.string[: fence.start()].rstrip().rpartition("\n\n")[2]


def files_named_before(fence, ending):
    return [Path(name) for name in re.findall(rf"`([\w./-]+\.{ending})`", paragraph_before(fence))]


def save_model(model, paragraph, spare_name):
    names = re.findall(rf"\A# {MODEL_NAME}", model) or re.findall(rf"`{MODEL_NAME}`", paragraph) or [spare_name]
    path = Path(names[-1])
    if path.exists():
        assert model in path.read_text(encoding="utf-8"), f"the page's copy of {path} is out of date"
    else:
        path.write_text(model, encoding="utf-8")
    return path.absolute()


def fit_model(path):
    """A model with no data of its own is fitted to answers that it simulates."""
    if "mistake" in path.name:
        assert re.search("error: |warning: ", CliRunner().invoke(choice, ["check", str(path)]).output)
    elif re.search(r"^(data|include) ", path.read_text(encoding="utf-8"), re.MULTILINE):
        run(["fit", str(path)])
    else:
        run(["simulate", str(path), "-o", "simulated.csv"])
        run(["fit", str(path), "--data", "simulated.csv"])


def run_in_r(script):
    needs = 'stopifnot(packageVersion("reticulate") >= "1.40", requireNamespace("jsonlite"))'
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", needs], capture_output=True).returncode:
        pytest.skip("needs R, with jsonlite and reticulate")
    Path("page.R").write_text(script, encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "RETICULATE_PYTHON": sys.executable}
    ran = subprocess.run(["Rscript", "page.R"], env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def assert_shown(shown, printed):
    for line in shown.splitlines():
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
        assert re.search(pattern, " ".join(printed.split())), f"`{line}` is not in:\n{printed}"


def assert_roughly_shown(shown, printed):
    for line in shown.splitlines():
        pattern = DECIMAL.pattern.join(map(re.escape, DECIMAL.split(" ".join(line.split()))[::2]))
        numbers = pytest.approx([float(number) for number in DECIMAL.findall(line)], rel=0.05, abs=0.005)
        found = re.finditer(pattern, " ".join(printed.split()))
        assert any([*map(float, one.groups())] == numbers for one in found), f"`{line}` is not in:\n{printed}"


@pages
def test_the_page_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    models, code, printed, namespace = [], "", "", {"__name__": "page"}
    for fence in FENCE.finditer(text):
        kind, body = fence.groups()
        if kind == "choice":
            models.append(save_model(body, paragraph_before(fence), f"model_{len(models) + 1}.choice"))
            code += "".join(re.findall(r"^include .*", body, re.MULTILINE))
        elif kind == "choice lines":
            parse(Source(body, page.name))
        elif kind == "text file":
            assert_shown(body, files_named_before(fence, r"\w+")[-1].read_text(encoding="utf-8"))
        elif kind in ("csv", "toml") and (files := files_named_before(fence, kind)) and not files[-1].exists():
            files[-1].write_text(body, encoding="utf-8")
        elif kind == "sh":
            printed, code = run_commands(body), code + body
        elif kind == "text output":
            assert_shown(body, printed)
        elif kind == "text output roughly":
            assert_roughly_shown(body, printed)
        elif kind == "python":
            code += body
            exec(compile("\n" * text.count("\n", 0, fence.start(2)) + body, page, "exec"), namespace)
    r_code = "".join(body for kind, body in FENCE.findall(text) if kind == "r")
    for model in models:
        if model.name not in code + r_code:
            fit_model(model)
    if r_code:
        run_in_r(r_code)


@pages
def test_the_links_lead_somewhere(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text(encoding="utf-8")), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    for name, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@pytest.mark.parametrize("page", sorted(set(ROOT.glob("docs/*.md")) - {FRONT_PAGE}), ids=lambda page: page.name)
def test_the_front_page_lists_the_page(page):
    """Its rows are the site's navigation."""
    assert re.search(rf"^\| \[.*?\]\({re.escape(page.name)}\)", FRONT_PAGE.read_text(encoding="utf-8"), re.MULTILINE)


def test_every_command_is_listed():
    listed = re.findall(r"^\| `([a-z]+)", (ROOT / "docs" / "commands.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(listed) == set(choice.list_commands(click.Context(choice)))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nchoice fit absent.choice\n```", "unreadable-model"),
        ("```sh\nchoice examples  # exit status 1\n```", "choice examples"),
        ("```sh\nchoice examples\n```\n```text output\nprobit ... nothing\n```", "is not in"),
        ('```choice\ndata "specs/data/toll.csv"\noutcome paid ~ logit(typo)\n```', "typo"),
        ("`specs/logit.choice`:\n\n```choice\nparam stale\n```", "out of date"),
        ("`specs/data/toll.csv`:\n\n```text file\nstale\n```", "is not in"),
        ("```sh\nchoice fit specs/logit.choice\n```\n```text output roughly\nb_cost -0.6\n```", "is not in"),
        ("```python\nassert False, 'ran'\n```", "ran"),
    ],
)
def test_a_wrong_page_fails(text, complaint, tmp_path, monkeypatch):
    (page := tmp_path / "page.md").write_text(text, encoding="utf-8")
    with pytest.raises(AssertionError, match=complaint):
        test_the_page_runs(page, tmp_path, monkeypatch)
