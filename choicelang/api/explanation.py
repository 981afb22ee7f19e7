"""Explaining a model or a fit."""

from pathlib import Path

from choicelang.analysis.fitted import Fitted
from choicelang.api.document import Document
from choicelang.dsl.diagnostics import ChoiceError
from choicelang.dsl.model import CheckedModel
from choicelang.report.document import Heading, Listing
from choicelang.report.explanation import Subject
from choicelang.runtime.data.selection import read_table
from choicelang.runtime.problem import prepare


def explain_model(model: CheckedModel, data: object, derivatives: bool, code: bool) -> Document:
    try:
        read_table(model, data)
    except ChoiceError as absent:
        if code or data is not None:
            raise
        return _document(Subject(model, absent=absent.diagnostics[0].message), derivatives, code)
    return _document(Subject(model, prepare(model, data)), derivatives, code)


def explain_fit(fitted: Fitted, derivatives: bool, code: bool, person: object) -> Document:
    problem = fitted.problem if code or person is not None or not fitted.without_data else None
    document = _document(Subject(fitted.model, problem, fitted.result, fitted.without_data), derivatives, code)
    if person is not None:
        from choicelang.analysis.explanation.worked import WorkedExample
        from choicelang.report.explanation.person import person_items

        document.items += person_items(WorkedExample(fitted, person), fitted.model.classes)
    return document


def _document(subject: Subject, derivatives: bool, code: bool) -> Document:
    items = subject.description()
    if derivatives:
        from choicelang.report.explanation.derivatives import derivative_items

        items += derivative_items(subject.specification)
    if code and subject.problem:
        kernel = subject.problem.likelihood.kernel
        items += [Heading("Generated code"), Listing(kernel.compiled.source, "python")]
        for logsum, own in kernel.shared:
            items += [Heading(f"Generated code for {logsum.inputs[0]}"), Listing(own.compiled.source, "python")]
    return Document(Path(subject.model.source.name).name, items)
