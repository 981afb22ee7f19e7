"""One model, fitted with several numbers of classes."""

import polars as pl

from choicelang.api.fit import Fit
from choicelang.report import terminal
from choicelang.report.class_counts import counts_table, records
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.saved import json_text


class ClassFits(dict[int, Fit]):
    """Each fit, by its number of classes."""

    @property
    def results(self) -> dict[int, Result]:
        return {number: fit.result for number, fit in self.items()}

    def table(self) -> pl.DataFrame:
        return pl.DataFrame([dict(record) for record in records(self.results)])

    def to_json(self) -> str:
        return json_text({"counts": records(self.results)})

    def __repr__(self) -> str:
        return terminal.render([counts_table(self.results)])
