"""Records of what `choice predict` finds."""

from choicelang.runtime.results.records import Json, Record, optional
from choicelang.runtime.results.welfare import MeanAmount, MoneyValue, ScenarioFigures, Share


class Predicted(Record):
    """The figures for all the tasks, or for one segment. With several choice blocks, a log-sum goes by its block."""

    shares: dict[str, Share]
    amounts: dict[str, MeanAmount] | None = optional()
    logsum: float | dict[str, float] | None = optional()  # the mean expected maximum utility
    logsums: dict[str, Share] | None = optional()  # the same by block, with its error
    scenario: ScenarioFigures | None = optional()
    elasticities: list[Json] | None = optional()  # the rows of their table
    wtp: dict[str, MoneyValue] | None = optional()
    by: "dict[str, Predicted] | None" = optional()
    notes: list[str] | None = optional()
    means: list[str] | None = optional()  # the keys of `shares` that are the mean of a count or another number
