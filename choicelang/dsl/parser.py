"""From a model's text to its syntax tree, or to its syntax errors, one for each line that has any."""

from collections.abc import Iterable
from copy import copy
from difflib import get_close_matches
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

from lark import Token, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

from choicelang.dsl.blocks import StatementLines, group_lines
from choicelang.dsl.builders import TreeBuilder, build
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, Source, Span, error
from choicelang.dsl.forms import BLOCK_KEYWORDS
from choicelang.dsl.grammar import lark_parser, literal_terminals
from choicelang.dsl.limits import MAX_CHARACTERS, MAX_ERRORS
from choicelang.dsl.lines import Line, opens_block, span_of, split_lines
from choicelang.dsl.syntax import Expression, Syntax
from choicelang.dsl.syntax_errors import check_tokens, unexpected
from choicelang.files import note_input
from choicelang.frozen import frozen


@frozen
class PartialTree:
    """All that can be read of a text that may have mistakes, for a formatter or an editor.

    A faulty line is left out, and its block keeps its other lines. A block whose head is faulty is left out whole,
    unless it only lacks a brace. `skipped` is the text that was left out, and all the rest after `MAX_ERRORS` errors.
    """

    statements: tuple[Syntax, ...]
    comments: tuple[Span, ...]
    errors: tuple[Diagnostic, ...]
    skipped: tuple[Span, ...]


def read_source(path: str | PathLike[str], role: str = "a model") -> Source:
    """A file's text. `role` is what messages say that it is read as."""
    note_input(path, role)
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return Source(file.read(MAX_CHARACTERS + 1), str(path))  # Enough for `parse` to refuse a longer one.
    except OSError as problem:
        message = f"cannot read the model `{path}`: {problem.strerror}"
        raise error("unreadable-model", None, message, "give the path of a `.choice` file") from None
    except UnicodeDecodeError:
        message = f"the model `{path}` is not UTF-8 text"
        raise error("unreadable-model", None, message, "save it as plain text, with the encoding UTF-8") from None


def parse(source: Source) -> tuple[Syntax, ...]:
    """Return the statements of a model, in order, or raise its syntax errors."""
    tree = parse_partial(source)
    if tree.errors:
        raise ChoiceError(*tree.errors)
    return tree.statements


def parse_partial(source: Source) -> PartialTree:
    """Parse as much as can be parsed. Only a text that is too long raises an error."""
    _check_length(source)
    lines, comments = tokenize(source.text)
    reader = _StatementReader(source)
    for statement in group_lines(lines):
        if len(reader.errors) >= MAX_ERRORS:
            reader.skip([statement.head, lines[-1]])
            break
        reader.read(statement)
    comment_spans = tuple(span_of(source, comment) for comment in comments)
    return PartialTree(tuple(reader.statements), comment_spans, tuple(reader.errors), tuple(reader.skipped))


def parse_expression(source: Source) -> Expression:
    """Parse a text that is one expression, such as the value of a command's option."""
    _check_length(source)
    lines, _ = tokenize(source.text)
    if not lines:
        raise error("syntax", Span(source, 0, 0), "the expression is empty", "write one, such as `cost / 100`")
    joined = [token for line in lines for token in line[:-1]] + lines[-1][-1:]
    return _parse_lines([joined], TreeBuilder(source), "lone_expression")


def tokenize(text: str) -> tuple[list[Line], list[Token]]:
    """Return the logical lines and the comments of any text. What the language lacks becomes a `STRAY` token."""
    return split_lines(lark_parser().lex(text))


def _check_length(source: Source) -> None:
    if len(source.text) > MAX_CHARACTERS:
        message = f"`{source.name}` is longer than the {MAX_CHARACTERS:,} characters that a model may have"
        raise error("model-too-long", None, message, "check that this is the model, and not its data")


class _StatementReader:
    """Parses statements one at a time, and collects their trees, their errors and the text that it leaves out."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.builder = TreeBuilder(source)
        self.statements: list[Syntax] = []
        self.errors: list[Diagnostic] = []
        self.skipped: list[Span] = []

    def read(self, statement: StatementLines) -> None:
        faults = self._add(statement.lines)
        if faults and statement.is_block:
            known = len(self.errors)
            self._recover(statement)
            if len(self.errors) == known:  # The fault lies in no single line.
                self.errors += faults
        elif faults:
            self.errors += faults
            self.skip(statement.lines)

    def skip(self, lines: list[Line]) -> None:
        start = span_of(self.source, lines[0][0]).start
        self.skipped.append(Span(self.source, start, span_of(self.source, lines[-1][-1]).end))

    def _add(self, lines: list[Line]) -> tuple[Diagnostic, ...]:
        """Keep the statement that these lines make, or else return its errors."""
        builder = copy(self.builder)  # The ranges of a failed attempt do not count towards the model's limit.
        try:
            self.statements += _parse_lines(lines, builder)
        except ChoiceError as problem:
            return problem.diagnostics
        self.builder = builder
        return ()

    def _recover(self, block: StatementLines) -> None:
        """Report each faulty line of a block, by trying it in a block of its own, and keep the others."""
        keyword = get_close_matches(block.head[0].casefold(), BLOCK_KEYWORDS, n=1) or BLOCK_KEYWORDS
        (plain_head, plain_closer), _ = tokenize(f"{keyword[0]} x {{ }}")
        builder = copy(self.builder)

        def is_sound(*lines: Line) -> bool:
            if len(self.errors) >= MAX_ERRORS:
                return False
            try:
                _parse_lines(list(lines), builder)
            except ChoiceError as problem:
                self.errors += problem.diagnostics
                return False
            return True

        is_sound(block.head, plain_closer)
        kept: list[Line] = []
        left_out: list[Line] = []
        for line in block.body:
            (kept if is_sound(plain_head, line, plain_closer) else left_out).append(line)
        closer = block.closer
        if closer and not is_sound(plain_head, closer):
            left_out.append(closer)
            closer = None
        head = block.head[: -2 if opens_block(block.head) else -1]
        head += _moved(plain_head[-2:], block.head[-1])
        if self._add([head, *kept, closer or _moved(plain_closer, [head, *kept][-1][-1])]):
            self.skip(block.lines)
        else:
            for line in left_out:
                self.skip([line])


def _moved(tokens: list[Token], place: Token) -> list[Token]:
    return [Token.new_borrow_pos(token.type, token.value, place) for token in tokens]


def _parse_lines(lines: list[Line], builder: TreeBuilder, start: str = "model") -> Any:
    """Parse the lines as the rule `start`, and build its value. Raises the first error."""
    parser = lark_parser().parse_interactive("", start)
    fed = 0
    for line in lines:
        check_tokens(builder.source, line)
        for index, token in enumerate(line):
            try:
                _feed(parser, token)
            except UnexpectedToken:
                expected = expected_after(islice(chain(*lines), fed + index), start)
                block = lines[0][0].value if fed else None
                raise unexpected(builder.source, line, index, expected, block) from None
        fed += len(line)
    return build(parser.feed_eof(), builder)


def _feed(parser: InteractiveParser, token: Token) -> Token:
    """Feed a name as a keyword where the grammar can take that keyword, so that no keyword need be reserved."""
    if token.type == "NAME" and (keyword := literal_terminals().get(token.value)) and keyword in parser.choices():
        token = token.update(keyword)
    parser.feed_token(token)
    return token


def with_keywords(lines: Iterable[Line]) -> list[Line]:
    """The lines of a sound model, in which each word that acts as a keyword has that type in place of `NAME`."""
    parser = lark_parser().parse_interactive("", "model")
    return [[_feed(parser, token) for token in line] for line in lines]


def expected_after(tokens: Iterable[Token], start: str = "model") -> set[str]:
    """The kinds of token that can follow these. Raises `UnexpectedToken` if nothing can.

    After a failure they are parsed again, since the token that failed may have ended an expression that could go on.
    """
    parser = lark_parser().parse_interactive("", start)
    for token in tokens:
        _feed(parser, token)
    texts = {terminal: text for text, terminal in literal_terminals().items()}
    return {texts.get(terminal, terminal) for terminal in parser.accepts()}
