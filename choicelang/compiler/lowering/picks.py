"""What was picked in each task, read from a block's columns, and the same columns written from picks."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np

from choicelang.compiler.graph.algebra import both, dot, equal, less, missing, negation, position, total, truth, where
from choicelang.compiler.graph.bounds import is_flag
from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import ZERO, Node
from choicelang.compiler.lowering.alternatives import decoded
from choicelang.compiler.lowering.dataset import Dataset, first_column, first_where, settled
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.lowering.ranks import Orderings, read_ranks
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
            "amounts": (1, 1, "one column, or one name with `{alt}`"),
            "pair": (2, 2, "two columns: the best, then the worst"),
            "ranking": (1, count, f"at most {count} columns, since there are {count} alternatives"),
        }[rule.answer]
        if not least <= len(columns) <= most:
            fix = "for several picks, add `~ ranked`, `~ best_worst` or `~ maxdiff`" if rule.answer == "choice" else ""
            raise error("wrong-columns", columns[-1].span, f"`{rule.name}` explains {wanted}", fix)
        self.ranks = rule.answer == "ranking" and len(columns) == 1 and _by_slot(expressions, columns[0])
        self.steps = alternatives.axis.size if self.ranks else len(columns)
        if (tally := block.tally) and rule.answer != "choice":
            message = f"`{tally.text}` add up single choices, so they cannot be combined with `{rule.name}`"
            raise error("bad-tally", tally.span, message, "give each answer a task, with `frequency`")
        if tally and not _by_slot(expressions, columns[0]):
            message = f"in wide layout, `{tally.text}` need a column for each alternative"
            raise error("bad-tally", columns[0].span, message, f"name them as in `{columns[0].text}_{ALT}`")

    def read(self, asked: Node, available: Node) -> Orderings:
        """The slot picked at each step. All but the first are missing where a ranking has ended."""
        expressions, data, columns = self.expressions, self.expressions.data, self.block.columns
        if self.ranks:
            return read_ranks(expressions, columns[0], self.alternatives, asked, available)
        later = both(asked, less(1, total(self.alternatives.axis, available))) if self.rule.answer == "pair" else ZERO
        needs = [asked] + [later] * (len(columns) - 1)
        picks = [
            _column_pick(expressions, name, self.alternatives, asked, needed)
            for name, needed in zip(columns, needs, strict=True)
        ]
        picks = [settled(data, where(asked, pick, np.nan if step else 0)) for step, pick in enumerate(picks)]
        self._check_order(list(zip(columns, picks, strict=True)))
        return Orderings(picks)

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

    def written(self, picks: Sequence[Integers]) -> dict[str, np.ndarray]:
        """Columns by name, for one slot per task at each step, or a negative number for no pick.

        Labels are text, blank for no pick. Marks and ranks are numbers: [task, slot] in long layout.
        """
        slots = np.arange(self.alternatives.axis.size)
        if self.ranks:
            ranks = np.full((len(picks[0]), len(slots)), np.nan)
            for rank, pick in enumerate(picks, 1):
                ranks[pick[:, None] == slots] = rank
            return self.spread(self.block.columns[0], ranks)
        items = [item for line in self.block.body if isinstance(line, syntax.AlternativesLine) for item in line.items]
        written = [label_text((item.code or item.label).text) for item in items]
        codes = np.array([*written, *self.alternatives.labels[len(written) :], ""], object)
        columns: dict[str, np.ndarray] = {}
        for name, pick in zip(self.block.columns, picks, strict=True):
            if _by_slot(self.expressions, name):
                columns |= self.spread(name, (pick[:, None] == slots).astype(float))
            else:
                columns[name.text] = codes[np.maximum(pick, -1)]
        return columns

    def spread(self, name: syntax.Name, values: np.ndarray) -> dict[str, np.ndarray]:
        """Numbers [task, slot] as one column in long layout, or else as one for each alternative."""
        if self.expressions.data.slots:
            return {name.text: values}
        return {name.text.replace(ALT, self.alternatives.labels[at]): values[:, at] for at in self.alternatives.inside}


def _by_slot(expressions: Expressions, name: syntax.Name) -> bool:
    return bool(expressions.data.slots) or ALT in name.text


def _column_pick(
    expressions: Expressions, name: syntax.Name, alternatives: Alternatives, asked: Node, needed: Node
) -> Node:
    """The slot that a column picks in each task. It may be missing only where it is not `needed`."""
    data, outside = expressions.data, alternatives.outside
    needed = needed if outside is None else ZERO
    if not _by_slot(expressions, name):
        pick = decoded(expressions, name, alternatives.labels, alternatives.codes, asked, needed)
        if outside is None:
            return pick
        fix = f"if they are no answer, add `keep not missing({quoted_name(name.text)})`; otherwise fill them in"
        _refuse_two_ways(data, name, both(asked, missing(pick)), both(asked, equal(pick, outside)), fix)
        return where(missing(pick), outside, pick)
    try:
        marks = expressions.known(name, "a choice", Context().over(alternatives))
    except ChoiceError:
        if data.has(name.text) and set(data.labels(name.text, name.span)) <= set(alternatives.labels):
            raise _not_a_mark(name, "it holds their labels") from None
        raise
    column = first_column(marks) if data.slots else None
    marked = both(both(asked, alternatives.present), alternatives.among(alternatives.inside))
    if outside is not None:
        blank = equal(total(alternatives.axis, both(marked, negation(missing(marks)))), 0)
        zeros = both(negation(blank), equal(total(alternatives.axis, both(marked, equal(marks, 1))), 0))
        drop = f"`keep count({quoted_name(name.text)}, over = task) > 0`" if data.slots else "a `keep` that drops them"
        fix = f"if they are no answer, add {drop}; otherwise fill them with 0"
        _refuse_two_ways(data, name, both(asked, blank), both(asked, zeros), fix)
    marks = settled(data, where(both(marked, negation(missing(marks))), marks, 0))
    if not is_flag(marks) and (at := first_where(data, truth(marks * (marks - 1)))) is not None:
        raise _not_a_mark(name, f"see {data.place(at, column)}")
    count = settled(data, total(alternatives.axis, marks))
    for wrong, problem in ((less(1, count), "more than one"), (both(needed, equal(count, 0)), "no")):
        if (at := first_where(data, wrong)) is not None:
            message = f"the task at {data.place(at)} has {problem} chosen alternative in `{name.text}`"
            fix = "check that `person` and `task` tell tasks apart, and that no `keep` drops a chosen row"
            if problem == "no":
                drop = f"`keep sum({quoted_name(name.text)}, over = task) > 0`"
                fix += f"; if no mark means no answer, add {drop}; if it means that none was chosen, add `outside none`"
            raise error("not-one-choice", name.span, message, fix)
    unmarked = np.nan if outside is None else alternatives.axis.size - 1 if data.slots else outside
    return settled(data, where(count, dot(alternatives.axis, marks, position(alternatives.axis)), unmarked))


def _refuse_two_ways(data: Dataset, name: syntax.Name, blank: Node, written: Node, fix: str) -> None:
    """Where some tasks spell out a choice of the outside alternative, a blank is as likely to be no answer."""
    if (at := first_where(data, blank)) is not None and (other := first_where(data, written)) is not None:
        message = f"`{name.text}` is blank at {data.place(at)}, but says at {data.place(other)} that none was chosen"
        raise error("bad-outside", name.span, f"{message}, so its blanks may mean something else", fix)


def _not_a_mark(name: syntax.Name, evidence: str) -> ChoiceError:
    message = f"`{name.text}` must mark the chosen alternative with 1 or yes: {evidence}"
    definition = f"let chosen = {quoted_name(name.text)} == {{alt}}"
    return error(
        "bad-choice-mark", name.span, message, f"if it holds the chosen label, write `{definition}` and `choice chosen`"
    )
