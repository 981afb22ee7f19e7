"""A model, from a file or from text."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from choicelang.analysis import fitting
from choicelang.api.fit import Fit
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


def load(path: str | PathLike[str]) -> Model:
    """Read a `.choice` file."""
    return Model(read_source(Path(path)))
