"""A checked model: its statements, sorted by kind."""

import re
from dataclasses import dataclass, field

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Source
from choicelang.dsl.settings import Settings
from choicelang.recursion import allow_depth

ALT, CLASS = "{alt}", "{class}"


@dataclass
class CheckedModel:
    source: Source
    statements: tuple[syntax.Syntax, ...]  # of one variant, with functions and `piecewise` written out
    written: tuple[syntax.Syntax, ...] = ()  # as they stand in the text, and in the files that it includes
    settings: Settings = field(default_factory=Settings)
    tables: list[syntax.Data | syntax.Join | syntax.Stack | syntax.Missing] = field(default_factory=list)
    keeps: list[syntax.Formula] = field(default_factory=list)
    roles: dict[str, syntax.Name] = field(default_factory=dict)  # person, task, alternative, cluster, price
    formulas: dict[str, syntax.Expression] = field(default_factory=dict)  # weight, frequency, membership
    lets: dict[str, syntax.Definition] = field(default_factory=dict)
    derived: dict[str, syntax.Definition] = field(default_factory=dict)
    params: list[syntax.Param] = field(default_factory=list)
    randoms: dict[str, syntax.Random] = field(default_factory=dict)  # latent variables too
    thresholds: dict[str, syntax.Random] = field(default_factory=dict)
    correlations: list[syntax.Correlate] = field(default_factory=list)
    priors: list[syntax.PriorStatement] = field(default_factory=list)
    classes: tuple[str, ...] = ()
    attended: dict[str, syntax.Attend] = field(default_factory=dict)  # the names that people may ignore
    choices: list[syntax.Choice] = field(default_factory=list)
    answers: list[syntax.AnswerStatement] = field(default_factory=list)
    scenarios: dict[str, syntax.Scenario] = field(default_factory=dict)  # states too
    levels: list[syntax.Levels] = field(default_factory=list)
    requires: list[syntax.Formula] = field(default_factory=list)  # what must hold in each task of a design
    tests: dict[str, syntax.Test] = field(default_factory=dict)
    captions: dict[str, syntax.Caption] = field(default_factory=dict)  # the `label` lines, by what they name
    options: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the values of each; `source` has those chosen
    declared: dict[str, syntax.Syntax] = field(default_factory=dict)  # where each name is declared
    also_read: frozenset[str] = frozenset()  # columns that an analysis needs, though no statement names them
    depth: int = 0  # that no expression exceeds, with its definitions written out

    def __setstate__(self, state: dict[str, object]) -> None:
        """A worker process needs the room that checking made in the process that sent the model."""
        vars(self).update(state)
        allow_depth(self.depth)

    @property
    def long(self) -> bool:
        """Whether the data have a row for each alternative, rather than for each task."""
        return "alternative" in self.roles

    @property
    def alternative_joins(self) -> list[syntax.Join]:
        return [step for step in self.tables if isinstance(step, syntax.Join) and step.by_alternative]

    @property
    def is_hybrid(self) -> bool:
        """Whether there are measures beside choices or outcomes."""
        measures = sum(answer.keyword == "measure" for answer in self.answers)
        return 0 < measures < len(self.answers) + len(self.choices)

    @property
    def has_markets(self) -> bool:
        """Whether a task's `counts` or `shares` come from many people, each with tastes and a class of their own."""
        return "person" not in self.roles and any(block.tally for block in self.choices)

    @property
    def has_amounts(self) -> bool:
        return any(block.has_amounts for block in self.choices)

    @property
    def has_only_amounts(self) -> bool:
        """Whether amounts are all that is answered in a task."""
        has_outcomes = any(answer.keyword == "outcome" for answer in self.answers)
        return self.has_amounts and all(block.has_amounts for block in self.choices) and not has_outcomes

    @property
    def has_outside(self) -> bool:
        return any(block.outside for block in self.choices)

    @property
    def has_splines(self) -> bool:
        return any(syntax.calls(statement, ("spline",)) for statement in self.statements)

    def mentioned(self) -> frozenset[str]:
        """Return every name that could be a column."""
        names = set(self.also_read)
        for node in (node for statement in self.statements for node in syntax.walk(statement)):
            match node:
                case syntax.JointKey():
                    pass
                case syntax.Name(text=text) if text not in (ALT, CLASS):
                    names.add(text)
                case syntax.Per(index=word) | syntax.Definition(name=word, keyword=""):
                    names.add(word.text)
                case syntax.Join():
                    names.update(word.text for word in (*node.keys, *node.its_keys) if word.text != ALT)
                case syntax.Missing(columns=words) | syntax.Levels(columns=words):
                    names.update(word.text for word in words)
        return frozenset(names - (self.declared.keys() - self.lets.keys()))


def without_alt(name: str) -> str:
    """Return the name of the attribute that a name with `{alt}` reads: `cost` for `cost_{alt}`."""
    return re.sub(r"[._]\{alt\}|\{alt\}[._]?", "", name) or name


def template_pattern(name: str) -> re.Pattern[str]:
    """Return a pattern for the names that `name` could become once its placeholders are filled."""
    return re.compile(re.escape(name).replace(re.escape(ALT), ".+").replace(re.escape(CLASS), ".+"))
