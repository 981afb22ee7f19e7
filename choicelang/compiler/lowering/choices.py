"""A `choice` block: its utilities and availability, and the probability of what was chosen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce

from choicelang.compiler.algebra import both, equal, exp, log, missing, negation, position, total, truth, where
from choicelang.compiler.arguments import bind, find
from choicelang.compiler.graph import ONE, ZERO, Node, add
from choicelang.compiler.lowering.alternatives import find_alternatives, label_position, read_pick, task_mask
from choicelang.compiler.lowering.dataset import first_where, settled, value_at
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions
from choicelang.compiler.lowering.registry import Index
from choicelang.compiler.parameters import Role
from choicelang.compiler.rules import all_rules
from choicelang.compiler.situation import Situation
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error


class Block:
    """Making one declares what it estimates. Its graph can be built once the registry is closed."""

    def __init__(self, expressions: Expressions, statement: syntax.Choice) -> None:
        self.expressions, self.statement = expressions, statement
        self.name = statement.columns[0].text.replace("{alt}", "").strip("._")
        call = statement.rule or syntax.Call(statement.span, syntax.Word(statement.span, "logit"))
        self.rule = find(call.function, all_rules(), "choice rule")
        self.given = bind(call, self.rule.slots)
        self.asked = task_mask(expressions, statement.when, PLAIN)
        self.alternatives = find_alternatives(expressions, statement, self.asked)
        self._situations: dict[Context, Situation] = {}
        for line in statement.body:
            if (
                isinstance(line, syntax.Nest | syntax.Screen)
                or isinstance(line, syntax.Line)
                and line.keyword == "consider"
            ):
                raise error("not-supported", line.span, "this is not supported yet")
        labels = self.alternatives.labels
        for slot in self.rule.slots:
            if slot.name not in self.given and slot.default is None:
                indexes = [Index("alternative", labels, labels[0])] * slot.per_alternative
                expressions.registry.left_out(self.name, slot, call.span, indexes)

    def situation(self, context: Context = PLAIN) -> Situation:
        if context not in self._situations:
            self._situations[context] = self._situation(context)
        return self._situations[context]

    def _situation(self, context: Context) -> Situation:
        expressions, alternatives, span = self.expressions, self.alternatives, self.statement.span
        context = context.over(alternatives)
        available = self.lines("available", ONE, context)
        if not available.known:
            line = next(line for line in self._lines("available"))
            fix = "use `consider` for a probability of being considered"
            raise error("not-data", line.span, "`available` can depend on data, but not on anything estimated", fix)
        offered = both(self.asked, alternatives.present)
        available = both(alternatives.present, truth(expressions.require(available, span, offered)))
        available = settled(expressions.data, where(self.asked, available, 1), ones=True)
        scale = self.lines("scale", ONE, context)
        arguments = {}
        for slot in self.rule.slots:
            if slot.name in self.given:
                arguments[slot.name] = expressions.node(self.given[slot.name], context)
            elif slot.default is None:
                arguments[slot.name] = expressions.parameter(f"{self.name}.{slot.name}", span, context)
            else:
                arguments[slot.name] = ZERO + slot.default
        expressions.positive += [scale, *(arguments[s.name] for s in self.rule.slots if s.role is Role.SCALE)]
        utility = scale * self.lines("utility", ZERO, context)
        for node in (utility, *arguments.values()):
            expressions.require(node, span, both(self.asked, available))
        return Situation(alternatives, utility, available, arguments)

    def _lines(self, keyword: str) -> list[syntax.Line]:
        return [line for line in self.statement.body if isinstance(line, syntax.Line) and line.keyword == keyword]

    def lines(self, keyword: str, default: Node, context: Context) -> Node:
        """What the lines with one keyword give for each alternative. A line with labels replaces the one without."""
        alternatives, lines = self.alternatives, self._lines(keyword)
        members = {line: tuple(label_position(alternatives, word) for word in line.labels) for line in lines}
        setters: dict[int | None, syntax.Line] = {}
        for line in (line for line in lines if not line.adds):
            for member in members[line] or (None,):
                if setters.setdefault(member, line) is not line:
                    whose = "" if member is None else f" for `{alternatives.labels[member]}`"
                    message = f"`{keyword}` is set twice{whose}; the first is on line {setters[member].span.line}"
                    raise error("set-twice", line.span, message, "use `+=` to add a term to a utility")
        rest = tuple(at for at in alternatives.everyone if at not in setters)
        terms = [] if None in setters or not rest or default is ZERO else [default * alternatives.among(rest)]
        for line in lines:
            among = members[line] or (alternatives.everyone if line.adds else rest)
            if among:
                value = self.expressions.node(line.value, replace(context, among=among))
                terms.append(where(alternatives.among(among), value, 0))
        return add(*terms)

    @cached_property
    def picks(self) -> list[Node]:
        """The slots that were chosen, in order."""
        situation = self.situation()
        data, name, *others = self.expressions.data, *self.statement.columns
        if others:
            raise error("wrong-columns", others[0].span, f"`{self.rule.name}` explains one column")
        pick = settled(data, where(self.asked, read_pick(self.expressions, name, self.alternatives, self.asked), 0))
        if (at := first_where(data, both(self.asked, equal(situation.at(situation.available, pick), 0)))) is not None:
            at[self.alternatives.axis] = int(value_at(data, pick, at))
            label = self.alternatives.labels[int(value_at(data, self.alternatives.index, at))]
            lines = self._lines("available")
            line = next((line for line in lines if label in [word.text for word in line.labels]), lines[0])
            message = f"`{label}` is chosen at {data.place(at)}, but is not available there"
            raise error("chosen-unavailable", line.span, message, "mend `available`, or drop such tasks with `keep`")
        return [pick]

    def probabilities(self, situation: Situation, earlier: Sequence[Node] = ()) -> Node:
        """The probability of picking the `earlier` slots and then each slot in turn, along the `target` axis."""
        slot = position(self.alternatives.target)
        possible = reduce(
            both, [negation(equal(slot, pick)) for pick in earlier], situation.at(situation.available, slot)
        )
        return where(both(self.asked, possible), exp(self.rule.log_probability(situation, [*earlier, slot])), 0)

    def log_chance(self) -> Node:
        """The log-probability of what was chosen in a task, if all available alternatives were equally likely."""
        offered = total(self.alternatives.axis, self.situation().available)
        return add(*(where(missing(pick), 0, -log(offered - step)) for step, pick in enumerate(self.picks)))

    def log_probability(self) -> Node:
        return self.rule.log_probability(self.situation(), self.picks)
