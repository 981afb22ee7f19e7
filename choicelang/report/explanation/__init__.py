"""`choice explain`: a model in words and equations, with what can be added from its data and its estimates."""

from dataclasses import dataclass
from functools import cached_property

from choicelang.analysis.explanation.specification import Specification
from choicelang.dsl.model import CheckedModel
from choicelang.report.document import Item
from choicelang.report.explanation.parameters import parameter_items
from choicelang.report.explanation.structure import structure_items
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.result import Result


@dataclass
class Subject:
    """`absent` says why there is no `problem`."""

    model: CheckedModel
    problem: Problem | None = None
    result: Result | None = None
    absent: str = ""

    @cached_property
    def specification(self) -> Specification:
        coding = self.result.coding if self.result else self.problem.sample.coding if self.problem else {}
        return Specification(self.model, coding)

    def description(self) -> list[Item]:
        lacking = [f"This comes without the data, since {self.absent.rstrip('.')}."] * bool(self.absent)
        parameters = parameter_items(self.specification, self.problem, self.result)
        return [*lacking, *structure_items(self.specification), *parameters]
