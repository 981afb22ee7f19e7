"""What was picked in each task, read from a block's columns, and the same columns written from picks."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np

from choicelang.compiler.graph.algebra import both, equal, less, missing, negation, position, total, where
from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import TASK, ZERO, Node, array
from choicelang.compiler.lowering.alternatives import decoded
from choicelang.compiler.lowering.dataset import first_column, first_where, settled
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.models.rules import Rule
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import ALT
from choicelang.dsl.quoting import quoted_name


class Picks:
    """Reads and writes a block's columns. Each holds one pick, unless a single column holds a ranking's `ranks`."""

    def __init__(self, expressions: Expressions, block: syntax.Choice, alternatives: Alternatives, rule: Rule) -> None:
        self.expressions, self.block, self.alternatives, self.rule = expressions, block, alternatives, rule
        columns, count = block.columns, len(alternatives.labels)
        least, most, wanted = {
            "choice": (1, 1, "one column"),
            "pair": (2, 2, "two columns: the best, then the worst"),
            "ranking": (1, count, f"at most {count} columns, since there are {count} alternatives"),
        }[rule.answer]
        if not least <= len(columns) <= most:
            fix = "for several picks, add `~ ranked` or `~ best_worst`" if rule.answer == "choice" else ""
            raise error("wrong-columns", columns[-1].span, f"`{rule.name}` explains {wanted}", fix)
        self.ranks = rule.answer == "ranking" and len(columns) == 1 and _by_slot(expressions, columns[0])
        self.steps = alternatives.axis.size if self.ranks else len(columns)

    def read(self, asked: Node, available: Node) -> list[Node]:
        """The slot picked at each step. All but the first are missing where a ranking has ended."""
        expressions, data, columns = self.expressions, self.expressions.data, self.block.columns
        if self.ranks:
            picks = self._from_ranks(columns[0], asked)
        else:
            later = (
                both(asked, less(1, total(self.alternatives.axis, available))) if self.rule.answer == "pair" else ZERO
            )
            needs = [asked] + [later] * (len(columns) - 1)
            picks = [
                _column_pick(expressions, name, self.alternatives, asked, needed)
                for name, needed in zip(columns, needs, strict=True)
            ]
        picks = [settled(data, where(asked, pick, np.nan if step else 0)) for step, pick in enumerate(picks)]
        if not self.ranks:
            self._check_order(list(zip(columns, picks, strict=True)))
        return picks

    def _check_order(self, picks: list[tuple[syntax.Name, Node]]) -> None:
        data = self.expressions.data
        for (before, first), (name, second) in pairwise(picks):
            if (at := first_where(data, both(missing(first), negation(missing(second))))) is not None:
                message = f"`{name.text}` holds a pick at {data.place(at)}, but `{before.text}` is blank there"
                raise error("bad-ranking", name.span, message, "only the last picks of a ranking may be blank")
        for (before, first), (name, second) in combinations(picks, 2):
            if (at := first_where(data, equal(first, second))) is not None:
                message = f"`{before.text}` and `{name.text}` pick the same alternative at {data.place(at)}"
                raise error("bad-ranking", name.span, message, "mend the data, or drop such tasks with `keep`")

    def _from_ranks(self, name: syntax.Name, asked: Node) -> list[Node]:
        alternatives, data = self.alternatives, self.expressions.data
        node = self.expressions.known(name, "a rank", Context().over(alternatives))
        offered = both(asked, alternatives.present)
        ranks = evaluate(where(offered, node, np.nan), data.panel, (TASK, alternatives.axis))
        order = np.argsort(ranks, axis=1)
        ordered = np.take_along_axis(ranks, order, axis=1)
        ranked = ~np.isnan(ordered)
        wrong = (ranked & (ordered != np.arange(1, self.steps + 1))).any(axis=1) | ~ranked[:, 0]
        if (at := first_where(data, both(asked, array(wrong, (TASK,))))) is not None:
            found = ", ".join(f"{rank:g}" for rank in ordered[at[TASK], ranked[at[TASK]]][:20]) or "all blank"
            message = f"the ranks in `{name.text}` must run 1, 2, 3, ..., but at {data.place(at)} they are {found}"
            fix = "leave unranked alternatives blank, or name their code with `missing`; ties are not allowed"
            raise error("bad-ranking", name.span, message, fix)
        slots = np.where(ranked, order, np.nan)
        return [array(slots[:, step], (TASK,)) for step in range(max(1, int(ranked.any(axis=0).sum())))]

    def written(self, picks: Sequence[Integers]) -> dict[str, np.ndarray]:
        """Columns by name, for one slot per task at each step, or a negative number for no pick.

        Labels are text, blank for no pick. Marks and ranks are numbers: [task, slot] in long layout.
        """
        slots = np.arange(self.alternatives.axis.size)
        if self.ranks:
            ranks = np.full((len(picks[0]), len(slots)), np.nan)
            for rank, pick in enumerate(picks, 1):
                ranks[pick[:, None] == slots] = rank
            return self._spread(self.block.columns[0], ranks)
        items = [item for line in self.block.body if isinstance(line, syntax.AlternativesLine) for item in line.items]
        written = [label_text((item.code or item.label).text) for item in items]
        codes = np.array([*written, *self.alternatives.labels[len(written) :], ""], object)
        columns: dict[str, np.ndarray] = {}
        for name, pick in zip(self.block.columns, picks, strict=True):
            if _by_slot(self.expressions, name):
                columns |= self._spread(name, (pick[:, None] == slots).astype(float))
            else:
                columns[name.text] = codes[np.maximum(pick, -1)]
        return columns

    def _spread(self, name: syntax.Name, values: np.ndarray) -> dict[str, np.ndarray]:
        if self.expressions.data.slots:
            return {name.text: values}
        return {name.text.replace(ALT, label): values[:, at] for at, label in enumerate(self.alternatives.labels)}


def _by_slot(expressions: Expressions, name: syntax.Name) -> bool:
    return bool(expressions.data.slots) or ALT in name.text


def _column_pick(
    expressions: Expressions, name: syntax.Name, alternatives: Alternatives, asked: Node, needed: Node
) -> Node:
    """The slot that a column picks in each task. It may be missing only where it is not `needed`."""
    data = expressions.data
    if not _by_slot(expressions, name):
        return decoded(expressions, name, alternatives.labels, alternatives.codes, asked, needed)
    try:
        marks = expressions.known(name, "a choice", Context().over(alternatives))
    except ChoiceError:
        if data.has(name.text) and set(data.labels(name.text, name.span)) <= set(alternatives.labels):
            raise _not_a_mark(name, "it holds their labels") from None
        raise
    column = first_column(marks) if data.slots else None
    marks = settled(data, where(both(both(asked, alternatives.present), negation(missing(marks))), marks, 0))
    if (at := first_where(data, both(negation(equal(marks, 0)), negation(equal(marks, 1))))) is not None:
        raise _not_a_mark(name, f"see {data.place(at, column)}")
    count = settled(data, total(alternatives.axis, marks))
    for wrong, problem in ((less(1, count), "more than one"), (both(needed, equal(count, 0)), "no")):
        if (at := first_where(data, wrong)) is not None:
            message = f"the task at {data.place(at)} has {problem} chosen alternative in `{name.text}`"
            fix = "check that `person` and `task` tell tasks apart, and that no `keep` drops a chosen row"
            raise error("not-one-choice", name.span, message, fix)
    return settled(data, where(count, total(alternatives.axis, marks * position(alternatives.axis)), np.nan))


def _not_a_mark(name: syntax.Name, evidence: str) -> ChoiceError:
    message = f"`{name.text}` must mark the chosen alternative with 1 or yes: {evidence}"
    definition = f"let chosen = {quoted_name(name.text)} == {{alt}}"
    return error(
        "bad-choice-mark", name.span, message, f"if it holds the chosen label, write `{definition}` and `choice chosen`"
    )
