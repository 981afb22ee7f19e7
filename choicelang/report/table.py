"""A table before it is rendered. Every format draws the same ones."""

import math
from collections.abc import Sequence

from choicelang.frozen import frozen


@frozen
class ShownNumber:
    """A number with the way it is shown. Spreadsheets get the value itself."""

    value: float
    shown: str


Cell = str | int | float | ShownNumber | None


@frozen
class ReportTable:
    """Without `headers`, the rows are pairs of a name and a value."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    @property
    def textual(self) -> list[bool]:
        """For each column, whether it is aligned to the left, as text is."""
        return [
            not self.headers or all(cell is None or isinstance(cell, str) for cell in column)
            for column in zip(*self.rows, strict=True)
        ] or [True] * len(self.headers)


def decimals(value: float | None, places: int) -> ShownNumber | None:
    return None if value is None else ShownNumber(value, f"{value:.{places}f}")


def p_value(value: float | None) -> ShownNumber | None:
    return None if value is None else ShownNumber(value, "<0.001" if value < 0.001 else f"{value:.3f}")


def shown(cell: Cell) -> str:
    """Plain floats get four significant digits."""
    match cell:
        case None:
            return ""
        case ShownNumber():
            return cell.shown
        case int():
            return f"{cell:,}"
        case float() if 1e-4 <= abs(cell) < 1e9:
            return f"{cell:.{max(0, 3 - math.floor(math.log10(abs(cell))))}f}"
        case float():
            return f"{cell:.3e}" if cell and math.isfinite(cell) else f"{cell:g}"
    return cell


def without_blank_columns(table: ReportTable) -> ReportTable:
    kept = [at for at in range(len(table.headers)) if any(row[at] is not None for row in table.rows)]
    rows = [[row[at] for at in kept] for row in table.rows]
    return ReportTable(table.title, [table.headers[at] for at in kept], rows, table.notes)
