"""What the word under the cursor means, in Markdown."""

import re

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Span
from choicelang.dsl.forms import FORMS
from choicelang.dsl.model import template_pattern
from choicelang.editor.columns import VALUES_PATIENCE, ColumnReader, DataColumns
from choicelang.editor.names import APPLIED, COLUMN, FUNCTION, LABEL, VALUE, Mention, NameIndex
from choicelang.editor.vocabulary import FUNCTIONS, STATEMENTS, applicable

MOST_LINES = 12  # of a declaration
MOST_COLUMNS = 12  # of a name with a placeholder


async def meaning_at(
    index: NameIndex, columns: DataColumns, reader: ColumnReader, offset: int
) -> tuple[Span, str] | None:
    if not (mention := index.at(offset)):
        return _keyword_at(index, offset)
    if declaration := index.declarations.get(mention.key):
        parts = _declared(declaration, mention, index)
    elif mention.kind in (VALUE, COLUMN):
        parts = await _column(mention.name, columns, reader)
    else:
        keyword = mention.statement.span.text.split()[0]
        signature = {FUNCTION: FUNCTIONS, APPLIED: applicable(keyword)}.get(mention.kind, {}).get(mention.name)
        parts = [_fenced(signature.written(mention.name)), signature.meaning] if signature else []
    if parts and mention.kind in (VALUE, COLUMN, LABEL):
        captions = (one for one in index.statements if isinstance(one, syntax.Caption) and not one.labels)
        parts += [
            f"Reported as {_code(one.text)}." for one in captions if one.name.text == mention.name + mention.suffix
        ]
    return (mention.span, "\n\n".join(parts)) if parts else None


def _keyword_at(index: NameIndex, offset: int) -> tuple[Span, str] | None:
    """The first word of a line is explained even if the rest is not typed yet."""
    source = index.files[0].source
    start = source.text.rfind("\n", 0, offset) + 1
    word = re.compile(r"[^\S\n]*([a-z]+)\b").match(source.text, start)
    if not word or word[1] not in FORMS or not word.start(1) <= offset <= word.end(1):
        return None
    return Span(source, *word.span(1)), f"{_fenced(FORMS[word[1]])}\n\n{STATEMENTS.get(word[1], '')}"


def _declared(declaration: Mention, mention: Mention, index: NameIndex) -> list[str]:
    """The statement that declares a name, with the comment beside it."""
    source = declaration.span.source
    span = declaration.span if isinstance(declaration.statement, syntax.Choice) else declaration.statement.span
    end = source.text.find("\n", span.end)
    lines = source.text[span.start - span.column + 1 : end if end >= 0 else None].strip().split("\n")
    parts = [_fenced("\n".join(lines[:MOST_LINES] + ["..."] * (len(lines) > MOST_LINES)))]
    if mention.suffix:
        parts.append(f"A parameter that belongs to {_code(mention.name)}.")
    if source != index.files[0].source:
        parts.append(f"Declared in {_code(source.name)}, line {span.line}.")
    return parts


async def _column(name: str, columns: DataColumns, reader: ColumnReader) -> list[str]:
    if "{" in name:
        pattern = template_pattern(name.casefold())
        headers = [_code(header) for header in columns.origins if pattern.fullmatch(header.casefold())]
        shown = headers[:MOST_COLUMNS] + ["..."] * (len(headers) > MOST_COLUMNS)
        return [f"Matches the columns {', '.join(shown)}."] if headers else []
    if not (header := columns.find(name)):
        return []
    origin = columns.origins[header]
    if isinstance(origin, syntax.Stack):
        return [f"A column that `stack` makes on line {origin.span.line}."]
    parts = [f"The column {_code(header)} of {_code(origin.path.text)}."]
    if values := await reader.values(origin, header, VALUES_PATIENCE):
        parts.append(f"Its first values are {_code(', '.join(values))}.")
    return parts


def _fence_for(text: str, shortest: int) -> str:
    """More backticks than the text has in a row, so that a user's text is never read as Markdown."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _fenced(text: str) -> str:
    return f"{_fence_for(text, 3)}choice\n{text}\n{_fence_for(text, 3)}"


def _code(text: str) -> str:
    padding = " " * ("`" in text)
    return f"{_fence_for(text, 1)}{padding}{' '.join(text.split())}{padding}{_fence_for(text, 1)}"
