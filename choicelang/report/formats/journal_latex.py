"""A journal table as LaTeX, with only packages that every installation has."""

import re
import textwrap
from collections.abc import Iterator

from choicelang.report.escaping import latex
from choicelang.report.journal.layout import COLUMN_GAP, MINUS, JournalTable, TableEntry, TableRow

PACKAGES = "amsmath,booktabs,dcolumn,graphicx"
WIDEST = 135  # characters, beyond which a table is cut into parts and not made smaller still
LONGEST_LABEL = 34  # characters, beyond which labels wrap
MOST_LINES = 72  # of a table that is kept on one page, if need be in smaller type
EM = 0.5  # the width of a character
NOTE_LINE = 70  # characters of notes that take up a line of the page
CAPTION_LINES = 4
MOST_FLOATS = 8

# A table that is larger than its place is scaled down, and its notes are as wide as it is.
FLOAT = r"""\begin{table}[!htbp]
\centering
%(caption)s\smallskip
\sbox0{\small\renewcommand{\arraystretch}{0.92}\begin{tabular}{%(columns)s}
%(head)s
%(body)s
\bottomrule
\end{tabular}}%%
\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi
\def\tableroom{\dimexpr\textheight-%(other_lines)d\baselineskip\relax}%%
\ifdim\dimexpr\ht0+\dp0\relax>\tableroom\sbox0{\resizebox*{!}{\tableroom}{\usebox0}}\fi
\usebox0\par\smallskip
\parbox{\ifdim\wd0>0.5\linewidth\wd0\else0.5\linewidth\fi}{\footnotesize %(notes)s}
\end{table}"""


def render(table: JournalTable) -> str:
    """A float for each page that the table needs. Those after the first keep its number."""
    parts = table.in_parts(WIDEST - table.label_width(LONGEST_LABEL))
    pages = [page for part in parts for page in part.in_pages(MOST_LINES, LONGEST_LABEL)]
    # LaTeX holds back only so many floats.
    between = "\n\n" + "\\clearpage\n" * (len(pages) > MOST_FLOATS) + "\\addtocounter{table}{-1}\n"
    return between.join(_float(page, is_first=page is pages[0]) for page in pages)


def _float(table: JournalTable, is_first: bool) -> str:
    key = "-".join(re.findall("[a-z0-9]+", table.title.lower()))
    wraps = any(len(row.label) > LONGEST_LABEL for row in table.rows)
    labels = rf">{{\raggedright\hangindent=1em}}b{{{LONGEST_LABEL * EM:g}em}}" if wraps else "l"
    numbers = (f"D{{.}}{{.}}{{{left}.{max(right - 1, 0)}}}" for left, right in table.reaches())
    notes = " ".join(table.notes)
    return FLOAT % {
        "caption": rf"\caption{{{latex(table.title)}}}" + rf"\label{{tab:{key}}}" * is_first,
        "columns": f"@{{}}{labels}{''.join(numbers)}@{{}}",
        "head": "\n".join(_head(table)),
        "body": "\n".join(_body(table)),
        "notes": latex(notes),
        "other_lines": CAPTION_LINES + len(notes) // NOTE_LINE,
    }


def _head(table: JournalTable) -> Iterator[str]:
    widths = table.widths()
    yield r"\toprule"
    for number, row in enumerate(table.head, 1):
        cells = []
        for at, entry in row.placed():
            room = max(sum(widths[at : at + entry.span]) + COLUMN_GAP * entry.span, 12)
            lines = [latex(line) for line in textwrap.wrap(entry.text, room, break_long_words=False)]
            stacked = r"\begin{tabular}[b]{@{}c@{}}" + r"\\".join(lines) + r"\end{tabular}"
            cells.append(_centred(stacked if lines[1:] else "".join(lines), entry.span))
        yield " & ".join([latex(row.label), *cells]) + r" \\"
        if number < len(table.head):
            yield "".join(rf"\cmidrule(lr){{{at + 2}-{at + 1 + entry.span}}}" for at, entry in row.placed())
    yield r"\midrule"


def _body(table: JournalTable) -> Iterator[str]:
    for at, panel in enumerate(table.panels):
        if at:
            yield r"\addlinespace" if panel.title else r"\midrule"
        if panel.title:
            yield rf"\multicolumn{{{table.n_columns + 1}}}{{@{{}}l}}{{\itshape {latex(panel.title)}}} \\"
        yield from map(_row, panel.rows)


def _row(row: TableRow) -> str:
    return " & ".join([latex(row.label), *map(_entry, row.entries)]) + r" \\"


def _entry(entry: TableEntry) -> str:
    """dcolumn sets its numbers as mathematics."""
    stars = entry.stars.replace("†", r"\dagger")
    if entry.value is None:
        return _centred(latex(entry.text), entry.span) if entry.text or entry.span > 1 else ""
    start, exponent, end = entry.power
    if entry.is_aligned and "." not in start:  # dcolumn would put all that follows the digits before the point
        left, right = entry.halves
        start, stars = left, rf"\rlap{{${right}{f'^{{{stars}}}' * bool(stars)}$}}" if right or stars else ""
        return _mathematics(start) + stars
    formula = _mathematics(start + f"^{{{exponent}}}" * bool(exponent) + end)
    formula += "{}" * bool(exponent and stars) + f"^{{{stars}}}" * bool(stars)
    return formula if entry.is_aligned else _centred(f"${formula}$", entry.span)


def _mathematics(number: str) -> str:
    for plain, command in ((MINUS, "-"), (",", "{,}"), ("<", "{<}"), ("×", r"{\times}"), ("[", "{[}")):
        number = number.replace(plain, command)
    return number


def _centred(text: str, span: int) -> str:
    return rf"\multicolumn{{{span}}}{{c}}{{{text}}}"
