"""Reports in every format, with labels that each format could mistake for its own markup."""

import csv
import io
import re
import shutil
import subprocess

import openpyxl
import polars as pl
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from simulated import long_panel, wide_panel

import choicelang
from choicelang.cli import choice

LABELS = ["<b>&_%=1+1", "=1+1", r"$\x$ [a]|*{#~^}"]
FRAME = long_panel(wide_panel(people=80, spreads=(1, 0))).with_columns(
    pl.col("alt").replace(dict(zip("abc", LABELS, strict=True)))
)
MODEL = f"""
data "d.csv"
person id
task task
alternative alt
keep id > 2
param by
param asc per alternative base "=1+1"
random bx ~ normal
choice picked {{
  utility = asc + bx * x + by * y
  nest near = "{LABELS[0]}", "{LABELS[1]}"
}}
price y
"""
PLOTS = [
    "Coefficients",
    "Nests of picked",
    "Distribution of tastes",
    "Willingness to pay",
    "Distribution of willingness to pay",
    "Predicted and observed shares",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    FRAME.write_csv(folder / "d.csv")
    (folder / "m.choice").write_text(MODEL)
    choicelang.load(folder / "m.choice").fit().save(folder / "m.json")
    return folder


@pytest.fixture(scope="module")
def fit(folder):
    return choicelang.load_fit(folder / "m.json")


@pytest.fixture(scope="module")
def report(fit):
    return fit.report()


def captions(document):
    return [caption.text for caption in BeautifulSoup(document.to_html(), "html.parser")("figcaption")]


def test_html(fit, report):
    page = BeautifulSoup(report.to_html(), "html.parser")
    assert captions(report) == PLOTS
    assert not page(["b", "script", "link", "img"])
    for tag in ("td", "mi", "text"):
        assert set(LABELS) <= {element.text for element in page(tag)}
    assert f"asc[{LABELS[0]}]" in BeautifulSoup(fit._repr_html_(), "html.parser").text


def test_the_page_in_a_browser(folder, report):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    report.save(path := folder / "page.html")
    flags, requests, complaints = ["--disable-gpu", "--disable-quic", "--disable-background-networking"], [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=flags).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())
        assert (requests, complaints) == ([path.as_uri()], [])
        assert page.get_by_role("cell", name=LABELS[0], exact=True).first.is_visible()
        assert [svg.bounding_box()["width"] > 400 for svg in page.locator("figure > svg").all()] == [True] * len(PLOTS)
        above, below = (part.bounding_box() for part in page.locator("mfrac").first.locator("> *").all())
        assert above["y"] + above["height"] <= below["y"]
        page.get_by_role("link", name="Model file").click()
        assert page.evaluate("scrollY") > 1000
        page.set_viewport_size({"width": 400, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        assert page.pdf().startswith(b"%PDF")


def test_csv_keeps_digits_and_runs_nothing(fit, report):
    rows = list(csv.reader(io.StringIO(report.to_csv())))
    assert float(next(row for row in rows if row[:1] == ["by"])[1]) == fit.parameters["by"].estimate
    assert {LABELS[0], "'=1+1", LABELS[2]} <= {cell for row in rows for cell in row}
    assert not [cell for row in rows for cell in row if cell.startswith("=")]


def test_workbook_holds_numbers_and_text(folder, fit):
    fit.report(folder / "r.xlsx")
    book = openpyxl.load_workbook(folder / "r.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert set(LABELS) <= {cell.value for cell in cells}
    assert book["2 Estimates"]["B3"].value == pytest.approx(fit.parameters["by"].estimate, rel=1e-14)


def test_markdown_escapes_its_own_marks(report):
    rows = [line for line in report.to_markdown().splitlines() if re.fullmatch(r"\| .* \|", line)]
    cells = {cell.strip() for row in rows for cell in re.split(r"(?<!\\)\|", row)}
    assert set(LABELS) <= {re.sub(r"\\(.)", r"\1", cell) for cell in cells}
    assert not [cell for cell in cells if re.search(r"(?<!\\)[<&*$\[]", cell)]


def test_latex_escapes_its_own_marks(fit):
    assert r"asc{[}\textless{}b\textgreater{}\&\_\%=1+1{]} &" in fit.to_latex()
    assert r"\$\textbackslash{}x\$" in fit.to_latex()
    assert r"\documentclass" not in fit.to_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on the PATH")
def test_latex_compiles(folder, report):
    report.save(folder / "r.tex")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "r.tex"]
    assert subprocess.run(command, cwd=folder, capture_output=True).returncode == 0


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on the PATH")
def test_any_label_compiles(tmp_path):
    blocks = [(0xA1, 0x17F), (0x386, 0x3CE), (0x2070, 0x209C), (0x2150, 0x215F), (0x2190, 0x22FF), (0x6771, 0x6772)]
    labels = [" ".join(map(chr, range(first, last + 1))) for first, last in blocks]
    choicelang.Document("Labels", labels).save(tmp_path / "r.tex")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "r.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_greek_signs_and_subscripts_need_no_special_font():
    text = choicelang.Document("", ["Ζώνη CO₂ ≥ 1⅓"]).to_latex()
    assert text.isascii()
    assert r"CO\textsubscript{2} \ensuremath{\geq} 1\textsuperscript{1}/\textsubscript{3}" in text


def test_without_its_data_a_result_loses_only_what_needs_them(folder, tmp_path):
    shutil.copy(folder / "m.json", tmp_path)
    assert CliRunner().invoke(choice, ["report", str(tmp_path / "m.json")]).exit_code == 0
    page = BeautifulSoup((tmp_path / "m.html").read_text(encoding="utf-8"), "html.parser")
    assert [caption.text for caption in page("figcaption")] == PLOTS[:4]
    assert all(phrase in page.text for phrase in ("are left out", "Willingness to pay", "id > 2", "Random variables"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "person id\nclasses 2\nparam k per class\nstarts 2\noutcome picked ~ logit(k * x)",
            ["Class profiles"],
        ),
        ("person id\nparam k\noutcome picked ~ logit(k + spline(y))\nprice y", ["Splines", "Acceptance curve"]),
    ],
)
def test_plots_follow_the_model(text, expected):
    assert captions(choicelang.Model(text).fit(FRAME).report()) == [PLOTS[0], *expected, PLOTS[-1]]


def test_a_fit_that_failed_says_so_first():
    model = choicelang.Model("person id\nparam k, same\noutcome picked ~ logit(k + same)")
    with pytest.warns(match="not identified"):
        fit = model.fit(FRAME, allow_unidentified=True)
    assert "DID NOT CONVERGE" in BeautifulSoup(fit.report().to_html(), "html.parser").p.text


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        (["--format", "md"], 0, "### Estimates"),
        (["-o", "r.pdf"], 1, "[unknown-format]"),
        (["-o", "absent/r.csv"], 1, "[unwritable-file]"),
        (["--data", "absent.csv"], 1, "absent.csv"),
    ],
)
def test_the_command(folder, monkeypatch, arguments, status, phrase):
    monkeypatch.chdir(folder)
    ran = CliRunner().invoke(choice, ["report", "m.json", *arguments])
    assert (ran.exit_code, phrase in ran.output) == (status, True)
