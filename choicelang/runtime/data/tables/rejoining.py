"""A model's joins, made on another model's rows after some of their columns have been replaced."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from choicelang.dsl.syntax import Data, Join, Missing, Stack
from choicelang.runtime.data.tables.assembly import read_joined, reshaped, without_codes
from choicelang.runtime.data.tables.table import Table
from choicelang.runtime.data.tables.wanted import Wanted


def joined_files(statements: Sequence[Data | Join | Stack | Missing], wanted: Wanted) -> dict[Join, Table]:
    """The wanted columns of each joined file."""
    codes = [statement for statement in statements if isinstance(statement, Missing)]
    return {step: read_joined(step, wanted, codes) for step in statements if isinstance(step, Join)}


def rejoined(
    table: Table,
    statements: Sequence[Data | Join | Stack | Missing],
    files: Mapping[Join, Table],
    replaced: Collection[str],
) -> Table:
    """Join what the table lacks. Its own columns stand, unless they follow from a `replaced` key."""
    codes = [statement for statement in statements if isinstance(statement, Missing)]
    adds = {step: added_by(step, file) for step, file in files.items()}
    given = {name.casefold() for name in replaced}
    stale = set(given)
    for _ in files:  # A join may take its key from another.
        stale = stale.union(*(adds[step] for step in files if stale & {key.text.casefold() for key in step.keys}))
    table = _without(without_codes(table, codes), stale - given)
    has = headers_of(table).union(*(headers_of(lookup.table) for lookup in table.lookups))
    lacking = {step: _without(file, adds[step] & has) for step, file in files.items()}
    steps: list[Join | Stack] = [step for step in files if step.by_alternative or adds[step] - has]
    return reshaped(table, steps, lacking, codes, set())


def added_by(step: Join, file: Table) -> set[str]:
    """The columns that a join brings, in folded case."""
    return headers_of(file) - {key.text.casefold() for key in step.its_keys}


def headers_of(table: Table) -> set[str]:
    """Those of the columns that were read, in folded case."""
    return {column.header.casefold() for column in table.columns}


def _without(table: Table, folded: Collection[str]) -> Table:
    return replace(table, columns=[column for column in table.columns if column.header.casefold() not in folded])
