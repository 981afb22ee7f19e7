"""Settings of the manual's site. From the root of the repository: sphinx-build -W -c docs . site

The pages are plain Markdown, with nothing for Sphinx in them. The navigation is read from their links: each table of
the front page is a group, and the README of a folder leads to the pages in that folder. The search puts first the
section to which the index in terms.md sends each term.
"""

import re
from importlib.metadata import version as installed_version
from pathlib import Path

from docutils import nodes
from pygments.lexers import TextLexer
from sphinx import addnodes
from sphinx.application import Sphinx

project = "choicelang"
release = installed_version("choicelang")
extensions = ["myst_parser", "sphinx_copybutton"]

root_doc = "docs/README"
include_patterns = ["docs/**.md", "specs/papers/**.md", "CHANGELOG.md"]
exclude_patterns = [".*", "site", "**/node_modules"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes = False  # It would turn the two hyphens of an option into a dash.

html_theme = "furo"
html_title = "choicelang"
html_extra_path = ["theme/index.html"]
html_static_path = ["theme/manual.css"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False
html_use_index = False

SECTION = re.compile(r"^## (.*)\n", re.MULTILINE)
PAGE_THAT_STARTS_A_ROW = re.compile(r"^\| \[([^]]*)\]\(([^)#]*\.md)\)", re.MULTILINE)
PAGE_IN_THE_FOLDER = re.compile(r"\]\((\w[^):#]*\.md)\)")
INDEX_ROW = re.compile(r"^\| ([^|]*) \| \[[^]]*\]\(([\w-]+)\.md#?([^)]*)\)", re.MULTILINE)
INDEX = INDEX_ROW.findall(Path(__file__).with_name("terms.md").read_text(encoding="utf-8"))


def toctree(entries: list[str], caption: str = "") -> str:
    options = [":hidden:", f":caption: {caption}"] if caption else [":hidden:"]
    return "\n".join(["", "```{toctree}", *options, "", *entries, "```", ""]) if entries else ""


def add_navigation(app: Sphinx, name: str, source: list[str]) -> None:
    text = source[0]
    if name == root_doc:
        _, *sections = SECTION.split(text)
        for caption, body in zip(sections[::2], sections[1::2], strict=True):
            source[0] += toctree([f"{title} <{page}>" for title, page in PAGE_THAT_STARTS_A_ROW.findall(body)], caption)
    elif Path(name).name == "README":
        source[0] += toctree(list(dict.fromkeys(PAGE_IN_THE_FOLDER.findall(text))))


def add_search_terms(app: Sphinx, document: nodes.document) -> None:
    for terms, page, heading in INDEX:
        if app.env.docname == f"docs/{page}":
            anchor = document.myst_slugs[heading][1] if heading else ""
            names = [name.strip() for name in re.split("[,()]", terms) if name.strip()]
            document += addnodes.index(entries=[("single", name, anchor, "main", None) for name in names])


def add_diagnostic_codes(app: Sphinx, document: nodes.document) -> None:
    """Make a search for the code of a message lead to its row."""
    if app.env.docname == "docs/diagnostics":
        for row in [row for body in document.findall(nodes.tbody) for row in body.children]:
            code = row[0].astext()
            row["ids"].append(f"code-{code}")
            document += addnodes.index(entries=[("single", code, f"code-{code}", "main", None)])


def setup(app: Sphinx) -> None:
    app.add_lexer("csv", TextLexer)
    app.connect("doctree-read", add_search_terms)
    app.connect("doctree-read", add_diagnostic_codes)
    app.connect("source-read", add_navigation)
