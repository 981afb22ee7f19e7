"""The probability of an answer, as an equation."""

from choicelang.analysis.explanation.trees import Equation, formulas
from choicelang.compiler.graph.node import leaf
from choicelang.compiler.models.families import Family, Response


def probability(family: Family, interval: bool) -> list[Equation]:
    """Read off the family's response, so that a new family needs nothing here."""
    slots = {slot.name: leaf("input", slot.name) for slot in family.slots}
    response = family.response(slots, ())
    named = {node: slot for slot, node in slots.items()}
    if not isinstance(response, Response):
        return formulas([f"Pr(y) = {named[response]}"]) if response in named else []
    if response.location not in named:
        return []

    def standard(value: str) -> str:
        gap = f"{f'log({value})' if response.logged else value} - {named[response.location]}"
        return f"({gap}) / {named[response.spread]}" if response.spread in named else gap

    if family.kind == "binary":
        return formulas([f"Pr(y == 1) = F({named[response.location]})"])
    if family.kind == "ordered":
        return formulas([f"Pr(y <= k) = F({standard('thresholds[k]')})"])
    if interval:
        return formulas([f"Pr(y in [low, high]) = F({standard('high')}) - F({standard('low')})"])
    return formulas([f"Pr(y <= v) = F({standard('v')})"])
