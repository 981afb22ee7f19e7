"""A model as equations. They come from its text alone, so no data are needed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from choicelang.analysis.explanation.lines import is_line_for, screens_for, terms_for
from choicelang.analysis.explanation.names import ANY, Names
from choicelang.analysis.explanation.trees import ShownEquation, call, formulas, name, number, operation
from choicelang.compiler.graph.algebra import exp
from choicelang.compiler.models.arguments import Slot, bind, find
from choicelang.compiler.models.distributions import DISTRIBUTIONS
from choicelang.compiler.models.families import Family, all_families
from choicelang.compiler.models.rules import Rule, all_rules
from choicelang.dsl import syntax
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import ALT, CheckedModel
from choicelang.dsl.syntax import Expression
from choicelang.frozen import frozen

MOST_WRITTEN_OUT = 8  # more alternatives with the same lines share one equation
MOST_JOINED = 60  # alternatives of a joined table that are named


@frozen
class ChoiceEquations:
    statement: syntax.Choice
    name: str
    rule: Rule
    labels: Sequence[str]  # empty if only the data know them
    utilities: list[ShownEquation]
    available: list[ShownEquation]
    considered: list[ShownEquation]
    arguments: list[ShownEquation]
    nests: dict[str, list[tuple[str, Expression | None]]]  # each one's members, with their shares
    nest_terms: list[ShownEquation]

    @property
    def has_budget(self) -> bool:
        return bool(self.statement.rule and "budget" in bind(self.statement.rule, self.rule.slots))

    @property
    def nests_per(self) -> Expression | None:
        """The expression for each of whose values there is a nest, if there is one."""
        return next((line.per for line in self.statement.body if isinstance(line, syntax.NestLine)), None)

    @property
    def top(self) -> list[tuple[str, Expression | None]]:
        """The members of the root."""
        if self.nests_per:
            outside = [label_text(self.statement.outside.text)] if self.statement.outside else []
            return [(label, None) for label in (*self.nests, *outside)]
        inside = {label for members in self.nests.values() for label, _ in members}
        return [(label, None) for label in (*self.nests, *self.labels) if label not in inside]


@frozen
class AnswerEquations:
    statement: syntax.AnswerStatement
    family: Family
    arguments: list[ShownEquation]
    probability: list[ShownEquation]


def _in_data(block: syntax.Choice, coding: Mapping[str, Any]) -> Sequence[str]:
    """The alternatives of a long layout, or of a join by `{alt}` if they are few enough to be worth naming."""
    joined = coding.get(f"alternatives of {block.columns[0].text}", ())
    return coding.get("alternatives") or (joined if len(joined) <= MOST_JOINED else ())


class Specification:
    """All of a model's equations. A sample's `coding` has the alternatives that only the data name."""

    def __init__(self, model: CheckedModel, coding: Mapping[str, Any]) -> None:
        self.model, self.names = model, Names(model)
        self.choices = [self._choice(statement, _in_data(statement, coding)) for statement in model.choices]
        self.answers = [self._answer(statement) for statement in model.answers]
        self.membership = self._membership()
        self.attendance = [
            ShownEquation(
                name("a", heeded), self.names.written(line.probability or self.names.left_out(heeded, "attendance"))
            )
            for heeded, line in model.attended.items()
        ]
        for defined in model.derived:
            self.names.written(name(defined))
        self.definitions = self._definitions()

    @property
    def equations(self) -> list[ShownEquation]:
        """All that are the model's own."""
        parts = [c.utilities + c.nest_terms + c.arguments + c.considered for c in self.choices]
        parts += [
            *(answer.arguments for answer in self.answers),
            self.membership,
            self.attendance,
            *self.definitions.values(),
        ]
        return [equation for part in parts for equation in part]

    def defining(self, names: Sequence[str]) -> list[ShownEquation]:
        return [equation for defined in names for equation in self.definitions.get(defined, [])]

    def _choice(self, statement: syntax.Choice, alternatives: Sequence[str]) -> ChoiceEquations:
        owner = statement.columns[0].text.replace(ALT, "").strip("._")
        head = statement.rule or call("logit")
        rule = find(head.function, all_rules(), "choice rule")
        listed = [item for line in statement.body if isinstance(line, syntax.AlternativesLine) for item in line.items]
        labels = [label_text(item.label.text) for item in listed] or list(alternatives)
        nests = [line for line in statement.body if isinstance(line, syntax.NestLine)]
        heads = [nest.head.function.text for nest in nests]
        named = [label_text(word.text) for line in statement.body for word in getattr(line, "labels", ())]
        outside = [label_text(statement.outside.text)] if statement.outside else []
        labels = list(dict.fromkeys(labels + outside)) if labels else []
        shown = labels or [*dict.fromkeys(label for label in named + outside if label not in heads), ANY]
        utilities, available, considered = {}, {}, {}
        for label in shown:
            utilities[label] = (*terms_for(statement, "scale", label),), (*terms_for(statement, "utility", label),)
            available[label] = ((*terms_for(statement, "available", label),),)
            considered[label] = tuple(
                (x,) for x in (*terms_for(statement, "consider", label), *screens_for(statement, label))
            )
        terms = []
        for nest, head_name in zip(nests, heads, strict=True):
            own = self._arguments(nest.head, head_name, [Slot("lambda")])["lambda"]
            terms.append(ShownEquation(name("lambda", head_name), self.names.written(own)))
            if lines := [line.value for line in statement.body if is_line_for(line, "utility", head_name)]:  # type: ignore[union-attr]
                terms.append(ShownEquation(name("V", head_name), self.names.written(operation("+", *lines))))
        arguments = self._arguments(head, owner, rule.slots)
        unused = {slot.name for slot in rule.slots if slot.groups or slot.name == "budget"} - bind(
            head, rule.slots
        ).keys()
        return ChoiceEquations(
            statement,
            owner,
            rule,
            labels,
            self._by_alternative("V", utilities, otherwise=0),
            self._by_alternative("available", available),
            self._by_alternative("q", considered),
            [self._argument(slot, value) for slot, value in arguments.items() if slot not in unused],
            {
                head_name: [(label_text(m.label.text), m.share and self.names.written(m.share)) for m in nest.members]
                for nest, head_name in zip(nests, heads, strict=True)
            },
            terms,
        )

    def _argument(self, slot: str, value: Expression) -> ShownEquation:
        return ShownEquation(
            name(slot, *[ANY] * ("alternative" in self.names.traits(value))), self.names.written(value)
        )

    def _by_alternative(
        self, symbol: str, parts: dict[str, tuple], otherwise: float | None = None
    ) -> list[ShownEquation]:
        """Each alternative's parts are the factors of a product, and each factor is the terms of a sum."""
        groups = defaultdict(list)
        for label, factors in parts.items():
            groups[factors].append(label)
        found: dict[str, ShownEquation] = {}
        for factors, labels in groups.items():
            if factors and factors[-1]:
                value = operation("*", *(operation("+", *terms) for terms in factors if terms))
            elif otherwise is None:
                continue
            else:
                value = number(otherwise)
            if len(labels) <= MOST_WRITTEN_OUT and "alternative" in self.names.traits(value):
                found |= {
                    label: ShownEquation(name(symbol, label), self.names.written(value, label)) for label in labels
                }
            else:
                shown = labels if len(labels) <= MOST_WRITTEN_OUT else [*labels[:2], "...", labels[-1]]
                left = name(symbol, *([ANY] if len(groups) == 1 else shown))
                found[labels[0]] = ShownEquation(left, self.names.written(value))
        return [found[label] for label in parts if label in found]

    def _arguments(self, head: syntax.Call, owner: str, slots: Sequence[Slot], *per: str) -> dict[str, Expression]:
        """Those that were given, with the defaults and the parameters that stand for the rest."""
        given = bind(head, slots)
        for slot in (slot for slot in slots if slot.name not in given):
            indexes = [*per, *["alternative"] * slot.per_alternative]
            given[slot.name] = (
                self.names.left_out(owner, slot.name, *indexes) if slot.default is None else number(slot.default)
            )
        return {slot.name: given[slot.name] for slot in slots}

    def _answer(self, statement: syntax.AnswerStatement) -> AnswerEquations:
        family, owner = find(statement.family.function, all_families(), "family of answers"), statement.name.text
        slots = [Slot("levels", default=0) if slot.name == "levels" else slot for slot in family.slots]
        given = self._arguments(statement.family, owner, slots)
        given.pop("levels", None)
        if "thresholds" in given and self.names.per.pop(f"{owner}.thresholds", None) is not None:
            cuts = [self.names.left_out(owner, f"t{at}") for at in (1, 2)]
            given["thresholds"] = syntax.Items(statement.span, (*cuts, name("...")))
        arguments = [
            ShownEquation(name(slot, owner), self.names.written(value))
            for slot, value in given.items()
            if not any(
                slot == own.name and isinstance(value, syntax.Number) and own.default == value.value for own in slots
            )
        ]
        if statement.low and statement.high:
            ends = ("low", statement.low), ("high", statement.high)
            arguments += [ShownEquation(name(end, owner), self.names.written(value)) for end, value in ends]
        self.names.written(statement.name)
        further = family.further_equations(bind(statement.family, family.slots))
        return AnswerEquations(
            statement, family, arguments, formulas([*family.equations(bool(statement.low)), *further])
        )

    def _membership(self) -> list[ShownEquation]:
        if not self.model.classes:
            return []
        if "membership" not in self.model.formulas:
            self.names.per["membership"] = ["class"]
        index = self.model.formulas.get("membership", name("membership"))
        return [ShownEquation(name("M", "class"), self.names.written(index))]

    def _definitions(self) -> dict[str, list[ShownEquation]]:
        found: dict[tuple[str, str], ShownEquation] = {}
        while waiting := [use for use in self.names.used if use not in found]:
            for defined, alternative in waiting:
                left = self.names.written(name(defined), alternative)
                if variable := (self.model.randoms | self.model.thresholds).get(defined):
                    right = self._variable(defined, variable, alternative)
                else:
                    right = self.names.written(self.names.bodies[defined], alternative, inside=defined)
                found[defined, alternative] = ShownEquation(left, right)
        by_name = defaultdict(list)
        for (defined, _), equation in found.items():
            by_name[defined].append(equation)
        return by_name

    def _variable(self, defined: str, variable: syntax.Random, alternative: str) -> Expression:
        distribution = find(variable.distribution.function, DISTRIBUTIONS, "distribution")
        given = self._arguments(
            variable.distribution, defined, distribution.slots, *(one.index.text for one in variable.per)
        )
        location, spread = (self.names.written(value, alternative) for value in given.values())
        levels = [alternative if one.index.text == "alternative" else one.index.text for one in variable.per_level]
        levels = [level.replace(ALT, alternative) if alternative != ANY else level for level in levels]
        draw = name("z", defined, *levels, *[alternative] * (variable.drawn_each == "alternative"))
        terms = [] if _equals(location, 0) else [location]
        value = operation("+", *terms, draw if _equals(spread, 1) else operation("*", spread, draw))
        value = call("exp", value) if distribution.outer is exp else value
        return operation("neg", value) if variable.negated else value


def _equals(expression: Expression, value: float) -> bool:
    return isinstance(expression, syntax.Number) and expression.value == value
