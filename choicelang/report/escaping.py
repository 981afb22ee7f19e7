"""Any text as text in LaTeX, Markdown and HTML."""

import html as markup
import re
import unicodedata

from choicelang.report.latex_characters import latex_character
from choicelang.report.terminal import printable


def one_line(text: str) -> str:
    return printable(" ".join(text.splitlines()))


def latex(text: str) -> str:
    return "".join(map(latex_character, unicodedata.normalize("NFC", one_line(text))))


def markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", one_line(text))


def html(text: str) -> str:
    return markup.escape(one_line(text))
