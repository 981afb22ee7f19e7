"""Random and latent variables, as transforms of standard normal draws."""

from collections.abc import Callable
from functools import cache

import numpy as np

from choicelang.compiler.graph.algebra import barrier, dot, element, equal, position
from choicelang.compiler.graph.node import DRAW, PERSON, ZERO, Axis, Node, add, array, in_order, leaf
from choicelang.compiler.lowering.dataset import TaskRule
from choicelang.compiler.lowering.expressions import Context, Expressions, by_alternative
from choicelang.compiler.lowering.random_families import correlated_members, declare_variable
from choicelang.compiler.lowering.registry import Index, Key
from choicelang.compiler.models.arguments import bind
from choicelang.compiler.models.distributions import DISTRIBUTIONS
from choicelang.compiler.models.parameters import Correlation, Parameter
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error
from choicelang.frozen import frozen

MOST_DIMENSIONS = 200


@frozen
class Standard:
    """Independent standard normals along `dimensions`, with log weights along `axis` if they are integrated over."""

    dimensions: Axis
    z: Node
    axis: Axis | None = None
    log_weight: Node = ZERO
    correlated: bool = False  # whether whoever supplies them has already given them the model's correlations


Draws = Callable[[Axis, Axis | None], Standard]  # given the axes of dimensions and classes


def kernel_draws(dimensions: Axis, classes: Axis | None, centred: bool) -> Standard:
    """The draws as a kernel reads them from `Points`."""
    coordinates, owner = Axis("coordinate", dimensions.size + 1), (PERSON, *([classes] if classes else []))
    pool = leaf("input", "pool", (DRAW, coordinates))
    log_weight = element(pool, coordinates, dimensions.size) + leaf("input", "log_scale", owner)
    if not centred:
        return Standard(dimensions, element(pool, coordinates, position(dimensions)), DRAW, log_weight)
    columns = Axis("column", dimensions.size)
    factor = leaf("input", "factor", in_order((*owner, dimensions, columns)))
    offset = dot(columns, factor, element(pool, coordinates, position(columns)))
    z = leaf("input", "centre", (*owner, dimensions)) + offset
    stored = element(z, dimensions, position(columns))  # read from where the variables read it, not computed again
    return Standard(dimensions, z, DRAW, log_weight - 0.5 * dot(columns, stored, stored))


def task_quadrature(rule: TaskRule | None, dimensions: Axis, classes: Axis | None) -> Standard:
    """The draws made in each task, as the points of a rule that all tasks share."""
    assert rule
    axis = Axis("task_draw", len(rule.points))
    return Standard(dimensions, array(rule.points, (axis, dimensions)), axis, array(rule.log_weights, (axis,)))


class Variables:
    """Declares the random variables, and reads them through the draws of a `person` and of a `task`."""

    person: Standard
    task: Standard

    def __init__(self, expressions: Expressions, index_for: Callable[[syntax.Word], Index]) -> None:
        self.expressions, self.model = expressions, expressions.model
        self.counts = {False: 0, True: 0}  # by whether they are drawn in each task
        self.first: dict[str, int] = {}  # the dimension of each variable, such as `b_price` or `b[bolt]`
        self.labels: tuple[str, ...] = ()
        self.correlations: list[Correlation] = []
        for name, variable in self.model.randoms.items():
            members = declare_variable(expressions, name, index_for)
            by_alternative = variable.drawn_each == "alternative"
            if variable.each and by_alternative:
                self.labels = index_for(variable.each).labels
            for member in members:
                self.first[member] = self.counts[variable.drawn_each == "task"]
                self.counts[variable.drawn_each == "task"] += len(self.labels) if by_alternative else 1
            if sum(self.counts.values()) > MOST_DIMENSIONS:
                message = (
                    f"with `{name}` the model has more than {MOST_DIMENSIONS} random dimensions, which is the limit"
                )
                raise error("too-many-dimensions", self.model.declared[name].span, message)
        self._members = correlated_members(expressions)
        registry = expressions.registry
        for group, names in self._members.items():
            registry.correlations.append(registry.declare_correlations(Parameter("corr", group.span), names))

    def close(self, draws: Draws, task_draws: Draws) -> None:
        """Attach the draws and the correlations, once the parameters have their numbers."""
        registry = self.expressions.registry
        self.person = self._standard(draws, each_task=False)
        self.task = self._standard(task_draws, each_task=True)
        self.expressions.variable = self.value
        self.expressions.task_draws = self.task.axis
        self.expressions.task_log_weight = self.task.log_weight
        self._groups: dict[str, tuple[list[str], Axis, Axis, Node]] = {}
        tables = map(registry.factor_places, registry.correlations)
        for (group, names), table in zip(self._members.items(), tables, strict=True):
            dimensions = tuple(self.first[name] for name in names)
            entries = tuple(table[np.tril_indices(len(names), -1)].tolist())
            each = self.model.randoms[group.names[0].text].drawn_each
            copies = {"task": 0, "alternative": len(self.labels)}.get(each, 1)
            self.correlations.append(Correlation(dimensions, entries, tuple(range(copies))))
            rows, columns = Axis("variable", len(names)), Axis("earlier", len(names))
            factor = registry.at(array(table, (rows, columns))) * array(np.tri(len(names)), (rows, columns))
            self._groups |= dict.fromkeys(names, (names, rows, columns, factor))
        self._correlated: dict[tuple[Axis, int], Node] = {}

    def _standard(self, draws: Draws, each_task: bool) -> Standard:
        dimensions = Axis("dimension", self.counts[each_task])
        return draws(dimensions, self.expressions.registry.classes) if dimensions.size else Standard(dimensions, ZERO)

    def arguments(self, name: str, context: Context) -> tuple[Node, Node]:
        """A variable's location and spread."""
        variable, span = self.model.randoms[name], self.model.declared[name].span
        slots = DISTRIBUTIONS[variable.distribution.function.text].slots
        given = bind(variable.distribution, slots)
        location, spread = (
            self.expressions.node(given[slot.name], context)
            if slot.name in given
            else self.expressions.parameter(f"{name}.{slot.name}", span, context)
            for slot in slots
        )
        return location, spread

    def value(self, name: str, context: Context) -> Node:
        """A variable's value at the draws. That of a family is the one for each row's level."""
        expressions = self.expressions
        if not (family := expressions.random_families.get(name)):
            return self._drawn(name, name, context)

        @cache
        def member(key: Key) -> Node:
            if family.is_reference(key):
                return ZERO
            if (terms := family.implied_by(key)) is not None:
                return barrier(add(*(sign * member(other) for other, sign in terms.items())))
            levels = {index.name: index.labels[at] for index, at in zip(family.indexes, key, strict=True)}
            return self._drawn(name, family.entries[key].name, context.at_levels(levels))

        keys, level = family.levels({}, lambda index: expressions.current(index, name, family.pattern.span, context))
        if level.op == "constant":
            return member(keys[0][0])
        terms = {
            member(key) * equal(level, at): family.entries[key].name
            for at, (key,) in enumerate(keys)
            if member(key) is not ZERO
        }
        expressions.level_terms.update(terms)
        return add(*terms)

    def _drawn(self, name: str, member: str, context: Context) -> Node:
        """The value of one variable, which may be a `member` of the family with this name."""
        variable = self.model.randoms[name]
        standard = self.task if variable.drawn_each == "task" else self.person
        if variable.drawn_each != "alternative":
            z = self._normal(standard, member, 0)
        elif alternatives := context.alternatives:
            offsets = {at: self.labels.index(alternatives.labels[at]) for at in context.among}
            z = by_alternative(alternatives, {at: self._normal(standard, member, offsets[at]) for at in offsets})
        else:
            message = f"`{name}` is drawn for each alternative, so it can be used only in a `choice` block"
            raise error("no-alternative", variable.span, message)
        value = DISTRIBUTIONS[variable.distribution.function.text].value(*self.arguments(name, context), z)
        return -value if variable.negated else value

    def is_normal(self, node: Node) -> bool:
        """Whether a node reads one of the standard normal variables, before or after they are correlated."""
        sources = (self.person.z, self.task.z, *self._correlated.values())
        return node.op == "element" and node.args[0] in sources

    def factor_tables(self) -> dict[Node, np.ndarray]:
        """Each vector of correlated normals that has been read, with the places of its factor among the inputs."""
        registry = self.expressions.registry
        axes = dict.fromkeys(rows for _, rows, _, _ in self._groups.values())
        tables = dict(zip(axes, map(registry.factor_places, registry.correlations), strict=True))
        return {normals: tables[rows] for (rows, _), normals in self._correlated.items()}

    def _normal(self, standard: Standard, name: str, offset: int) -> Node:
        if name not in self._groups or standard.correlated:
            return element(standard.z, standard.dimensions, self.first[name] + offset)
        names, rows, columns, factor = self._groups[name]
        if (rows, offset) not in self._correlated:
            dimensions = [self.first[member] + offset for member in names]
            independent = element(standard.z, standard.dimensions, array(dimensions, (columns,)))
            self._correlated[rows, offset] = dot(columns, factor, independent)
        return element(self._correlated[rows, offset], rows, names.index(name))
