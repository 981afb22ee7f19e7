"""What a choice block takes from tables joined by `{alt}`: an alternative with no row is not on offer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

from choicelang.compiler.graph.algebra import both, where
from choicelang.compiler.graph.node import Node
from choicelang.compiler.lowering.dataset import Dataset, first_where, settled
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl import syntax
from choicelang.dsl.definitions import names_in
from choicelang.dsl.diagnostics import Span, error
from choicelang.dsl.labels import label_order


def joins_of(expressions: Expressions, block: syntax.Choice) -> list[Span]:
    """The joins by `{alt}` that are about a block's alternatives: all but those that only other blocks read."""
    model, data = expressions.model, expressions.data

    def read_by(blocks: Sequence[syntax.Choice]) -> set[Span | None]:
        names = {name.text for name in names_in(model, blocks)}
        names |= {per.index.text for one in model.params if names & {n.text for n in one.names} for per in one.per}
        names |= {per.index.text for name in names & model.randoms.keys() for per in model.randoms[name].per}
        names |= {name.text for name in names_in(model, [model.lets[name] for name in names & model.lets.keys()])}
        return set(map(data.join_of, names))

    if not data.alternative_joins:
        return []
    others = read_by(model.choices) - read_by([block])
    return [join for join in data.alternative_joins if join not in others]


def joined_labels(expressions: Expressions, block: syntax.Choice) -> list[str]:
    """The values of the `{alt}` keys, which are the alternatives of a block that lists none."""
    keys = expressions.data.alternative_joins
    return sorted({label for join in joins_of(expressions, block) for label in keys[join]}, key=label_order)


def rows_found(expressions: Expressions, block: syntax.Choice, among: Alternatives, asked: Node) -> dict[Span, Node]:
    """For each of the block's joins, 1 for the alternatives that have a row in it, and for the outside one."""
    found = {join: expressions.data.has_row(join, among, asked) for join in joins_of(expressions, block)}
    if block.outside and among.outside is not None:
        data, is_outside = expressions.data, both(asked, among.among([among.outside]))
        for has_row in found.values():
            if (at := first_where(data, both(is_outside, has_row))) is not None:
                message = f"a joined table has a row for `{block.outside.text}` in the task at {data.place(at)}"
                fix = (
                    "give it the label that means none; if this is that label, remove the line and write its `utility`"
                )
                raise error("bad-outside", block.outside.span, f"{message}, but an outside alternative has none", fix)
    return {join: where(among.among(among.inside), has_row, 1) for join, has_row in found.items()}


def only_with_rows(data: Dataset, alternatives: Alternatives, found: Mapping[Span, Node]) -> Alternatives:
    """The alternatives, absent from each task for which a joined table lacks their row."""
    if not found:
        return alternatives
    return replace(alternatives, present=settled(data, reduce(both, found.values(), alternatives.present), ones=True))
