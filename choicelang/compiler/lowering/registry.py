"""The model's parameters: declaring them, refining them, and reading them in expressions."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from choicelang.compiler.graph.algebra import element, equal, recode
from choicelang.compiler.graph.cholesky import cholesky
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.node import Axis, Node, add, array, constant, leaf, nodes
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.parameters import Parameter, Parameters
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Span, did_you_mean, error, listed
from choicelang.dsl.labels import label_text

MOST_PARAMETERS = 5_000
MOST_DUMMIES = 24  # with more levels, a parameter is looked up instead of multiplied by a dummy for each


@dataclass(frozen=True)
class Index:
    """What follows `per`: `alternative`, `class` or a column."""

    name: str
    labels: tuple[str, ...]
    base: str | None = None
    by_code: Mapping[str, str] = field(default_factory=dict, compare=False)  # for a column with value labels

    def position(self, word: syntax.Word) -> int:
        word = replace(word, text=self.by_code.get(label_text(word.text), word.text))
        if label_text(word.text) not in self.labels:
            fix = did_you_mean(word.text, self.labels, f"the labels are {listed(self.labels)}")
            raise error("unknown-label", word.span, f"`{word.text}` is not a label of `{self.name}`", fix)
        return self.labels.index(label_text(word.text))


@dataclass
class ParameterFamily:
    """One declared name, with a parameter for each combination of its indexes' labels."""

    pattern: Parameter
    indexes: tuple[Index, ...] = ()
    entries: dict[tuple[int, ...], Parameter] = field(default_factory=dict)

    def leave_out(self, names: Collection[str]) -> None:
        """Drop these entries, and any label that is left with none."""
        kept = {key: entry for key, entry in self.entries.items() if entry.name not in names}
        if not kept or len(kept) == len(self.entries):
            return
        places = [sorted({key[at] for key in kept}) for at in range(len(self.indexes))]
        pairs = zip(self.indexes, places, strict=True)
        self.indexes = tuple(replace(index, labels=tuple(index.labels[at] for at in own)) for index, own in pairs)
        self.entries = {tuple(map(list.index, places, key)): entry for key, entry in kept.items()}

    def expand(self) -> None:
        """Create the entries. Those at a base are fixed."""
        self.entries = {}
        for key in itertools.product(*(range(len(index.labels)) for index in self.indexes)):
            pairs = [(index, index.labels[at]) for index, at in zip(self.indexes, key, strict=True)]
            self.entries[key] = replace(
                self.pattern,
                name=entry_name(self.pattern.name, [label for _, label in pairs]),
                stem=entry_name(self.pattern.name, [label for index, label in pairs if index.name != "class"]),
                in_class=next((index.labels.index(label) for index, label in pairs if index.name == "class"), None),
            )
            if any(label == index.base for index, label in pairs):
                self.entries[key] = replace(self.entries[key], fixed=True, start=self.pattern.value)

    def pinned(self, name: syntax.Name) -> dict[int, int]:
        """The indexes that `name[labels]` settles, from the first on, or else the only one that has the label."""
        if len(name.labels) > len(self.indexes):
            has = (
                f"one entry per {' and '.join(index.name for index in self.indexes)}" if self.indexes else "no entries"
            )
            raise error("unknown-label", name.span, f"`{name.text}` has {has}", "remove a label, or add `per`")
        if len(name.labels) == 1:
            having = [at for at, index in enumerate(self.indexes) if label_text(name.labels[0].text) in index.labels]
            if len(having) == 1:
                return {having[0]: self.indexes[having[0]].position(name.labels[0])}
        return {at: self.indexes[at].position(word) for at, word in enumerate(name.labels)}

    def keys(self, pinned: dict[int, int]) -> list[tuple[int, ...]]:
        """The keys of the entries that have the `pinned` labels."""
        return [key for key in self.entries if all(key[at] == label for at, label in pinned.items())]

    def matching(self, pinned: dict[int, int]) -> list[Parameter]:
        return [self.entries[key] for key in self.keys(pinned)]


def entry_name(name: str, labels: Sequence[str]) -> str:
    return f"{name}[{','.join(labels)}]" if labels else name


class Registry:
    """The parameters by name. All are declared first; `close` then numbers them, and expressions can use them."""

    def __init__(self, classes: Axis | None) -> None:
        self.classes = classes
        self.families: dict[str, ParameterFamily] = {}
        self.aliases: dict[str, str] = {}
        self.correlations: list[list[str]] = []  # each matrix's parameters, below the diagonal and row by row
        self.numbers: dict[str, int] = {}
        self.dummies: set[Node] = set()  # each is 1 where one entry of a family is read
        self.closed = False

    def declare(self, pattern: Parameter, indexes: Sequence[Index] = ()) -> ParameterFamily:
        """Add a family with an entry like `pattern` for each combination of labels."""
        if pattern.name in self.families:
            message = f"two parts of the model both estimate a parameter called `{pattern.name}`"
            raise error("repeated", pattern.span, message, "declare one yourself, and give it as the argument")
        count = math.prod(len(index.labels) for index in indexes) + sum(len(f.entries) for f in self.families.values())
        if count > MOST_PARAMETERS:
            message = f"with `{pattern.name}` the model has {count:,} parameters, and the limit is {MOST_PARAMETERS:,}"
            raise error("too-many-parameters", pattern.span, message, "`per` needs a column with few distinct values")
        family = self.families[pattern.name] = ParameterFamily(pattern, tuple(indexes))
        family.expand()
        return family

    def left_out(
        self, owner: str, slot: Slot, span: Span, indexes: Sequence[Index] = (), default: float | None = None
    ) -> ParameterFamily:
        """Declare the parameter that stands for an argument that was left out."""
        default = slot.start if default is None else default
        pattern = Parameter(f"{owner}.{slot.name}", span, default=default, low=slot.low, role=slot.role)
        return self.declare(pattern, indexes)

    def find(self, name: syntax.Name) -> tuple[ParameterFamily, dict[int, int]] | None:
        """The family that a name refers to, and the indexes that its labels settle."""
        whole = entry_name(name.text, [word.text for word in name.labels])
        if family := self.families.get(self.aliases.get(whole, whole)):
            return family, {}
        family = self.families.get(name.text)
        return (family, family.pinned(name)) if family else None

    def named(self, name: syntax.Syntax) -> list[int]:
        """The numbers of the parameters that an expression is the name of, if it is one."""
        found = self.find(name) if isinstance(name, syntax.Name) else None
        return [self.numbers[entry.name] for entry in found[0].matching(found[1])] if found else []

    def entries(self) -> tuple[Parameter, ...]:
        """All parameters, in the order of the text."""
        families = sorted(self.families.values(), key=lambda family: family.pattern.span.order)
        return tuple(entry for family in families for entry in family.entries.values())

    def close(self) -> Parameters:
        """Number the parameters, and return them as they were declared."""
        declared = Parameters(self.entries())
        self.numbers = {name: at for at, name in enumerate(declared.names)}
        self.axis = Axis("parameter", max(1, len(self.numbers)))
        self.theta = leaf("input", "theta", (self.axis,), active=True)
        self.vector, self._along = self.theta, self.axis  # what expressions read
        if groups := tuple(tuple(self.numbers[name] for name in names) for names in self.correlations):
            self.vector = cholesky(self.theta, self.axis, groups)
            self._along = self.vector.detail.target
        self.closed = True
        return declared

    def adopt(self, parameters: Parameters) -> None:
        """Give the families their entries as the passes over the parameters left them."""
        for family in self.families.values():
            family.entries = {key: parameters.items[self.numbers[old.name]] for key, old in family.entries.items()}

    def at(self, index: Node | int) -> Node:
        """The node of the parameter with this number."""
        return element(self.vector, self._along, index)

    def by_class(self, entries: Sequence[Parameter]) -> Node:
        """One parameter for each class, in their order."""
        assert self.classes
        return self.at(array([self.numbers[entry.name] for entry in entries], (self.classes,)))

    def read(self, family: ParameterFamily, pinned: dict[int, int], current: Callable[[Index], Node]) -> Node:
        """The entry for the current class, alternative or row. `current` gives the position along an index."""
        table = np.full([len(index.labels) for index in family.indexes], -1)
        for key, parameter in family.entries.items():
            table[key] = self.numbers[parameter.name]
        table = table[tuple(pinned.get(at, slice(None)) for at in range(table.ndim))]
        free = [index for at, index in enumerate(family.indexes) if at not in pinned]
        by_class = [at for at, index in enumerate(free) if index.name == "class"]
        table = np.moveaxis(table, by_class[0], 0).reshape(table.shape[by_class[0]], -1) if by_class else table.ravel()
        outer = (self.classes,) if by_class and self.classes else ()

        def entry(level: int) -> Node:
            return self.at(array(table[:, level], outer) if outer else int(table[level]))

        level = constant(0)
        for index in (index for index in free if index.name != "class"):
            level = level * len(index.labels) + current(index)
        if (table < 0).any():  # the level is missing wherever an entry would be read that was not created
            created = np.flatnonzero((np.atleast_2d(table) >= 0).all(axis=0)).tolist()
            table = table[..., created]
            level = recode(level, {float(old): new for new, old in enumerate(created)})
        if level.op == "constant":
            return entry(int(level.detail))
        if table.shape[-1] > MOST_DUMMIES:
            levels = Axis("level", table.shape[-1])
            return self.at(element(array(table, (*outer, levels)), levels, level))
        dummies = [equal(level, at) for at in range(table.shape[-1])]
        self.dummies.update(dummies)
        return add(*(entry(at) * dummy for at, dummy in enumerate(dummies)))

    def used(self, root: Node, panel: Panel, enter: Callable[[Node], bool] = lambda node: True) -> list[int]:
        """The numbers of the parameters that a node reads."""

        def found() -> Iterator[int]:
            for node in nodes(root, enter=lambda node: not node.known and enter(node)):
                if node.op == "element" and node.args[0] is self.vector:
                    numbers = np.unique(evaluate(node.args[1], panel))
                    yield from numbers[numbers < len(self.numbers)].astype(int).tolist()

        return list(dict.fromkeys(found()))

    def with_values(self, values: Sequence[float] | np.ndarray) -> dict[Node, Node]:
        """For `substitute`: the parameters as known numbers."""
        return {self.theta: array(np.resize(values, self.axis.size), (self.axis,))}
