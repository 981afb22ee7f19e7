"""A list of products, in place of a survey's answers and the design that is joined to them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count, islice

import numpy as np

from choicelang.dsl import syntax
from choicelang.dsl.definitions import answer_columns, overlap
from choicelang.dsl.diagnostics import error, listed
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import ALT, CheckedModel
from choicelang.runtime.data.saved_fits import columns_behind
from choicelang.runtime.data.tables import Table, Wanted, load_table
from choicelang.runtime.data.tables.join import with_lookup
from choicelang.runtime.data.tables.rejoining import added_by, headers_of, joined_files, rejoined

ROW_LABEL = "number of the product"  # the name of a column that is made here


def as_market(model: CheckedModel, data: object) -> Table | None:
    """The table for data that hold attributes, but no people, answers or keys of a design. None if they are not such.

    Nothing is stacked, and only those files are joined whose keys are there. Rows that stand for a table of
    alternatives become the alternatives of one task.
    """
    wanted = Wanted(columns_behind(model))
    rows = load_table([step for step in model.tables if isinstance(step, syntax.Data)], wanted, data)
    of_people = answer_columns(model) | {role.text for kind, role in model.roles.items() if kind == "person"}
    if overlap(of_people, rows.names):
        return None
    files, has = joined_files(model.tables, wanted), headers_of(rows)
    designs = [step for step in model.alternative_joins if added_by(step, files[step]) & has]
    if not designs and not any(added_by(step, file) & has for step, file in files.items()):
        return None
    usable: list[syntax.Join] = []
    for _ in files:  # A join may take its key from another.
        usable = [step for step in files if step not in designs and _other_keys(step.keys) <= has]
        has = has.union(*(added_by(step, files[step]) for step in usable))
    if designs and not model.long:
        pairs = [pair for pair in zip(designs[0].keys, designs[0].its_keys, strict=True) if pair[0].text != ALT]
        if _other_keys([key for pair in pairs for key in pair]) & headers_of(rows):
            return None  # They may tell several markets apart.
        by_alternative = set().union(*(added_by(step, files[step]) for step in designs))
        rows = _one_task(model, rows, designs[0], by_alternative)
    return rejoined(rows, model.tables, {step: files[step] for step in usable}, ())


def _other_keys(keys: Sequence[syntax.Word]) -> set[str]:
    return {key.text.casefold() for key in keys if key.text != ALT}


def _one_task(model: CheckedModel, rows: Table, design: syntax.Join, by_alternative: Collection[str]) -> Table:
    """One row with what all the products share, and the products as its table of alternatives."""
    at = [key.text for key in design.keys].index(ALT)
    key = design.its_keys[at]
    outside = {label_text(block.outside.text) for block in model.choices if block.outside}
    if not rows.find(key.text):
        key = replace(key, text=ROW_LABEL)
        numbers = (number for number in count(1) if str(number) not in outside)
        rows = rows.with_columns({ROW_LABEL: np.array(list(islice(numbers, rows.height)))})
    _check_labels(model, rows, rows.labels(key.text).texts, outside)
    own = {*by_alternative, key.text.casefold()}
    shared = [one for one in rows.columns if one.header.casefold() not in own and one.cells.n_unique() == 1]
    products = replace(rows, columns=[one for one in rows.columns if one not in shared])
    notes = [f"The rows of {rows.name} are the products of one market."]
    task = replace(rows, columns=shared, notes=notes).take(np.zeros(1, np.int64))
    return with_lookup(task, products, replace(design, keys=(design.keys[at],), its_keys=(key,)))


def _check_labels(model: CheckedModel, rows: Table, labels: Sequence[str], outside: set[str]) -> None:
    """A product that is none of the alternatives would be left out unseen."""
    for block in model.choices:
        items = [item for line in block.body if isinstance(line, syntax.AlternativesLine) for item in line.items]
        known = {label_text(word.text) for item in items for word in (item.label, item.code) if word}
        if strange := [label for label in labels if label in outside or items and label not in known]:
            kind = "the outside alternative's label" if strange[0] in outside else "none of the listed alternatives"
            fix = f"use the labels {listed(sorted(known - outside))}" if items else "give it another label"
            raise error("unknown-choice", block.span, f"the product `{strange[0]}` of {rows.name} is {kind}", fix)
