"""Reading a study file's tables strictly, so that a misspelt key is an error and not a default."""

import math
import re
import tomllib
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, Source, Span, did_you_mean, error, listed
from choicelang.dsl.parser import parse
from choicelang.frozen import frozen

_KINDS = {str: "text in quotes", int: "a whole number", bool: "true or false", list: "a list", dict: "a table"}
LARGEST_NUMBER = 1e300


@frozen
class Entries:
    source: Source
    content: dict[str, Any]

    @classmethod
    def read(cls, source: Source) -> "Entries":
        try:
            return cls(source, tomllib.loads(source.text))
        except (ValueError, RecursionError) as failure:
            raise error("bad-study", None, f"{source.name} is not a TOML file: {failure}") from None

    def mistake(self, key: str, message: str, fix: str = "") -> ChoiceError:
        """TOML keeps no places, so it points to the first key of that name."""
        found = re.search(rf"""^[^#\n]*?(?<![\w.])({re.escape(key)})["']?\s*[=\].]""", self.source.text, re.MULTILINE)
        span = Span(self.source, *found.span(1)) if found else None
        return error("bad-study", span, message if span else f"{self.source.name}: {message}", fix)

    def only(self, keys: Collection[str]) -> "Entries":
        for key in self.content:
            if key not in keys:
                raise self.mistake(
                    key, f"`{key}` is not a key here", did_you_mean(key, keys, f"use {listed(keys, 20)}")
                )
        return self

    def get(self, key: str, kind: type, default: Any = None) -> Any:
        if key in self.content and type(self.content[key]) is not kind:
            raise self.mistake(key, f"`{key}` must be {_KINDS[kind]}")
        return self.content.get(key, default)

    def count(self, key: str, low: int, high: int, default: int | None = None) -> Any:
        if (value := self.get(key, int, default)) is not None and not low <= value <= high:
            raise self.mistake(key, f"`{key}` must be from {low} to {high:,}")
        return value

    def names(self, key: str) -> list[str]:
        if not all(isinstance(name, str) for name in self.get(key, list, [])):
            raise self.mistake(key, f"`{key}` must be a list of names in quotes")
        return self.get(key, list, [])

    def number(self, key: str, value: object) -> float:
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or not abs(value) < LARGEST_NUMBER
            or math.isnan(value)
        ):
            raise self.mistake(key, f"`{key}` needs a number, not `{value}`")
        return value

    def table(self, key: str) -> "Entries":
        return Entries(self.source, self.get(key, dict, {}))

    def dotted(self, ends: Collection[str] = ()) -> Iterator[tuple[str, Any]]:
        """`b.sd = 1` is a name here, though TOML reads it as a table. A table with any of `ends` stays whole."""
        for key, value in self.content.items():
            if isinstance(value, dict) and value.keys().isdisjoint(ends):
                yield from ((f"{key}.{rest}", inner) for rest, inner in Entries(self.source, value).dotted(ends))
            else:
                yield key, value

    def formulas(self, key: str) -> dict[str, Source]:
        """A table of expressions in the model language. `true` and numbers are expressions too."""
        found = {}
        for name, value in self.table(key).dotted():
            text = (
                value
                if isinstance(value, str)
                else repr(float(value if isinstance(value, bool) else self.number(name, value)))
            )
            found[name] = Source(f"let {key} = {text}", f"{self.source.name} ({key} of {name})")
            expression(found[name])
        return found


@lru_cache(1024)
def expression(formula: Source) -> syntax.Expression:
    """Parse a formula once, however many settings and samples ask for it."""
    statement, *others = parse(formula)
    if others:
        raise error("bad-study", others[0].span, "only one expression can stand here")
    assert isinstance(statement, syntax.Definition)
    return statement.value
