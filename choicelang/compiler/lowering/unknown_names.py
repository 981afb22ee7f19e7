"""The message for a name that is neither declared nor a column. Its fix depends on where the name stands."""

from collections.abc import Iterable

from choicelang.compiler.lowering.dataset import Dataset
from choicelang.dsl import syntax
from choicelang.dsl.definitions import meanings, names_in
from choicelang.dsl.diagnostics import ChoiceError, Span, did_you_mean, did_you_mean_column, error, listed
from choicelang.dsl.model import ALT, CheckedModel
from choicelang.dsl.quoting import quoted_name


def unknown_name(model: CheckedModel, data: Dataset, parameters: Iterable[str], name: str, span: Span) -> ChoiceError:
    """Make the error for a name that nothing defines.

    `name` is what is written at `span`, with its placeholders filled.
    """
    origin = f" (from `{span.text}`)" if "{" in span.text else ""
    message = f"`{name}`{origin} is not declared, and is not a column of {data.name}"
    of_data = [*data.names, *model.lets]
    siblings = meanings(span.text.strip("`"), of_data) if ALT in span.text else []
    if siblings:
        fix = f"if that alternative has no such attribute, add `let {quoted_name(name)} = 0`"
    elif not data.fitting:
        fix = f"add it to the data, whose columns are {listed(data.names)}"
    elif span in _spans_of_data(model):
        fix = f"name a column here: the data have {listed(data.names)}; {did_you_mean(name, of_data)}".removesuffix(
            "; "
        )
    else:
        declare = f"to estimate it, add `param {quoted_name(name)}`"
        fix = did_you_mean_column(name, [*of_data, *model.declared, *parameters], declare)
    return error("unknown-name", span, message, fix)


def _spans_of_data(model: CheckedModel) -> set[Span]:
    """Where names stand that cannot be anything estimated."""
    parts: list[syntax.Syntax | None] = [*model.keeps, *model.roles.values()]
    parts += [model.formulas.get("weight"), model.formulas.get("frequency")]
    for block in model.choices:
        parts += [*block.columns, block.when]
        parts += [line for line in block.body if isinstance(line, syntax.Line) and line.keyword == "available"]
    for answer in model.answers:
        parts += [answer.name, answer.low, answer.high, answer.when]
    clauses = [per for line in model.params for per in line.per] + [
        per for one in model.randoms.values() for per in one.per
    ]
    parts += [syntax.Name(per.index.span, per.index.text) for per in clauses]
    return {name.span for name in names_in(model, parts)}
