"""The options of `data` and `join`."""

from collections.abc import Sequence
from typing import Any

from choicelang.dsl.diagnostics import Span, did_you_mean, error, listed
from choicelang.dsl.syntax import Argument, Expression, Items, Name, Number, Text
from choicelang.frozen import frozen
from choicelang.runtime.data.tables.cells import Notation

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
EXPECTED = {
    "sheet": "a sheet's name in quotes, or its number from 1",
    "decimal": '`"."` or `","`',
    "units": 'a unit in quotes, or a list of them, such as `["km", "%"]`',
    "separator": 'one character in quotes, or `"tab"`',
    "encoding": 'the name of an encoding, such as `"windows-1250"`',
    "header": "the number of the row that holds the column names, from 1",
    "skip": "the number of rows between the column names and the data",
    "case": '`"lower"`, to read all text in lower case, or `"keep"`, to tell `Air` from `air`',
    "zones": "the name of an OMX file's lookup, in quotes",
}


@frozen
class Options:
    """How to read one file. `span` is where the model names it."""

    span: Span | None = None
    sheet: str | int | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header: int | None = None
    skip: int = 0
    case: str | None = None
    zones: str | None = None
    units: tuple[str, ...] = ()

    def notation(self, commas: bool = False, seen: frozenset[str] = frozenset()) -> Notation:
        return Notation(self.decimal, commas, seen, self.units)


def options_of(arguments: Sequence[Argument], span: Span | None) -> Options:
    given: dict[str, Any] = {}
    for argument in arguments:
        name = argument.name.text if argument.name else argument.span.text
        if argument.name is None or name not in EXPECTED:
            fix = did_you_mean(name, EXPECTED, f"write `OPTION = VALUE`; the options are {listed(EXPECTED)}")
            raise error("unknown-option", argument.span, f"`{name}` is not an option of a data file", fix)
        if name in given:
            raise error("bad-option", argument.span, f"`{name}` is given twice", "remove one")
        value = _units(argument.value) if name == "units" else _literal(argument.value)
        given[name] = SEPARATOR_NAMES.get(value, value) if name == "separator" and isinstance(value, str) else value
        if not _suits(name, given[name]):
            raise error("bad-option", argument.value.span, f"`{name}` must be {EXPECTED[name]}")
    return Options(span, **given)


def _units(value: Expression) -> tuple[str, ...] | None:
    items = value.items if isinstance(value, Items) else (value,)
    units = tuple(item.value.strip() for item in items if isinstance(item, Text))
    return units if len(units) == len(items) and all(units) else None


def _literal(value: Expression) -> str | int | None:
    match value:
        case Text():
            return value.value
        case Name():
            return value.text
        case Number() if float(value.value).is_integer():
            return int(value.value)
    return None


def _suits(name: str, value: object) -> bool:
    match name, value:
        case ("sheet" | "zones", str()) | ("decimal", "." | ",") | ("case", "lower" | "keep"):
            return True
        case "units", tuple():
            return True
        case "sheet" | "header" | "skip", int(number):
            return (name != "skip") <= number < 2**31
        case "separator", str(text):
            return len(text) == 1 and text.isascii() and text not in '"\r\n'
        case "encoding", str(text):
            try:
                return bool("a".encode(text).decode(text, errors="replace"))
            except (LookupError, ValueError):
                return False
    return False
