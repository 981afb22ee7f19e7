"""Matching the arguments of a call with their names."""

from collections.abc import Sequence

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import did_you_mean, error, listed


def bind_names(call: syntax.Call, names: Sequence[str], required: Sequence[str]) -> dict[str, syntax.Expression]:
    """The arguments that were given, by position or by name."""
    function = call.function.text
    takes = f"`{function}` takes {listed(names) or 'no arguments'}"
    given: dict[str, syntax.Expression] = {}
    for at, argument in enumerate(call.arguments):
        if not argument.name and at >= len(names):
            raise error("wrong-arguments", argument.span, f"`{function}` has too many arguments", takes)
        name = argument.name.text if argument.name else names[at]
        if name not in names:
            message = f"`{function}` has no argument `{name}`"
            raise error("wrong-arguments", argument.span, message, did_you_mean(name, names, takes))
        if name in given:
            raise error("wrong-arguments", argument.span, f"the argument `{name}` is given twice", takes)
        given[name] = argument.value
    if absent := [name for name in required if name not in given]:
        raise error("wrong-arguments", call.span, f"`{function}` needs {listed(absent)}", takes)
    return given
