"""The levels of an ordered answer, and the thresholds between them."""

import math
from collections import defaultdict
from itertools import count, pairwise, takewhile

import numpy as np

from choicelang.compiler.graph.algebra import both, missing, negation, recode, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import Array, Node, nodes
from choicelang.compiler.lowering.dataset import first_column, first_where, value_at
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions
from choicelang.compiler.models.parameters import Parameter, Role
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error, listed
from choicelang.dsl.labels import TEXT, is_number, label_text, label_value

MOST_LEVELS = 101
FAR_FROM_SCALE = 2  # a level so many times the length of the scale beyond its end is taken for a code
CANCELLED = 1e-12  # the factor of a term that two thresholds share


class Scale:
    """The scale of an ordered answer. `levels` are the answers from lowest to highest, as labels."""

    def __init__(
        self,
        expressions: Expressions,
        statement: syntax.AnswerStatement,
        given: dict[str, syntax.Expression],
        asked: Node,
    ) -> None:
        self.expressions, self.name, self.given, self.asked = expressions, statement.name, given, asked
        self.levels = self._listed(given["levels"]) if "levels" in given else []
        # An answer with both codes and labels is in the order of its codes, unless `levels` lists the labels.
        by_code = expressions.data.codes(self.name.text) and all(map(is_number, self.levels))
        self.context = Context(as_label=not by_code)
        if "levels" not in given:
            self.levels = expressions.data.remember(f"levels of {self.name.text}", self._found)
        if not 2 <= len(set(self.levels)) == len(self.levels) <= MOST_LEVELS:
            message = (
                f"`{self.name.text}` needs 2 to {MOST_LEVELS} distinct levels, not {listed(self.levels) or 'none'}"
            )
            raise error("level-count", self.name.span, message, "for an amount, use a family such as `normal`")
        self.names = [f"{self.name.text}.t{at}" for at in range(1, len(self.levels))]

    def _listed(self, levels: syntax.Expression) -> list[str]:
        while isinstance(levels, syntax.Name) and levels.text in self.expressions.model.lets:
            if (defined := self.expressions.model.lets[levels.text].value) is levels:
                break
            levels = defined
        if not isinstance(levels, syntax.Items):
            raise error("list-needed", levels.span, "`levels` is a list", 'write it as `["low", "high"]` or `1..5`')
        return [
            label_text(i.value if isinstance(i, syntax.Text) else repr(self.expressions.number(i)))
            for i in levels.items
        ]

    def _found(self) -> list[str]:
        """The levels that the data hold, when the model lists none."""
        data, name = self.expressions.data, self.name.text
        if not data.fitting and not data.has(name):  # to be simulated: the thresholds say how many levels there are
            declared = takewhile(lambda at: f"{name}.t{at}" in self.expressions.model.declared, count(1))
            return [str(at) for at in range(1, max(declared, default=0) + 2)]
        values = self._values(self.expressions.known(self.name, "an answer", self.context))
        if (np.abs(values) >= TEXT).any():
            seen = [*data.labels(name, self.name.span)][:8] if data.has(name) else ["low", "high"]
            fix = "list them from lowest to highest: `levels = [" + ", ".join(f'"{label}"' for label in seen) + "]`"
            raise error("levels-needed", self.name.span, f"`{name}` holds text, so its `levels` have no order", fix)
        levels, counts = np.unique(values, return_counts=True)
        levels, counts = levels[: MOST_LEVELS + 1], counts[: MOST_LEVELS + 1]
        labels = [label_text(repr(level)) for level in levels.tolist()]
        if codes := [labels[at] for at in _outlying(levels, counts)]:
            rest = [label for label in labels if label not in codes]
            message = (
                f"`{name}` holds {listed(codes)} apart from its other levels, {rest[0]} to {rest[-1]}, "
                "as a code for no answer would be"
            )
            column = first_column(self.expressions.known(self.name, "an answer", self.context)) or name
            fix = f"add `missing {', '.join(codes)} in {column}`, or if that is an answer, list all the `levels`"
            raise error("code-as-level", self.name.span, message, fix)
        return labels

    def _values(self, answer: Node) -> np.ndarray:
        values = evaluate(where(self.asked, answer, math.nan), self.expressions.data.panel).ravel()
        return values[~np.isnan(values)]

    def positions(self) -> Node:
        """Each answer's position among the levels. Any other answer is refused."""
        data, answer = self.expressions.data, self.expressions.known(self.name, "an answer", self.context)
        found = recode(answer, {label_value(level): at for at, level in enumerate(self.levels)})
        if (at := first_where(data, both(self.asked, both(negation(missing(answer)), missing(found))))) is not None:
            column, value = first_column(answer), value_at(data, answer, at)
            shown = data.cell(at, column) if column and value >= TEXT else f"{value:g}"
            message = f"`{self.name.text}` is `{shown}` at {data.place(at)}, which is none of {listed(self.levels)}"
            raise error("bad-answer", self.name.span, message, "add it to `levels`, or declare it with `missing`")
        return found

    def declare(self, error_sd: float) -> None:
        """Declare the thresholds if they are left out, starting where they reproduce the shares of the answers."""
        counts = np.ones(len(self.levels), int)
        if self.expressions.data.fitting:
            counts = np.bincount(self._values(self.positions()).astype(int), minlength=len(self.levels))
        below = np.cumsum(counts + 0.5)[:-1] / (counts + 0.5).sum()
        self.starts = (np.log(below / (1 - below)) * error_sd * math.sqrt(3) / math.pi).tolist()
        if "thresholds" in self.given:
            return
        if not counts.all():
            message = f"nobody answers `{self.levels[counts.argmin()]}` to `{self.name.text}`, so a threshold is free"
            raise error("empty-level", self.name.span, message, "leave it out of `levels`")
        for name, start in zip(self.names, self.starts, strict=True):
            self.expressions.registry.declare(Parameter(name, self.name.span, default=start, role=Role.THRESHOLD))

    def cuts(self, context: Context) -> tuple[Node, ...]:
        """The thresholds, from lowest to highest."""
        expressions = self.expressions
        if given := self.given.get("thresholds"):
            cuts = expressions.items(given, context)
            if len(cuts) != len(self.names):
                message = f"the levels {listed(self.levels)} need {len(self.names)} thresholds, not {len(cuts)}"
                raise error(
                    "threshold-count",
                    given.span,
                    message,
                    "give `levels`, or declare codes for no answer with `missing`",
                )
            if not all(_stays_above(*pair) for pair in pairwise(cuts)):
                fix = "write them as `increasing(first, log_gap, ...)`"
                raise error(
                    "thresholds-may-cross", given.span, "random draws could put these thresholds out of order", fix
                )
        else:
            cuts = tuple(expressions.parameter(name, self.name.span, context) for name in self.names)
        if not self._are_parameters(cuts):
            expressions.positive += [high - low for low, high in pairwise(cuts)]
        return cuts

    def ordered_parameters(self) -> list[tuple[int, ...]]:
        """If the thresholds are plain parameters, the numbers of each set of them: one set for each class."""
        cuts, panel = self.cuts(PLAIN), self.expressions.data.panel
        if not self._are_parameters(cuts):
            return []
        numbers = (evaluate(cut.args[1], panel).astype(int).ravel().tolist() for cut in cuts)
        return list(dict.fromkeys(zip(*numbers, strict=True)))

    def _are_parameters(self, cuts: tuple[Node, ...]) -> bool:
        vector = self.expressions.registry.vector
        return all(cut.op == "element" and cut.args[0] is vector and cut.axes == cuts[0].axes for cut in cuts)


def _outlying(levels: Array, counts: np.ndarray) -> list[int]:
    """The positions of the sorted levels that stand apart from a run which holds most of the levels and answers."""
    count = len(levels)
    for size in range(max(2, math.ceil(count / 2)), count):
        for first in range(count - size + 1):
            last = first + size - 1
            if 2 * counts[first : last + 1].sum() <= counts.sum():
                continue
            outside = [*range(first), *range(last + 1, count)]
            gap = np.abs(levels[outside, None] - levels[[first, last]]).min()
            reach = levels[last] - levels[first]
            # Surveys code no answer as a negative number or as 9, after a hole in a scale that counts up in ones.
            below = first == 0 or levels[first - 1] < 0 <= levels[first]
            usual = below and (last == count - 1 or levels[-1] == 9)
            if gap > FAR_FROM_SCALE * reach or usual and gap > 1 and reach == size - 1 and 2 * size > count:
                inner = _outlying(levels[first : last + 1], counts[first : last + 1])
                return sorted([*outside, *(first + at for at in inner)])
    return []


def _stays_above(low: Node, high: Node) -> bool:
    """Whether the draws in `high` are those in `low`, plus only exponentials."""
    gap: dict[Node, float] = defaultdict(float)

    def collect(term: Node, factor: float) -> None:
        if term.op == "add":
            for part in term.args:
                collect(part, factor)
        elif term.op == "multiply" and term.args[0].op == "constant":
            collect(term.args[1], factor * term.args[0].detail)
        elif any(map(_is_draw, nodes(term))):
            gap[term] += factor

    collect(high, 1)
    collect(low, -1)
    return all(abs(factor) < CANCELLED or factor > 0 and term.op == "exp" for term, factor in gap.items())


def _is_draw(node: Node) -> bool:
    return node.op == "element" and node.detail.name == "dimension"
