"""What a user asks of a prediction, and the options that are written in the model's language."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from functools import cached_property
from os import PathLike

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, Source, Span, error
from choicelang.dsl.parser import parse, parse_expression
from choicelang.frozen import frozen

HOW_TO_CHANGE = "write `COLUMN = EXPRESSION, ...`"


@frozen(eq=False)
class Request:
    """The options of `choice predict`, under the names that they have in Python."""

    data: object = None
    by: str | None = None
    scenario: str | None = None
    utilities: bool = False
    elasticities: bool = False
    columns: str | Sequence[str] = ()
    own: bool = False
    given_answers: bool = False
    weight: str | float | None = None
    tables: Mapping[str, str | PathLike[str]] = field(default_factory=dict)
    values: Mapping[str, float] = field(default_factory=dict)
    threads: int | None = None

    @property
    def wants_elasticities(self) -> bool:
        return bool(self.elasticities or self.columns or self.own)

    @property
    def wants_totals(self) -> bool:
        return self.weight is not None or self.by is not None

    @cached_property
    def expansion(self) -> syntax.Expression | None:
        """The `weight`, parsed."""
        return None if self.weight is None else parse_expression(Source(str(self.weight), "<weight>"))

    @cached_property
    def changes(self) -> syntax.Scenario | None:
        """The `scenario`, parsed."""
        if self.scenario is None:
            return None
        statement, *others = parse(Source(f"scenario given {{ {self.scenario} }}", "<scenario>"))
        if others:
            raise error("syntax", others[0].span, "a scenario is only a list of changes", HOW_TO_CHANGE)
        assert isinstance(statement, syntax.Scenario)
        if not statement.changes:
            raise error("syntax", statement.span, "this scenario changes nothing", HOW_TO_CHANGE)
        return statement

    @property
    def written(self) -> list[syntax.Syntax]:
        """All that may name columns, beyond the model."""
        parts: list[syntax.Syntax | None] = [self.expansion, self.changes]
        if self.by is not None:
            parts.append(self._by_column)
            with suppress(ChoiceError):
                parts.append(self._by_expression)
        return [part for part in parts if part]

    def segment(self, headers: Sequence[str]) -> syntax.Expression | None:
        """`by`: a column as its header is written, or else an expression."""
        if self.by is None:
            return None
        return self._by_column if self.by.casefold() in map(str.casefold, headers) else self._by_expression

    @cached_property
    def _by_column(self) -> syntax.Name:
        text = self.by or ""
        return syntax.Name(Span(Source(text, "<by>"), 0, len(text)), text)

    @cached_property
    def _by_expression(self) -> syntax.Expression:
        return parse_expression(Source(self.by or "", "<by>"))
