"""A model's mistakes in three steps, quickest first: from its text, from its data's headers, and on all its data."""

import warnings
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace
from typing import cast

from choicelang.compiler.lowering.dataset import Dataset
from choicelang.compiler.lowering.unknown_names import unknown_name
from choicelang.dsl import syntax
from choicelang.dsl.checker import check_statements
from choicelang.dsl.definitions import likelihood_parts, reached
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, Source, did_you_mean, warning
from choicelang.dsl.includes import with_included
from choicelang.dsl.limits import MAX_ERRORS
from choicelang.dsl.model import ALT, CLASS, CheckedModel, template_pattern
from choicelang.editor.columns import ColumnReader, DataColumns, FileStatement, is_pipe, path_of
from choicelang.editor.completion import templates
from choicelang.editor.documents import Documents
from choicelang.editor.names import NameIndex, group_names, left_out
from choicelang.editor.worker import Worker, WorkerError


async def findings(
    source: Source, documents: Documents, reader: ColumnReader, checker: Worker
) -> AsyncIterator[list[Diagnostic]]:
    """Yield all that is known of the model that holds `source`, anew after each step."""
    files = documents.model_of(source)
    if errors := [fault for file in files for fault in file.tree.errors]:
        yield errors
        return
    try:
        model = check_statements(*with_included(documents.main_of(source), documents.read))
    except ChoiceError as mistakes:
        yield list(mistakes.diagnostics)
        return
    yield []
    tables = [one for one in model.tables if isinstance(one, FileStatement)]
    if not any(isinstance(one, syntax.Data) for one in tables) or any(map(is_pipe, tables)):
        return
    columns = await reader.columns(model.tables)
    unknown = list(islice(unknown_names(model, NameIndex(files), columns), MAX_ERRORS))
    if unknown:
        yield unknown
    try:
        yield await checker.call(_check_on_data, model.source)
    except ChoiceError as mistakes:
        marked = {fault.span.order for fault in unknown if fault.span}
        yield unknown + [fault for fault in mistakes.diagnostics if not fault.span or fault.span.order not in marked]
    except WorkerError as failure:
        message = f"the model could not be checked on its data: {failure}"
        yield [*unknown, warning("check-failed", tables[0].span, message, "run `choice check` to see more")]


def unknown_names(model: CheckedModel, index: NameIndex, columns: DataColumns) -> Iterator[Diagnostic]:
    """Yield an error for each name that is surely neither declared nor a column.

    Lowering stops at the first such name, and only after it has read all the data.
    """
    if not columns.complete:
        return
    known = {name.casefold() for name in (*columns.origins, *model.declared, "membership", "alternative")}
    main = next(one for one in model.tables if isinstance(one, syntax.Data))
    headers = cast(Dataset, SimpleNamespace(name=path_of(main).name, names=list(columns.origins), fitting=True))
    nodes = list(reached(model, [*likelihood_parts(model), *model.keeps, *model.roles.values()]))
    groups = {word for node in nodes if isinstance(node, syntax.Call) for word in group_names(node)}
    names = {node.span: node for node in nodes if type(node) is syntax.Name and node not in groups}
    for name in names.values():
        text = name.text.strip().casefold()
        if text in known or name.labels or name.text in (ALT, CLASS) or left_out(name.text) or ".value_label" in text:
            continue
        if "{" not in text:
            yield from unknown_name(model, headers, (), name.text, name.span).diagnostics
        elif not any(map(template_pattern(text).fullmatch, known)) and (labels := index.labels(ALT)):
            (fault,) = unknown_name(model, headers, (), name.text.replace(ALT, labels[0]), name.span).diagnostics
            yield replace(fault, fix=did_you_mean(name.text, templates(columns, index), "name columns of the data"))


def _check_on_data(source: Source) -> list[Diagnostic]:
    """Return the warnings of `choice check`, or raise its errors. One thread leaves the user's machine free."""
    from choicelang.api.model import Model

    with warnings.catch_warnings(action="ignore"):
        return list(Model(source).check(threads=1).warnings)
