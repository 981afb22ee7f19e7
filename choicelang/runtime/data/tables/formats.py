"""Files, each read by the library for its format."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from mmap import ACCESS_READ, mmap
from pathlib import Path

import polars as pl

from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.runtime.data.tables import grid
from choicelang.runtime.data.tables.cells import Notation, unmistakable
from choicelang.runtime.data.tables.datasets import dataset_name, read_dataset
from choicelang.runtime.data.tables.delimited import read_delimited
from choicelang.runtime.data.tables.frames import read_frame
from choicelang.runtime.data.tables.options import Options
from choicelang.runtime.data.tables.rectangle import Bytes
from choicelang.runtime.data.tables.table import Table, table_of
from choicelang.runtime.data.tables.value_labels import usable_value_labels
from choicelang.runtime.data.tables.wanted import Wanted

LARGE = 1 << 20


def read_file(path: Path, wanted: Wanted, options: Options) -> Table:
    if (name := dataset_name(path)) is not None:
        return read_frame(read_dataset(name, options.span), wanted, options, name)
    if not path.exists():
        nearby = [other.name for other in path.parent.glob("*")]
        fix = did_you_mean(path.name, nearby, "a path in a model is relative to the model's file")
        raise error("missing-file", options.span, f"there is no file `{path}`", fix)
    suffix = path.suffix.lower()
    with _reading(path.name, options, OSError, EOFError, zlib.error), path.open("rb") as file:
        # Copying a large file into memory would take half as long as parsing it.
        raw: Bytes = mmap(file.fileno(), 0, access=ACCESS_READ) if path.stat().st_size > LARGE else file.read()
        if suffix == ".gz":
            raw, suffix = gzip.decompress(raw), Path(path.stem).suffix.lower()
    match suffix:
        case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
            return _workbook(raw[:], path.name, wanted, options)
        case ".parquet" | ".pq":
            return _parquet(raw[:], path.name, wanted, options)
        case ".dta" | ".sav" | ".zsav":
            return _labelled(raw[:], path.name, suffix == ".dta", wanted, options)
    return read_delimited(raw, path, wanted, options)


@contextmanager
def _reading(name: str, options: Options, *problems: type[BaseException]) -> Iterator[None]:
    try:
        yield
    except problems as problem:
        reason = getattr(problem, "strerror", None) or str(problem).partition("\n")[0]
        fix = "check that it is a whole file of the kind that its name says"
        raise error("unreadable-file", options.span, f"cannot read {name}: {reason}", fix) from None


def _parquet(raw: bytes, name: str, wanted: Wanted, options: Options) -> Table:
    with _reading(name, options, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        scan = pl.scan_parquet(io.BytesIO(raw))
        headers = grid.headers_of(scan.collect_schema().names())
        used = [position for position, header in enumerate(headers) if wanted.matches(header)]
        cells = dict(zip(used, scan.select(pl.nth(used)).collect(), strict=True))
        height = scan.select(pl.len()).collect().item()
    return table_of(name, headers, range(1, height + 1), cells, Notation(options.decimal))


def _labelled(raw: bytes, name: str, stata: bool, wanted: Wanted, options: Options) -> Table:
    """Stata and SPSS. The library turns their missing codes into nulls."""
    import pyreadstat

    read = pyreadstat.read_dta if stata else pyreadstat.read_sav
    with _reading(name, options, pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError):
        _, about = read(io.BytesIO(raw), metadataonly=True, output_format="dict", encoding=options.encoding)
        headers = about.column_names
        used = [header for header in headers if wanted.matches(header)] or headers[:1]
        frame, _ = read(io.BytesIO(raw), usecols=used, output_format="polars", encoding=options.encoding)
    single = [header for header in used if about.readstat_variable_types[header] == "float"]
    cells = {headers.index(series.name): series for series in frame.with_columns(pl.col(single).cast(pl.Float32))}
    table = table_of(name, headers, range(1, len(frame) + 1), cells, Notation(options.decimal))
    names = about.variable_value_labels
    columns = [
        replace(column, value_labels=usable_value_labels(names.get(column.header, {}))) for column in table.columns
    ]
    return replace(table, columns=columns)


def _workbook(raw: bytes, name: str, wanted: Wanted, options: Options) -> Table:
    """The sheet that the option names, or else the one with most of the model's columns."""
    import fastexcel

    def rows_of(sheet: str, most: int | None = None) -> list[grid.Row]:
        def cells(dtype: "fastexcel.DType") -> pl.DataFrame:
            return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=most, dtypes=dtype))

        # As text the library rounds a number, and as a float it drops text.
        columns = [
            number.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != number).fill_null(False), text)
            for text, number in zip(cells("string"), cells("float"), strict=True)
        ]
        if options.decimal == ",":  # It applies to text cells alone, which are those with no truth value.
            truths = zip(columns, cells("boolean"), strict=True)
            columns = [unmistakable(column).zip_with(truth.is_not_null(), column) for column, truth in truths]
        return list(zip(*(column.fill_null("").to_list() for column in columns), strict=True))

    with _reading(name, options, fastexcel.FastExcelError):
        book = fastexcel.read_excel(raw)
        sheets = _sheets(book.sheet_names, name, options)
        if sheets[1:]:
            top = options.header or grid.HEADER_SEARCH_ROWS
            scores = {sheet: grid.find_header(rows_of(sheet, top), wanted, options)[0][0] for sheet in sheets}
            sheets = [sheet for sheet in sheets if scores[sheet] == max(scores.values())]
            if sheets[1:] and scores[sheets[0]]:
                message = f"the sheets {listed(sheets)} of {name} all have the model's columns"
                fix = f'name one after the file\'s name: `(sheet = "{sheets[0]}")`'
                raise error("ambiguous-sheet", options.span, message, fix)
        rows = rows_of(sheets[0])
    if book.sheet_names[1:]:
        name = f"{name}, sheet `{sheets[0]}`"
    return grid.grid_table(name, rows, grid.find_header(rows, wanted, options)[1], wanted, options, commas=False)


def _sheets(sheets: list[str], name: str, options: Options) -> list[str]:
    """The sheets that the option allows."""
    if options.sheet is None:
        return sheets
    if isinstance(options.sheet, int) and options.sheet <= len(sheets):
        return [sheets[options.sheet - 1]]
    asked = str(options.sheet)
    if found := [sheet for sheet in sheets if sheet.strip().casefold() == asked.strip().casefold()]:
        return found
    fix = did_you_mean(asked, sheets, f"its sheets are {listed(sheets)}")
    raise error("unknown-sheet", options.span, f"{name} has no sheet `{asked}`", fix)
