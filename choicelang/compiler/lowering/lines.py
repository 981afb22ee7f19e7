"""The `utility`, `available`, `consider` and `scale` lines of a block: which of them applies to whom."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from choicelang.compiler.graph.algebra import where
from choicelang.compiler.graph.node import ZERO, Node, add
from choicelang.compiler.lowering.alternatives import label_position
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error
from choicelang.dsl.labels import label_text


class Lines:
    """The lines with one keyword. One with labels replaces the one without, which skips nests and `outside`."""

    def __init__(self, block: syntax.Choice, keyword: str, alternatives: Alternatives, nests: Sequence[str]) -> None:
        self.alternatives = alternatives
        self.all = [line for line in block.body if isinstance(line, syntax.Line) and line.keyword == keyword]
        self.labels = {line: [label_text(word.text) for word in line.labels] for line in self.all}
        setters: dict[str | None, syntax.Line] = {}
        for line in self.all:
            _check_form(line, nests)
            for label in () if line.adds else self.labels[line] or (None,):
                if setters.setdefault(label, line) is not line:
                    whose = "" if label is None else f" for `{label}`"
                    earlier = setters[label].span.cited_from(line.span)
                    message = f"`{keyword}` is set twice{whose}; the first is on {earlier}"
                    fix = "use `+=` to add a term" if keyword == "utility" else "combine them in one line"
                    raise error("set-twice", line.span, message, fix)
        unnamed = tuple(at for at, label in enumerate(alternatives.labels) if label not in setters)
        rest = tuple(at for at in unnamed if at != alternatives.outside)
        self.unset = tuple(at for at in unnamed if None not in setters or at == alternatives.outside)
        self.members: dict[syntax.Line, tuple[int, ...]] = {}
        for line in self.all:
            words = [word for word in line.labels if label_text(word.text) not in nests]
            named = tuple(label_position(alternatives, word, tuple(nests)) for word in words)
            if members := named if line.labels else alternatives.inside if line.adds else rest:
                self.members[line] = members

    def by_slot(self, expressions: Expressions, default: Node, context: Context) -> Node:
        """The sum of the lines that apply to each alternative, or `default` where none sets it."""
        among = self.alternatives.among
        terms = [default * among(self.unset)] if self.unset and default is not ZERO else []
        for line, members in self.members.items():
            terms.append(where(among(members), expressions.node(line.value, replace(context, among=members)), 0))
        return add(*terms)

    def of_nest(self, nest: str, value: Callable[[syntax.Expression], Node]) -> Node:
        return add(*(value(line.value) for line in self.all if nest in self.labels[line]))

    def about(self, alternative: int) -> syntax.Line:
        """The line to blame for an alternative."""
        return next((line for line, members in self.members.items() if alternative in members), self.all[0])


def _check_form(line: syntax.Line, nests: Sequence[str]) -> None:
    if line.adds and line.keyword != "utility":
        message = f"`+=` adds a term to a utility, but not to `{line.keyword}`"
        raise error("misplaced-addition", line.span, message, "write the whole expression in one line, with `=`")
    if line.keyword == "scale" and line.labels:
        fix = "for an error of its own size in each alternative, use `~ hev`"
        raise error("labelled-scale", line.labels[0].span, "`scale` multiplies every utility, so it has no labels", fix)
    for word in line.labels:
        if line.keyword != "utility" and label_text(word.text) in nests:
            message = f"`{word.text}` is a nest, and `{line.keyword}` applies only to alternatives"
            raise error("unknown-label", word.span, message, "name its members")
