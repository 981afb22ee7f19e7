"""A model that passed its checks."""

from dataclasses import field

from choicelang.dsl.diagnostics import Diagnostic
from choicelang.frozen import frozen
from choicelang.report import terminal
from choicelang.report.sections.sample import level_tables, sample_tables
from choicelang.runtime.results.sample import LevelCounts, SampleSummary


@frozen
class Check:
    """`parameters` are those to estimate. `sample` describes the data, as it does in a result."""

    parameters: list[str]
    warnings: list[Diagnostic]
    sample: SampleSummary
    levels: list[LevelCounts]
    labels: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        count, doubts = len(self.parameters), len(self.warnings)
        verdict = f"No errors and {doubts or 'no'} warning{'s' * (doubts != 1)}"
        tables = terminal.render([*sample_tables(self.sample, self.labels), *level_tables(self.levels, self.labels)])
        return f"{tables}\n\n{verdict}; {count:,} parameter{'s' * (count != 1)} to estimate."
