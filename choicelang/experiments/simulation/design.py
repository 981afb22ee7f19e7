"""The rows to be answered: from a file, from a model's `levels`, or from both."""

from dataclasses import replace
from numbers import Integral

import numpy as np
import polars as pl

from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.lowering.registry import Registry
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import ALT, CheckedModel
from choicelang.experiments.simulation.parts import in_causal_order, written
from choicelang.frozen import frozen
from choicelang.runtime.data.arrangement import arrange, one_task_each
from choicelang.runtime.data.key_columns import with_key_columns
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.data.saved_fits import columns_behind
from choicelang.runtime.data.tables import Table, Wanted, load_table
from choicelang.runtime.data.tables.cells import typed

PEOPLE, TASKS = 500, 8  # unless the design or the user says otherwise
MOST_ROWS = 20_000_000


@frozen
class Design:
    """`given` rows are used as they are, unless `people` or `tasks` asks for other numbers."""

    given: pl.DataFrame | None = None
    people: int | None = None
    tasks: int | None = None

    def __post_init__(self) -> None:
        for name, count in (("people", self.people), ("tasks", self.tasks)):
            if count is not None and not (isinstance(count, Integral) and 1 <= count <= MOST_ROWS):
                raise error("setting-range", None, f"`{name}` must be a whole number from 1 to {MOST_ROWS:,}")

    def rows(self, model: CheckedModel, random: np.random.Generator) -> pl.DataFrame:
        if "person" not in model.roles and (self.tasks or 1) > 1:
            message = "the model has no `person`, so each person has one task"
            raise error("no-person", None, message, "add a line such as `person id`")
        frame = self._blank(model) if self.given is None else self._dealt(model, self.given, random)
        table = with_key_columns(as_table(frame), model.roles)
        owner = model.roles.get("person") or model.roles.get("task")
        owners = table.labels(owner.text, owner.span).codes if owner else np.arange(frame.height)
        drawn = []
        for name, statement in level_columns(model).items():
            if not table.find(name):
                values = values_of(model, statement)
                picks = random.integers(len(values), size=owners.max() + 1 if statement.each_person else frame.height)
                drawn.append(values.gather(picks[owners] if statement.each_person else picks).alias(name))
        return frame.with_columns(drawn)

    def _blank(self, model: CheckedModel) -> pl.DataFrame:
        people, tasks = self.people or PEOPLE, self.tasks or (TASKS if "person" in model.roles else 1)
        labels = listed_alternatives(model, codes=True) if model.long else [""]
        if not labels:
            message = "a random design in long layout needs to know the alternatives"
            fix = "list them in `alternatives`, with an `alternative` column to hold them, or give a design"
            raise error("no-alternative", model.roles["alternative"].span, message, fix)
        _check_size(people * tasks * len(labels))
        person, task, slot = np.indices((people, tasks, len(labels))).reshape(3, -1)
        frame = _numbered(model, pl.DataFrame(), person, task)
        if model.long:
            frame = frame.with_columns(typed(pl.Series(labels)).gather(slot).alias(model.roles["alternative"].text))
        return frame

    def _dealt(self, model: CheckedModel, given: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
        """The design's people, or else its blocks, are versions of a questionnaire, and are dealt out in turn."""
        table, person = as_table(given), model.roles.get("person")
        anonymous = bool(person and not table.find(person.text))
        if not (self.people or self.tasks or anonymous):
            return given
        roles = {
            role: name for role, name in model.roles.items() if model.long and role != "person" or table.find(name.text)
        }
        blocked = anonymous and bool(table.find("block"))
        if person and blocked:
            roles["person"] = syntax.Name(person.span, "block")
        layout = arrange(table, roles)
        starts = np.array([0, layout.panel.n_tasks]) if anonymous and not blocked else layout.panel.starts
        people = self.people or (PEOPLE if anonymous else len(starts) - 1)
        versions = np.arange(people) % (len(starts) - 1)
        sizes = np.diff(starts)[versions]
        if self.tasks and self.tasks > sizes.min():
            message = f"the design has only {sizes.min():,} tasks for some people, not {self.tasks:,}"
            raise error("too-few-tasks", None, message, "ask for fewer tasks")
        _check_size(int(sizes.sum()) * layout.rows.shape[1])
        owners = np.repeat(np.arange(people), sizes)
        order = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]
        tasks = starts[versions][owners] + order
        if self.tasks:
            kept = np.sort(np.lexsort((random.random(len(owners)), owners))[order < self.tasks])
            tasks, owners, order = tasks[kept], owners[kept], np.arange(len(kept)) % self.tasks
        at, slot = np.nonzero(
            np.ones(layout.rows.shape, bool)[tasks] if layout.present is None else layout.present[tasks]
        )
        return _numbered(model, given[layout.rows[tasks[at], slot]], owners[at], order[at], table)


def read_design(
    model: CheckedModel, data: object = None, people: int | None = None, tasks: int | None = None
) -> Design:
    """Read or draw the design.

    `data` is a path or a data frame. Without it, the design is random if there are `levels`, or else `data`.
    """
    if data is None and (model.levels or not any(isinstance(step, syntax.Data) for step in model.tables)):
        return Design(None, people, tasks)
    # The answers may be absent, so the codes for missing ones are left to the fit.
    answers = {name for part in in_causal_order(model) for name in written(model, part)}
    steps = [
        replace(step, columns=tuple(word for word in step.columns if word.text not in answers))
        if isinstance(step, syntax.Missing)
        else step
        for step in model.tables
    ]
    wanted = columns_behind(model)
    headers = load_table(steps, Wanted(wanted), data).names
    table = load_table(steps, Wanted(wanted | {name for name in headers if headers.count(name) == 1}), data)
    for column in table.columns:
        if Wanted(wanted - answers).matches(column.header):
            column.checked_labels(None)
    return Design(table.frame(), people, tasks)


def as_table(frame: pl.DataFrame) -> Table:
    """A design's rows as a table. The spelling of their labels was checked when they were read."""
    table = load_table([], Wanted(frozenset(frame.columns)), frame)
    return replace(table, name="the design", columns=[replace(column, case_matters=True) for column in table.columns])


def with_lookups(model: CheckedModel, frame: pl.DataFrame) -> Table:
    """A design's rows as a table, with the model's tables of alternatives, which a frame cannot hold."""
    if not model.alternative_joins:
        return as_table(frame)
    steps = [step for step in model.tables if isinstance(step, syntax.Join | syntax.Missing)]
    joined = load_table(steps, Wanted(columns_behind(model) | set(frame.columns)), frame, with_answers=False)
    return replace(as_table(frame), lookups=joined.lookups)


def _numbered(
    model: CheckedModel, frame: pl.DataFrame, person: np.ndarray, task: np.ndarray, table: Table | None = None
) -> pl.DataFrame:
    numbers = {"person": person, "task": task} if "person" in model.roles else {"task": person}
    columns = {model.roles[role].text: values + 1 for role, values in numbers.items() if role in model.roles}
    if isinstance(key := model.roles.get("task"), syntax.JointKey):  # its last column takes the numbers
        *outer, last = (column.text for column in key.columns)
        absent = [name for name in outer if name not in columns and not (table and table.find(name))]
        task_numbers = columns.pop(key.text)
        columns |= dict.fromkeys(absent, np.ones_like(task)) | {last: task_numbers}
    columns = {table and table.find(name) or name: values for name, values in columns.items()}
    if not columns and not frame.width:
        columns = {"row": person + 1}
    return pl.DataFrame(columns | frame.drop(columns, strict=False).to_dict())


def _check_size(rows: int) -> None:
    if rows > MOST_ROWS:
        message = f"the design would have {rows:,} rows, and the limit is {MOST_ROWS:,}"
        raise error("too-many-rows", None, message, "ask for fewer people or tasks")


def listed_alternatives(model: CheckedModel, codes: bool = False) -> list[str]:
    lines = [line for block in model.choices for line in block.body if isinstance(line, syntax.AlternativesLine)]
    words = [item.code if codes and item.code else item.label for line in lines for item in line.items]
    return list(dict.fromkeys(label_text(word.text) for word in words))


def level_columns(model: CheckedModel) -> dict[str, syntax.Levels]:
    """A column's own line replaces one with `{alt}`."""
    pairs = [(word.text, statement) for statement in model.levels for word in statement.columns]
    columns = {name.replace(ALT, label): line for name, line in pairs for label in listed_alternatives(model) or [ALT]}
    return columns | {name: line for name, line in pairs if ALT not in name}


def values_of(model: CheckedModel, statement: syntax.Levels) -> pl.Series:
    rows = Sample(as_table(pl.DataFrame({"row": [1]})), one_task_each(1), {})
    items = Expressions(model, rows, Registry(None)).items(statement.values, Context(as_label=True))
    if not items or any(item.op != "constant" or not np.isfinite(item.detail) for item in items):
        raise error("not-a-number", statement.values.span, "`levels` needs a list of plain numbers or texts")
    listed = statement.values
    while isinstance(listed, syntax.Name):
        listed = model.lets[listed.text].value
    texts = [item.value if isinstance(item, syntax.Text) else None for item in getattr(listed, "items", items)]
    return typed(pl.Series([text or label_text(repr(item.detail)) for text, item in zip(texts, items, strict=True)]))


def level_values(model: CheckedModel, column: str) -> pl.Series | None:
    statement = level_columns(model).get(column)
    return None if statement is None else values_of(model, statement)
