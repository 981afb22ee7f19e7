"""A model, from a file or from text."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import polars as pl

from choicelang.analysis import fitting
from choicelang.api.fit import Fit, load_fit
from choicelang.dsl.checker import check, with_settings
from choicelang.dsl.diagnostics import Source
from choicelang.dsl.parser import read_source


class Model:
    """A checked model. In text given here, a `data` file is relative to the working directory."""

    def __init__(self, text: str | Source) -> None:
        self.checked = check(Source(text.replace("\r\n", "\n")) if isinstance(text, str) else text)

    def __str__(self) -> str:
        return self.checked.source.text

    def fit(
        self,
        data: object = None,
        *,
        draws: int | None = None,
        seed: int | None = None,
        starts: int | None = None,
        threads: int | None = None,
        allow_unidentified: bool = False,
        progress: Callable[[str], None] = lambda message: None,
    ) -> Fit:
        """Estimate the model. `data` is a pandas, polars or Arrow frame or a path; by default, the model's own."""
        model = with_settings(self.checked, draws=draws, seed=seed, starts=starts)
        return Fit(fitting.fit(model, data, threads, allow_unidentified, progress))

    def simulate(
        self,
        design: object = None,
        *,
        people: int | None = None,
        tasks: int | None = None,
        values: Mapping[str, float] | None = None,
        result: Fit | str | PathLike[str] | None = None,
        true: Sequence[str] = (),
        seed: int | None = None,
    ) -> pl.DataFrame:
        """Draw answers to a `design`, a frame or a path; by default, random from `levels`, or the model's own data.

        `values` override the estimates in `result`, and those the model's `param` lines. `true` names `let`s to keep.
        """
        from choicelang.analysis.simulation import read_design, simulate

        model = with_settings(self.checked, seed=seed)
        fit = load_fit(result) if isinstance(result, str | PathLike) else result
        rows = read_design(model, design, people, tasks)
        return simulate(model, rows, values or {}, model.settings.seed, fit.result if fit else None, true).frame


def load(path: str | PathLike[str]) -> Model:
    """Read a `.choice` file."""
    return Model(read_source(Path(path)))
