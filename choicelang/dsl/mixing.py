"""The checks on how people differ that need no data: `correlate`, `attend`, and whose tastes a count reflects."""

from collections.abc import Iterator
from dataclasses import replace

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Diagnostic, did_you_mean
from choicelang.dsl.limits import MAX_ATTENDED
from choicelang.dsl.model import CheckedModel


def check_mixing(model: CheckedModel) -> Iterator[Diagnostic]:
    """Write out what these statements leave implicit, and yield their errors."""
    yield from _draw_for_each_choice(model)
    model.correlations = [group for written in model.correlations for group in _written_out(model, written)]
    for group in model.correlations:
        yield from _check_group(model, group)
    yield from _check_attended(model)


def _draw_for_each_choice(model: CheckedModel) -> Iterator[Diagnostic]:
    """Refuse a model that cannot give each counted choice its own draw and class.

    Without `person`, each of the choices that a task counts is another person's, with tastes of their own.
    """
    tally = next((block.tally for block in model.choices if block.tally), None)
    if not tally or "person" in model.roles:
        return
    ties_answers = model.classes and len(model.choices) + len(model.answers) > 1
    if ties_answers or model.attended or model.is_hybrid or any(map(_is_by_alternative, model.randoms.values())):
        message = f"without `person`, a task's `{tally.text}` come from many people, whom this model cannot tell apart"
        fix = "add `person COLUMN` if they are one person's; otherwise give each choice a task, with `frequency`"
        yield Diagnostic("bad-tally", tally.span, message, fix)
        return
    each_task = syntax.Word(tally.span, "task")
    model.randoms = {name: replace(variable, each=each_task) for name, variable in model.randoms.items()}


def _is_by_alternative(variable: syntax.Random) -> bool:
    return variable.drawn_each == "alternative"


def _written_out(model: CheckedModel, group: syntax.Correlate) -> list[syntax.Correlate]:
    """For `correlate all`, a group of the `random` variables that have each `each`."""
    if [name.text for name in group.names] != ["all"] or "all" in model.randoms:
        return [group]
    alike: dict[str, list[syntax.Name]] = {}
    for name, variable in model.randoms.items():
        if variable.keyword == "random":
            alike.setdefault(variable.drawn_each, []).append(syntax.Name(group.names[0].span, name))
    groups = [replace(group, names=tuple(names)) for names in alike.values()]
    several = [one for one in groups if has_several_variables(model, one)]
    # One variant of a model may have nothing to correlate. In any other model that is a mistake.
    return several if several or model.source.options else [replace(group, names=())]


def has_several_variables(model: CheckedModel, group: syntax.Correlate) -> bool:
    """Whether a group has two names, or that of a family."""
    variables = [(name, model.randoms.get(name.text)) for name in group.names]
    return len(variables) > 1 or any(found and len(found.per_level) > len(name.labels) for name, found in variables)


def _check_group(model: CheckedModel, group: syntax.Correlate) -> Iterator[Diagnostic]:
    for name in group.names:
        if name.text not in model.randoms:
            fix = did_you_mean(name.text, [*model.randoms, "all"], f"declare it with `random {name.text} ~ normal`")
            yield Diagnostic("correlate-not-random", name.span, f"`{name.text}` is not a random variable", fix)
    levels = {model.randoms[name.text].drawn_each for name in group.names if name.text in model.randoms}
    if not has_several_variables(model, group) or len(levels) > 1:
        message = "`correlate` joins two or more variables that are drawn at the same level"
        yield Diagnostic("correlate-levels", group.span, message, "give them all the same `each`, or none")


def _check_attended(model: CheckedModel) -> Iterator[Diagnostic]:
    known = [
        *(name.text for line in model.params for name in line.names if not name.labels),
        *model.randoms,
        *model.lets,
    ]
    words = [word for line in dict.fromkeys(model.attended.values()) for word in line.names]
    for word in words:
        if word.text not in known:
            fix = did_you_mean(word.text, known, "name the attribute's coefficient, or a `let` that holds its terms")
            message = f"`{word.text}` is not a parameter, a random variable or a `let`"
            yield Diagnostic("bad-attend", word.span, message, fix)
    if len(words) > MAX_ATTENDED:
        message = (
            f"`attend` names {len(words)} attributes, and the limit is {MAX_ATTENDED}, since each doubles the work"
        )
        yield Diagnostic("bad-attend", words[MAX_ATTENDED].span, message, "group some of them in one `let`")
