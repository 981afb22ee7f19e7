"""The features of a block's products, each with its levels, and the alternative that has none to vary: the opt-out."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.vocabulary import (
    PLAIN,
    TASK,
    ZERO,
    AmountBlock,
    Array,
    Axis,
    Block,
    Node,
    array,
    substitute,
)
from choicelang.analysis.prediction.attributes import Attribute, Setting, attributes_in
from choicelang.analysis.prediction.steps import Coding
from choicelang.analysis.welfare.prices import unscaled_utility
from choicelang.analysis.welfare.traits import Traits
from choicelang.analysis.welfare.wtp import gains_of
from choicelang.dsl.definitions import names_in
from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import ALT, without_alt
from choicelang.frozen import frozen

MOST_AMOUNTS = 25  # distinct values of an amount that are all tried; of more, so many quantiles are


@frozen(eq=False)
class Feature:
    """One attribute, however many columns hold it. `values[task, slot]` is NaN where it does not enter utility."""

    name: str
    columns: Sequence[Attribute]
    values: Array
    is_category: bool

    def levels(self, cells: np.ndarray) -> dict[str, Setting]:
        """The levels that occur in these cells, each with the values that it gives to the columns."""
        held = np.unique(self.values[cells & ~np.isnan(self.values)])
        if not self.is_category:
            if len(held) > MOST_AMOUNTS:
                held = np.quantile(held, np.linspace(0, 1, MOST_AMOUNTS))
            return {repr(value): self.at_number(value) for value in held.tolist()}
        found: dict[str, Setting] = {}
        for column in self.columns:
            node = next(iter(column.leaves))
            for label in column.evaluator.sample.all_labels(column.name).texts:
                if column.setting(label)[node] in held:
                    found[label] = {leaf: x for one in self.columns for leaf, x in one.setting(label).items()}
        return found

    def at_number(self, value: float) -> dict[Node, float]:
        return {leaf: value for column in self.columns for leaf in column.leaves}


class Products:
    """What a block's alternatives are made of. `opt_out` names that alternative; by default it is looked for."""

    def __init__(self, evaluator: Evaluator, block: Block, opt_out: str | None = None) -> None:
        if isinstance(block, AmountBlock):
            raise block.refusal("a conjoint study's figures are those of single choices")
        self.evaluator = evaluator
        self.block = block
        self.utility = unscaled_utility(block, PLAIN)
        self.axes = (TASK, block.alternatives.axis)
        self.coding = Coding(evaluator, self.utility, block, attributes_in(evaluator, self.utility))
        self.index = evaluator.known(block.alternatives.index, *self.axes).astype(np.int64)
        self._named_opt_out = opt_out
        gains = {column: own for column in self.coding.columns if (own := gains_of(column, self.coding))}
        sums = {column: sum((gain for _, gain in own), ZERO) for column, own in gains.items()}
        traits = Traits(self.coding, sums)
        self._first_steps = {column: own[0][0] for column, own in gains.items()}
        self._gains = {
            column: gain
            for column, gain in sums.items()
            if not traits.kind_of(column, has_steps=self._first_steps[column] is not None).reason
        }

    @cached_property
    def features(self) -> list[Feature]:
        """Columns that one name with `{alt}` stands for, as `price_{alt}` does, are one feature."""
        groups: dict[str, list[Attribute]] = {}
        stems = self._stems()
        for column in self._gains:
            groups.setdefault(stems.get(column.name, column.name), []).append(column)
        return [self._feature(name, columns) for name, columns in groups.items()]

    @property
    def is_experiment(self) -> bool:
        """Whether each amount takes few values, as in a design."""
        amounts = (feature.values for feature in self.features if not feature.is_category)
        return all(len(np.unique(values)) <= MOST_AMOUNTS for values in amounts)

    @property
    def at_base(self) -> Setting:
        """Each category and dummy at its base, and each amount at zero."""
        found: dict[Node, float] = {}
        for column in self._gains:
            step = self._first_steps[column]
            found |= step.before if step else dict.fromkeys(column.leaves, 0.0)
        return found

    @cached_property
    def opt_out(self) -> int | None:
        """The alternative that was named, the `outside` one, or else the only one in which no feature varies."""
        labels = self.block.alternatives.labels
        if self._named_opt_out is not None:
            if (label := label_text(str(self._named_opt_out))) not in labels:
                fix = did_you_mean(label, labels, f"the alternatives are {listed(labels)}")
                raise error("unknown-label", self.block.statement.span, f"`{label}` is not an alternative", fix)
            return labels.index(label)
        if self.block.alternatives.outside is not None:
            return self.block.alternatives.outside
        steady = set(self.coding.alternatives_in(self.coding.offered))
        for feature in self.features:
            low, high = np.full((2, len(labels)), np.nan)
            np.fmin.at(low, self.index, feature.values)
            np.fmax.at(high, self.index, feature.values)
            steady -= set(np.flatnonzero(low < high).tolist())
        return steady.pop() if len(steady) == 1 else None

    @property
    def opt_out_label(self) -> str | None:
        return None if self.opt_out is None else self.block.alternatives.labels[self.opt_out]

    @property
    def is_opt_out(self) -> Node:
        """1 in the slots that hold the opt-out."""
        return ZERO if self.opt_out is None else self.block.alternatives.among([self.opt_out])

    @cached_property
    def cells(self) -> np.ndarray:
        """The products on offer, as [task, slot]."""
        return self.coding.offered & (self.index != self.opt_out)

    def _stems(self) -> dict[str | None, str]:
        """For each column that is named through `{alt}`, that name without it."""
        model, sample = self.evaluator.model, self.evaluator.sample
        names = [name.text for name in names_in(model, [self.block.statement])]
        names += [
            index.name for family in self.evaluator.program.registry.families.values() for index in family.indexes
        ]
        return {
            sample.find(name.replace(ALT, label)): without_alt(name)
            for name in dict.fromkeys(names)
            if ALT in name and name != ALT
            for label in self.block.alternatives.labels
        }

    def _feature(self, name: str, columns: list[Attribute]) -> Feature:
        values = np.full(self.index.shape, np.nan)
        is_category = not any(column.is_amount(self.utility) for column in columns)
        for column in columns:
            node = next(iter(column.leaves if is_category else column.numbers or column.leaves))
            entered = self.coding.entered([self._gains[column]])
            values = np.where(entered, self.evaluator.known(node, *self.axes), values)
        return Feature(name, columns, values, is_category)


def at_levels(quantity: Node, settings: Sequence[Setting], along: Axis) -> Node:
    """The quantity with each of these settings in turn, along an axis."""
    return substitute(quantity, {leaf: array([one[leaf] for one in settings], (along,)) for leaf in settings[0]})
