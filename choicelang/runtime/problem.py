"""A model on its data, ready to be checked or fitted."""

from copy import copy
from dataclasses import replace
from typing import Any

from choicelang.compiler.lowering.program import Program, lower
from choicelang.compiler.models.parameters import Parameters
from choicelang.dsl.model import CheckedModel
from choicelang.frozen import frozen
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.data.selection import Dropped, read_table, select
from choicelang.runtime.likelihood import Likelihood


@frozen
class Problem:
    sample: Sample
    dropped: list[Dropped]
    program: Program
    likelihood: Likelihood

    def with_parameters(self, parameters: Parameters) -> "Problem":
        """The same problem with its parameters fixed or started elsewhere: see `Parameters.fixing` and `starting`."""
        likelihood = copy(self.likelihood)
        likelihood.parameters = parameters
        return replace(self, program=replace(self.program, parameters=parameters), likelihood=likelihood)


def prepare(
    model: CheckedModel, data: object = None, threads: int | None = None, coding: dict[str, Any] | None = None
) -> Problem:
    """Read the data and lower the model on them. With a fit's `coding`, the parameters are that fit's."""
    sample, dropped = select(model, read_table(model, data), coding)
    program = lower(model, sample)
    return Problem(sample, dropped, program, Likelihood(program, sample, threads))
