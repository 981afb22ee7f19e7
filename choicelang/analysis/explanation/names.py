"""A model's names, written out for one alternative, and the definitions that this makes necessary."""

from choicelang.analysis.explanation import trees
from choicelang.dsl import syntax
from choicelang.dsl.definitions import SUMMARIES, bodies_of, meanings
from choicelang.dsl.labels import is_number
from choicelang.dsl.model import ALT, CLASS, CheckedModel
from choicelang.dsl.syntax import Expression

ANY = "alt"  # the label of an alternative that stands for several
LOGSUM = "logsum"


class Names:
    """Writes out a model's names. `used` gathers the definitions met, each with the alternative it was met for."""

    def __init__(self, model: CheckedModel) -> None:
        self.model = model
        self.per: dict[str, list[str]] = {}  # each parameter's indexes
        for statement in model.params:
            for name in (name for name in statement.names if not name.labels):
                self.per[name.text] = [clause.index.text for clause in statement.per]
        self.bodies = bodies_of(model)
        self.used: dict[tuple[str, str], None] = {}
        self._traits: dict[tuple[str, str], frozenset[str]] = {}

    def __contains__(self, name: object) -> bool:
        """Whether a name is estimated, or depends on something that is."""
        return isinstance(name, str) and "estimated" in self.traits(trees.name(name))

    def left_out(self, owner: str, slot: str, *indexes: str) -> syntax.Name:
        name = f"{owner}.{slot}"
        self.per[name] = self.per.get(name) or list(indexes)
        return trees.name(name)

    def traits(self, expression: Expression, inside: str = "") -> frozenset[str]:
        """Which of `alternative`, `class` and `estimated` it depends on."""
        own = frozenset(["estimated"] if syntax.calls(expression, [LOGSUM]) else [])
        return own.union(*(self._traits_of(name, inside) for name in trees.names_in(expression)))

    def _traits_of(self, name: syntax.Name, inside: str) -> frozenset[str]:
        text = name.text
        if "{" in text:
            own = frozenset(index for mark, index in ((ALT, "alternative"), (CLASS, "class")) if mark in text)
            return own.union(*(self._traits_of(trees.name(match), inside) for match in self._matches(text)))
        if text not in self.bodies or text == inside:
            estimated = text in self.per or bool(name.labels) or text.rpartition(".")[0] in self.model.declared
            indexes = ["alternative" if ALT in index else index for index in self._open_indexes(name)]
            return frozenset(indexes) | ({"estimated"} if estimated else set())
        if (text, inside) not in self._traits:
            found = self.traits(self.bodies[text], text)
            if variable := (self.model.randoms | self.model.thresholds).get(text):
                indexes = [index for owned, per in self.per.items() if owned.startswith(f"{text}.") for index in per]
                found |= {
                    "estimated",
                    *indexes,
                    *("alternative" if ALT in one.index.text else one.index.text for one in variable.per),
                }
                found |= {variable.each.text} if variable.each else set()
            self._traits[text, inside] = found
        return self._traits[text, inside]

    def _matches(self, template: str) -> list[str]:
        return [name for name in meanings(template, self.model.declared) if "{" not in name]

    def _open_indexes(self, name: syntax.Name) -> list[str]:
        indexes = self.per.get(name.text, [])
        if len(name.labels) == 1 and name.labels[0].text in self.model.classes and "class" in indexes:
            return [index for index in indexes if index != "class"]
        return indexes[len(name.labels) :]

    def written(self, expression: Expression, alternative: str = ANY, inside: str = "") -> Expression:
        """An expression for one alternative. A summary runs over them all, and a log-sum is a name of its own."""
        if isinstance(expression, syntax.Name):
            return self._written(alternative, inside, expression)
        if isinstance(expression, syntax.Call):
            if expression.function.text == LOGSUM:
                self.per[LOGSUM] = []
                return trees.name(LOGSUM, *(column.span.text for column in syntax.operands(expression)))
            alternative = ANY if expression.function.text in SUMMARIES else alternative
        return syntax.with_operands(expression, lambda part: self.written(part, alternative, inside))

    def _written(self, alternative: str, inside: str, name: syntax.Name) -> Expression:
        if name.text == ALT and alternative != ANY:
            label = syntax.Text(name.span, alternative)
            return trees.number(float(alternative)) if is_number(alternative) else label
        text = name.text if alternative == ANY else name.text.replace(ALT, alternative)
        name = syntax.Name(name.span, text, name.labels)
        indexes = self._open_indexes(name)
        for defined in self._matches(text) if "{" in text else [text]:
            if defined in self.bodies and defined != inside:
                traits = self.traits(trees.name(defined))
                self.used[defined, alternative if "alternative" in traits else ANY] = None
                indexes = [index for index in ("alternative", "class") if index in traits and defined == text]
                if (variable := self.model.randoms.get(text)) and variable.per_level:
                    own = [clause.index.text for clause in variable.per]
                    indexes = own[len(name.labels) :] + ["class"] * ("class" in indexes and "class" not in own)
        labels = [alternative if index == "alternative" else index for index in indexes]
        labels = labels if alternative == ANY else [label.replace(ALT, alternative) for label in labels]
        return trees.name(*trees.key(name), *labels)
