"""Following names into their definitions: what a part of a model depends on, and which columns hold its answers."""

from collections.abc import Collection, Iterable, Iterator

from choicelang.dsl import syntax
from choicelang.dsl.model import ALT, CLASS, CheckedModel, template_pattern

SUMMARIES = ("mean", "sd", "sum", "count", "least", "most")


def bodies_of(model: CheckedModel) -> dict[str, syntax.Expression]:
    """What each `let`, `derive`, random variable and threshold stands for."""
    bodies: dict[str, syntax.Expression] = {name: let.value for name, let in (model.lets | model.derived).items()}
    return bodies | {name: variable.distribution for name, variable in (model.randoms | model.thresholds).items()}


def meanings(name: str, known: Collection[str]) -> list[str]:
    """Those of the `known` names that a name is, or becomes once its placeholders are filled."""
    if "{" not in name or name in (ALT, CLASS):
        return [name] if name in known else []
    return list(filter(template_pattern(name).fullmatch, known))


def reached(model: CheckedModel, roots: Iterable[syntax.Syntax | None]) -> Iterator[syntax.Syntax]:
    """All that is written in `roots`, and in the definitions that they use. Each definition is visited once."""
    bodies = bodies_of(model)
    waiting = [root for root in roots if root]
    for root in waiting:
        for node in syntax.walk(root):
            yield node
            if isinstance(node, syntax.Name):
                waiting += [bodies.pop(name) for name in meanings(node.text, bodies)]


def names_in(model: CheckedModel, roots: Iterable[syntax.Syntax | None]) -> list[syntax.Name]:
    """The names that `roots` use, directly or through definitions."""
    return [node for node in reached(model, roots) if isinstance(node, syntax.Name)]


def groups_read(model: CheckedModel, root: syntax.Syntax) -> set[str]:
    """Within which of `person` and `task` `root` reads other rows, by `previous` or a summary with `over`."""
    calls = [node for node in reached(model, [root]) if isinstance(node, syntax.Call)]
    groups = {"person" for call in calls if call.function.text == "previous"}
    for call in (call for call in calls if call.function.text in SUMMARIES):
        overs = [one.value for at, one in enumerate(call.arguments) if (one.name.text == "over" if one.name else at)]
        groups.update(over.text for over in overs if isinstance(over, syntax.Name))
    return groups


def likelihood_parts(model: CheckedModel) -> list[syntax.Syntax]:
    probabilities = [model.formulas.get("membership"), *(line.probability for line in model.attended.values())]
    return [*model.choices, *model.answers, *filter(None, probabilities)]


def overlap(names: Collection[str], others: Collection[str]) -> bool:
    """Whether two sets of names, which may hold placeholders, can have one in common."""
    return any(meanings(name, others) for name in names) or any(meanings(other, names) for other in others)


def answer_columns(model: CheckedModel) -> set[str]:
    """The columns that hold answers, or from which nothing but answers is worked out. They may hold `{alt}`."""
    answers: list[syntax.Syntax | None] = [column for block in model.choices for column in block.columns]
    causes: list[syntax.Syntax | None] = [*model.roles.values(), *model.formulas.values()]
    for block in model.choices:
        causes += [block.when, block.rule, *block.body]
    for answer in model.answers:
        answers += [answer.low, answer.high] if answer.low else [answer.name]
        causes += [answer.when, answer.family]
    explained = {answer.text for answer in answers if isinstance(answer, syntax.Name)}
    explaining = {name.text for name in names_in(model, causes)}
    behind = {name.text for name in names_in(model, answers) if not overlap([name.text], explaining)}
    bounds = {end.text for a in model.answers for end in (a.low, a.high) if isinstance(end, syntax.Name)}
    return (behind | explained - bounds) - {ALT, CLASS}
