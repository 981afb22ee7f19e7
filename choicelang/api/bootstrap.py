"""What a bootstrap found."""

import polars as pl

from choicelang.analysis.uncertainty.bootstrap import BootstrapSummary, Replicates
from choicelang.api.document import Document
from choicelang.report.sections.bootstrap import bootstrap_tables


class Bootstrap(Document):
    """`summary` holds errors and intervals, and `estimates` a row of parameters for each replicate that converged."""

    def __init__(self, replicates: Replicates, names: list[str]) -> None:
        super().__init__("Bootstrap", bootstrap_tables(replicates.summary))
        self.summary: BootstrapSummary = replicates.summary
        self.estimates = pl.DataFrame(replicates.values, names, orient="row")
