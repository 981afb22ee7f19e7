"""The outcome of a search over a model's options."""

import polars as pl

from choicelang.analysis.variant_search import RankedVariants
from choicelang.api.document import Document
from choicelang.report.variants import VariantRow, variant_rows, variant_tables
from choicelang.runtime.results.saved import json_text


class Variants(Document):
    """`models` has a record for each variant: those of each sample, best first, and then those that failed."""

    def __init__(self, findings: RankedVariants) -> None:
        super().__init__("Variants", variant_tables(findings))
        self.models: list[VariantRow] = list(variant_rows(findings))
        self.stepwise = findings.stepwise
        self.total = findings.total

    def table(self) -> pl.DataFrame:
        """A row for each variant, with a column `options.NAME` for each option."""
        options = {f"options.{name}": [row.options[name] for row in self.models] for name in self.models[0].options}
        others = {key: [row[key] for row in self.models] for key in self.models[0] if key != "options"}
        return pl.DataFrame(options | others, strict=False)

    def to_json(self) -> str:
        return json_text({"stepwise": self.stepwise, "total": self.total, "models": self.models})
