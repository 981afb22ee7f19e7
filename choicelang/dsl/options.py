"""`option NAME = [VALUE, ...]`: checking the values, and turning each option into a `let` of the one that is chosen."""

from collections.abc import Mapping, Sequence
from math import isnan

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.dsl.labels import label_text
from choicelang.dsl.limits import MAX_OPTION_VALUES, MAX_OPTIONS


def values_of(option: syntax.Option) -> dict[str, syntax.Expression]:
    """An option's values, by the text that chooses each."""
    if not isinstance(option.values, syntax.Items):
        fix = f'write a list, as in `option {option.name.text} = ["linear", "log"]`; for one value, use `let`'
        raise error("bad-option", option.values.span, "an option needs a list of its values", fix)
    if len(option.values.items) > MAX_OPTION_VALUES:
        raise error("too-many-variants", option.values.span, f"an option may have at most {MAX_OPTION_VALUES} values")
    values: dict[str, syntax.Expression] = {}
    for item in option.values.items:
        if (text := _spelling(item)) is None:
            fix = "put text in double quotes, and choose between formulas with `if`"
            raise error("bad-option", item.span, "the value of an option must be a number or a text", fix)
        if values.setdefault(text, item) is not item:
            raise error("repeated", item.span, f"the value `{text}` appears twice", "remove one of them")
    return values


def choose(options: Sequence[syntax.Option], asked: Mapping[str, object], model_name: str) -> dict[str, str]:
    """Each option's value: the one that is `asked` for, or else its first."""
    if len(options) > MAX_OPTIONS:
        raise error("too-many-variants", options[MAX_OPTIONS].span, f"a model may have at most {MAX_OPTIONS} options")
    known = {option.name.text: option for option in options}
    for name in asked:
        if name not in known:
            fix = f"its options are {listed(known)}" if known else f"declare it, as in `option {name} = [0, 1]`"
            raise error("unknown-option", None, f"{model_name} has no option `{name}`", did_you_mean(name, known, fix))
    chosen = {}
    for name, option in known.items():
        values = values_of(option)
        wanted = asked.get(name, next(iter(values)))
        chosen[name] = label_text(str(int(wanted) if isinstance(wanted, bool) else wanted))
        if chosen[name] not in values:
            fix = did_you_mean(chosen[name], values, f"its values are {listed(values)}")
            raise error("unknown-option", option.values.span, f"`{wanted}` is not a value of the option `{name}`", fix)
    return chosen


def as_lets(statements: Sequence[syntax.Syntax], chosen: Mapping[str, str]) -> tuple[syntax.Syntax, ...]:
    """The statements with a `let` in the place of each option."""
    options = {one.name.text: values_of(one) for one in statements if isinstance(one, syntax.Option)}
    for node in (node for statement in statements for node in syntax.walk(statement)):
        if isinstance(node, syntax.Operation) and node.operator in ("==", "!=", "in"):
            _check_comparison(options, *node.operands)
            _check_comparison(options, *reversed(node.operands))
    return tuple(
        syntax.Definition(one.span, "let", one.name, values_of(one).get(chosen[one.name.text], one.values))
        if isinstance(one, syntax.Option)
        else one
        for one in statements
    )


def _check_comparison(options: Mapping[str, Mapping[str, object]], *sides: syntax.Expression) -> None:
    """A misspelt value would otherwise be a test that no variant passes."""
    name, other = sides
    if not isinstance(name, syntax.Name) or name.text not in options:
        return
    values = options[name.text]
    for item in other.items if isinstance(other, syntax.Items) else (other,):
        if isinstance(item, syntax.Text) and (text := label_text(item.value)) not in values:
            fix = did_you_mean(text, values, f"its values are {listed(values)}")
            raise error("unknown-option", item.span, f"`{text}` is not a value of the option `{name.text}`", fix)


def _spelling(item: syntax.Expression) -> str | None:
    if isinstance(item, syntax.Text):
        return label_text(item.value)
    return None if isnan(number := syntax.number_in(item)) else label_text(repr(number))
