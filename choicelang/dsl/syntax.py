"""The syntax tree: plain records, each with its place in the source."""

import math
from collections.abc import Callable, Container, Iterator
from dataclasses import replace

from choicelang.dsl.diagnostics import Span
from choicelang.frozen import frozen


@frozen(eq=False)
class Syntax:
    span: Span


@frozen(eq=False)
class Word(Syntax):
    """A name that is being declared, a column, a label or a keyword, without its quotes or backticks."""

    text: str


# Expressions


@frozen(eq=False)
class Number(Syntax):
    value: float


@frozen(eq=False)
class Text(Syntax):
    value: str


@frozen(eq=False)
class Name(Syntax):
    """`cost`, `cost_{alt}`, `{alt}` or `asc[bus,2]`. The text keeps its placeholders."""

    text: str
    labels: tuple[Word, ...] = ()


@frozen(eq=False)
class JointKey(Name):
    """The columns of `task A, B`. It names a column that is made for it, which numbers their combinations."""

    columns: tuple[Name, ...] = ()


@frozen(eq=False)
class RowInTask(Name):
    """Stands for `alternative` where that is left out. It names a column that numbers the rows of each task."""


@frozen(eq=False)
class Items(Syntax):
    """`[1, 3]`, or `1..5` written out."""

    items: tuple["Expression", ...]


@frozen(eq=False)
class Operation(Syntax):
    """An operator and its operands.

    `+`, `*`, `and` and `or` take two or more, so a long sum is flat: `a - b` is `+(a, neg(b))` and `a / b * c` is
    `*(a, inverse(b), c)`. `neg`, `inverse` and `not` take one; `^ == != < <= > >= in` two; `if` three.
    """

    operator: str
    operands: tuple["Expression", ...]


@frozen(eq=False)
class Argument(Syntax):
    """`[NAME =] EXPRESSION`"""

    name: Word | None
    value: "Expression"


@frozen(eq=False)
class Call(Syntax):
    """A function, distribution, family or rule. Without brackets it has no arguments."""

    function: Word
    arguments: tuple[Argument, ...] = ()


Expression = Number | Text | Name | Items | Operation | Call
TESTS = ("==", "!=", "<", "<=", ">", ">=", "in", "not", "and", "or")  # the operators that give 1 or 0


# Statements about data


@frozen(eq=False)
class Data(Syntax):
    """`data "FILE" [(OPTION = VALUE, ...)]`"""

    path: Word
    options: tuple[Argument, ...]


@frozen(eq=False)
class Join(Syntax):
    """`join "FILE" [(OPTION = VALUE, ...)] by KEY [= ITS_COLUMN], ...`. A key may be `{alt}`."""

    path: Word
    options: tuple[Argument, ...]
    keys: tuple[Word, ...]
    its_keys: tuple[Word, ...]  # their names in the file

    @property
    def by_alternative(self) -> bool:
        return any(key.text == "{alt}" for key in self.keys)


@frozen(eq=False)
class Coded(Syntax):
    """`LABEL [= CODE]`"""

    label: Word
    code: Word | None


@frozen(eq=False)
class GridCell(Coded):
    """One column of `C1_1 to C8_4`. Its `code` is the first number in its name, and `inner` the second."""

    inner: Word


@frozen(eq=False)
class ColumnRun(Syntax):
    """`FIRST to LAST [= KEY..KEY]`: a run of columns.

    Where the two names differ only in one rising number, `numbered` spells out the names between them. `keys` are
    those written, or else 1, 2, ... if the names count from 1. The checker refuses a run that is left with none.
    """

    first: Word
    last: Word
    keys: tuple[Word, ...]
    numbered: tuple[Word, ...]


@frozen(eq=False)
class Stack(Syntax):
    """`stack COLUMN [= KEY] | FIRST to LAST [= KEY..KEY], ... into VALUE by KEY_COLUMN[, KEY_COLUMN]`

    With two key columns, the items are the cells of a grid, written out.
    """

    items: tuple[Coded | ColumnRun, ...]
    value: Word
    keys: tuple[Word, ...]


@frozen(eq=False)
class Missing(Syntax):
    """`missing CODE, ... in COLUMN, ...`. A column may hold `{alt}`."""

    codes: tuple[Word, ...]
    columns: tuple[Word, ...]


@frozen(eq=False)
class RoleStatement(Syntax):
    """`person`, `task`, `alternative`, `cluster` or `price`, then a column."""

    keyword: str
    column: Name


@frozen(eq=False)
class Formula(Syntax):
    """`keep`, `require`, `weight`, `frequency` or `membership`, then an expression."""

    keyword: str
    value: Expression


@frozen(eq=False)
class Levels(Syntax):
    """`levels COLUMN, ... = LIST [each person]`: the values that a simulation or a design gives a column."""

    columns: tuple[Word, ...]
    values: Expression
    each_person: bool


# Declarations


@frozen(eq=False)
class Definition(Syntax):
    """`let` or `derive`, then `NAME = EXPRESSION`. In a scenario or a state the keyword is empty."""

    keyword: str
    name: Word
    value: Expression


@frozen(eq=False)
class Function(Syntax):
    """`let NAME(ARGUMENT, ...) = EXPRESSION`"""

    name: Word
    arguments: tuple[Word, ...]
    value: Expression


@frozen(eq=False)
class Include(Syntax):
    """`include "FILE"`"""

    path: Word


@frozen(eq=False)
class Option(Syntax):
    """`option NAME = [VALUE, ...]`"""

    name: Word
    values: Expression


@frozen(eq=False)
class Per(Syntax):
    """`per INDEX [effects] [base LABEL]`"""

    index: Word
    base: Word | None
    effects: bool = False


@frozen(eq=False)
class Param(Syntax):
    """`param NAME, ... [= START] [between LOW and HIGH] [per ...] [fixed]`"""

    names: tuple[Name, ...]
    start: Expression | None
    low: Expression | None
    high: Expression | None
    per: tuple[Per, ...]
    fixed: bool


@frozen(eq=False)
class Random(Syntax):
    """`random`, `latent` or `threshold`, then `NAME, ... ~ [-]DISTRIBUTION [per ...] [each task|alternative]`."""

    keyword: str
    names: tuple[Word, ...]
    negated: bool
    distribution: Call
    per: tuple[Per, ...]
    each: Word | None

    @property
    def drawn_each(self) -> str:
        """`person`, `task` or `alternative`."""
        return self.each.text if self.each else "person"

    @property
    def per_class(self) -> bool:
        return any(clause.index.text == "class" for clause in self.per)

    @property
    def per_level(self) -> tuple[Per, ...]:
        """The clauses that make it a family, with a variable for each level."""
        return tuple(clause for clause in self.per if clause.index.text != "class")


@frozen(eq=False)
class Correlate(Syntax):
    """`correlate NAME, NAME, ...` or `correlate all`, with any `~ PRIOR`."""

    names: tuple[Name, ...]
    prior: Call | None = None


@frozen(eq=False)
class PriorStatement(Syntax):
    """`prior NAME, ... ~ DISTRIBUTION(ARGUMENTS)`"""

    names: tuple[Name, ...]
    distribution: Call


@frozen(eq=False)
class Attend(Syntax):
    """`attend NAME, ... [= PROBABILITY]`"""

    names: tuple[Word, ...]
    probability: Expression | None


@frozen(eq=False)
class Classes(Syntax):
    """`classes thrifty, hurried`. `classes 3` is written out as the labels 1, 2, 3."""

    labels: tuple[Word, ...]


# Choices and other answers


@frozen(eq=False)
class AlternativesLine(Syntax):
    """`alternatives LABEL [= CODE], ...`. `1..4` is written out."""

    items: tuple[Coded, ...]


@frozen(eq=False)
class Outside(Syntax):
    """`outside LABEL [(total = EXPRESSION)]`"""

    label: Word
    total: Expression | None = None


@frozen(eq=False)
class Line(Syntax):
    """`utility`, `available`, `consider` or `scale`, then `[LABEL, ...] = EXPRESSION` or `+=`."""

    keyword: str
    labels: tuple[Word, ...]
    adds: bool
    value: Expression


@frozen(eq=False)
class Member(Syntax):
    """`LABEL [share EXPRESSION]`, in a nest."""

    label: Word
    share: Expression | None


@frozen(eq=False)
class NestLine(Syntax):
    """`nest NAME[(ARGUMENTS)] = MEMBER [share EXPRESSION], ...`, or with no members `per EXPRESSION`"""

    head: Call
    members: tuple[Member, ...]
    per: Expression | None = None


@frozen(eq=False)
class SampleLine(Syntax):
    """`sample COUNT [by EXPRESSION]`"""

    count: Expression
    weight: Expression | None


@frozen(eq=False)
class Screen(Syntax):
    """`screen [LABEL, ... :] EXPRESSION >= THRESHOLD`, or `<=`."""

    labels: tuple[Word, ...]
    value: Expression
    at_least: bool
    threshold: Name


@frozen(eq=False)
class Choice(Syntax):
    """`choice COLUMN, ... [counts | shares] [~ RULE] [when EXPRESSION] { ... }`"""

    columns: tuple[Name, ...]
    rule: Call | None
    when: Expression | None
    body: tuple[AlternativesLine | Outside | Line | NestLine | SampleLine | Screen, ...]
    tally: Word | None = None  # `counts` or `shares`

    @property
    def has_counts(self) -> bool:
        return bool(self.tally and self.tally.text == "counts")

    @property
    def has_amounts(self) -> bool:
        """Whether the column holds how much of each alternative is consumed."""
        return bool(self.rule and self.rule.function.text == "mdcev")

    @property
    def outside(self) -> Word | None:
        return next((line.label for line in self.body if isinstance(line, Outside)), None)

    @property
    def total(self) -> Expression | None:
        """What the `counts` or `shares` of a task add up to, with those of the outside alternative."""
        return next((line.total for line in self.body if isinstance(line, Outside)), None)

    @property
    def sample(self) -> SampleLine | None:
        return next((line for line in self.body if isinstance(line, SampleLine)), None)

    @property
    def has_nests(self) -> bool:
        return any(isinstance(line, NestLine) for line in self.body)

    @property
    def has_screening(self) -> bool:
        considers = any(isinstance(line, Line) and line.keyword == "consider" for line in self.body)
        return considers or any(isinstance(line, Screen) for line in self.body)


@frozen(eq=False)
class AnswerStatement(Syntax):
    """`outcome` or `measure`, then `NAME [between LOW and HIGH] ~ FAMILY [when EXPRESSION]`."""

    keyword: str
    name: Name
    low: Expression | None
    high: Expression | None
    family: Call
    when: Expression | None


# Integration and results


@frozen(eq=False)
class Setting(Syntax):
    """`draws [N] [SCHEME]`, `seed N`, `starts N`, `chains N` or `iterations N`."""

    keyword: str
    count: int | None
    scheme: Word | None = None


@frozen(eq=False)
class Method(Syntax):
    """`method likelihood` or `method bayes`."""

    kind: Word


@frozen(eq=False)
class Errors(Syntax):
    """`errors robust`, `errors hessian` or `errors bhhh`."""

    kind: Word


@frozen(eq=False)
class Scenario(Syntax):
    """`scenario NAME { COLUMN = EXPRESSION ... }`, or `state NAME [against BASELINE] { ... }`."""

    keyword: str
    name: Word
    baseline: Word | None
    changes: tuple[Definition, ...]


@frozen(eq=False)
class Caption(Syntax):
    """`label NAME = "TEXT"`, where the name may be an entry such as `asc[bus]`."""

    name: Word
    labels: tuple[Word, ...]
    text: str


@frozen(eq=False)
class Equation(Syntax):
    left: Expression
    right: Expression


@frozen(eq=False)
class Test(Syntax):
    """`test NAME { EXPRESSION = EXPRESSION, ... }`"""

    name: Word
    equations: tuple[Equation, ...]


def number_in(value: Expression) -> float:
    """The value of a number with or without a minus sign, and NaN for any other expression."""
    match value:
        case Number(value=number):
            return number
        case Operation(operator="neg", operands=(Number(value=number),)):
            return -number
    return math.nan


def operands(node: Syntax) -> tuple[Expression, ...]:
    """The expressions directly under an expression."""
    match node:
        case Operation(operands=inner) | Items(items=inner):
            return inner
        case Call(arguments=arguments):
            return tuple(argument.value for argument in arguments)
    return ()


def with_operands(node: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """A copy of an expression in which each of its `operands` is changed."""
    match node:
        case Items(items=items):
            return replace(node, items=tuple(map(change, items)))
        case Operation(operands=inner):
            return replace(node, operands=tuple(map(change, inner)))
        case Call(arguments=arguments):
            return replace(node, arguments=tuple(replace(one, value=change(one.value)) for one in arguments))
    return node


def calls(root: Syntax, functions: Container[str]) -> list[Call]:
    """The calls of these functions in a node and under it."""
    return [node for node in walk(root) if isinstance(node, Call) and node.function.text in functions]


def walk(root: Syntax) -> Iterator[Syntax]:
    """Yield a node and everything under it, in the order of its fields."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        for value in reversed(vars(node).values()):
            if isinstance(value, Syntax):
                waiting.append(value)
            elif isinstance(value, tuple) and value:
                waiting += [child for child in reversed(value) if isinstance(child, Syntax)]
