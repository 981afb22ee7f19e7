"""Grouping logical lines into statements, so that a mistake in one statement does not spoil the next."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from choicelang.dsl.forms import BLOCK_KEYWORDS, MODEL_FORMS
from choicelang.dsl.lines import Line, opens_block


@dataclass
class StatementLines:
    """One statement's lines. Only a block has a body and, unless it was left out, a closing brace."""

    head: Line
    body: list[Line] = field(default_factory=list)
    closer: Line | None = None

    @property
    def is_block(self) -> bool:
        return opens_block(self.head) or self.head[0] in BLOCK_KEYWORDS

    @property
    def lines(self) -> list[Line]:
        return [self.head, *self.body, *filter(None, [self.closer])]


def group_lines(lines: list[Line]) -> Iterator[StatementLines]:
    """Yield each statement's lines. A block that lacks a brace ends where the next statement begins."""
    block = None
    inner_braces = 0  # Blocks do not nest, so the line that opens one is an error, and its `}` is not another.
    for line in lines:
        if block and not _has_both_braces(block.head) and _starts_statement(line):
            yield block
            block = None
        if block is None:
            statement = StatementLines(line)
            if statement.is_block:
                block = statement
            else:
                yield statement
        elif line[0] != "}":
            block.body.append(line)
            inner_braces += _has_both_braces(line)
        elif inner_braces:
            inner_braces -= 1
        else:
            block.closer = line
            yield block
            block = None
    if block:
        yield block


def _has_both_braces(head: Line) -> bool:
    return opens_block(head) and head[-2].type != "UNCLOSED"


def _starts_statement(line: Line) -> bool:
    return line[0] in MODEL_FORMS and line[1] != "="  # `price = 2` is a line of a scenario.
