"""From a model's text to its syntax tree, or to its syntax errors, one for each line that has any."""

from difflib import get_close_matches
from os import PathLike
from pathlib import Path

from choicelang.dsl.automaton import Stack, acceptable, empty_stack, pushed, result
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, Source, Span, error
from choicelang.dsl.limits import MAX_CHARACTERS, MAX_ERRORS
from choicelang.dsl.lines import BLOCK_KEYWORDS, logical_lines, unclosed_brackets
from choicelang.dsl.statements import StatementBuilder
from choicelang.dsl.syntax import Expression, Syntax
from choicelang.dsl.syntax_errors import stray, unclosed, unexpected
from choicelang.dsl.tokens import Token, tokens


def read_source(path: str | PathLike[str]) -> Source:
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
    """The statements of a model, in order."""
    return _Parser(source).model()


def parse_expression(source: Source) -> Expression:
    return _Parser(source).expression()


class _Parser:
    def __init__(self, source: Source) -> None:
        if len(source.text) > MAX_CHARACTERS:
            message = f"`{source.name}` is longer than the {MAX_CHARACTERS:,} characters that a model may have"
            raise error("model-too-long", None, message, "check that this is the model, and not its data")
        self.source = source
        self.builder = StatementBuilder(source)
        found = list(tokens(source.text))
        self.unclosed = unclosed_brackets(found)
        self.lines = logical_lines(found, self.unclosed)

    def expression(self) -> Expression:
        line = [token for line in self.lines for token in line if token.kind != "_END"]
        if not line:
            raise error("syntax", Span(self.source, 0, 0), "the expression is empty", "write one, such as `cost / 100`")
        line.append(Token("_END", "", line[-1].end, line[-1].end))
        return result(self._after(empty_stack("lone_expression"), line), self.builder)

    def model(self) -> tuple[Syntax, ...]:
        """After a mistake the tree is abandoned, and the stack serves only to check the remaining lines."""
        stack = outside = empty_stack("model")
        problems: list[Diagnostic] = []
        inside = False
        lacks_closer = False  # Then the block is taken to end at the next statement of the model.
        surplus_braces = 0
        for line in self.lines:
            first = line[0]
            if first.kind == "}" and surplus_braces:
                surplus_braces -= 1
                continue
            if inside and lacks_closer and first.text in acceptable(outside) and line[1].kind != "=":
                stack, inside = outside, False
            has_brace = line[-1].kind == "{"
            try:
                stack = self._after(stack, line)
                if has_brace or first.kind == "}":
                    inside, lacks_closer = has_brace, False
            except ChoiceError as problem:
                problems += problem.diagnostics
                if len(problems) >= MAX_ERRORS:
                    break
                if first.kind == "}":
                    stack, inside = outside, False
                elif inside:
                    surplus_braces += has_brace and line[-1] not in self.unclosed
                elif has_brace or first.text in BLOCK_KEYWORDS:
                    stack, inside = self._inside_block(first.text), True
                    lacks_closer = not has_brace or line[-1] in self.unclosed
        if problems:
            raise ChoiceError(*problems)
        return result(stack, self.builder)

    def _after(self, stack: Stack, line: list[Token]) -> Stack:
        for token in line:
            if token.kind == "STRAY":
                raise stray(self.source, token)
        if opener := next((token for token in line if token in self.unclosed), None):
            raise unclosed(self.source, opener)
        for index, token in enumerate(line):
            if (taller := pushed(stack, token, self.builder)) is None:
                raise unexpected(self.source, line, index, acceptable(stack))
            stack = taller
        return stack

    def _inside_block(self, keyword: str) -> Stack:
        """A stack that stands in for the faulty head of a block, so that its body is still checked."""
        meant = get_close_matches(keyword.casefold(), BLOCK_KEYWORDS, n=1) or BLOCK_KEYWORDS
        head = [token._replace(start=0, end=0) for token in tokens(f"{meant[0]} x {{")]
        return self._after(empty_stack("model"), head)
