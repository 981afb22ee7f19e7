"""Writing a table in the format that its file name says."""

from pathlib import Path

import polars as pl

from choicelang.dsl.diagnostics import error, listed
from choicelang.dsl.labels import EXACT_INTEGERS, NUMBER
from choicelang.runtime.data.writing import writing

SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384


def write_table(frame: pl.DataFrame, path: Path | str) -> None:
    path = Path(path)
    writers = {".csv": _delimited, ".tsv": _delimited, ".parquet": pl.DataFrame.write_parquet, ".xlsx": _workbook}
    if path.suffix.lower() not in writers:
        message = f"cannot tell which format to write from the name `{path.name}`"
        raise error("unknown-format", None, message, f"end it in one of {listed(writers)}")
    with writing(path) as draft:
        writers[path.suffix.lower()](frame, draft)  # type: ignore[operator]


def _delimited(frame: pl.DataFrame, path: Path) -> None:
    inert_cells(frame).write_csv(path, separator="\t" if path.suffix.lower() == ".tsv" else ",")


def inert_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""

    def inert(texts: pl.Series) -> pl.Series:
        formula = texts.str.contains(r"^\s*[=+@-].") & ~texts.str.contains(f"^{NUMBER}$")
        return ("'" + texts).zip_with(formula.fill_null(False), texts).alias(texts.name)

    texts = [series.cast(pl.String) for series in frame if series.dtype in (pl.String, pl.Categorical, pl.Enum)]
    safe = frame.with_columns(map(inert, texts))
    safe.columns = inert(pl.Series(frame.columns, dtype=pl.String)).to_list()
    return safe


def _workbook(frame: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    if frame.height >= SHEET_ROWS or frame.width > SHEET_COLUMNS:
        message = f"{frame.height:,} rows of {frame.width:,} columns do not fit on an Excel sheet"
        raise error("too-large-for-excel", None, message, "write CSV or Parquet")
    # Excel holds every number as a float, which would merge long ids.
    long = {s.name: pl.String for s in frame if s.dtype.is_integer() and (s.abs() >= EXACT_INTEGERS).any()}

    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([frame.columns, *frame.cast(long).fill_nan(None).iter_rows()]):  # type: ignore[arg-type]
            for position, cell in enumerate(row):
                if isinstance(cell, int | float) and abs(cell) != float("inf"):
                    sheet.write(index, position, cell)
                elif cell is not None:
                    sheet.write_string(index, position, str(cell))
