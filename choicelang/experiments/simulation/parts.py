"""Which columns each choice and answer of a model writes, and so the order in which they can be drawn."""

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from choicelang.dsl import definitions, syntax
from choicelang.dsl.definitions import overlap, reached
from choicelang.dsl.diagnostics import error
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import CheckedModel
from choicelang.dsl.rewriting import rewritten

Part = syntax.Choice | syntax.AnswerStatement


def names_in(model: CheckedModel, *roots: syntax.Syntax | None) -> set[str]:
    return {name.text for name in definitions.names_in(model, roots)}


def causes(model: CheckedModel, part: Part) -> set[str]:
    """The names on which the part's probabilities depend, or whether it is asked."""
    rest = (part.rule, *part.body) if isinstance(part, syntax.Choice) else (part.family,)
    return names_in(model, part.when, *rest)


def lagged(model: CheckedModel) -> set[str]:
    """The names that the model reads in a person's previous task."""
    return names_in(model, *(call for statement in model.statements for call in syntax.calls(statement, ["previous"])))


def codes(model: CheckedModel, part: Part) -> dict[str, list[str]]:
    """For an answer that is worked out from columns: those that it tests, and the labels it compares them with."""
    found: dict[str, list[str]] = {}
    if isinstance(part, syntax.Choice) or not (part.low or part.name.text in model.lets):
        return found
    for node in reached(model, (part.low, part.high) if part.low else (part.name,)):
        if not isinstance(node, syntax.Operation):
            continue
        labels = [
            label_text(inner.value if isinstance(inner, syntax.Text) else repr(inner.value))
            for inner in syntax.walk(node)
            if isinstance(inner, syntax.Text | syntax.Number) and node.operator in ("==", "!=", "in")
        ]
        tested = node.operands if labels or node.operator in ("and", "or", "not") else node.operands[:1]
        for name in tested if labels or node.operator in ("and", "or", "not", "if") else ():
            if isinstance(name, syntax.Name) and name.text not in model.declared:
                found.setdefault(name.text, []).extend(labels)
    return {name: labels for name, labels in found.items() if name not in causes(model, part)}


def written(model: CheckedModel, part: Part) -> list[str]:
    """The columns that hold the part's answers. They may have `{alt}` in them."""
    if isinstance(part, syntax.Choice):
        return [column.text for column in part.columns]
    ends = [end.text for end in (part.low, part.high) if isinstance(end, syntax.Name)]
    return list(codes(model, part)) or (ends if part.low else [part.name.text])


def _causes_in_task(model: CheckedModel, part: Part) -> set[str]:
    """The part's causes, but for those that it reads only in the previous task."""

    def blanked(node: syntax.Syntax) -> syntax.Syntax:
        is_lag = isinstance(node, syntax.Call) and node.function.text == "previous"
        return syntax.Number(node.span, 0) if is_lag else node

    lets = {name: rewritten(let, blanked) for name, let in model.lets.items()}
    return causes(replace(model, lets=lets), rewritten(part, blanked))


def in_causal_order(model: CheckedModel) -> list[Part]:
    """An answer that explains another is drawn before it."""
    parts: list[Part] = [*model.choices, *model.answers]
    membership = names_in(model, model.formulas.get("membership"))
    if any(overlap(membership, written(model, part)) for part in parts):
        message = "`membership` uses an answer that the classes explain, so neither can be drawn first"
        raise error("circular-answers", model.formulas["membership"].span, message)
    needs, writes = (
        {part: _causes_in_task(model, part) for part in parts},
        {part: written(model, part) for part in parts},
    )
    earlier = {
        part: [o for o in parts if writes[o] != writes[part] and overlap(needs[part], writes[o])] for part in parts
    }
    try:
        return list(TopologicalSorter(earlier).static_order())
    except CycleError as cycle:
        first, second = cycle.args[1][:2]
        message = f"`{writes[first][0]}` and `{writes[second][0]}` explain each other, so neither can be drawn first"
        raise error("circular-answers", first.span, message) from None
