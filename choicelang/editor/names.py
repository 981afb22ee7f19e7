"""Every place where a model declares or uses a name, found without its data."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from choicelang.dsl import syntax
from choicelang.dsl.definitions import SUMMARIES
from choicelang.dsl.diagnostics import Span
from choicelang.dsl.model import ALT, CLASS
from choicelang.editor.documents import ModelFile
from choicelang.editor.vocabulary import estimated_arguments
from choicelang.frozen import frozen

# The kinds of name. Each has its own meanings, so a function and a parameter may both be called `f`.
VALUE = "value"  # a parameter, a variable, a definition or a column
COLUMN = "column"  # never anything declared
FUNCTION = "function"
LABEL = "label"  # of an alternative, a nest, a class or a state
APPLIED = "applied"  # a distribution, a family or a rule
ARGUMENT = "argument of "  # and then the name of the model's own function

_SLOPE = re.compile(r"(.+?)(\.(?:\d+\.)?slope\d+)")
_THRESHOLD = re.compile(r"t\d+")


@frozen(eq=False)
class Mention:
    """One place where a name stands. In `b.sd`, which `random b` brings with it, the `suffix` is `.sd`."""

    kind: str
    name: str
    span: Span
    statement: syntax.Syntax
    declares: bool = False
    suffix: str = ""

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.name


class NameIndex:
    """The mentions in a model's files. `at` looks in the first."""

    def __init__(self, files: Sequence[ModelFile]) -> None:
        self.files = files
        self.statements = [statement for file in files for statement in file.tree.statements]
        written = [mention for file in files for mention in _mentions_in(file)]
        self._declared = {one.name: one.statement for one in written if one.declares and one.kind == VALUE}
        self._answers = {name.text for one in self.statements for name in _answers_of(one)}
        self.mentions = [self._with_owner(one) if one.kind == VALUE and "." in one.name else one for one in written]
        self.declarations = {one.key: one for one in reversed(self.mentions) if one.declares}

    def at(self, offset: int) -> Mention | None:
        """The mention under the cursor, or else the one that ends there."""
        source = self.files[0].source
        near = [one for one in self.mentions if one.span.start <= offset <= one.span.end and one.span.source == source]
        return max(near, key=lambda one: one.span.start, default=None)

    def uses(self, key: tuple[str, str]) -> list[Mention]:
        return [mention for mention in self.mentions if mention.key == key]

    def labels(self, placeholder: str) -> list[str]:
        """The alternatives or the classes that the text lists. Those of long data are not among them."""
        if placeholder == CLASS:
            return [word.text for one in self.statements if isinstance(one, syntax.Classes) for word in one.labels]
        lines = (line for block in self.statements if isinstance(block, syntax.Choice) for line in block.body)
        return [item.label.text for line in lines if isinstance(line, syntax.AlternativesLine) for item in line.items]

    def _with_owner(self, mention: Mention) -> Mention:
        """Read a parameter that was left out, such as `b.sd`, as a use of its owner."""
        owner, suffix = left_out(mention.name) or ("", "")
        declaration = self._declared.get(owner)
        owns = isinstance(declaration, syntax.Random) or owner in self._answers
        if declaration and (owns or suffix == ".attendance" or "slope" in suffix):
            return replace(mention, name=owner, suffix=suffix, declares=False)
        return mention


def left_out(name: str) -> tuple[str, str] | None:
    """The owner and the suffix of a name that has the form of an argument left out."""
    if slope := _SLOPE.fullmatch(name):
        return slope[1], slope[2]
    owner, _, argument = name.rpartition(".")
    is_argument = argument in estimated_arguments() or _THRESHOLD.fullmatch(argument)
    return (owner, f".{argument}") if owner and is_argument else None


def applied_by(statement: syntax.Syntax) -> syntax.Call | None:
    """What follows a statement's `~`."""
    match statement:
        case syntax.Random(distribution=call) | syntax.PriorStatement(distribution=call):
            return call
        case syntax.Correlate(prior=call) | syntax.Choice(rule=call) | syntax.AnswerStatement(family=call):
            return call
    return None


def group_names(root: syntax.Syntax) -> set[syntax.Syntax]:
    """The words `person` and `task` in summaries, which look like names and are not."""
    arguments = ((at, one) for call in syntax.calls(root, SUMMARIES) for at, one in enumerate(call.arguments))
    return {one.value for at, one in arguments if (one.name.text == "over" if one.name else at)}


def _answers_of(statement: syntax.Syntax) -> tuple[syntax.Name, ...]:
    if isinstance(statement, syntax.AnswerStatement):
        return (statement.name,)
    return statement.columns if isinstance(statement, syntax.Choice) else ()


@lru_cache(maxsize=16)
def _mentions_in(file: ModelFile) -> list[Mention]:
    return [mention for statement in file.tree.statements for mention in _mentions_of(statement)]


def _mentions_of(statement: syntax.Syntax) -> Iterator[Mention]:
    declared = _declared_by(statement)
    groups = group_names(statement)
    for node in syntax.walk(statement):
        for kind, word in _words_of(node, statement) if node not in groups else ():
            name = word.text.partition("[")[0] if word.span.text.endswith("]") else word.text
            if name not in (ALT, CLASS):
                kind = _meaning(name, statement, word in declared) if kind == VALUE else kind
                yield Mention(kind, name, _span_of_name(word, name), statement, word in declared)


def _meaning(name: str, statement: syntax.Syntax, declares: bool) -> str:
    """In its own definition, a name is an argument of the function, or the column that the `let` hides."""
    if isinstance(statement, syntax.Function) and name in (word.text for word in statement.arguments):
        return ARGUMENT + statement.name.text
    if isinstance(statement, syntax.Definition) and name == statement.name.text and not declares:
        return COLUMN
    return VALUE


def _span_of_name(word: syntax.Word | syntax.Name, name: str) -> Span:
    """Without the labels of an entry."""
    if not word.span.text.endswith("]"):
        return word.span
    return replace(word.span, end=word.span.start + len(name) + 2 * word.span.text.startswith("`"))


def _declared_by(statement: syntax.Syntax) -> set[syntax.Syntax]:
    match statement:
        case syntax.Param(names=names):
            return {name for name in names if not name.labels}
        case syntax.Random(names=words) | syntax.Classes(labels=words):
            return set(words)
        case syntax.Definition(name=word) | syntax.Option(name=word) | syntax.Scenario(name=word):
            return {word}
        case syntax.Function():
            return {statement.name, *statement.arguments}
        case syntax.AnswerStatement() if statement.low is not None:
            return {statement.name}
        case syntax.Choice():
            nodes = list(syntax.walk(statement))
            nests = {node.head.function for node in nodes if isinstance(node, syntax.NestLine)}
            return {*nests, *(node.label for node in nodes if isinstance(node, syntax.Coded | syntax.Outside))}
    return set()


def _words_of(node: syntax.Syntax, statement: syntax.Syntax) -> list[tuple[str, syntax.Word | syntax.Name]]:
    """The names that a node holds itself, each with its kind."""
    match node:
        case syntax.JointKey():
            return []
        case syntax.Name() | syntax.Caption():
            name = node if isinstance(node, syntax.Name) else node.name
            return [(VALUE, name), *((VALUE if name.text == "corr" else LABEL, word) for word in node.labels)]
        case syntax.Call(function=word):
            named = [(ARGUMENT + word.text, one.name) for one in node.arguments if one.name]
            if node is applied_by(statement):
                return [(APPLIED, word)]
            if isinstance(statement, syntax.Choice) and any(getattr(one, "head", 0) is node for one in statement.body):
                return [(LABEL, word)]
            return [(FUNCTION, word), *named]
        case syntax.Function():
            return [(FUNCTION, node.name), *((VALUE, word) for word in node.arguments)]
        case syntax.Definition(name=word) | syntax.Option(name=word):
            return [(VALUE, word)]
        case syntax.Random(names=words) | syntax.Attend(names=words) | syntax.Levels(columns=words):
            return [(VALUE, word) for word in words]
        case syntax.Per(index=index, base=base):
            indexes = [] if index.text in ("alternative", "class") else [(VALUE, index)]
            return [*indexes, *([(LABEL, base)] if base else [])]
        case syntax.Missing(columns=words) | syntax.Join(keys=words):
            return [(COLUMN, word) for word in words]
        case syntax.Line(labels=words) | syntax.Screen(labels=words) | syntax.Classes(labels=words):
            return [(LABEL, word) for word in words]
        case syntax.Member(label=word) | syntax.Outside(label=word) | syntax.Coded(label=word):
            return [(COLUMN if isinstance(statement, syntax.Stack) else LABEL, word)]
        case syntax.Scenario(name=word, baseline=baseline):
            return [(LABEL, one) for one in (word, baseline) if one]
    return []
