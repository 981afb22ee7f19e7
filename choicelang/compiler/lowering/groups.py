"""`nest ... per` and `ogev(by = ...)`: sorting a task's alternatives into groups by the value of an expression."""

from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.algebra import both, recode, where
from choicelang.compiler.graph.distinct import values_taken
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.lookups import by_people
from choicelang.compiler.graph.node import CLASS_RANK, ONE, TASK, Node, array
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.models.situation import Groups, Nest
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error

MOST_GROUPS = 1_000


def unordered_groups(expressions: Expressions, written: syntax.Expression, offered: Node, context: Context) -> Groups:
    """The groups of a `nest ... per`. Only which alternatives share a value matters, so new data may have any."""
    values, offered = _values(expressions, written, "`per`", offered, replace(context, as_label=True))
    assert context.alternatives
    axes, panel = (TASK, context.alternatives.axis), expressions.data.panel
    levels = _levels(expressions, values, offered)
    if len(levels) <= axes[1].size or axes[1].large:
        return _ranked(written, values, levels)
    # Few of the values occur in any one task, so each task numbers its own.
    cells = evaluate(where(offered, values, np.nan), panel, axes)
    order = np.argsort(cells, axis=1)
    ordered = np.take_along_axis(cells, order, axis=1)
    ranks = np.empty(cells.shape)
    np.put_along_axis(ranks, order, (np.diff(ordered, prepend=ordered[:, :1]) > 0).cumsum(axis=1), axis=1)
    return Groups(array(ranks, axes), int(ranks.max()) + 1)


def ordered_groups(expressions: Expressions, written: syntax.Expression, offered: Node, context: Context) -> Groups:
    """Groups in the order of their values in the whole sample. The fit keeps those, and new data may have no other."""
    values, offered = _values(expressions, written, "`by`", offered, context)
    levels = expressions.data.remember(f"groups by {written.span.text}", lambda: _levels(expressions, values, offered))
    groups = _ranked(written, values, levels)
    expressions.require(groups.rank, written.span, offered)
    return groups


def with_fixed_members(expressions: Expressions, root: Nest, context: Context) -> Nest:
    """A tree of groups as ordinary nests, which take less work, if each alternative is always in the same group."""
    nest, alternatives = root.grouped, context.alternatives
    if not (nest and nest.groups and alternatives and alternatives.positional) or by_people(nest.groups.rank):
        return root
    groups = nest.groups
    ranks = evaluate(where(alternatives.among(alternatives.inside), groups.rank, np.nan), expressions.data.panel)
    nests = []
    for last in range(groups.count + groups.width):
        if members := tuple(np.flatnonzero((last - groups.width <= ranks) & (ranks <= last)).tolist()):
            nests.append(replace(nest, members=members, shares=(groups.share,) * len(members), groups=None))
    top: tuple[Nest | int, ...] = (*nests, *np.flatnonzero(np.isnan(ranks)).tolist())
    return Nest("", top, (ONE,) * len(top))


def _values(
    expressions: Expressions, written: syntax.Expression, what: str, offered: Node, context: Context
) -> tuple[Node, Node]:
    """The expression for each alternative, and the mask of those that need it."""
    alternatives = context.alternatives
    assert alternatives
    values = expressions.known(written, what, context)
    if any(axis.rank == CLASS_RANK for axis in values.axes):
        raise error("not-data", written.span, f"{what} cannot differ between classes")
    if alternatives.axis not in values.axes and expressions.data.fitting:
        message = f"`{written.span.text}` is the same for all of a task's alternatives, so it does not group them"
        raise error("bad-groups", written.span, message, "use a column that describes the alternatives")
    offered = both(offered, alternatives.among(alternatives.inside))
    return expressions.require(values, written.span, offered), offered


def _levels(expressions: Expressions, values: Node, offered: Node) -> list[float]:
    return values_taken(where(offered, values, np.nan), expressions.data.panel).tolist()


def _ranked(written: syntax.Expression, values: Node, levels: list[float]) -> Groups:
    if len(levels) > MOST_GROUPS:
        message = f"`{written.span.text}` has {len(levels):,} values, and the limit is {MOST_GROUPS:,} groups"
        raise error("too-many-nests", written.span, message, "put its values into fewer bands")
    return Groups(recode(values, {level: at for at, level in enumerate(levels or [0.0])}), max(len(levels), 1))
