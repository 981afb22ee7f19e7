"""A document as LaTeX. With a title it is a whole file, and without one a part to `\\input`."""

import textwrap
from collections.abc import Sequence

from choicelang.report.document import Equations, Figure, Heading, Item, Listing, heading, prose
from choicelang.report.escaping import latex
from choicelang.report.formats import journal_latex
from choicelang.report.journal.layout import JournalTable
from choicelang.report.latex_characters import stand_ins
from choicelang.report.table import Cell, ReportTable, shown

PREAMBLE = r"""\documentclass[10pt]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{iftex}
\ifPDFTeX\usepackage[T1]{fontenc}\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}\fi
\usepackage{amsmath,booktabs,dcolumn,graphicx,longtable}
\allowdisplaybreaks
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}"""
LONG_CELL = 45  # characters, beyond which a column of text is wrapped
WIDE_TABLE = 100  # characters, beyond which a table is set smaller and a listing is wrapped
LONG_TABLE = 40  # rows, beyond which a table may break across pages


def render(title: str, items: Sequence[Item]) -> str:
    parts = [_item(item) for item in items if not isinstance(item, Figure)]
    if title:
        parts = [*[rf"\section*{{{latex(title)}}}"] * bool(heading(title, items)), *parts, r"\end{document}"]
        parts.insert(0, "\n".join([PREAMBLE, *stand_ins("".join(parts)), r"\begin{document}"]))
    elif any(isinstance(item, JournalTable) for item in items):
        parts.insert(0, rf"% This needs \usepackage{{{journal_latex.PACKAGES}}}")
    return "\n\n".join(parts) + "\n"


def _item(item: str | Heading | Equations | Listing | ReportTable | JournalTable) -> str:
    match item:
        case Heading():
            return rf"\subsection*{{{latex(item.text)}}}"
        case Equations():
            rows = " \\\\\n".join(f"  {{{left.latex}}} &{right.latex}" for left, right in item.rows)
            return f"\\begin{{align*}}\n{rows}\n\\end{{align*}}"
        case Listing():  # not `verbatim`, which the text itself could end
            parts = (textwrap.wrap(line, WIDE_TABLE) or [""] for line in item.text.rstrip().split("\n"))
            lines = (latex(line).replace(" ", "~") for part in parts for line in part)
            body = "\\\\\n".join(rf"\mbox{{{line}}}" for line in lines)
            return f"\\begin{{flushleft}}\\ttfamily\\small\n{body}\n\\end{{flushleft}}"
        case JournalTable():
            return journal_latex.render(item)
        case ReportTable():
            return _table(item)
    return prose(item, latex, lambda name: rf"\texttt{{{latex(name)}}}")


def _table(table: ReportTable) -> str:
    def line(cells: Sequence[Cell]) -> str:
        return " & ".join(map(_cell, cells)) + r" \\"

    widths = [
        max(len(shown(cell)) for cell in column)
        for column in zip(*filter(None, [table.headers, *table.rows]), strict=True)
    ]
    columns = "".join(
        "r" if not textual else r"p{0.5\linewidth}" if width > LONG_CELL else "l"
        for textual, width in zip(table.textual, widths, strict=True)
    )
    size = r"\small" if sum(min(width, LONG_CELL) + 3 for width in widths) <= WIDE_TABLE else r"\scriptsize"
    long = len(table.rows) > LONG_TABLE
    kind = "longtable" if long else "tabular"
    head = [line(table.headers), r"\midrule"] if table.headers else []
    lines = [
        rf"\subsubsection*{{{latex(table.title)}}}",
        rf"{{{size}\begin{{{kind}}}{'[l]' * long}{{{columns}}}",
        r"\toprule",
        *head,
        *[r"\endhead"] * long,
        *map(line, table.rows),
        r"\bottomrule",
        rf"\end{{{kind}}}\par",
        *(rf"{_item(note)}\par" for note in table.notes),
    ]
    return "\n".join(lines) + "}"


def _cell(cell: Cell) -> str:
    text = latex(shown(cell))
    return text if isinstance(cell, str) else text.replace("{-}", "$-$")
