"""One model with different numbers of classes."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import count, islice
from numbers import Integral

from choicelang.dsl import syntax
from choicelang.dsl.checker import check
from choicelang.dsl.diagnostics import Span, error
from choicelang.dsl.includes import edited
from choicelang.dsl.labels import label_text
from choicelang.dsl.limits import MAX_CLASSES
from choicelang.dsl.model import CheckedModel


def with_class_counts(model: CheckedModel, counts: Iterable[int]) -> dict[int, CheckedModel]:
    if not model.classes:
        fix = "add a line such as `classes 2`, and `per class` to the parameters that differ"
        raise error("no-classes", None, f"{model.source.name} has no classes to count", fix)
    wanted = list(islice(counts, MAX_CLASSES + 1))
    if not 0 < len(wanted) <= MAX_CLASSES or not all(isinstance(n, Integral) and 1 <= n <= MAX_CLASSES for n in wanted):
        raise error("bad-class-count", None, f"give one or more numbers of classes, each from 1 to {MAX_CLASSES}")
    return {int(number): _with_classes(model, int(number)) for number in sorted(wanted)}


def _with_classes(model: CheckedModel, number: int) -> CheckedModel:
    """The text is rewritten, so that a saved result holds the model that was fitted."""
    declared = next(statement for statement in model.statements if isinstance(statement, syntax.Classes)).labels
    further = (str(at) for at in count(len(declared) + 1) if str(at) not in model.classes)
    labels = [*model.classes, *islice(further, number)][:number]
    numbered = labels == [str(at + 1) for at in range(number)]
    written = labels if numbered else [*(word.span.text for word in declared), *labels[len(declared) :]][:number]
    whole = Span(declared[0].span.source, declared[0].span.start, declared[-1].span.end)
    edits = [(whole, str(number) if numbered else ", ".join(written))]
    params = [statement for statement in model.written if isinstance(statement, syntax.Param)]
    for clause in (clause for statement in params for clause in statement.per if clause.index.text == "class"):
        # The last class stays the base, and takes the place of a base that is gone.
        if clause.base and label_text(clause.base.text) in (model.classes[-1], *model.classes[number:]):
            edits.append((clause.base.span, written[-1]))
    return replace(check(edited(model.source, edits)), settings=model.settings)
