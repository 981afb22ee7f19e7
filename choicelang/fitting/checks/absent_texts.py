"""Comparisons of a column with a text that it never holds."""

from collections.abc import Iterator

from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.program import Program
from choicelang.dsl import syntax
from choicelang.dsl.definitions import likelihood_parts, reached
from choicelang.dsl.diagnostics import Diagnostic, did_you_mean, listed, warning
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import ALT, CLASS


def absent_texts(program: Program) -> Iterator[Diagnostic]:
    """Warn of a test that no row passes. Those of `keep` are not judged, since the rows it dropped are gone."""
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
