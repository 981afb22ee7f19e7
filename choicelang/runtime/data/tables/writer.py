"""Writing a table in the format that its file name says."""

import io
from itertools import chain
from pathlib import Path

import polars as pl

from choicelang.dsl.diagnostics import error, listed
from choicelang.dsl.labels import EXACT_INTEGERS, NUMBER
from choicelang.runtime.data.spreadsheets import Sheet, workbook
from choicelang.runtime.data.writing import is_stream, writing

FORMATS = (".csv", ".tsv", ".parquet", ".xlsx")
SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384


def table_format(path: Path) -> str:
    """The ending that says how a table is written there. A pipe or device that has none gets CSV."""
    if path.suffix.lower() in FORMATS:
        return path.suffix.lower()
    if is_stream(path):
        return ".csv"
    message = f"cannot tell which format to write from the name `{path.name}`"
    raise error("unknown-format", None, message, f"end it in one of {listed(FORMATS)}")


def write_table(frame: pl.DataFrame, path: Path | str) -> None:
    """Write a frame in the format of the file's ending."""
    ending = table_format(Path(path))
    with writing(Path(path)) as draft:
        if ending == ".xlsx":
            draft.write_bytes(_workbook(frame))
        elif ending == ".parquet":
            content = io.BytesIO()  # Writing to a full disk, polars would not raise an `OSError`.
            frame.write_parquet(content)
            draft.write_bytes(content.getbuffer())
        else:
            inert_cells(frame).write_csv(draft, separator="\t" if ending == ".tsv" else ",")


def inert_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""

    def inert(texts: pl.Series) -> pl.Series:
        formula = texts.str.contains(r"^\s*[=+@-].") & ~texts.str.contains(f"^{NUMBER}$")
        return ("'" + texts).zip_with(formula.fill_null(False), texts).alias(texts.name)

    texts = [series.cast(pl.String) for series in frame if series.dtype in (pl.String, pl.Categorical, pl.Enum)]
    safe = frame.with_columns(map(inert, texts))
    safe.columns = inert(pl.Series(frame.columns, dtype=pl.String)).to_list()
    return safe


def _workbook(frame: pl.DataFrame) -> bytes:
    if frame.height >= SHEET_ROWS or frame.width > SHEET_COLUMNS:
        message = f"{frame.height:,} rows of {frame.width:,} columns do not fit on an Excel sheet"
        raise error("too-large-for-excel", None, message, "write CSV or Parquet")
    # Excel holds every number as a float, which would merge long ids.
    long = {s.name: pl.String for s in frame if s.dtype.is_integer() and (s.abs() >= EXACT_INTEGERS).any()}
    rows = frame.cast(long).fill_nan(None).iter_rows()  # type: ignore[arg-type]
    return workbook([Sheet(chain([frame.columns], rows))])
