"""The checks that need no data: what is declared twice, missing, circular or out of range."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from numbers import Integral
from typing import Any

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, Source, Span, did_you_mean, listed
from choicelang.dsl.model import CheckedModel, template_pattern
from choicelang.dsl.parser import parse
from choicelang.dsl.settings import ERROR_KINDS, MOST_DRAWS, MOST_STARTS, SCHEMES

MAX_DEPTH = 200  # of an expression with its definitions written out


def check(source: Source) -> CheckedModel:
    model = CheckedModel(source, parse(source))
    found = [*_sort_statements(model), *_check_whole(model), *_check_correlations(model), *_check_definitions(model)]
    if found:
        raise ChoiceError(*sorted(found, key=lambda diagnostic: diagnostic.span.start if diagnostic.span else 0))
    return model


def with_settings(model: CheckedModel, errors: str | None = None, **counts: int | None) -> CheckedModel:
    """The model with `errors`, `draws`, `seed` or `starts` overridden, where they are not None."""
    given: dict[str, Any] = {keyword: count for keyword, count in counts.items() if count is not None}
    found = [fault for keyword, count in given.items() for fault in _check_count(keyword, count, None)]
    if errors is not None:
        found += _check_errors(str(errors), None)
    if found:
        raise ChoiceError(*found)
    given = {keyword: int(count) for keyword, count in given.items()} | {"errors": errors or model.settings.errors}
    return replace(model, settings=replace(model.settings, **given))


def repeats(words: Iterable[syntax.Word | syntax.Name], what: str) -> Iterator[Diagnostic]:
    first: dict[str, Span] = {}
    for word in words:
        if first.setdefault(word.text, word.span) is not word.span:
            message = f"{what} `{word.text}` appears twice; the first is on line {first[word.text].line}"
            yield Diagnostic("repeated", word.span, message, "remove or rename one of them")


def _sort_statements(model: CheckedModel) -> Iterator[Diagnostic]:
    names: list[syntax.Word | syntax.Name] = []
    singles: list[syntax.Word] = []
    scenarios: list[syntax.Word] = []
    for statement in model.statements:
        match statement:
            case syntax.Data():
                singles.append(syntax.Word(statement.span, "data"))
                model.tables.append(statement)
            case syntax.Stack():
                model.tables.append(statement)
                yield from _check_runs(statement)
            case syntax.Join() | syntax.Missing():
                model.tables.append(statement)
            case syntax.Formula(keyword="keep"):
                model.keeps.append(statement)
            case syntax.Formula(keyword=keyword):
                singles.append(syntax.Word(statement.span, keyword))
                model.formulas[keyword] = statement.value
            case syntax.Role(keyword=keyword):
                singles.append(syntax.Word(statement.span, keyword))
                model.roles[keyword] = statement.column
            case syntax.Definition(keyword=keyword, name=name):
                names.append(name)
                (model.lets if keyword == "let" else model.derived)[name.text] = statement
            case syntax.Param():
                names += [name for name in statement.names if not name.labels]
                model.params.append(statement)
            case syntax.Random(keyword=keyword):
                names += statement.names
                kind = model.thresholds if keyword == "threshold" else model.randoms
                kind.update((name.text, statement) for name in statement.names)
            case syntax.Correlate():
                model.correlations.append(statement)
            case syntax.Classes():
                singles.append(syntax.Word(statement.span, "classes"))
                model.classes = tuple(label.text for label in statement.labels)
                yield from repeats(statement.labels, "the class")
            case syntax.Choice():
                model.choices.append(statement)
            case syntax.Answer():
                names += [statement.name] * (statement.low is not None)
                model.answers.append(statement)
            case syntax.Scenario():
                scenarios.append(statement.name)
                model.scenarios[statement.name.text] = statement
            case syntax.Levels():
                model.levels.append(statement)
            case syntax.Setting(keyword=keyword):
                singles.append(syntax.Word(statement.span, keyword))
                yield from _apply_setting(model, statement)
            case syntax.Errors(kind=word):
                singles.append(syntax.Word(statement.span, "errors"))
                model.settings = replace(model.settings, errors=word.text)
                yield from _check_errors(word.text, word.span)
    model.declared = {name.text: name for name in names}
    yield from repeats(names, "the name")
    yield from repeats(singles, "the statement")
    yield from repeats(scenarios, "the scenario")


def _apply_setting(model: CheckedModel, setting: syntax.Setting) -> Iterator[Diagnostic]:
    changes: dict[str, Any] = {setting.keyword: setting.count}
    if setting.count is not None:
        yield from _check_count(setting.keyword, setting.count, setting.span)
    if scheme := setting.scheme:
        changes["scheme"] = scheme.text
        if scheme.text not in SCHEMES:
            fix = did_you_mean(scheme.text, SCHEMES, f"the schemes are {listed(SCHEMES)}")
            yield Diagnostic("unknown-scheme", scheme.span, f"`{scheme.text}` is not a scheme of draws", fix)
    model.settings = replace(model.settings, **changes)


def _check_errors(kind: str, span: Span | None) -> Iterator[Diagnostic]:
    if kind not in ERROR_KINDS:
        fix = did_you_mean(kind, ERROR_KINDS, f"the kinds are {listed(ERROR_KINDS)}")
        yield Diagnostic("unknown-errors", span, f"`{kind}` is not a kind of standard error", fix)


def _check_runs(stack: syntax.Stack) -> Iterator[Diagnostic]:
    for run in stack.items:
        if not isinstance(run, syntax.ColumnRun):
            continue
        if not run.keys:
            message = f"the names in `{run.span.text}` do not count from 1, so they do not say what their keys are"
            count = len(run.numbered) or "N"
            fix = f"give the keys: `{run.span.text} = 1..{count}` numbers the columns from 1"
            yield Diagnostic("stack-keys", run.span, message, fix)


def _check_count(keyword: str, count: int, span: Span | None) -> Iterator[Diagnostic]:
    low, high = {"draws": (1, MOST_DRAWS), "starts": (1, MOST_STARTS), "seed": (0, 2**63 - 1)}[keyword]
    if not isinstance(count, Integral) or not low <= count <= high:
        yield Diagnostic("setting-range", span, f"`{keyword}` must be a whole number from {low} to {high:,}")


def _check_whole(model: CheckedModel) -> Iterator[Diagnostic]:
    if not model.choices and not model.answers:
        end = len(model.source.text.rstrip())
        fix = "add a `choice` block, an `outcome` or a `measure`"
        yield Diagnostic("nothing-to-fit", Span(model.source, end, end), "the model explains nothing", fix)
    if model.long and "task" not in model.roles:
        fix = "add `task COLUMN`, naming the column that the rows of one task share"
        yield Diagnostic("half-long-layout", model.roles["alternative"].span, "`alternative` needs `task`", fix)
    if "membership" in model.formulas and not model.classes:
        span = model.formulas["membership"].span
        yield Diagnostic("no-classes", span, "`membership` needs classes", "add a line such as `classes 2`")


def _check_correlations(model: CheckedModel) -> Iterator[Diagnostic]:
    yield from repeats((name for group in model.correlations for name in group.names), "under `correlate`,")
    for group in model.correlations:
        for name in group.names:
            if name.text not in model.randoms:
                fix = did_you_mean(name.text, model.randoms, f"declare it with `random {name.text} ~ normal`")
                yield Diagnostic("correlate-not-random", name.span, f"`{name.text}` is not a random variable", fix)
        variables = [model.randoms[name.text] for name in group.names if name.text in model.randoms]
        if len(group.names) < 2 or len({each.text if (each := v.each) else "" for v in variables}) > 1:
            message = "`correlate` joins two or more variables that are drawn at the same level"
            yield Diagnostic("correlate-levels", group.span, message, "give them all the same `each`, or none")


def _check_definitions(model: CheckedModel) -> Iterator[Diagnostic]:
    bodies: dict[str, syntax.Syntax] = {name: d.value for name, d in (model.lets | model.derived).items()}
    bodies |= {name: variable.distribution for name, variable in (model.randoms | model.thresholds).items()}
    uses = {name: _used(body, bodies) - ({name} & model.lets.keys()) for name, body in bodies.items()}
    depths: dict[str, int] = {}
    try:
        for name in TopologicalSorter(uses).static_order():
            depths[name] = _depth(bodies[name]) + max((depths[used] for used in uses[name]), default=0)
            if depths[name] > MAX_DEPTH:
                message = f"`{name}` is nested more than {MAX_DEPTH} levels deep once its definitions are written out"
                yield Diagnostic("definitions-too-deep", model.declared[name].span, message)
                return
    except CycleError as cycle:
        ring = cycle.args[1][::-1]
        message = f"`{ring[0]}` is defined in terms of itself: {' needs '.join(f'`{name}`' for name in ring)}"
        yield Diagnostic("cycle", model.declared[ring[0]].span, message, "define one of them without the others")


def _used(body: syntax.Syntax, bodies: dict[str, syntax.Syntax]) -> set[str]:
    names = {node.text for node in syntax.walk(body) if isinstance(node, syntax.Name)}
    patterns = [template_pattern(name) for name in names if "{" in name and name.strip("{}") not in ("alt", "class")]
    return names & bodies.keys() | {name for pattern in patterns for name in bodies if pattern.fullmatch(name)}


def _depth(node: syntax.Syntax) -> int:
    match node:
        case syntax.Operation(operands=inner) | syntax.Items(items=inner):
            return 1 + max(map(_depth, inner), default=0)
        case syntax.Call(arguments=arguments):
            return 1 + max((_depth(argument.value) for argument in arguments), default=0)
    return 1
