"""`logsum("FILE.json", COLUMN = EXPRESSION, ...)`: a saved fit's log-sum on the rows of another model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from hashlib import blake2b
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from choicelang.compiler.graph.algebra import exp, total, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import DRAW, TASK, Array, Axis, Node, array
from choicelang.compiler.lowering.dataset import Replacements
from choicelang.compiler.lowering.program import lower
from choicelang.compiler.lowering.variables import kernel_draws
from choicelang.compiler.passes.signature import Output
from choicelang.dsl import syntax
from choicelang.dsl.definitions import groups_read
from choicelang.dsl.diagnostics import ChoiceError, did_you_mean, error
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.data.saved_fits import REPLACED_FILES, SavedFit, columns_behind, saved_fit, with_files
from choicelang.runtime.data.selection import forecast_sample
from choicelang.runtime.data.tables import Table, Wanted
from choicelang.runtime.data.tables.rejoining import joined_files, rejoined
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.population import population_points

PIECE_CELLS = 2**21  # rows times the saved fit's alternatives, in one run
TASK_NUMBER = "task of the model that reads the log-sum"  # the name of a column that is made here

# A model is lowered several times on one table, and in several contexts.
_found = WeakKeyDictionary[Table, dict[tuple[syntax.Call, bytes], Array]]()


def saved_logsum(sample: Sample, model: CheckedModel, call: syntax.Call, wanted: Replacements) -> Node:
    """The log-sum in the wanted cells, averaged over the saved fit's tastes and classes. It is missing in the rest."""
    fit = saved_fit(model, call)
    _check(fit, model, call)
    slots = sample.slots or wanted.axis
    is_by_slot = bool(sample.slots) or any(slots in node.axes for node in wanted.columns.values())
    axes = (TASK, slots if slots and is_by_slot else Axis("whole_task", 1))
    columns = {name: evaluate(node, sample.panel, axes) for name, node in wanted.columns.items()}
    cells = evaluate(wanted.cells, sample.panel, axes) == 1 if is_by_slot else np.ones((sample.panel.n_tasks, 1), bool)
    digest = blake2b(repr((list(columns), cells.shape)).encode())
    for values in (cells, *columns.values()):
        digest.update(np.ascontiguousarray(values).data)
    found = _found.setdefault(sample.table, {})
    if (key := (call, digest.digest())) not in found:
        try:
            found[key] = _on_cells(fit, sample, cells, columns, wanted.texts)
        except ChoiceError as refusal:
            where_read = f"for the log-sum at {call.span}, "
            faults = (replace(one, message=where_read + one.message) for one in refusal.diagnostics)
            raise ChoiceError(*faults) from None
    return array(found[key], axes) if is_by_slot and not fit.model.long else array(found[key][:, 0], (TASK,))


def _check(fit: SavedFit, model: CheckedModel, call: syntax.Call) -> None:
    span, saved = call.arguments[0].value.span, fit.model
    if len(saved.choices) != 1:
        message = f"this fit has {len(saved.choices)} `choice` blocks, and a log-sum is that of one"
        raise error("unknown-block", span, message, "fit a model with just the block that you mean")
    if "person" in groups_read(saved, saved.choices[0]):
        message = "this fit reads a person's other tasks, which the rows of another model do not stand for"
        raise error("bad-logsum", span, message, "work those values out in the data, and fit it again")
    if saved.long and not model.long:
        message = "this fit needs a row for each of its alternatives, but these data have one row for each task"
        raise error("bad-logsum", span, message, "fit it in wide layout, or with a table that is joined by `{alt}`")
    read = columns_behind(saved)
    for name in (argument.name for argument in call.arguments if argument.name):
        answers = {column.text for column in saved.choices[0].columns}
        keys = {key.text for step in saved.tables if isinstance(step, syntax.Join) for key in step.keys}
        if not Wanted(read - (answers - keys)).matches(name.text):
            message = f"the saved fit reads no column `{name.text}`, so replacing it would change nothing"
            raise error("change-unused", name.span, message, did_you_mean(name.text, read))


def _on_cells(
    fit: SavedFit, sample: Sample, cells: np.ndarray, columns: Mapping[str, Array], texts: Mapping[float, str]
) -> Array:
    """As [task, slot]. A fit in wide layout takes each cell as a task, and one in long layout each task's rows."""
    wanted = Wanted(columns_behind(fit.model))
    coding = fit.result.coding | {REPLACED_FILES: sample.recall(REPLACED_FILES) or {}}
    statements = with_files(fit.model.tables, coding[REPLACED_FILES])
    files = joined_files(statements, wanted)
    roles = {}
    if fit.model.long:
        roles = {"alternative": fit.model.roles["alternative"]}
        roles["task"] = syntax.Name(roles["alternative"].span, TASK_NUMBER)
    model = replace(fit.model, roles=roles)
    base = replace(
        sample.table, columns=[one for one in sample.table.columns if wanted.matches(one.header)], lookups=()
    )
    alternatives = 1 if model.long else max([1, *(len(one.alternatives) for one in fit.result.sample.choices)])
    step = max(1, PIECE_CELLS // (alternatives * cells.shape[1]))
    found = np.full(cells.shape, np.nan)
    for first, last in pairwise([*range(0, len(cells), step), len(cells)]):
        tasks, slots = np.nonzero(cells[first:last])
        tasks += first
        if not len(tasks):
            continue
        table = base.take(sample.arrangement.rows[tasks, slots if sample.slots else 0])
        new = {name: _cells(values[tasks, slots], texts) for name, values in columns.items()}
        numbers = {TASK_NUMBER: tasks} if model.long else {}
        table = rejoined(table.with_columns(new | numbers), statements, files, list(new))
        logsums = _logsums(model, forecast_sample(model, table, coding), fit.result.values)
        found[(np.unique(tasks), 0) if model.long else (tasks, slots)] = logsums
    return found


def _cells(values: Array, texts: Mapping[float, str]) -> Array | list[str | None]:
    """The numbers, or if some stand for text, the labels."""
    distinct, codes = np.unique(values, return_inverse=True)
    if not any(value in texts for value in distinct.tolist()):
        return values
    labels = [None if np.isnan(value) else texts.get(value) or label_text(repr(value)) for value in distinct.tolist()]
    return [labels[code] for code in codes.tolist()]


def _logsums(model: CheckedModel, sample: Sample, theta: Array) -> Array:
    program = lower(model, sample, partial(kernel_draws, centred=False))
    program.check_defined(theta)
    (block,) = program.blocks
    logsum = program.attendance.mean(where(block.asked, block.inclusive_value(block.situation()), 0))
    if (inner := program.variables.task).axis and inner.axis in logsum.axes:
        logsum = total(inner.axis, exp(inner.log_weight) * logsum)
    summed = (DRAW, program.classes) if program.classes else (DRAW,)
    kernel = Kernel([Output(exp(program.log_prior()) * logsum, summed)], sample.panel)
    # All rows share their draws, so that simulation error does not tell alternatives apart.
    keys = np.zeros(sample.panel.n_persons, np.uint64)
    (values,) = kernel.run({"theta": theta}, population_points(program, keys))
    return np.where(evaluate(block.asked, sample.panel, (TASK,)) == 1, values, np.nan)
