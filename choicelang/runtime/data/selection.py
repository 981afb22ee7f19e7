"""From a model's data statements to its sample."""

from dataclasses import dataclass
from typing import Any

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.registry import Registry
from choicelang.dsl.diagnostics import error
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.data.arrangement import arrange, one_task_each
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.data.tables import Table, Wanted, load_table


@dataclass(frozen=True)
class Dropped:
    """What one `keep` did."""

    condition: str
    line: int
    rows_before: int
    rows_after: int


def read_table(model: CheckedModel, data: object = None, with_answers: bool = True) -> Table:
    """`data` is a path or a data frame that replaces the model's own."""
    return load_table(model.tables, Wanted(model.mentioned()), model.source.data_folder, data, with_answers)


def select(model: CheckedModel, table: Table, coding: dict[str, Any] | None = None) -> tuple[Sample, list[Dropped]]:
    dropped = []
    for keep in model.keeps:
        rows = Sample(table, one_task_each(table.height), {})
        expressions = Expressions(model, rows, Registry(None))
        condition = expressions.require(expressions.known(keep.value, "`keep`"), keep.span)
        table = table.filter(evaluate(condition, rows.panel, (PERSON,)) != 0)
        dropped.append(Dropped(keep.value.span.text, keep.span.line, rows.table.height, table.height))
        if not table.height:
            raise error("no-rows", keep.span, f"this keeps none of the {rows.table.height:,} rows of {table.name}")
    return Sample(table, arrange(table, model.roles), model.roles, coding), dropped
