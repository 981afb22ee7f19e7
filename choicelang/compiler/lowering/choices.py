"""A `choice` block: the situation that its lines describe, and the probability of what was chosen in it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce

import numpy as np

from choicelang.compiler.graph.algebra import (
    both,
    element,
    equal,
    exp,
    less,
    log,
    logsumexp,
    missing,
    negation,
    position,
    total,
    truth,
    where,
)
from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import ONE, TASK, ZERO, Node, add, array, constant, nodes, rewrite
from choicelang.compiler.lowering.alternatives import find_alternatives, task_mask
from choicelang.compiler.lowering.consideration import Screening
from choicelang.compiler.lowering.dataset import at_level, first_where, settled, value_at
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions, Positive
from choicelang.compiler.lowering.groups import ordered_groups, with_fixed_members
from choicelang.compiler.lowering.joined import only_with_rows, rows_found
from choicelang.compiler.lowering.lines import Lines
from choicelang.compiler.lowering.membership import log_mean_over_classes
from choicelang.compiler.lowering.nests import Branch, Nests
from choicelang.compiler.lowering.normal_errors import ErrorCovariance, is_simulated, points_in_task
from choicelang.compiler.lowering.picks import Picks
from choicelang.compiler.lowering.ranges import Fraction, require_positive
from choicelang.compiler.lowering.ranks import Orderings
from choicelang.compiler.lowering.registry import Index
from choicelang.compiler.lowering.sampling import sampling_of
from choicelang.compiler.lowering.tallies import read_tally
from choicelang.compiler.models.arguments import Slot, bind, find
from choicelang.compiler.models.parameters import Role
from choicelang.compiler.models.rules import all_rules, logit
from choicelang.compiler.models.situation import Groups, Nest, Situation
from choicelang.dsl import syntax
from choicelang.dsl.definitions import names_in
from choicelang.dsl.diagnostics import Span, error


class Block:
    """A `choice` block on its data. Making one declares what it estimates; its graphs need the closed registry."""

    def __init__(self, expressions: Expressions, statement: syntax.Choice) -> None:
        self.expressions, self.statement = expressions, statement
        self.name = statement.columns[0].text.replace("{alt}", "").strip("._")
        self._call = call = statement.rule or syntax.Call(statement.span, syntax.Word(statement.span, "logit"))
        self.rule = find(call.function, all_rules(), "choice rule")
        self.given = bind(call, self.rule.slots)
        self.asked = task_mask(expressions, statement.when, PLAIN)
        alternatives = find_alternatives(expressions, statement, self.rule, self.asked)
        self._picks = Picks(expressions, statement, alternatives, self.rule)
        self.rows_found = rows_found(expressions, statement, alternatives, self.asked)
        self.alternatives = alternatives = only_with_rows(expressions.data, alternatives, self.rows_found)
        self.steps = self._picks.steps
        self._situations: dict[Context, Situation] = {}
        self._requirements: dict[Context, list[Positive]] = {}
        self._declare_left_out()
        self.covariance = None
        if self.rule.normal_errors:
            self.covariance = ErrorCovariance(expressions, self.name, alternatives, call.span)
        nests = [line for line in statement.body if isinstance(line, syntax.NestLine)]
        if nests and (not self.rule.nesting or self.rule.own_nests):
            message = f"`{self.rule.name}` takes no `nest` lines"
            raise error("rule-without-nests", nests[0].span, message, "use an error component: a random variable")
        self._nests = Nests(expressions, nests, alternatives)
        self._lines = {
            keyword: Lines(statement, keyword, alternatives, () if self._nests.per else tuple(self._nests.lines))
            for keyword in ("utility", "available", "consider", "scale")
        }
        self.screening = Screening(expressions, statement, self._lines["consider"])
        self.sampling = sampling_of(self)
        self.rule = self.screening.applied_to(self.rule, has_nests=bool(nests or self.rule.own_nests))

    def _declare_left_out(self) -> None:
        """Declare the parameters that stand for the rule's arguments which are not given."""
        labels = self.alternatives.labels
        for slot in self.rule.slots:
            if slot.name not in self.given and slot.default is None:
                indexes = [Index("alternative", labels, labels[0])] * slot.per_alternative
                self.expressions.registry.left_out(self.name, slot, self._call.span, indexes)

    @cached_property
    def nests(self) -> Branch:
        """The root of the tree that the `nest` lines describe. Without any, its members are the alternatives."""
        return self._nests.outline(self.name)

    @property
    def evaluated_alternatives(self) -> int:
        """How many alternatives the likelihood looks at in a task."""
        return self.sampling.count + 1 if self.sampling else self.alternatives.axis.size

    @property
    def fractions(self) -> list[Fraction]:
        """The expressions that are shares of nests, or probabilities of being considered."""
        return [*self._nests.fractions, *self.screening.fractions]

    @property
    def estimated_shares(self) -> list[list[str]]:
        """For each member of several nests, the names of the parameters that stand for its shares."""
        return [list(names.values()) for names in self._nests.estimated.values() if names]

    @property
    def estimates_shares(self) -> bool:
        """Whether a share of a nest is left out, and so a parameter, or is written with one."""
        registry = self.expressions.registry
        names = names_in(self.expressions.model, [fraction.written for fraction in self._nests.fractions])
        written = [at for name in names for at in registry.named(name)]
        return bool(self.estimated_shares) or not all(registry.entries()[at].fixed for at in written)

    def lines(self, keyword: str, default: Node, context: Context) -> Node:
        """What the lines with one keyword give for each alternative."""
        return self._lines[keyword].by_slot(self.expressions, default, context)

    def members_of(self, keyword: str) -> Mapping[syntax.Line, tuple[int, ...]]:
        """The alternatives that each line with one keyword applies to."""
        return self._lines[keyword].members

    def situation(self, context: Context = PLAIN) -> Situation:
        """All that the rule is given: utilities, availability, arguments, nests and screens."""
        if context not in self._situations:
            earlier = len(self.expressions.requirements)
            self._situations[context] = self._situation(context.over(self.alternatives))
            self._requirements[context] = self.expressions.requirements[earlier:]
        return self._situations[context]

    @cached_property
    def scored_situation(self) -> Situation:
        """The situation in the likelihood, where a simulated probit's points differ from those of forecasts."""
        situation = self.situation()
        if self.covariance and situation.errors:
            return replace(situation, errors=self.covariance.in_likelihood(situation.errors))
        return situation

    @property
    def is_simulated(self) -> bool:
        """Whether it is a probit with so many alternatives in a task that it takes GHK."""
        return bool(self.covariance and (errors := self.situation().errors) and is_simulated(errors.places.size))

    @property
    def points_in_task(self) -> int:
        """How many points a probit's integral has in the likelihood. It is 0 under other rules."""
        errors = self.scored_situation.errors if self.covariance else None
        return points_in_task(errors) if errors else 0

    def requirements(self, context: Context = PLAIN) -> list[Positive]:
        """What must be positive for the probabilities to exist: the scale, lambdas and the like."""
        self.situation(context)
        return self._requirements[context]

    def _situation(self, context: Context) -> Situation:
        expressions, available = self.expressions, self._available(context)
        offered, scale = both(self.asked, available), ONE
        for line in self._lines["scale"].all:
            scale = self._per_task(context, line.value, "`scale`")
            require_positive(expressions, scale, line.value.span, self.asked, "`scale`")
        utility = expressions.require(scale * self.lines("utility", ZERO, context), self.statement.span, offered)
        arguments = {slot.name: self._argument(slot, offered, context) for slot in self.rule.slots if not slot.groups}
        considered = self.screening.consideration(offered, context)
        root, groups = self._root(scale, available, context), self._groups(offered, context)
        errors = self.covariance.errors(self.asked, available, utility) if self.covariance else None
        situation = Situation(self.alternatives, utility, available, arguments, root, considered, groups, errors)
        root = self.rule.own_nests(situation) if self.rule.own_nests else root
        return replace(situation, root=root and with_fixed_members(expressions, root, context))

    def _groups(self, offered: Node, context: Context) -> Groups | None:
        """The ordered groups that the rule is given, if any."""
        written = next((self.given.get(slot.name) for slot in self.rule.slots if slot.groups), None)
        return ordered_groups(self.expressions, written, offered, context) if written else None

    def _available(self, context: Context) -> Node:
        present, available = self.alternatives.present, self.lines("available", ONE, context)
        if not available.known:
            span, fix = self._lines["available"].all[0].span, "use `consider` for a probability of being considered"
            raise error("not-data", span, "`available` can depend on data, but not on anything estimated", fix)
        self.expressions.require(available, self.statement.span, both(self.asked, present))
        return settled(self.expressions.data, where(self.asked, both(present, truth(available)), 1), ones=True)

    def _per_task(self, context: Context, written: syntax.Expression, what: str) -> Node:
        """A value that all the alternatives of a task share."""
        slots, data = self.alternatives.axis, self.expressions.data
        node = self.expressions.node(written, context)
        if slots in node.axes:
            if not data.slots:
                message = f"{what} must have one value for each task, but this differs between alternatives"
                raise error("varies-within", written.span, message)
            offered = both(self.asked, self.alternatives.present)
            node = rewrite(node, lambda x: x if slots not in x.axes else where(offered, x, np.nan) if x.known else None)
            others = {axis for part in nodes(node) for axis in part.axes} - {slots}
            node = at_level(data, node, TASK, written.span, what, tuple(others))
        return self.expressions.require(node, written.span, self.asked)

    def _argument(self, slot: Slot, offered: Node, context: Context) -> Node:
        if slot.name not in self.given and slot.default is not None:
            return constant(slot.default)
        written = self.given.get(slot.name) or syntax.Name(self._call.span, f"{self.name}.{slot.name}")
        if slot.counts:
            groups = self._groups(offered, context)
            size = groups.count if groups else len(self.alternatives.labels)
            if (count := self.expressions.number(written)) not in range(1, size):
                message = f"`{slot.name}` must be a whole number from 1 to {size - 1}"
                raise error("out-of-range", written.span, message)
            return constant(count)
        if slot.per_alternative:
            node = self.expressions.require(self.expressions.node(written, context), written.span, offered)
        else:
            node = self._per_task(context, written, f"`{slot.name}`")
        if slot.role is Role.SCALE:
            require_positive(self.expressions, node, written.span, offered, f"`{slot.name}`")
        return node

    def _root(self, scale: Node, available: Node, context: Context) -> Nest | None:
        per_task, lines, names = partial(self._per_task, context), self._lines["utility"], self._nests.lines
        sums = {name: lines.of_nest(name, partial(per_task, what=f"the utility of `{name}`")) for name in names}
        utilities = {name: ZERO if utility is ZERO else scale * utility for name, utility in sums.items()}
        return self._nests.root(per_task, utilities, self.asked, available, context) if names else None

    @cached_property
    def _orderings(self) -> Orderings:
        situation = self.situation()
        if self.statement.tally:
            most = evaluate(self.chosen, self.expressions.data.panel).argmax(axis=1)
            return Orderings([array(most, (TASK,))])
        found = self._picks.read(self.asked, situation.available)
        for step, pick in enumerate(found.picks):
            self._check_possible(pick, self.asked, is_first=not step)
        return found

    @cached_property
    def picks(self) -> list[Node]:
        """The slots that were chosen, in order. A ranking that ends early leaves the rest missing.

        Ties are in one of their possible orders. Of `counts` and `shares` this has only the largest: see `chosen`.
        """
        picks, axis, _ = self._orderings
        return [settled(self.expressions.data, element(pick, axis, 0)) if axis else pick for pick in picks]

    @cached_property
    def chosen(self) -> Node:
        """How often each slot was chosen first: 1 or 0, a count or a share. A tie is split evenly."""
        slot = position(self.alternatives.axis)
        if self.statement.tally:
            amounts = read_tally(self.expressions, self.statement, self.situation(), self.asked)
            self._check_possible(slot, less(0, amounts), is_first=True)
            return amounts
        picks, axis, count = self._orderings
        first = both(self.asked, equal(picks[0], slot))
        return total(axis, first, self._orderings.exists) / count if axis else first

    @property
    def orders(self) -> Node:
        """The number of orders of picks that agree with each task's answer. It is 1 without ties."""
        return self._orderings.number

    @cached_property
    def choices_made(self) -> Node:
        """The number of choices in each task: 1 wherever the block is asked, unless it holds `counts`."""
        return total(self.alternatives.axis, self.chosen) if self.statement.has_counts else self.asked

    def _check_possible(self, pick: Node, mask: Node, is_first: bool) -> None:
        """Refuse a `pick`, wherever `mask` holds, that the model gives no chance."""
        refuse = partial(self._refuse_impossible, pick, mask)
        for join, has_row in self.rows_found.items():
            fix = "add its row, or if it is a way to choose nothing, declare it with `outside`"
            refuse(has_row, "", "this table has no row for it", join, fix)
        refuse(self.situation().available, "available", "is not available")
        considers = is_first and self._lines["consider"].all
        if considers and (stated := self.lines("consider", ONE, PLAIN.over(self.alternatives))).known:
            refuse(stated, "consider", "is never considered")

    def _refuse_impossible(
        self, pick: Node, mask: Node, chance: Node, keyword: str, problem: str, span: Span | None = None, fix: str = ""
    ) -> None:
        data, alternatives = self.expressions.data, self.alternatives
        if (at := first_where(data, both(mask, equal(self.situation().at(chance, pick), 0)))) is not None:
            at[alternatives.axis] = int(value_at(data, pick, at))
            index = int(value_at(data, alternatives.index, at))
            message = f"`{alternatives.labels[index]}` is chosen at {data.place(at)}, but {problem} there"
            fix = fix or f"mend `{keyword}`, or drop such tasks with `keep`"
            raise error("chosen-unavailable", span or self._lines[keyword].about(index).span, message, fix)

    def written(self, picks: Sequence[Integers]) -> dict[str, np.ndarray]:
        """The block's columns as they would hold these picks."""
        return self._picks.written(picks)

    def written_tally(self, amounts: np.ndarray) -> dict[str, np.ndarray]:
        """The block's columns as they would hold these amounts [task, slot]."""
        return self._picks.spread(self.statement.columns[0], amounts)

    def probabilities(self, situation: Situation, earlier: Sequence[Node] = ()) -> Node:
        """The probability of picking the `earlier` slots and then each slot in turn, along the `target` axis."""
        slot = position(self.alternatives.target)
        possible = reduce(
            both, [negation(equal(slot, pick)) for pick in earlier], situation.at(situation.available, slot)
        )
        if self._is_plain_logit(situation) and not earlier and not self.alternatives.axis.large:
            return where(both(self.asked, possible), logit.probability(situation, slot), 0)
        return where(both(self.asked, possible), exp(self.rule.log_probability(situation, [*earlier, slot])), 0)

    def _is_plain_logit(self, situation: Situation) -> bool:
        return self.rule.log_probability is logit.log_probability and not situation.root

    def inclusive_value(self, situation: Situation) -> Node:
        """The expected maximum utility in each task, up to a constant."""
        if not self.rule.inclusive_value:
            message = f"{self.rule.description} does not maximise a utility, so surplus has no meaning under it"
            raise error("no-surplus", self._call.span, message, "compare the predicted shares instead")
        return self.rule.inclusive_value(situation)

    def log_chance(self) -> Node | None:
        """The log-probability of what was chosen in a task, if all available alternatives were equally likely."""
        if self.sampling:
            return self.sampling.log_chance()
        offered = total(self.alternatives.axis, self.situation().available)
        if self.statement.tally:
            return -log(offered) * total(self.alternatives.axis, self.chosen)
        steps = (where(missing(pick), 0, -log(offered - step)) for step, pick in enumerate(self.picks))
        return add(log(self.orders), *steps)

    def log_probability(self) -> Node:
        """The log-probability of what was chosen in each task."""
        return self._log_probability

    @cached_property
    def _log_probability(self) -> Node:
        if self.statement.tally:
            return self._log_probability_of_tally()
        if self.sampling:
            return self.sampling.log_probability()
        found = self.rule.log_probability(self.scored_situation, self._orderings.picks)
        return logsumexp(self._orderings.axis, found, self._orderings.exists) if self._orderings.axis else found

    def _log_probability_of_tally(self) -> Node:
        """The sum of amount times log P. Each choice has its own draws `each task`, and in a market its class."""
        situation, alternatives, amounts = self.scored_situation, self.alternatives, self.chosen
        slot, draws = position(alternatives.target), self.expressions.task_draws
        each = self.rule.log_probability(situation, [slot])
        given_tastes, model = each, self.expressions.model
        if model.classes and model.has_markets:
            each = log_mean_over_classes(self.expressions, each)
        if draws and draws in each.axes:
            each = logsumexp(draws, self.expressions.task_log_weight + each)
        if each is given_tastes and self._is_plain_logit(situation):
            # This form works out each utility once.
            logsum = situation.logsum(situation.utility, situation.available)
            utilities = total(alternatives.axis, amounts * situation.utility, less(0, amounts))
            return utilities - total(alternatives.axis, amounts) * logsum
        amount = situation.at(amounts, slot)
        return total(alternatives.target, amount * each, less(0, amount))
