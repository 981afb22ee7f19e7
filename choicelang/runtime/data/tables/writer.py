"""Writing a table in the format that its file name says."""

import io
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from choicelang.dsl.diagnostics import error, listed
from choicelang.dsl.labels import EXACT_INTEGERS, NUMBER
from choicelang.runtime.data.spreadsheets import Sheet, workbook
from choicelang.runtime.data.writing import is_stream, writing

FORMATS = (".csv", ".tsv", ".parquet", ".xlsx")
FORMULA = r"^\s*[=+@-]."
BATCH_ROWS = 2**14  # that a thread turns into text at a time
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
            _write_text(frame, draft, ending)


def write_parts(parts: Iterable[pl.DataFrame], path: Path | str) -> None:
    """Write frames with the same columns as one table. CSV and Parquet hold only one of them in memory at a time."""
    ending = table_format(Path(path))
    parts = iter(parts)
    first = next(parts)
    if (second := next(parts, None)) is None:
        write_table(first, path)
        return
    parts = chain([first, second], parts)
    with writing(Path(path)) as draft, draft.open("wb") as file:
        if ending == ".xlsx":
            file.write(_workbook(_joined_for_sheet(parts)))
        elif ending == ".parquet":
            from pyarrow.parquet import ParquetWriter

            with ParquetWriter(file, first.head(0).to_arrow().schema, compression="zstd") as writer:
                for part in parts:
                    writer.write_table(part.to_arrow())
        else:
            for at, part in enumerate(parts):
                _write_text(part, file, ending, with_header=not at)


def _write_text(frame: pl.DataFrame, target: Path | BinaryIO, ending: str, with_header: bool = True) -> None:
    separator = "\t" if ending == ".tsv" else ","
    inert_cells(frame).write_csv(target, separator=separator, include_header=with_header, batch_size=BATCH_ROWS)


def _joined_for_sheet(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    kept = []
    for part in parts:
        kept.append(part)
        if sum(map(len, kept)) >= SHEET_ROWS:
            message = f"more than {SHEET_ROWS - 1:,} rows do not fit on an Excel sheet"
            raise error("too-large-for-excel", None, message, "write CSV or Parquet")
    return pl.concat(kept)


def inert_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""

    def inert(texts: pl.Series) -> pl.Series:
        formula = texts.str.contains(FORMULA) & ~texts.str.contains(f"^{NUMBER}$")
        return ("'" + texts).zip_with(formula.fill_null(False), texts).alias(texts.name)

    texts = [series.cast(pl.String) for series in frame if series.dtype in (pl.String, pl.Categorical, pl.Enum)]
    suspect = pl.DataFrame(texts).select(pl.all().unique().str.contains(FORMULA).any())  # on all threads
    safe = frame.with_columns(inert(series) if suspect[series.name].item() else series for series in texts)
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
