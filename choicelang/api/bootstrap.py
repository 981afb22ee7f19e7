"""What a bootstrap found."""

import polars as pl

from choicelang.analysis.uncertainty.bootstrap import BootstrapSummary, Replicates
from choicelang.api.document import Document
from choicelang.report.labels import with_labels
from choicelang.report.sections.bootstrap import bootstrap_tables
from choicelang.runtime.results.result import Result


class Bootstrap(Document):
    """`summary` holds errors and intervals, and `estimates` a row of parameters for each replicate that converged."""

    def __init__(self, replicates: Replicates, result: Result) -> None:
        super().__init__("Bootstrap", (with_labels(table, result) for table in bootstrap_tables(replicates.summary)))
        self.summary: BootstrapSummary = replicates.summary
        self.estimates = pl.DataFrame(replicates.values, list(result.parameters), orient="row")
