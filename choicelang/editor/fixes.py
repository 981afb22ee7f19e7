"""Edits that carry out a diagnostic's fix, where its words hold all the code that is needed."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Diagnostic, Source, Span
from choicelang.dsl.forms import BLOCK_FORMS
from choicelang.dsl.parser import parse_partial, tokenize
from choicelang.dsl.quoting import quoted_name

_CODE = r"`((?:[^`]|(?<=[(` ])`[^`]+`(?=[)` ]))+)`"  # It may hold a name in backticks.
_TO_FILL_IN = re.compile(r"\b(COLUMN|LABEL|NAME|VALUE|EXPRESSION|CONDITION|FILE|KEY|N)\b|\.\.\.")
_SYNTAX_CODES = ("syntax", "stray-character", "unmatched-bracket")
_CURLY_QUOTES = dict.fromkeys(map(ord, "\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb"), '"')


class Edit(NamedTuple):
    span: Span
    text: str


class Fix(NamedTuple):
    title: str
    edits: list[Edit]


def fixes(fault: Diagnostic, statements: tuple[syntax.Syntax, ...]) -> Iterator[Fix]:
    """The ways to mend a mistake in the file that has these statements."""
    if span := fault.span:
        yield from _respelled(fault, span)
        yield from _signs(fault, span)
        yield from _coefficient(fault, span, statements)
        yield from _added_lines(fault, span, statements)
        yield from _added_clauses(fault, span, statements)


def _respelled(fault: Diagnostic, span: Span) -> Iterator[Fix]:
    """Put the suggested word in place of the one that the message quotes."""
    suggestion = re.search(rf"did you mean {_CODE}\?|alternative, write {_CODE}", fault.fix)
    if not suggestion:
        return
    new = (suggestion[1] or suggestion[2]).strip("`")
    quoted = re.findall(r"`([^`]+)`", fault.message)
    if fault.code == "missing-file":
        quoted = [re.split(r"[/\\]", span.text.strip('"'))[-1]]
    for old in quoted:
        if ("{" in old or "{" not in span.text) and (
            found := re.search(rf"(?<!\w)`?{re.escape(old)}(?!\w)`?", span.text)
        ):
            is_name = fault.code.startswith("unknown-") and fault.code not in ("unknown-label", "unknown-placeholder")
            text = quoted_name(new) if is_name and not span.text.startswith('"') else new
            place = replace(span, start=span.start + found.start(), end=span.start + found.end())
            yield Fix(f"Change to `{new}`", [Edit(place, text)])
            return


def _signs(fault: Diagnostic, span: Span) -> Iterator[Fix]:
    """Replace, remove or add a sign."""
    text = span.source.text
    sign = re.fullmatch(r'write `(\S+|"[^"]*")`(, as in .*)?', fault.fix)
    if sign and fault.code in _SYNTAX_CODES:
        place = replace(span, end=span.end + 1) if text.startswith("<-", span.start) else span
        yield Fix(f"Change to `{sign[1]}`", [Edit(place, sign[1])])
    elif fault.code == "stray-character" and ord(span.text[0]) in _CURLY_QUOTES:
        rest = replace(span, end=_end_of_code(span))
        yield Fix("Use straight quotes", [Edit(rest, rest.text.translate(_CURLY_QUOTES))])
    elif fault.code in _SYNTAX_CODES and fault.fix.startswith("remove it"):
        ends_line = _end_of_code(span) == span.end
        yield Fix(f"Remove `{span.text}`", [Edit(span, "\n" if span.text == ";" and not ends_line else "")])
    elif fault.code == "missing-operator" and fault.fix.startswith("to multiply"):
        yield Fix("Multiply", [Edit(replace(span, end=span.start), "* ")])
    elif closer := re.fullmatch(r"add the matching `([)\]])`", fault.fix):
        yield Fix(f"Add `{closer[1]}` at the end of the line", [_inserted(span.source, _end_of_code(span), closer[1])])


def _coefficient(fault: Diagnostic, span: Span, statements: tuple[syntax.Syntax, ...]) -> Iterator[Fix]:
    """Declare a parameter, and multiply by it the term that has none."""
    parts = re.match(rf"add {_CODE} and write {_CODE}", fault.fix)
    if parts and parts[2].endswith(f"* {span.text}"):
        yield Fix(f"Write `{parts[2]}`", [_new_statement(parts[1], span, statements), Edit(span, parts[2])])


def _added_lines(fault: Diagnostic, span: Span, statements: tuple[syntax.Syntax, ...]) -> Iterator[Fix]:
    """Add each whole statement that the fix spells out, or a line of the block in which the mistake is."""
    lines = re.findall(rf"(?:\badd|declare it with) {_CODE}(?! and write| to its)", fault.fix)
    if fault.code == "unknown-name" and fault.fix.startswith("did you mean") and "{" not in span.text:
        lines.append(f"param {span.text}")  # A new parameter often resembles the last one.
    block = _statement_at(span, statements)
    for line in (line for line in lines if not _TO_FILL_IN.search(line)):
        if line.split()[0] not in BLOCK_FORMS and _is_sound(line):
            yield Fix(f"Add `{line}`", [_new_statement(line, span, statements)])
        elif isinstance(block, syntax.Choice) and block.body and _is_sound(f"choice x {{ {line} }}"):
            yield Fix(f"Add `{line}`", [_inserted(span.source, _end_of_last_line(block), f"\n  {line}")])


def _added_clauses(fault: Diagnostic, span: Span, statements: tuple[syntax.Syntax, ...]) -> Iterator[Fix]:
    """Give a declaration the `per`, `base` or `each` that it lacks, if it declares no other name."""
    if asked := re.search(rf"declare {_CODE} with `(per .+?)( base .+)`", fault.fix):
        name, per, base = asked.groups()
    elif asked := re.search(rf"add {_CODE} to its line", fault.fix):
        name, per, base = span.text, asked[1], ""
    else:
        return
    for one in statements:
        if isinstance(one, syntax.Param | syntax.Random) and [word.span.text for word in one.names] == [name]:
            same = [clause for clause in one.per if f"per {clause.index.span.text}" == per]
            if not same:
                yield Fix(f"Add `{per}{base}`", [_inserted(span.source, one.span.end, f" {per}{base}")])
            elif base and not same[0].base:
                yield Fix(f"Add `{base.strip()}`", [_inserted(span.source, same[0].span.end, base)])


def _new_statement(line: str, span: Span, statements: tuple[syntax.Syntax, ...]) -> Edit:
    """It goes below the last statement of its kind before the mistake, or else above the one with the mistake."""
    keyword = line.split()[0]
    alike = [one.span for one in statements if one.span.end <= span.start and one.span.text.split()[0] == keyword]
    if alike:
        return _inserted(span.source, _end_of_line(span.source, alike[-1].end), f"\n{line}")
    faulty = _statement_at(span, statements)
    place = faulty.span if faulty else span
    if isinstance(faulty, syntax.Data):
        return _inserted(span.source, _end_of_line(span.source, place.end), f"\n{line}")
    return _inserted(span.source, place.start - place.column + 1, f"{line}\n")


def _statement_at(span: Span, statements: tuple[syntax.Syntax, ...]) -> syntax.Syntax | None:
    return next((one for one in statements if one.span.start <= span.start < one.span.end), None)


def _is_sound(text: str) -> bool:
    return not parse_partial(Source(text)).errors


def _inserted(source: Source, offset: int, text: str) -> Edit:
    return Edit(Span(source, offset, offset), text)


def _end_of_line(source: Source, offset: int) -> int:
    return offset + len(source.text[offset:].partition("\n")[0])


def _end_of_last_line(block: syntax.Choice) -> int:
    """Where a block's last line ends: after its comment, and before a `}` that shares it."""
    last = block.body[-1].span
    return min(_end_of_line(last.source, last.end), block.span.end - 1)


def _end_of_code(span: Span) -> int:
    """The end of a span's line, before any comment."""
    rest = span.source.text[span.start : _end_of_line(span.source, span.start)]
    _, comments = tokenize(rest)
    return span.start + len(rest[: comments[0].start_pos if comments else None].rstrip())
