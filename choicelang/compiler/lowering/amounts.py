"""A `choice` block whose answer is an amount of each alternative, bought from a budget."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from choicelang.compiler.graph.algebra import at_most, both, equal, less, missing, negation, position, total, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import ONE, TASK, ZERO, Node, array, constant
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.dataset import first_where, settled, value_at
from choicelang.compiler.lowering.demands import column_at
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions
from choicelang.compiler.lowering.ranges import require_positive
from choicelang.compiler.lowering.ranks import Orderings
from choicelang.compiler.lowering.registry import Index
from choicelang.compiler.models.rules.mdcev import log_marginal_utility
from choicelang.compiler.models.situation import Situation
from choicelang.dsl import syntax
from choicelang.dsl.definitions import names_in
from choicelang.dsl.diagnostics import ChoiceError, Span, error
from choicelang.dsl.model import ALT
from choicelang.dsl.quoting import quoted_name

ROUNDING = 1e-13  # of a sum, relative to the budget
WRITTEN_ROUNDING = 1e-4  # by which amounts, as files hold them, may miss a budget that they are meant to use up


class AmountBlock(Block):
    """Its alternatives are goods. One counts as `chosen` if any of it is consumed, and no probabilities sum to 1."""

    def __init__(self, expressions: Expressions, statement: syntax.Choice) -> None:
        _refuse_lines_of_choices(statement)
        super().__init__(expressions, statement)
        alternatives, name = self.alternatives, statement.columns[0]
        if not expressions.data.slots and not any(ALT in one.text for one in names_in(expressions.model, [name])):
            message = f"`{name.text}` has one value in each task, but `mdcev` needs an amount for each alternative"
            raise error("wrong-columns", name.span, message, f"name their columns as in `{name.text}_{ALT}`")
        self.outside_slot = alternatives.outside
        if alternatives.outside is not None and expressions.data.slots:
            self.outside_slot = alternatives.axis.size - 1
        self.is_outside = ZERO if self.outside_slot is None else equal(position(alternatives.axis), self.outside_slot)
        self.is_inside = ONE if alternatives.outside is None else negation(self.is_outside)
        if statement.outside and "budget" not in self.given:
            message = f"`{statement.outside.text}` is what remains of the budget, but there is no `budget`"
            fix = "add it to `mdcev`, as in `budget = income` or `budget = 24`"
            raise error("bad-budget", self._call.span, message, fix)

    def _declare_left_out(self) -> None:
        if "gamma" not in self.given:
            labels = tuple(self.alternatives.labels[at] for at in self.alternatives.inside)
            slot = next(slot for slot in self.rule.slots if slot.name == "gamma")
            self.expressions.registry.left_out(self.name, slot, self._call.span, [Index("alternative", labels)])

    def argument(self, name: str) -> syntax.Expression | None:
        """An argument of the rule as it is written, or the parameter that stands for a `gamma` that is left out."""
        left_out = syntax.Name(self._call.span, f"{self.name}.gamma") if name == "gamma" else None
        return self.given.get(name, left_out)

    def _situation(self, context: Context) -> Situation:
        expressions, available = self.expressions, self._available(context)
        offered = both(self.asked, available)
        utility = expressions.require(self.lines("utility", ZERO, context), self.statement.span, offered)
        everyone = context.over(self.alternatives, self.alternatives.everyone)
        arguments = {
            "gamma": self._by_good("gamma", context, both(offered, self.is_inside), 1),
            "alpha": self._by_good("alpha", everyone, offered, 0),
            "price": self._by_good("price", context, both(offered, self.is_inside), 1),
            "sigma": self._by_task("sigma", context) or ONE,
            "is_outside": self.is_outside,
        }
        return Situation(self.alternatives, utility, available, arguments)

    def _available(self, context: Context) -> Node:
        for line, members in self.members_of("available").items():
            if self.alternatives.outside in members:
                message = "some of the outside good is always consumed, so it is always available"
                raise error("bad-outside", line.span, message, "take its label out of this line")
        return super()._available(context)

    def _by_good(self, name: str, context: Context, needed: Node, default: float) -> Node:
        """An argument for each good. It has its default wherever it is not `needed`."""
        if not (written := self.argument(name)):
            return constant(default)
        expressions = self.expressions
        node = expressions.known(written, "`price`", context) if name == "price" else expressions.node(written, context)
        expressions.require(node, written.span, needed)
        filled = where(settled(expressions.data, needed, ones=True), node, default)
        checked = (
            node if node.known else filled
        )  # A start must be positive in every slot, and a message names a column.
        positive, what = (1 - checked, "1 - `alpha`") if name == "alpha" else (checked, f"`{name}`")
        require_positive(expressions, positive, written.span, needed, what)
        return filled

    def _by_task(self, name: str, context: Context) -> Node | None:
        """A positive argument that all the goods of a task share, if it is given."""
        if not (written := self.given.get(name)):
            return None
        if name == "budget":
            self.expressions.known(written, "`budget`", context)
        node = self._per_task(context, written, f"`{name}`")
        require_positive(self.expressions, node, written.span, self.asked, f"`{name}`")
        return node

    def budget(self, context: Context = PLAIN) -> Node:
        """What each task has to spend: `budget`, or else what was spent before any change to the data."""
        if given := self._by_task("budget", context.over(self.alternatives)):
            return given
        if not self.is_answered:
            message = f"without `budget`, a task has what it spent, but {self.expressions.data.name} holds no amounts"
            raise error("bad-budget", self._call.span, message, "give the amounts, or add `budget = ...` to `mdcev`")
        return self._spent(self.amounts)

    @cached_property
    def is_answered(self) -> bool:
        """Whether the data hold amounts. Columns that are blank hold none, nor do zeros that would buy nothing."""
        try:
            written = self._written
        except ChoiceError:  # their columns are absent
            return False
        given = both(self._has_cell, negation(missing(written)))
        if self.outside_slot is None:
            given = both(given, negation(equal(written, 0)))
        return first_where(self.expressions.data, given) is not None

    @property
    def _has_cell(self) -> Node:
        return both(both(self.asked, self.is_inside), self.alternatives.present)

    @cached_property
    def _written(self) -> Node:
        return self.expressions.known(self.statement.columns[0], "an amount", PLAIN.over(self.alternatives))

    @cached_property
    def amounts(self) -> Node:
        """How much of each good was consumed in each task. The outside good has what remains of the budget."""
        data, written, span = self.expressions.data, self._written, self.statement.columns[0].span
        self.expressions.require(written, span, both(self._has_cell, self.situation().available))
        axes = (TASK, self.alternatives.axis)
        given = where(both(self._has_cell, negation(missing(written))), written, 0)
        amounts = array(evaluate(given, data.panel, axes), axes)
        if (at := first_where(data, less(amounts, 0))) is not None:
            place = data.place(at, column_at(written, at))
            message = f"an amount cannot be negative, but this is {value_at(data, amounts, at):g} at {place}"
            fix = "mend it; if it is a code for no answer, drop such tasks with `keep`"
            raise error("negative-amount", span, message, fix)
        self._check_possible(position(self.alternatives.axis), less(0, amounts), is_first=True)
        spent = self._spent(amounts)
        if self.alternatives.outside is None:
            self._check_spending(spent, span)
            return amounts
        return settled(data, where(both(self.asked, self.is_outside), self._rest(spent), amounts))

    def _spent(self, amounts: Node) -> Node:
        costs = self.situation().arguments["price"] * amounts
        return settled(self.expressions.data, total(self.alternatives.axis, costs, less(0, amounts)))

    def _check_spending(self, spent: Node, span: Span) -> None:
        """Without an outside good, each task spends something, and all of any budget that is given."""
        data = self.expressions.data
        if (at := first_where(data, both(self.asked, equal(spent, 0)))) is not None:
            message = f"nothing is consumed in the task at {data.place(at)}, and there is no outside good"
            fix = "add `outside rest` and a `budget`, or else drop such tasks with `keep`"
            if data.slots:
                fix += f", as in `keep sum({quoted_name(self.statement.columns[0].text)}, over = task) > 0`"
            raise error("bad-budget", span, message, fix)
        if "budget" in self.given:
            budget = self.budget()
            self._refuse_spending(less(budget * (1 + WRITTEN_ROUNDING), spent), spent, "more than")
            fix = "if the rest goes to other things, add `outside rest`; otherwise mend the amounts or `budget`"
            self._refuse_spending(less(spent, budget * (1 - WRITTEN_ROUNDING)), spent, "less than", fix)

    def _rest(self, spent: Node) -> Node:
        """What remains for the outside good, which must be something."""
        budget = self.budget()
        self._refuse_spending(less(budget * (1 + ROUNDING), spent), spent, "more than")
        fix = "the outside good needs some of it: drop such tasks with `keep`, or make it an ordinary alternative"
        self._refuse_spending(at_most(budget * (1 - ROUNDING), spent), spent, "all of", fix)
        return budget - spent

    def _refuse_spending(self, wrong: Node, spent: Node, relation: str, fix: str = "") -> None:
        data, wrong = self.expressions.data, both(self.asked, wrong)
        if (at := first_where(data, wrong)) is None:
            return
        found, limit = (value_at(data, amount, at) for amount in (spent, self.budget()))
        message = f"the task at {data.place(at)} spends {found:,.7g}, which is {relation} its budget of {limit:,.7g}"
        if others := int(evaluate(wrong, data.panel, (TASK,)).sum()) - 1:
            message += f"; so do{'es' * (others == 1)} {others:,} other task{'s' * (others > 1)}"
        fix = fix or "check that amounts times prices are in the units of `budget`, or drop such tasks with `keep`"
        raise error("bad-budget", self.given["budget"].span, message, fix)

    @cached_property
    def chosen(self) -> Node:
        """1 for each good that is consumed."""
        return less(0, self.amounts)

    @cached_property
    def _orderings(self) -> Orderings:
        """The good on which most is spent stands in for a pick."""
        costs = where(self.chosen, self.situation().arguments["price"] * self.amounts, 0)
        return Orderings([array(evaluate(costs, self.expressions.data.panel).argmax(axis=1), (TASK,))])

    @cached_property
    def _log_probability(self) -> Node:
        return self.rule.log_probability(self.situation(), [self.amounts])

    def log_chance(self) -> None:
        """Amounts cannot all be equally likely."""

    def log_shares(self) -> Node:
        """The log of the probability that one more unit of money would go to each good, at the amounts consumed."""
        situation = self.situation()
        appeal = log_marginal_utility(situation, self.amounts) / situation.arguments["sigma"]
        return appeal - situation.logsum(appeal, situation.available)

    def relative_situation(self, context: Context = PLAIN) -> Situation:
        """The situation with utilities measured from the outside good's, so that they compare across contexts."""
        situation = self.situation(context)
        if self.outside_slot is None or not any(
            self.alternatives.outside in own for own in self.members_of("utility").values()
        ):
            return situation
        origin = situation.at(situation.utility, constant(self.outside_slot))
        return replace(situation, utility=situation.utility - origin)

    def probabilities(self, situation: Situation, earlier: Sequence[Node] = ()) -> Node:
        raise self.refusal("this needs the probabilities of a single choice")

    def inclusive_value(self, situation: Situation) -> Node:
        raise self.refusal("this needs the log-sum of a single choice")

    def refusal(self, need: str, fix: str = "") -> ChoiceError:
        """The error for something that has no meaning for amounts. `need` says what it would take."""
        fix = fix or "`choice predict` gives the amounts, and with `--scenario` their changes and the surplus"
        return error("not-for-amounts", self._call.span, f"{need}, but `{self.name}` holds amounts", fix)


def _refuse_lines_of_choices(statement: syntax.Choice) -> None:
    """Refuse whatever has a meaning only for a single choice."""

    def refusal(span: Span, what: str, fix: str) -> ChoiceError:
        return error("not-for-amounts", span, f"{what} is for single choices, and `mdcev` explains amounts", fix)

    if statement.tally:
        raise refusal(statement.tally.span, f"`{statement.tally.text}`", "remove this word")
    if statement.total:
        raise refusal(statement.total.span, "`total`", "give it to `mdcev` as `budget`")
    for line in statement.body:
        match line:
            case syntax.NestLine():
                raise refusal(line.span, "`nest`", "give its members an error component: a random variable")
            case syntax.SampleLine():
                raise refusal(line.span, "`sample`", "remove this line, and estimate on all the goods")
            case syntax.Screen() | syntax.Line(keyword="consider"):
                raise refusal(line.span, "screening", "use `available` for goods that cannot be had")
            case syntax.Line(keyword="scale"):
                raise refusal(line.span, "`scale`", "give `mdcev` a `sigma`, which is the scale of its errors")
