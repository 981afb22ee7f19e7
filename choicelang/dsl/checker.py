"""The checks that need no data: what is declared twice, missing, circular or out of range."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from choicelang.dsl import syntax
from choicelang.dsl.cycles import check_definitions
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, Source, Span, did_you_mean, listed
from choicelang.dsl.includes import with_included
from choicelang.dsl.labels import label_text
from choicelang.dsl.limits import MAX_COUNT, MAX_ERRORS
from choicelang.dsl.mixing import check_mixing
from choicelang.dsl.model import ALT, CLASS, CheckedModel
from choicelang.dsl.settings import ERROR_KINDS, ITERATIONS, METHODS, MOST_CHAINS, MOST_DRAWS, MOST_STARTS, SCHEMES


def check(source: Source) -> CheckedModel:
    """Parse a model and run the checks that need no data."""
    return check_statements(*with_included(source))


def with_options(model: CheckedModel, options: Mapping[str, object] | None) -> CheckedModel:
    """Return the variant of a model in which these options have these values."""
    if not options:
        return model
    source = replace(model.source, options={**(model.source.options or {}), **options})
    return replace(check_statements(source, model.written), settings=model.settings)


def check_statements(source: Source, statements: tuple[syntax.Syntax, ...]) -> CheckedModel:
    """Check the statements of the model `source`, which may come from several files, and sort them by kind."""
    options = [statement for statement in statements if isinstance(statement, syntax.Option)]
    model = _variant(source, statements, options) if options or source.options else _sorted(source, _plain(statements))
    model.written = statements
    return model


def _variant(source: Source, statements: tuple[syntax.Syntax, ...], options: list[syntax.Option]) -> CheckedModel:
    """Check the whole text, and then what is left of it once its options have their values."""
    from choicelang.dsl.options import as_lets, choose, values_of
    from choicelang.dsl.variants import decided, without_unread

    chosen = choose(options, source.options or {}, source.name)
    source = replace(source, options=chosen)
    whole = _sorted(source, _plain(as_lets(statements, chosen)))
    model = _sorted(source, without_unread(whole, _sorted(source, decided(whole))))
    model.options = {option.name.text: tuple(values_of(option)) for option in options}
    return model


def _plain(statements: tuple[syntax.Syntax, ...]) -> tuple[syntax.Syntax, ...]:
    """Write out the calls of the model's own functions, and then each `piecewise`."""
    if any(isinstance(statement, syntax.Function) for statement in statements):
        from choicelang.dsl.functions import with_calls_written_out

        statements = with_calls_written_out(statements)
    if any(syntax.calls(statement, ("piecewise",)) for statement in statements):
        from choicelang.dsl.piecewise import with_pieces_written_out

        statements = with_pieces_written_out(statements)
    return statements


def _sorted(source: Source, statements: tuple[syntax.Syntax, ...]) -> CheckedModel:
    model = CheckedModel(source, statements)
    found = [*_sort_statements(model), *_check_complete(model), *check_mixing(model), *check_definitions(model)]
    if found:
        found.sort(key=lambda fault: fault.span.order if fault.span else ())
        raise ChoiceError(*found[:MAX_ERRORS])
    return model


def with_settings(
    model: CheckedModel, errors: str | None = None, method: str | None = None, **counts: int | None
) -> CheckedModel:
    """Return the model with `errors`, `method` or counts such as `draws` overridden, where they are not None."""
    given: dict[str, Any] = {keyword: count for keyword, count in counts.items() if count is not None}
    found = [fault for keyword, count in given.items() for fault in _check_count(keyword, count, None)]
    if errors is not None:
        found += _check_errors(str(errors), None)
    if method is not None:
        found += _check_method(str(method), None)
    if found:
        raise ChoiceError(*found)
    given = {keyword: int(count) for keyword, count in given.items()} | {"errors": errors or model.settings.errors}
    return replace(model, settings=replace(model.settings, method=method or model.settings.method, **given))


def repeats(words: Iterable[syntax.Word | syntax.Name], what: str) -> Iterator[Diagnostic]:
    """Yield an error for each word that has appeared before. `what` names its kind."""
    first: dict[str, Span] = {}
    for word in words:
        if first.setdefault(word.text, word.span) is not word.span:
            message = f"{what} `{word.text}` appears twice; the first is on {first[word.text].cited_from(word.span)}"
            yield Diagnostic("repeated", word.span, message, "remove or rename one of them")


def _sort_statements(model: CheckedModel) -> Iterator[Diagnostic]:
    """Put each statement in its field of `model`, and yield the errors that are found on the way."""
    names: list[syntax.Word | syntax.Name] = []
    singles: list[syntax.Word] = []  # the keywords of statements that may appear only once
    scenarios: list[syntax.Word] = []
    functions: list[syntax.Word] = []
    tests: list[syntax.Word] = []
    priors: list[syntax.Word] = []
    attended: list[syntax.Word] = []
    captions: list[syntax.Word] = []
    for statement in model.statements:
        match statement:
            case syntax.Data():
                singles.append(syntax.Word(statement.span, "data"))
                model.tables.append(statement)
            case syntax.Stack():
                model.tables.append(statement)
                yield from _check_runs(statement)
            case syntax.Join():
                model.tables.append(statement)
                yield from _check_join(statement)
            case syntax.Missing():
                model.tables.append(statement)
            case syntax.Formula(keyword="keep"):
                model.keeps.append(statement)
            case syntax.Formula(keyword="require"):
                model.requires.append(statement)
            case syntax.Formula(keyword=keyword):
                singles.append(syntax.Word(statement.span, keyword))
                model.formulas[keyword] = statement.value
            case syntax.RoleStatement(keyword=keyword):
                singles.append(syntax.Word(statement.span, keyword))
                model.roles[keyword] = statement.column
                yield from repeats(getattr(statement.column, "columns", ()), "the column")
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
            case syntax.Attend():
                attended += statement.names
                model.attended.update((name.text, statement) for name in statement.names)
            case syntax.PriorStatement():
                model.priors.append(statement)
                priors += [syntax.Word(name.span, name.span.text) for name in statement.names]
            case syntax.Classes():
                singles.append(syntax.Word(statement.span, "classes"))
                model.classes = tuple(label.text for label in statement.labels)
                yield from repeats(statement.labels, "the class")
            case syntax.Choice():
                model.choices.append(statement)
                for keyword, record in (("outside", syntax.Outside), ("sample", syntax.SampleLine)):
                    lines = (syntax.Word(one.span, keyword) for one in statement.body if isinstance(one, record))
                    yield from repeats(lines, "the line")
            case syntax.AnswerStatement():
                if statement.low is not None:  # An answer between bounds has a name of its own, and is no column.
                    names.append(statement.name)
                model.answers.append(statement)
            case syntax.Scenario():
                scenarios.append(statement.name)
                model.scenarios[statement.name.text] = statement
            case syntax.Levels():
                model.levels.append(statement)
            case syntax.Setting(keyword=keyword):
                singles.append(syntax.Word(statement.span, keyword))
                yield from _apply_setting(model, statement)
            case syntax.Method(kind=word):
                singles.append(syntax.Word(statement.span, "method"))
                model.settings = replace(model.settings, method=word.text)
                yield from _check_method(word.text, word.span)
            case syntax.Errors(kind=word):
                singles.append(syntax.Word(statement.span, "errors"))
                model.settings = replace(model.settings, errors=word.text)
                yield from _check_errors(word.text, word.span)
            case syntax.Function():
                functions.append(statement.name)
                yield from repeats(statement.arguments, "the argument")
            case syntax.Test(name=name):
                tests.append(name)
                model.tests[name.text] = statement
                if not statement.equations:
                    fix = f"write them between the braces, as in `test {name.span.text} {{ b_one = b_two }}`"
                    yield Diagnostic("bad-test", statement.span, "this test has no equations", fix)
            case syntax.Caption(name=name):
                entry = ",".join(label_text(word.text) for word in statement.labels)
                captions.append(syntax.Word(name.span, label_text(name.text) + (f"[{entry}]" if entry else "")))
                model.captions[captions[-1].text] = statement
            case _:
                raise NotImplementedError(f"a checked model has no place for {type(statement).__name__}")
    model.declared = {name.text: name for name in names}
    yield from repeats(names, "the name")
    yield from repeats(singles, "the statement")
    yield from repeats(scenarios, "the scenario")
    yield from repeats(functions, "the function")
    correlated = (name for group in model.correlations for name in group.names if not name.labels)
    yield from repeats(correlated, "under `correlate`,")
    yield from repeats(tests, "the test")
    yield from repeats(priors, "the prior of")
    yield from repeats(attended, "under `attend`,")
    yield from repeats(captions, "the label of")
    if _has_unlabelled_alternatives(model):
        model.roles["alternative"] = syntax.RowInTask(model.roles["task"].span, "row in task")


def _has_unlabelled_alternatives(model: CheckedModel) -> bool:
    """Whether only the rows of a task can tell what its alternatives are: no column names them, and no list."""
    listed_in_block = any(isinstance(line, syntax.AlternativesLine) for block in model.choices for line in block.body)
    joined = bool(model.alternative_joins)
    return "task" in model.roles and not model.long and bool(model.choices) and not (listed_in_block or joined)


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


def _check_method(kind: str, span: Span | None) -> Iterator[Diagnostic]:
    if kind not in METHODS:
        fix = did_you_mean(kind, METHODS, f"the methods are {listed(METHODS)}")
        yield Diagnostic("unknown-method", span, f"`{kind}` is not a method of estimation", fix)


def _check_errors(kind: str, span: Span | None) -> Iterator[Diagnostic]:
    if kind not in ERROR_KINDS:
        fix = did_you_mean(kind, ERROR_KINDS, f"the kinds are {listed(ERROR_KINDS)}")
        yield Diagnostic("unknown-errors", span, f"`{kind}` is not a kind of standard error", fix)


def _check_join(join: syntax.Join) -> Iterator[Diagnostic]:
    """Each key is a column or `{alt}`, and stands for one column of the file."""
    yield from repeats(join.keys, "the key")
    for ours, its in zip(join.keys, join.its_keys, strict=True):
        if its.text == ALT:
            fix = "write `{alt} = COLUMN`, naming the file's column of alternatives"
            yield Diagnostic("bad-join", its.span, "`{alt}` is not a column of the file", fix)
        elif ours.text != ALT and any(mark in word.text for word in (ours, its) for mark in (ALT, CLASS)):
            fix = "name one column, or look up each alternative with `{alt} = COLUMN`"
            yield Diagnostic("bad-join", ours.span, "the name of a key cannot hold a placeholder", fix)


def _check_runs(stack: syntax.Stack) -> Iterator[Diagnostic]:
    """Each run of columns has keys."""
    for run in stack.items:
        if not isinstance(run, syntax.ColumnRun):
            continue
        if not run.keys:
            message = f"the names in `{run.span.text}` do not count from 1, so they do not say what their keys are"
            count = len(run.numbered) or "N"
            fix = f"give the keys: `{run.span.text} = 1..{count}` numbers the columns from 1"
            yield Diagnostic("stack-keys", run.span, message, fix)


def _check_count(keyword: str, count: int, span: Span | None) -> Iterator[Diagnostic]:
    ranges = {"draws": (1, MOST_DRAWS), "starts": (1, MOST_STARTS), "seed": (0, MAX_COUNT)}
    low, high = (ranges | {"chains": (1, MOST_CHAINS), "iterations": ITERATIONS})[keyword]
    if not isinstance(count, Integral) or not low <= count <= high:
        is_whole_float = isinstance(count, float) and low <= count <= high and count == int(count)
        fix = f"pass the integer {count:.0f}, which in R is `{count:.0f}L`" if is_whole_float else ""
        yield Diagnostic("setting-range", span, f"`{keyword}` must be a whole number from {low} to {high:,}", fix)


def _check_complete(model: CheckedModel) -> Iterator[Diagnostic]:
    """The model explains something, and no statement lacks another that it needs."""
    if not model.choices and not model.answers:
        end = len(model.source.text.rstrip())
        fix = "add a `choice` block, an `outcome` or a `measure`"
        yield Diagnostic("nothing-to-fit", Span(model.source, end, end), "the model explains nothing", fix)
    for join in model.alternative_joins if not model.choices else ():
        fix = "add a `choice` block, or join by a column"
        yield Diagnostic("no-alternative", join.span, "a join by `{alt}` needs alternatives", fix)
    if model.long and "task" not in model.roles:
        fix = "add `task COLUMN`, naming the column that the rows of one task share"
        yield Diagnostic("half-long-layout", model.roles["alternative"].span, "`alternative` needs `task`", fix)
    if "membership" in model.formulas and not model.classes:
        span = model.formulas["membership"].span
        yield Diagnostic("no-classes", span, "`membership` needs classes", "add a line such as `classes 2`")
