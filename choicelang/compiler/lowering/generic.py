"""Whether a choice block treats all alternatives alike, and so can forecast one that its fit never saw."""

from choicelang.compiler.models.arguments import bind
from choicelang.compiler.models.rules import Rule
from choicelang.dsl import syntax
from choicelang.dsl.definitions import meanings, names_in
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import ALT, CheckedModel


def specific_part(model: CheckedModel, block: syntax.Choice, rule: Rule) -> str:
    """What in a block belongs to particular alternatives, in words. Nothing if it is generic."""
    column = model.roles["alternative"].text if model.long else ALT
    given = bind(block.rule, rule.slots) if block.rule else {}
    grouped = any(slot.groups and slot.name in given for slot in rule.slots)
    if rule.normal_errors or rule.own_nests and not grouped or any(slot.per_alternative for slot in rule.slots):
        return f"`{rule.name}` gives each alternative a place or a parameter of its own"
    for statement in model.params:
        if any(clause.index.text in ("alternative", column) for clause in statement.per):
            return f"`{statement.names[0].text}` has an entry for each alternative"
    for name, variable in model.randoms.items():
        if variable.drawn_each == "alternative" or any(
            one.index.text in ("alternative", column) for one in variable.per
        ):
            return f"`{name}` is drawn for each alternative"
    lines = [line for line in block.body if isinstance(line, syntax.Line)]
    if not any(line.keyword == "utility" and not line.labels for line in lines):
        return "every `utility` line names its alternatives"
    estimated = model.declared.keys() - model.lets.keys()
    outside = {label_text(block.outside.text)} if block.outside else set()  # which is the same in any market
    for line in block.body:
        names = [name.text for name in names_in(model, [line])]
        place = f"line {line.span.line}"
        if isinstance(line, syntax.NestLine) and not line.per:
            return f"the nest on {place} names its members"
        if isinstance(line, syntax.Line | syntax.Screen):
            named = {label_text(word.text) for word in line.labels} - outside
            if named and any(meanings(name, estimated) for name in names):
                return f"{place} gives some alternatives parameters of their own"
            if {ALT, column} & {*names} and not (isinstance(line, syntax.Line) and line.keyword == "available"):
                return f"{place} asks which alternative it is"
    return ""
