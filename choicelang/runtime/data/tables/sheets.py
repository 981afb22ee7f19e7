"""Choosing among the tables of one file: a workbook's sheets, or the data frames that R saved together."""

from collections.abc import Callable

from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.runtime.data.tables.options import Options


def chosen_sheet(sheets: list[str], score: Callable[[str], int], name: str, options: Options) -> str:
    """The sheet that the option names, or else the one with the highest `score`: its count of the model's columns."""
    sheets = _allowed(sheets, name, options)
    if not sheets[1:]:
        return sheets[0]
    scores = {sheet: score(sheet) for sheet in sheets}
    best = [sheet for sheet in sheets if scores[sheet] == max(scores.values())]
    if best[1:] and scores[best[0]]:
        message = f"the sheets {listed(best)} of {name} all have the model's columns"
        fix = f'name one after the file\'s name: `(sheet = "{best[0]}")`'
        raise error("ambiguous-sheet", options.span, message, fix)
    return best[0]


def _allowed(sheets: list[str], name: str, options: Options) -> list[str]:
    if options.sheet is None:
        return sheets
    if isinstance(options.sheet, int) and options.sheet <= len(sheets):
        return [sheets[options.sheet - 1]]
    asked = str(options.sheet)
    if found := [sheet for sheet in sheets if sheet.strip().casefold() == asked.strip().casefold()]:
        return found
    fix = did_you_mean(asked, sheets, f"its sheets are {listed(sheets)}")
    raise error("unknown-sheet", options.span, f"{name} has no sheet `{asked}`", fix)
