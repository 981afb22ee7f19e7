"""The columns that a graph reads, and the levels of those that are categories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from choicelang.compiler.graph.node import ONE, ZERO, Node, array, nodes, substitute
from choicelang.compiler.lowering.expressions import MARK
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.passes.tangent import tangent
from choicelang.dsl import syntax
from choicelang.dsl.labels import label_text, label_value
from choicelang.runtime.data.sample import Sample

MOST_LEVELS = 30


@dataclass(frozen=True)
class Attribute:
    """`leaves` are the column's nodes, each with whether it is read as a label."""

    program: Program
    sample: Sample
    name: str
    leaves: dict[Node, bool]

    @property
    def numbers(self) -> list[Node]:
        return [node for node, as_label in self.leaves.items() if not as_label]

    def slope(self, root: Node) -> Node:
        return tangent(root, dict.fromkeys(self.numbers, ONE))

    def is_amount(self, root: Node) -> bool:
        """Otherwise it is only compared, or picks an entry of a parameter."""
        return self.slope(root) is not ZERO

    @cached_property
    def levels(self) -> list[str]:
        """The base, then the others; nothing if there are too many to be categories."""
        families = self.program.registry.families.values()
        indexes = [
            index for family in families for index in family.indexes if index.name.casefold() == self.name.casefold()
        ]
        labels = indexes[0].labels if indexes else self.sample.table.labels(self.name).texts
        if len(labels) > MOST_LEVELS:
            return []
        statements = (node for statement in self.program.model.choices for node in syntax.walk(statement))
        lets = (node for let in self.program.model.lets.values() for node in syntax.walk(let))
        tested = {label_text(node.value) for node in (*statements, *lets) if isinstance(node, syntax.Text)}
        bases = [index.base for index in indexes if index.base] + [label for label in labels if label not in tested]
        return list(dict.fromkeys([*bases[:1], *labels]))

    def value(self, level: str, as_label: bool) -> float:
        aliases = {} if as_label else self.sample.table.labels(self.name).aliases
        return aliases.get(level, label_value(level))

    def at(self, root: Node, level: str) -> Node:
        """The graph with this level in every row."""

        def filled(node: Node, as_label: bool) -> Node:
            shape = [axis.size for axis in node.axes[1:]]
            value = self.value(level, as_label)
            return array(np.full(shape, value), node.axes[1:])

        return substitute(root, {node: filled(node, as_label) for node, as_label in self.leaves.items()})


def attributes_in(program: Program, sample: Sample, *roots: Node) -> list[Attribute]:
    """In the order in which they are read. What is read only for the price is left out."""
    found: dict[str, dict[Node, bool]] = {}
    columns = sample.columns_read()
    for node in nodes(*roots, enter=lambda node: node.detail != MARK):
        if node in columns:
            name, as_label = columns[node]
            found.setdefault(sample.table.find(name) or name, {})[node] = as_label
    roles = [sample.table.find(role.text) for kind, role in sample.roles.items() if kind in ("alternative", "task")]
    return [Attribute(program, sample, name, leaves) for name, leaves in found.items() if name not in roles]
