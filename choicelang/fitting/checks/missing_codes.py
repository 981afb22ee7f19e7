"""Values such as -99 that the model reads as numbers, but that look like codes for a missing value."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.algebra import both, equal, truth, where
from choicelang.compiler.graph.bounds import bounds
from choicelang.compiler.graph.distinct import true_in_task
from choicelang.compiler.graph.lookups import is_table_row
from choicelang.compiler.graph.node import ZERO, Node, add, make, nodes
from choicelang.compiler.lowering.program import Program
from choicelang.dsl import syntax
from choicelang.dsl.definitions import likelihood_parts, meanings, names_in, reached
from choicelang.dsl.diagnostics import Diagnostic, warning
from choicelang.dsl.quoting import quoted_name
from choicelang.fitting.checks.usage import likelihood_terms
from choicelang.runtime.results.sample import SuspectCode

_NINES = [10.0**digits - less for digits in range(2, 10) for less in (1, 2, 3)]
CODES = frozenset([*_NINES, *(-nines for nines in _NINES), -9, -8, -7, -88, -77, 88, 77, 888, 777, -888, -777])
FEWEST_LEVELS = 4  # of a scale that starts at 1, for -1 beside it to be suspect
MOST_CODES = 3  # in one column, as 97, 98 and 99 are


def suspect_codes(program: Program) -> list[SuspectCode]:
    """Find usual codes that lie far from a column's other values, and that the model neither tests nor guards."""
    written = reached(program.model, likelihood_parts(program.model))
    compared = (op for op in written if isinstance(op, syntax.Operation) and op.operator in ("==", "!=", "in"))
    parts = [node for op in compared for node in syntax.walk(op)]
    tested = {node.value for node in parts if isinstance(node, syntax.Number)}
    tested |= {-value for value in tested if value > 1 or any(node.span.text == "-1" for node in parts)}
    found: dict[tuple[str, float], int] = {}
    for root, mask in likelihood_terms(program):
        for column in (node for node in nodes(root) if node.op == "array" and node.detail.column):
            for code in _outliers(column):
                if code not in tested and (used := _count(program, root, mask, column, code)):
                    found[column.detail.column, code] = used
    return [SuspectCode(column, float(code), used) for (column, code), used in found.items()]


def _outliers(column: Node) -> list[float]:
    """The usual codes at either end of a column that stand apart from its other values."""
    found, values = [], column.detail.numbers
    lowest, highest = bounds(column)
    if not bounds(column).are_known:
        lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    for sign in (sign for sign, end in ((1, highest), (-1, lowest)) if end in CODES):
        signed = float(sign) * values
        codes, top = list[float](), np.fmax.reduce(signed, axis=None)
        while sign * top in CODES and len(codes) < MOST_CODES and (signed < top).any():
            codes.append(float(top))
            top = signed[signed < top].max()
        # The gap below the codes is wider than the range of the rest, or for negative codes crosses zero.
        if codes and (codes[-1] > top + 2 * max(top - np.nanmin(signed), 1) or sign < 0 and top <= 0):
            found += [sign * code for code in codes]
    # -1 is an ordinary level too, but hardly beside a scale that starts at 1.
    if lowest == -1 and not ((values > -1) & (values < 1)).any():
        found += [-1.0] * (len(np.unique(values[values > 0])) >= FEWEST_LEVELS)
    return found


def _count(program: Program, root: Node, mask: Node, column: Node, code: float) -> int:
    """The tasks whose likelihood would change with the code."""
    reaches = {column: equal(column, code)}
    for node in nodes(root):
        if not (inner := [reaches[arg] for arg in node.args if arg in reaches]):
            continue
        if node.op == "stack":
            reaches[node] = make("stack", [reaches.get(arg, ZERO) for arg in node.args], node.detail)
        elif is_table_row(node):
            reaches[node] = equal(node, code)
        elif node.op == "where" and node.args[0].known:
            reaches[node] = where(node.args[0], *(reaches.get(arg, ZERO) for arg in node.args[1:]))
        else:
            reaches[node] = truth(add(*inner))
    hit = both(mask, reaches[root])
    return int(true_in_task(hit, program.data.panel).sum())


def code_warnings(program: Program, suspects: list[SuspectCode]) -> Iterator[Diagnostic]:
    """A warning for each suspect code, where the model first names its column."""
    names = names_in(program.model, likelihood_parts(program.model))
    for suspect in suspects:
        column, value = suspect.column, f"{suspect.value:.0f}"
        span = next((name.span for name in names if meanings(name.text, [column])), None)
        message = f"`{column}` is {value} in {suspect.count:,} of the tasks, which looks like a missing code"
        yield warning("missing-code", span, message, f"if it is one, add `missing {value} in {quoted_name(column)}`")
