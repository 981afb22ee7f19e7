"""A journal table as LaTeX, with only booktabs, dcolumn, graphicx and longtable."""

import textwrap
from collections.abc import Iterator

from choicelang.report.escaping import latex
from choicelang.report.journal.layout import COLUMN_GAP, MINUS, JournalTable, TableEntry, TableRow

PACKAGES = "amsmath,booktabs,dcolumn,graphicx,longtable"
LINE = 105  # characters in a line of small type, on a page with margins of 2 cm
WIDEST = 135  # characters, beyond which a table is cut into parts and not made smaller still
LONGEST_LABEL = 34  # characters, beyond which labels wrap
MOST_LINES = 72  # of a table that is kept on one page, if need be in smaller type
EM = 0.5  # the width of a character
NOTE_LINE = 120  # characters

# A table that is larger than its place is scaled down, and its notes are as wide as it is.
FLOAT = r"""\begin{table}[!htbp]
\centering
%(caption)s\smallskip
\sbox0{\small\begin{tabular}{%(columns)s}
%(head)s
%(body)s
\bottomrule
\end{tabular}}%%
\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi
\dimen0=\dimexpr\textheight-%(other_lines)d\baselineskip\relax
\ifdim\dimexpr\ht0+\dp0\relax>\dimen0 \sbox0{\resizebox*{!}{\the\dimen0}{\usebox0}}\fi
\usebox0\par\smallskip
\parbox{\ifdim\wd0>0.5\linewidth\wd0\else0.5\linewidth\fi}{\footnotesize %(notes)s}
\end{table}"""
LONG = r"""{%(size)s\setlength{\tabcolsep}{4pt}
\begin{longtable}{%(columns)s}
%(caption)s\\
%(head)s
\endfirsthead
%(head)s
\endhead
%(body)s
\bottomrule
\end{longtable}
\noindent{\footnotesize %(notes)s\par}}"""


def render(table: JournalTable) -> str:
    parts = table.in_parts(WIDEST - table.label_width(LONGEST_LABEL))
    return "\n\n".join(_part(part, continued=at > 0) for at, part in enumerate(parts))


def _part(table: JournalTable, continued: bool) -> str:
    """A float, or if it is too long for a page, a `longtable`. A continuation keeps the number of the table."""
    wraps = any(len(row.label) > LONGEST_LABEL for row in table.rows)
    lines = sum(max(1, -(-len(row.label) // LONGEST_LABEL)) for row in table.rows) + len(table.panels)
    is_long = lines > MOST_LINES
    labels = rf">{{\raggedright\hangindent=1em}}p{{{LONGEST_LABEL * EM:g}em}}" if wraps else "l"
    numbers = (f"D{{.}}{{.}}{{{left}.{max(right - 1, 0)}}}" for left, right in table.reaches())
    notes = " ".join(table.notes)
    width = table.label_width(LONGEST_LABEL) + sum(table.widths()) + COLUMN_GAP * table.n_columns
    text = (LONG if is_long else FLOAT) % {
        "caption": rf"\caption{{{latex(table.title)}}}",
        "columns": f"@{{}}{labels}{''.join(numbers)}@{{}}",
        "head": "\n".join(_head(table)),
        "body": "\n".join(_body(table, is_long)),
        "notes": latex(notes),
        "other_lines": 4 + len(notes) // NOTE_LINE * 3 // 2 + 1,
        "size": r"\small" if width < 0.7 * LINE else r"\footnotesize" if width < 0.9 * LINE else r"\scriptsize",
    }
    return r"\addtocounter{table}{-1}" * continued + text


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


def _body(table: JournalTable, is_long: bool) -> Iterator[str]:
    """In a long table, `\\\\*` keeps a title or an estimate on the page of the row below."""
    for at, panel in enumerate(table.panels):
        if at:
            yield r"\addlinespace" if panel.title else r"\midrule"
        if panel.title:
            yield rf"\multicolumn{{{table.n_columns + 1}}}{{@{{}}l}}{{\itshape {latex(panel.title)}}} \\{'*' * is_long}"
        for row, below in zip(panel.rows, [*panel.rows[1:], None], strict=True):
            yield _row(row) + "*" * (is_long and below is not None and below.continues)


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
