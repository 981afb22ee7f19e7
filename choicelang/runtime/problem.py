"""A model on its data, ready to be checked or fitted."""

from dataclasses import dataclass

from choicelang.compiler.lowering.program import Program
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.data.selection import Dropped, read_table, select
from choicelang.runtime.likelihood import Likelihood


@dataclass(frozen=True)
class Problem:
    sample: Sample
    dropped: list[Dropped]
    program: Program
    likelihood: Likelihood


def prepare(model: CheckedModel, data: object = None, threads: int | None = None) -> Problem:
    sample, dropped = select(model, read_table(model, data))
    program = Program(model, sample)
    return Problem(sample, dropped, program, Likelihood(program, sample, threads))
