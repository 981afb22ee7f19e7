"""One journal table, read back from each format."""

import csv
import io
import shutil
import subprocess

import docx
import openpyxl
import pytest
from bs4 import BeautifulSoup
from paper_fits import MODELS, ODD_LABEL, fitted, three_fits

import choicelang
from choicelang.report.journal.layout import JournalTable, TableEntry, TablePanel, TableRow
from choicelang.report.journal.numbers import PlacedEstimate, estimate_rows
from choicelang.report.journal.options import TableOptions
from choicelang.runtime.results.result import Estimate

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on the PATH")


@pytest.fixture(scope="module")
def document():
    return choicelang.table(*three_fits(), names=[*list(MODELS)[:2], ODD_LABEL], stars=True, title=ODD_LABEL)


def texts(table):
    return [[row.label, *(entry.text + entry.stars for entry in row.entries)] for row in table.rows]


def compiled(path):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", path.name]
    ran = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, errors="replace")
    assert ran.returncode == 0, ran.stdout
    assert "Overfull" not in ran.stdout
    assert "Float too large" not in ran.stdout
    return ran.stdout


def test_html(document):
    page = BeautifulSoup(document.to_html(), "html.parser")
    rows = [[cell.text for cell in row(["th", "td"])] for row in page.table.select("tbody tr") if row.td]
    assert rows == texts(document.items[0])
    assert not page("b")


def test_word(document, tmp_path):
    document.save(tmp_path / "t.docx")
    found = docx.Document(tmp_path / "t.docx")
    rows = [[cell.text for cell in dict.fromkeys(row.cells)] for row in found.tables[0].rows[2:]]
    assert [row for row in rows if row[1:]] == texts(document.items[0])
    assert found.paragraphs[0].text == ODD_LABEL
    stops = [found.tables[0].cell(row, 1).paragraphs[0].paragraph_format.tab_stops[0] for row in (3, 4)]
    assert [(stop.alignment.name, stop.position) for stop in stops] == [("DECIMAL", stops[0].position)] * 2


def test_a_report_in_word_has_its_plots(tmp_path):
    fitted("logit").report(tmp_path / "r.docx")
    found = docx.Document(tmp_path / "r.docx")
    assert len(found.inline_shapes) > 1
    assert ODD_LABEL in {cell.text for table in found.tables for row in table.rows for cell in row.cells}


def test_excel_holds_numbers_and_no_formula(document, tmp_path):
    document.save(tmp_path / "t.xlsx")
    sheet, found = openpyxl.load_workbook(tmp_path / "t.xlsx").worksheets[0], fitted("logit").parameters["bx"]
    assert {cell.data_type for row in sheet.iter_rows() for cell in row} == {"s", "n"}
    assert sheet["A1"].value == sheet["D2"].value == sheet["A5"].value == ODD_LABEL
    assert (sheet["B5"].value, sheet["B6"].value) == pytest.approx((found.estimate, found.error), rel=1e-14)
    assert '0.000"***"' in sheet["B5"].number_format


def test_csv_keeps_every_digit(document):
    row = next(row for row in csv.reader(io.StringIO(document.to_csv())) if row[:1] == ["Price"])
    assert float(row[1]) == fitted("logit").parameters["by"].estimate


def test_text_lines_up_the_points(document):
    lines = repr(document).splitlines()
    start = lines.index("Coefficients and means") + 1
    assert len({line.index(".") for line in lines[start : start + 4]}) == 1


@needs_latex
def test_latex_takes_one_page(document, tmp_path):
    document.save(tmp_path / "t.tex")
    assert "(1 page," in compiled(tmp_path / "t.tex")


@needs_latex
def test_a_fragment_of_any_size_fits_a_narrow_paper(tmp_path):
    options = TableOptions(stars=(0.1, 0.05, 0.01), brackets="se")
    rows = [
        row
        for power in range(-30, 30)
        for row in estimate_rows(
            f"[{power}] {'a long label ' * 4}",
            [PlacedEstimate(Estimate(-9 * 10.0**power, error=10.0**power, p=0))] * 14,
            options,
        )
    ]
    table = JournalTable("Large", [TableRow("", [TableEntry(ODD_LABEL)] * 14)], [TablePanel("Rows", rows)], ["A note."])
    choicelang.Document("Large", [table]).save(tmp_path / "part.tex", fragment=True)
    packages = (tmp_path / "part.tex").read_text(encoding="utf-8").splitlines()[0].removeprefix("% This needs ")
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[12pt]{{article}}{packages}\begin{{document}}\input{{part}}\end{{document}}"
    )
    compiled(tmp_path / "paper.tex")
