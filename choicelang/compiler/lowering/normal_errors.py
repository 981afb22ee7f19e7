"""The errors of a multinomial probit: the parameters of their covariance, and what its integrals need of the data."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from choicelang.compiler.graph.algebra import barrier, dot, element, total
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import DRAW, PERSON, TASK, Array, Axis, Node, array
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.ranges import at_values
from choicelang.compiler.lowering.registry import Index, entry_name
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.lattice import POINTS
from choicelang.compiler.models.orthants import MOST_EXACT, NODES
from choicelang.compiler.models.parameters import Correlation, Parameter, Role
from choicelang.compiler.models.situation import Alternatives, NormalErrors
from choicelang.dsl.diagnostics import Span, error

MOST_ALTERNATIVES = 30
MOST_OFFERED = 16  # in one task: the kernel grows with the cube of this
INDEPENDENT = 0.5  # the correlation of two differences, if the errors are independent and alike
FORECAST_FINENESS = 4  # of a forecast's simulated points, which are the same in every task
MIXED_FORECAST_FINENESS = 2  # where each of a person's draws needs them
EARLIER_ESTIMATES = "estimates that order a probit's rivals"  # their key in a fit's coding
SD = Slot("sd", Role.SCALE)


class ErrorCovariance:
    """Declares `NAME.sd[LABEL]` and `NAME.corr[A,B]`, for the differences from the first alternative's error."""

    def __init__(self, expressions: Expressions, name: str, alternatives: Alternatives, span: Span) -> None:
        self.expressions, self.alternatives, self.span = expressions, alternatives, span
        registry, labels = expressions.registry, alternatives.labels[1:]
        if len(labels) >= MOST_ALTERNATIVES:
            raise self._too_many(f"{MOST_ALTERNATIVES} alternatives, and this block has {len(labels) + 1:,}")
        self.spreads = [entry_name(f"{name}.sd", [label]) for label in labels]
        registry.left_out(name, SD, span, [Index("alternative", labels, labels[0])])
        self.correlations = registry.declare_correlations(Parameter(f"{name}.corr", span, default=INDEPENDENT), labels)
        registry.error_correlations[f"{name}.corr"] = self.correlations
        for statement in (statement for statement in expressions.model.params if statement.per):
            if any(word.text in (f"{name}.sd", f"{name}.corr") for word in statement.names):
                fix = "remove `per`; a `scale` line in the block can multiply the utilities by class or by group"
                raise error("bad-clause", statement.per[0].span, f"`{name}` has one covariance for everyone", fix)

    @property
    def ties(self) -> list[Correlation]:
        """That of the correlations, if there are any. They belong to no dimensions of a person's draws."""
        entries = tuple(self.expressions.registry.numbers[name] for name in self.correlations)
        return [Correlation(tuple(range(len(self.spreads))), entries, offsets=())] if entries else []

    def errors(self, asked: Node, available: Node, utility: Node) -> NormalErrors:
        """For forecasts, in which tasks that are alike get the same probabilities."""
        data, slots = self.expressions.data, self.alternatives.axis
        is_offered = evaluate(available, data.panel, (TASK, slots)) == 1
        most = int(is_offered.sum(axis=1)[evaluate(asked, data.panel, (TASK,)) == 1].max(initial=2))
        if most > MOST_OFFERED:
            raise self._too_many(f"{MOST_OFFERED} alternatives in one task, and a task here offers {most}")
        keys, fineness = [evaluate(self.alternatives.index, data.panel, (TASK, slots)), ~is_offered], data.fineness
        if is_simulated(most):
            keys.insert(1, -self._typical(utility))
            fineness = MIXED_FORECAST_FINENESS if DRAW in utility.axes else FORECAST_FINENESS
        order, places = np.lexsort(keys), Axis("place", most)
        slot_at, place_of = _by_task(order[:, :most], places), _by_task(order.argsort(axis=1), slots)
        return NormalErrors(*self._matrix, places, slot_at, place_of, fineness)

    def _typical(self, utility: Node) -> Array:
        """The utilities [task, slot] at the centre of the draws, and at a fit's earlier estimates or else the starts.

        GHK is about ten times as accurate if it takes the strongest rivals first. Their order must not follow the
        parameters as they move, or the likelihood would jump.
        """
        data, slots = self.expressions.data, self.alternatives.axis
        earlier = data.recall(EARLIER_ESTIMATES) or {}
        values = [earlier.get(item.name, item.value) for item in self.expressions.registry.entries()]
        known = at_values(self.expressions, utility, values)
        for axis in (axis for axis in known.axes if axis not in (PERSON, TASK, slots)):
            known = total(axis, known)
        return np.nan_to_num(evaluate(known, data.panel, (TASK, slots)))

    def in_likelihood(self, errors: NormalErrors) -> NormalErrors:
        """The same for a likelihood, in which each task has points of its own."""
        if not is_simulated(errors.places.size):
            return errors
        data = self.expressions.data
        shifts = data.task_uniforms(errors.places.size - 2, self.expressions.model.settings.seed)
        return replace(errors, fineness=data.fineness, shifts=[array(column, (TASK,)) for column in shifts.T])

    @cached_property
    def _matrix(self) -> tuple[Node, Axis]:
        """The covariance of each pair of alternatives, along one axis. The first one's row is zero."""
        registry, size = self.expressions.registry, len(self.alternatives.labels)
        spreads = np.array([registry.numbers[name] for name in self.spreads[:1] + self.spreads])
        pairs = Axis("alternative_pair", size * size)
        rows, columns = np.divmod(np.arange(pairs.size), size)
        product = registry.at(array(spreads[rows], (pairs,))) * registry.at(array(spreads[columns], (pairs,)))
        if not self.correlations:
            return barrier(barrier(product) * array(rows * columns, (pairs,))), pairs
        table = np.pad(registry.factor_places(self.correlations), ((1, 0), (0, 0)), mode="edge")
        entries, earlier = Axis("loading", table.size), Axis("earlier", size - 1)
        factor = barrier(
            registry.at(array(table.ravel(), (entries,))) * array(np.tri(size, size - 1, -1).ravel(), (entries,))
        )
        numbers = np.arange(table.size).reshape(table.shape)
        left, right = (element(factor, entries, array(numbers[side], (pairs, earlier))) for side in (rows, columns))
        return barrier(barrier(product) * dot(earlier, left, right)), pairs

    def _too_many(self, limit: str) -> Exception:
        fix = "for so many, use a logit with error components: random variables that some utilities share"
        return error("too-many-alternatives", self.span, f"`probit` takes at most {limit}", fix)


def is_simulated(most_offered: int) -> bool:
    return most_offered - 1 > MOST_EXACT


def points_in_task(errors: NormalErrors) -> int:
    """How many points a task's integral has. Between two alternatives there is none."""
    size = errors.places.size
    return errors.fineness * (POINTS if is_simulated(size) else NODES * (size > 2))


def _by_task(values: np.ndarray, axis: Axis) -> Node:
    return array(values[0], (axis,)) if (values == values[0]).all() else array(values, (TASK, axis))
