"""The model's parameters: declaring them, refining them, and reading them in expressions."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from choicelang.compiler.graph.algebra import barrier, element, equal, recode, where
from choicelang.compiler.graph.cholesky import cholesky
from choicelang.compiler.graph.distinct import values_taken
from choicelang.compiler.graph.interpreter import Panel
from choicelang.compiler.graph.node import Axis, Node, add, array, constant, leaf, nodes
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.parameters import Parameter, Parameters, Role
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Span, did_you_mean, error, listed
from choicelang.dsl.labels import TRUTHS, label_text, label_value
from choicelang.frozen import frozen

MOST_PARAMETERS = 5_000
MOST_DUMMIES = 24  # with more levels, a parameter is looked up instead of multiplied by a dummy for each


@frozen
class Index:
    """What follows `per`: `alternative`, `class` or a column."""

    name: str
    labels: tuple[str, ...]
    base: str | None = None
    by_code: Mapping[str, str] = field(default_factory=dict, compare=False)  # for a column with value labels
    effects: bool = False  # the entries sum to 0, so the base is minus the others' sum
    base_is_last: bool = False  # under `effects`, if no base is named

    def among(self, labels: Sequence[str]) -> "Index":
        """The index with only some of its labels."""
        return replace(self, labels=tuple(labels), base=labels[-1] if self.base_is_last else self.base)

    def position(self, word: syntax.Word) -> int:
        word = replace(word, text=self.by_code.get(label_text(word.text), word.text))
        if label_text(word.text) in self.labels:
            return self.labels.index(label_text(word.text))
        values = [label_value(label) for label in self.labels]
        value = label_value(word.text)
        if value in TRUTHS.values() and values.count(value) == 1:  # `no`, `No`, `false` and 0 are one answer
            return values.index(value)
        fix = did_you_mean(word.text, self.labels, f"the labels are {listed(self.labels)}")
        raise error("unknown-label", word.span, f"`{word.text}` is not a label of `{self.name}`", fix)


Key = tuple[int, ...]  # an entry's position along each index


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
        self.indexes = tuple(index.among([index.labels[at] for at in own]) for index, own in pairs)
        self.entries = {tuple(map(list.index, places, key)): entry for key, entry in kept.items()}

    def expand(self) -> None:
        """Create the entries. Those at the base of a dummy coding are fixed."""
        self.entries = {}
        for key in itertools.product(*(range(len(index.labels)) for index in self.indexes)):
            pairs = [(index, index.labels[at]) for index, at in zip(self.indexes, key, strict=True)]
            self.entries[key] = replace(
                self.pattern,
                name=entry_name(self.pattern.name, [label for _, label in pairs]),
                stem=entry_name(self.pattern.name, [label for index, label in pairs if index.name != "class"]),
                in_class=next((index.labels.index(label) for index, label in pairs if index.name == "class"), None),
            )
            if self.is_reference(key):
                self.entries[key] = replace(self.entries[key], fixed=True, start=self.pattern.value)

    def _at_base(self, key: Key) -> list[int]:
        return [at for at, index in enumerate(self.indexes) if index.labels[key[at]] == index.base]

    def is_reference(self, key: Key) -> bool:
        """Whether an entry is at the base of a dummy coding."""
        return any(not self.indexes[at].effects for at in self._at_base(key))

    def implied_by(self, key: Key) -> dict[Key, int] | None:
        """For an entry at the base of an effects coding, the entries that it is the sum of, with their signs."""
        bases = self._at_base(key)
        if not bases or self.is_reference(key):
            return None
        alike = self.keys({at: label for at, label in enumerate(key) if at not in bases})
        return {other: (-1) ** len(bases) for other in alike if not self._at_base(other)}

    def mark_implied(self) -> None:
        """Tie each effects-coded base to the other entries. Its own place among the parameters is not read."""
        for key in self.entries if any(index.effects for index in self.indexes) else ():
            if (terms := self.implied_by(key)) is not None:
                named = tuple((self.entries[other].name, sign) for other, sign in terms.items())
                unbounded = replace(self.entries[key], low=-math.inf, high=math.inf)
                self.entries[key] = replace(unbounded, fixed=True, start=0.0, implied_by=named)

    def levels(self, pinned: dict[int, int], current: Callable[[Index], Node]) -> tuple[list[list[Key]], Node]:
        """The levels that could be read, each with its key in every class, and which of them each row reads.

        `current` gives the position along an index. The result is missing where a row's entry was not created.
        """
        free = [at for at, index in enumerate(self.indexes) if at not in pinned and index.name != "class"]
        sizes = [len(self.indexes[at].labels) for at in free]
        level = constant(0)
        for at, size in zip(free, sizes, strict=True):
            level = level * size + current(self.indexes[at])
        strides = [math.prod(sizes[at + 1 :]) for at in range(len(sizes))]
        created: dict[float, list[Key]] = {}
        for key in self.keys(pinned):
            created.setdefault(sum(key[at] * step for at, step in zip(free, strides, strict=True)), []).append(key)
        if level.op == "constant" and level.detail in created:
            return [created[level.detail]], constant(0)
        if len(created) < math.prod(sizes):
            level = recode(level, {float(old): new for new, old in enumerate(sorted(created))})
        return [created[old] for old in sorted(created)], level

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
        self.error_correlations: dict[str, list[str]] = {}  # the same for each probit, by their common name
        self.numbers: dict[str, int] = {}
        self.dummies: set[Node] = set()  # each is 1 where one entry of a family is read
        self.implied: dict[Node, Node] = {}  # the value of each effects-coded base, and its own place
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

    def declare_correlations(self, pattern: Parameter, members: Sequence[str]) -> list[str]:
        """Add a parameter like `pattern` for each pair, and give their names below the diagonal and row by row."""
        for earlier, later in itertools.combinations(members, 2):
            name = entry_name(pattern.name, [earlier, later])
            self.declare(replace(pattern, name=name, low=-1, high=1, role=Role.CORRELATION))
            self.aliases[entry_name(pattern.name, [later, earlier])] = name
        return [
            entry_name(pattern.name, [earlier, later]) for at, later in enumerate(members) for earlier in members[:at]
        ]

    def factor_places(self, correlations: list[str]) -> np.ndarray:
        """Where a matrix of correlations has its Cholesky factor among the numbers that `at` reads."""
        factoring = self.vector.detail
        return list(factoring.places())[factoring.groups.index(tuple(self.numbers[name] for name in correlations))]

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
        for family in self.families.values():
            family.mark_implied()
        declared = Parameters(self.entries())
        self.numbers = {name: at for at, name in enumerate(declared.names)}
        self.axis = Axis("parameter", max(1, len(self.numbers)))
        self.theta = leaf("input", "theta", (self.axis,), active=True)
        self.vector, self._along = self.theta, self.axis  # what expressions read
        matrices = [*self.correlations, *filter(None, self.error_correlations.values())]
        if groups := tuple(tuple(self.numbers[name] for name in names) for names in matrices):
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
        if family.pattern.role is Role.CORRELATION:
            return self._correlation(family.pattern.name)
        levels, level = family.levels(pinned, current)
        by_class = any(index.name == "class" and at not in pinned for at, index in enumerate(family.indexes))
        outer = (self.classes,) if by_class and self.classes else ()

        def numbers(keys: Sequence[Key]) -> list[int]:
            return [self.numbers[family.entries[key].name] for key in keys]

        def stored(keys: Sequence[Key]) -> Node:
            return self.at(array(numbers(keys), outer) if outer else numbers(keys)[0])

        def entry(keys: Sequence[Key]) -> Node:
            if not (first := family.entries[keys[0]].implied_by):
                return stored(keys)
            others = zip(*(family.implied_by(key) or () for key in keys), strict=True)
            value = barrier(first[0][1] * add(*map(stored, others)))
            self.implied[value] = stored(keys)
            return value

        def by_dummies(places: Sequence[int]) -> Node:
            self.dummies.update(equal(level, at) for at in places)
            return add(*(entry(levels[at]) * equal(level, at) for at in places))

        if level.op == "constant":
            return entry(levels[0])
        if len(levels) <= MOST_DUMMIES:
            return by_dummies(range(len(levels)))
        axis, table = Axis("level", len(levels)), np.array([numbers(keys) for keys in levels]).T
        found = self.at(element(array(table if outer else table[0], (*outer, axis)), axis, level))
        implied = [at for at, keys in enumerate(levels) if family.entries[keys[0]].implied_by]
        return where(add(*(equal(level, at) for at in implied)), by_dummies(implied), found)

    def _correlation(self, name: str) -> Node:
        """Its own place holds an entry of the Cholesky factor, so it is the product of two of that factor's rows."""
        matrices = (*self.correlations, *self.error_correlations.values())
        table = self.factor_places(next(names for names in matrices if name in names))
        ((row, column),) = np.argwhere(table == self.numbers[name]).tolist()
        return barrier(add(*(self.at(table[row, at]) * self.at(table[column, at]) for at in range(column + 1))))

    def used(self, root: Node, panel: Panel, enter: Callable[[Node], bool] = lambda node: True) -> list[int]:
        """The numbers of the parameters that a node reads."""

        def found() -> Iterator[int]:
            for node in nodes(root, enter=lambda node: not node.known and enter(node)):
                if node.op == "element" and node.args[0] is self.vector:
                    numbers = values_taken(node.args[1], panel)
                    yield from numbers[numbers < len(self.numbers)].astype(int).tolist()

        return list(dict.fromkeys(found()))

    def with_values(self, values: Sequence[float] | np.ndarray) -> dict[Node, Node]:
        """For `substitute`: the parameters as known numbers."""
        return {self.theta: array(np.resize(values, self.axis.size), (self.axis,))}
