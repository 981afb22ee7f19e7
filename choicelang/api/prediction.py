"""Applying a model: the methods that a fit shares with a model whose parameters all have values."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike, fspath
from typing import TYPE_CHECKING, TypedDict, Unpack

import polars as pl

from choicelang.dsl.diagnostics import error
from choicelang.runtime.execution.forks import fork_safe_methods
from choicelang.runtime.results.welfare import MeanAmount, Share

if TYPE_CHECKING:
    from choicelang.analysis.prediction.application import Application
    from choicelang.analysis.prediction.request import Request
    from choicelang.runtime.results.prediction import Predicted


class Conditions(TypedDict, total=False):
    """The keywords that every kind of prediction takes."""

    given_answers: bool  # use each person's tastes as their answers reveal them
    weight: str | float | None  # an expression for expansion weights
    tables: Mapping[str, str | PathLike[str]]  # a new file for each of some joined ones
    values: Mapping[str, float]  # of parameters
    threads: int | None


@fork_safe_methods
class Predicting:
    """`data` is a path or a frame; by default, the data that were fitted, or the model's own."""

    def _applied(self, request: "Request") -> "Application":
        raise NotImplementedError

    def forecast(
        self,
        data: object = None,
        *,
        by: str | None = None,
        scenario: str | None = None,
        utilities: bool = False,
        elasticities: bool = False,
        columns: str | Sequence[str] = (),
        own: bool = False,
        output: str | PathLike[str] | None = None,
        progress: Callable[[str], None] = lambda message: None,
        **conditions: Unpack[Conditions],
    ) -> "Predicted":
        """All that `choice predict` finds, under the keys of its JSON. Its table is streamed to `output`."""
        from choicelang.analysis.prediction.request import Request
        from choicelang.analysis.prediction.segment_figures import predicted_figures
        from choicelang.analysis.prediction.table import table_parts
        from choicelang.runtime.data.tables.writer import write_parts

        progress("reading the data")
        request = Request(data, by, scenario, utilities, elasticities, columns, own, **conditions)
        application = self._applied(request)
        found = predicted_figures(application, progress)
        if output is not None:
            write_parts(table_parts(application, progress), fspath(output))
        return found

    def predict(
        self,
        data: object = None,
        *,
        by: str | None = None,
        scenario: str | None = None,
        utilities: bool = False,
        **conditions: Unpack[Conditions],
    ) -> pl.DataFrame:
        """The probability of each alternative in each task, and of each level of any other answer."""
        from choicelang.analysis.prediction.request import Request
        from choicelang.analysis.prediction.table import table_parts

        request = Request(data, by=by, scenario=scenario, utilities=utilities, **conditions)
        return pl.concat(table_parts(self._applied(request)))

    def shares(self, data: object = None, **conditions: Unpack[Conditions]) -> dict[str, Share]:
        """Each alternative's `predicted` share with its error, and its `observed` one if the data hold answers."""
        found = self.forecast(data, **conditions)
        if found.amounts and not found.shares:
            raise error("not-for-amounts", None, "`mdcev` explains amounts, which have no shares", "use `amounts`")
        return found.shares

    def amounts(self, data: object = None, **conditions: Unpack[Conditions]) -> dict[str, MeanAmount]:
        """Under `mdcev`, each good's `predicted` mean amount with its error, and the `share_consuming` any."""
        if (found := self.forecast(data, **conditions).amounts) is None:
            raise error("nothing-to-predict", None, "amounts need a `choice` block with `~ mdcev`", "use `shares`")
        return found

    def elasticities(
        self,
        data: object = None,
        columns: str | Sequence[str] = (),
        *,
        own: bool = False,
        **conditions: Unpack[Conditions],
    ) -> pl.DataFrame:
        """Elasticities and marginal effects of the shares; by default, direct and cross ones for every column."""
        from choicelang.analysis.prediction.elasticities import elasticities
        from choicelang.analysis.prediction.request import Request

        prediction = self._applied(Request(data, elasticities=True, **conditions)).prediction
        return elasticities(prediction, [columns] if isinstance(columns, str) else columns, own)
