"""`sample N [by EXPRESSION]`: estimating on the chosen alternative and some others, drawn for each task."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from choicelang.compiler.graph.algebra import at_most, both, largest, less, log, lookup, position, where
from choicelang.compiler.graph.node import CLASS_RANK, ONE, TASK, ZERO, Axis, Node, array
from choicelang.compiler.lowering.dataset import first_column, first_where, value_at
from choicelang.compiler.lowering.expressions import PLAIN
from choicelang.compiler.lowering.slot_draws import draw_members, draw_slots, largest_nest
from choicelang.compiler.models.sampled import DrawnMembers, DrawnSlots, log_probability_in_sample
from choicelang.compiler.models.situation import Nest, Situation
from choicelang.dsl import syntax
from choicelang.dsl.definitions import names_in
from choicelang.dsl.diagnostics import ChoiceError, error

if TYPE_CHECKING:
    from choicelang.compiler.lowering.choices import Block

FEWEST_MEMBERS = 100  # drawn from each nest for its log-sum
MEMBERS_PER_DRAW = 2  # and at least this many times N
MOST_COPIED = 2**22  # sampled cells whose columns are copied, which is faster than looking them up
MOST_CELLS = 500_000_000


def sampling_of(block: "Block") -> "Sampling | None":
    """A block's `sample` line, unless it has none or asks for as many alternatives as there are others."""
    if not (line := block.statement.sample):
        return None
    count = block.expressions.number(line.count)
    if not (count >= 1 and count.is_integer()):
        raise error("out-of-range", line.count.span, "the size of a `sample` must be a whole number from 1 up")
    _refuse_uncorrected(block, line)
    return Sampling(block, line, int(count)) if count < block.alternatives.axis.size - 1 else None


class Sampling:
    """Nothing is drawn until the likelihood is asked for, so a forecast or a simulation needs no `by`."""

    def __init__(self, block: "Block", line: syntax.SampleLine, count: int) -> None:
        self.block, self.line, self.count = block, line, count
        self._data = block.expressions.data

    @property
    def is_exact(self) -> bool:
        """Whether the sample's likelihood is a true one at any size. Otherwise it comes closer as the size grows."""
        return not (self.block.statement.has_nests or self.block.expressions.model.randoms)

    def log_probability(self) -> Node:
        """Of the chosen alternative, given the sample."""
        block, situation = self.block, self.block.situation()
        members = self._members(situation, situation.root) if situation.root else None
        return log_probability_in_sample(situation, block.picks[0], self.drawn, members, block.rule.name == "logit")

    def log_chance(self) -> Node:
        """The same if all utilities were equal."""
        equal_utilities = Situation(self.block.alternatives, ZERO, ONE)
        return log_probability_in_sample(equal_utilities, self.block.picks[0], self.drawn)

    @cached_property
    def drawn(self) -> DrawnSlots:
        axis = self._axis("sampled", self.count)
        weights = where(self._offered, self._weight, 0)
        slots = draw_slots(weights, self._data.panel, self.block.alternatives.axis, self.count, self._random(0))
        return DrawnSlots(axis, array(slots, (TASK, axis)), log(self._weight))

    @cached_property
    def _offered(self) -> Node:
        return both(self.block.asked, self.block.situation().available)

    @cached_property
    def _weight(self) -> Node:
        """What each available alternative's chance in a draw is proportional to."""
        if not (written := self.line.weight):
            return ONE
        expressions, alternatives = self.block.expressions, self.block.alternatives
        weight = expressions.known(written, "`by`", PLAIN.over(alternatives))
        if any(axis.rank == CLASS_RANK for axis in weight.axes):
            raise error("not-data", written.span, "`by` cannot differ between classes")
        inside = alternatives.among(alternatives.inside)
        needed = both(self._offered, inside)
        expressions.require(weight, written.span, needed)
        if (at := first_where(self._data, both(needed, at_most(weight, 0)))) is not None:
            found = f"{value_at(self._data, weight, at):g} at {self._data.place(at, first_column(weight))}"
            message = f"`by` must be positive for every available alternative, but it is {found}"
            raise error("out-of-range", written.span, message, "add a small constant to it, or use `available`")
        heaviest = largest(alternatives.axis, weight, needed)
        return where(inside, weight, where(less(0, heaviest), heaviest, 1))

    def _members(self, situation: Situation, root: Nest) -> DrawnMembers:
        """The second sample, from each nest. A small nest is taken whole."""
        nests, nest_of = self._nests(situation, root)
        nest_axis, slot_axis, panel = Axis("nest", len(nests)), situation.alternatives.axis, self._data.panel
        offered_in = where(self._offered, nest_of, -1)
        size = min(max(FEWEST_MEMBERS, MEMBERS_PER_DRAW * self.count), largest_nest(offered_in, panel, slot_axis))
        axis = self._axis("member", size, len(nests))
        found = draw_members(self._weight, offered_in, panel, slot_axis, len(nests), size, self._random(1))
        slots = array(found.slots, (TASK, nest_axis, axis))
        counts, totals = (array(values, (TASK, nest_axis)) for values in (found.counts, found.totals))
        expansion = log(totals / size) - situation.at(log(self._weight), slots)
        exists, expansion = less(position(axis), counts), where(less(size, counts), expansion, 0)
        return DrawnMembers(nests, nest_axis, nest_of, axis, slots, exists, expansion)

    def _nests(self, situation: Situation, root: Nest) -> tuple[list[Nest], Node]:
        """The nests, and which of them holds each slot, or -1."""
        alternatives = situation.alternatives
        if (nest := root.grouped) and nest.groups:
            return [nest] * nest.groups.count, where(alternatives.among(alternatives.inside), nest.groups.rank, -1)
        nests = [member for member in root.members if isinstance(member, Nest)]
        places = {member: at for at, nest in enumerate(nests) for member in nest.members}
        return nests, lookup(alternatives.index, [places.get(at, -1) for at in alternatives.everyone])

    def _axis(self, name: str, size: int, repeats: int = 1) -> Axis:
        cells = self._data.panel.n_tasks * repeats * size
        if cells > MOST_CELLS:
            message = f"this would draw {cells:,} alternatives in all, and the limit is {MOST_CELLS:,}"
            raise error("too-many-cells", self.line.span, message, "draw fewer, or use fewer tasks or nests")
        return Axis(name, size, large=self.block.alternatives.axis.large and cells > MOST_COPIED)

    def _random(self, stream: int) -> "np.random.Generator":
        model = self.block.expressions.model
        return np.random.default_rng([model.settings.seed, model.choices.index(self.block.statement), stream])


def _refuse_uncorrected(block: "Block", line: syntax.SampleLine) -> None:
    """Refuse whatever the corrections do not cover, since the estimates would be biased."""
    statement, rule = block.statement, block.rule

    def refusal(reason: str, fix: str = "remove this line, and estimate on all the alternatives") -> ChoiceError:
        return error("cannot-sample", line.span, f"`sample` would bias the estimates, since {reason}", fix)

    if statement.has_screening:
        raise refusal("the chance of each set being considered depends on the alternatives that are left out")
    if block.expressions.model.classes or block.expressions.model.attended:
        raise refusal("which alternatives are in a sample depends on the person's class, through their choice")
    if statement.tally:
        raise refusal(f"its correction is for one choice in a task, and `{statement.tally.text}` hold many")
    if rule.answer != "choice":
        raise refusal(f"its correction is for one choice in a task, and `{rule.name}` has several")
    if rule.name not in ("logit", "nonnormalized"):
        raise refusal(f"it corrects only logit and nested logit, and not {rule.description}")
    nests = [one for one in statement.body if isinstance(one, syntax.NestLine)]
    members = [member.label.text for nest in nests for member in nest.members]
    if len(set(members)) < len(members) or any(nest.head.function.text in members for nest in nests):
        raise refusal("it estimates the log-sums of one level of nests that do not overlap, and these are not such")
    chosen = statement.columns[0].text
    if line.weight and any(name.text == chosen for name in names_in(block.expressions.model, [line.weight])):
        raise refusal(f"`by` reads `{chosen}`, and the draws may not depend on the choice", "take it out of `by`")
