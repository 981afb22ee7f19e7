"""An experimental design, with its score."""

from os import PathLike
from pathlib import Path

import polars as pl

from choicelang.api.document import Document
from choicelang.experiments.design.designing import Designed
from choicelang.experiments.design.scoring import DesignScore
from choicelang.report.design import design_tables, task_table
from choicelang.runtime.data.tables.writer import write_table
from choicelang.runtime.data.writing import writing
from choicelang.runtime.results.saved import json_text


class ChoiceDesign:
    """`frame` has the tasks, and `score` every figure of the report. It prints as the report."""

    def __init__(self, designed: Designed) -> None:
        self._questionnaire = designed.questionnaire
        self.frame: pl.DataFrame = designed.questionnaire.frame()
        self.score: DesignScore = designed.score

    def __repr__(self) -> str:
        return repr(self.report())

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    @property
    def d_error(self) -> float:
        return self.score.d_error

    def report(self, tasks: bool = False) -> Document:
        """The errors, expected precision and balance, and with `tasks` the design itself."""
        tables = design_tables(self.score, self._questionnaire.labels)
        return Document("Design", [*tables, task_table(self._questionnaire)] if tasks else tables)

    def to_json(self) -> str:
        return json_text(self.score)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the tasks as .csv, .tsv, .parquet or .xlsx."""
        write_table(self.frame, Path(path))

    def save_cards(self, path: str | PathLike[str], question: str | None = None) -> None:
        """Write the choice cards as a page of HTML."""
        from choicelang.report.cards import cards_html

        _write(cards_html(self._questionnaire, question), Path(path))

    def save_qualtrics(self, path: str | PathLike[str], question: str | None = None) -> None:
        """Write the cards as a text file that Qualtrics imports as a survey."""
        from choicelang.report.cards import qualtrics_text

        _write(qualtrics_text(self._questionnaire, question), Path(path))


def _write(text: str, path: Path) -> None:
    with writing(path) as draft:
        draft.write_text(text, encoding="utf-8")
