"""The columns that a quantity reads."""

from collections.abc import Iterable, Mapping

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.vocabulary import MARK, ONE, ZERO, Node, array, nodes, substitute, tangent
from choicelang.dsl import syntax
from choicelang.dsl.definitions import names_in
from choicelang.dsl.labels import label_value
from choicelang.dsl.model import ALT
from choicelang.frozen import frozen

Setting = Mapping[Node, float]  # a value for each of some columns' nodes


@frozen(eq=False)
class Attribute:
    """`leaves` are the column's nodes, each with whether it is read as a label."""

    evaluator: Evaluator
    name: str
    leaves: dict[Node, bool]

    @property
    def numbers(self) -> list[Node]:
        return [node for node, as_label in self.leaves.items() if not as_label]

    def slope(self, quantity: Node) -> Node:
        return tangent(quantity, dict.fromkeys(self.numbers, ONE))

    def is_amount(self, quantity: Node) -> bool:
        """Whether the column enters the quantity as an amount.

        Otherwise it is only compared, or picks an entry of a parameter.
        """
        return self.slope(quantity) is not ZERO

    def setting(self, level: str) -> Setting:
        """The values of the column's nodes where it holds this level."""
        number = self.evaluator.sample.all_labels(self.name).aliases.get(level, label_value(level))
        return {node: label_value(level) if as_label else number for node, as_label in self.leaves.items()}


def columns_named(evaluator: Evaluator, written: Iterable[syntax.Syntax | None], through_alt: bool = False) -> set[str]:
    """The columns that some parts of the model name, directly or in definitions; or only those named `through_alt`."""
    program = evaluator.program
    labels = {label for block in program.blocks for label in block.alternatives.labels}
    names = {name.text for name in names_in(program.model, written)} - {ALT}
    names -= program.model.declared.keys() - program.model.lets.keys()
    filled = {name.replace(ALT, label) for name in names if ALT in name for label in labels}
    return set(filter(None, map(evaluator.sample.find, filled if through_alt else filled | names)))


def with_setting(quantity: Node, setting: Setting) -> Node:
    """The quantity with these values in every row."""

    def filled(node: Node, value: float) -> Node:
        axes = [axis for axis in node.axes if axis.size]  # all but people and tasks
        return array(np.full([axis.size for axis in axes], value), axes)

    return substitute(quantity, {node: filled(node, value) for node, value in setting.items()})


def attributes_in(evaluator: Evaluator, *quantities: Node, in_price: bool = False) -> list[Attribute]:
    """In the order in which they are read. What is read only for the price is left out, unless `in_price`."""
    found: dict[str, dict[Node, bool]] = {}
    sample = evaluator.sample
    columns = sample.columns_read()
    for node in nodes(*quantities, enter=lambda node: in_price or node.detail != MARK):
        if node in columns:
            name, as_label = columns[node]
            found.setdefault(sample.find(name) or name, {})[node] = as_label
    roles = [sample.find(role.text) for kind, role in sample.roles.items() if kind in ("alternative", "task")]
    return [Attribute(evaluator, name, leaves) for name, leaves in found.items() if name not in roles]
