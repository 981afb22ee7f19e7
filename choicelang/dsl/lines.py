"""Grouping tokens into logical lines: a statement, the head of a block, or its closing brace."""

from collections.abc import Iterator

from choicelang.dsl.tokens import Token

BLOCK_KEYWORDS = ("choice", "scenario", "state")
CLOSER = {"(": ")", "[": "]", "{": "}"}
OPERATORS = frozenset({*"+-*/^=~", "+=", "..", "COMPARISON", "and", "or", "not", "in", "then", "else"})
_GOES_ON_AFTER = OPERATORS | {",", "(", "[", ":", "if"}
_GOES_ON_BEFORE = OPERATORS | {"{"}


def unclosed_brackets(tokens: list[Token]) -> set[Token]:
    unclosed: set[Token] = set()
    opened: list[Token] = []
    for token in tokens:
        if token.kind in CLOSER:
            opened.append(token)
        elif token.kind in (")", "]") and opened and opened[-1].kind != "{":
            opened.pop()
        elif token.kind == "}":
            while opened and (opener := opened.pop()).kind != "{":
                unclosed.add(opener)
    return unclosed.union(opened)


def logical_lines(tokens: list[Token], unclosed: set[Token]) -> Iterator[list[Token]]:
    """Each line ends in `_END`, or in the `{` that opens a block.

    An unclosed bracket joins no lines, so that it does not hide the mistakes after it.
    """
    line: list[Token] = []
    depth = 0
    after_break = False
    for index, token in enumerate(tokens):
        kind = token.kind
        if kind == "NEWLINE":
            after_break = True
            continue
        if line and not depth:
            goes_on = line[-1].kind in _GOES_ON_AFTER or kind in _GOES_ON_BEFORE
            if kind == "}" or (after_break and not goes_on):
                yield _ended(line)
                line = []
        line.append(token)
        after_break = False
        if kind == "{" and not depth and (line[0].text in BLOCK_KEYWORDS or _ends_its_line(tokens, index)):
            yield line
            line = []
        elif kind in CLOSER and token not in unclosed:
            depth += 1
        elif kind in (")", "]", "}") and depth:
            depth -= 1
    if line:
        yield _ended(line)


def _ends_its_line(tokens: list[Token], index: int) -> bool:
    return index + 1 == len(tokens) or tokens[index + 1].kind == "NEWLINE"


def _ended(line: list[Token]) -> list[Token]:
    return [*line, Token("_END", "", line[-1].end, line[-1].end)]
