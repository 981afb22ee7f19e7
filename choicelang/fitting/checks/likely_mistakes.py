"""What is allowed, but is more often a slip than a choice."""

import re
from collections.abc import Iterator
from dataclasses import replace

from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.program import Program
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, did_you_mean, listed, warning
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import ALT, CLASS
from choicelang.fitting.checks.usage import likelihood_parts, meanings, names_in, reached
from choicelang.runtime.data.selection import read_table, select
from choicelang.runtime.problem import Problem

PERSON_COLUMN = re.compile(r"id|pid|(person|resp|respondent|response|individual|subject|participant)[ _.]?(id)?", re.I)
REREAD_ROWS = 100_000  # up to this, the data are read again to look at ids even if only robust errors are at stake


def crossed_columns(block: Block) -> Iterator[Diagnostic]:
    """`cost_a` in the utility of `b`, when there is a `cost_b` that it does not use."""
    model, labels = block.expressions.model, block.alternatives.labels
    lines = [line for line in block.statement.body if isinstance(line, syntax.Line)]
    columns = {column.casefold(): column for column in block.expressions.data.names}
    for line in (line for line in lines if len(line.labels) == 1):
        own = label_text(line.labels[0].text)
        its_lines = [other for other in lines if own in [label_text(w.text) for w in other.labels] or not other.labels]
        used = {name.text.replace(ALT, own).casefold() for name in names_in(model, its_lines)}
        for name in (n for n in syntax.walk(line.value) if isinstance(n, syntax.Name) and n.text.casefold() in columns):
            for other in (label for label in labels if label != own):
                twin = _word(other).sub(lambda _, own=own: own, name.text).casefold()  # type: ignore[misc]
                if twin in columns and twin not in used:
                    message = f"`{name.text}` belongs to `{other}`, but this line is for `{own}`"
                    yield warning("crossed-column", name.span, message, f"did you mean `{columns[twin]}`?")


def _word(label: str) -> re.Pattern[str]:
    """A label as a whole part of a column's name."""
    like = r"\d" if label.isdigit() else r"[^\W_]"
    return re.compile(f"(?<!{like}){re.escape(label)}(?!{like})", re.I)


def absent_texts(program: Program) -> Iterator[Diagnostic]:
    """A test that no row passes. Rows that `keep` dropped are out of sight, so its own tests are not judged."""
    for block in (None, *program.blocks):
        parts = [block.statement] if block else likelihood_parts(program.model)[len(program.blocks) :]
        for test in reached(program.model, parts):
            if isinstance(test, syntax.Operation) and test.operator in ("==", "!=", "in"):
                for subject, options in (test.operands, test.operands[::-1]):
                    yield from _absent(program, block, subject, options)


def _absent(
    program: Program, block: Block | None, subject: syntax.Expression, options: syntax.Expression
) -> Iterator[Diagnostic]:
    texts = [
        t for t in (options.items if isinstance(options, syntax.Items) else [options]) if isinstance(t, syntax.Text)
    ]
    lets, data = program.model.lets, program.data
    while isinstance(subject, syntax.Name) and subject.text in lets and lets[subject.text].value is not subject:
        subject = lets[subject.text].value
    if not texts or not isinstance(subject, syntax.Name) or CLASS in subject.text or subject.text == ALT:
        return
    names = {subject.text.replace(ALT, label) for label in (block.alternatives.labels if block else [ALT])}
    seen = sorted({label for name in names if data.has(name) for label in data.labels(name, subject.span)})
    for text in texts:
        if seen and label_text(text.value) not in seen:
            fix = did_you_mean(text.value, seen, f"its values are {listed(seen)}")
            yield warning("absent-text", text.span, f"`{subject.text}` is never {text.span.text} in the sample", fix)


def repeated_ids(problem: Problem, data: object) -> Iterator[Diagnostic]:
    model, sample = problem.program.model, problem.sample
    personal = model.classes or any(not v.each or v.each.text != "task" for v in model.randoms.values())
    settled = "person" in model.roles or "frequency" in model.formulas or "cluster" in model.roles and not personal
    taken = [name.text.casefold() for role, name in model.roles.items() if role != "cluster"]
    column = next((n for n in sample.names if PERSON_COLUMN.fullmatch(n) and n.casefold() not in taken), None)
    if settled or not column or not personal and sample.table.height > REREAD_ROWS:
        return
    span = (model.choices[0].columns[0] if model.choices else model.answers[0].name).span
    try:
        if not sample.has(column):
            wider = replace(model, statements=(*model.statements, syntax.Name(span, column)))
            sample = select(wider, read_table(wider, data))[0]
        codes = sample.table.labels(column).codes[sample.arrangement.rows]
    except ChoiceError:  # a column that the model does not use must not stop it
        return
    people, tasks = len(sample.labels(column, span)), sample.panel.n_tasks
    if (codes == codes[:, :1]).all() and codes.min() >= 0 and 1 < people <= tasks / 1.5:
        message = f"`{column}` has {people:,} values in {tasks:,} tasks, but each task counts as a different person"
        stake = "share their draws and class" if personal else "are clustered in the robust errors"
        yield warning("no-person", span, message, f"add `person {column}`, so that the tasks of one person {stake}")


def unbounded_price(program: Program) -> Iterator[Diagnostic]:
    model = program.model
    if not (price := model.roles.get("price")):
        return
    symmetric = [n for n, v in model.randoms.items() if v.distribution.function.text in ("normal", "logistic")]
    for product in reached(model, likelihood_parts(model)):
        if not isinstance(product, syntax.Operation) or product.operator != "*":
            continue
        factors = [
            f.operands[0] if isinstance(f, syntax.Operation) and f.operator == "neg" else f for f in product.operands
        ]
        if any(meanings(price, [name.text]) or name.text == price.text for name in names_in(model, factors)):
            for name in (f.text for f in factors if isinstance(f, syntax.Name) and f.text in symmetric):
                message = f"the price coefficient `{name}` can be zero, so willingness to pay has no mean"
                fix = f"use `random {name} ~ -lognormal`, make it a plain `param`, or write the model in WTP space"
                yield warning("price-through-zero", model.declared[name].span, message, fix)
