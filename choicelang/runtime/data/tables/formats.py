"""Files, each read by the library for its format."""

import gzip
import io
import zlib
from dataclasses import replace
from mmap import ACCESS_READ, mmap
from pathlib import Path

import polars as pl

from choicelang.dsl.diagnostics import did_you_mean, error
from choicelang.files import note_input
from choicelang.runtime.data.tables import grid
from choicelang.runtime.data.tables.datasets import dataset_name, read_dataset
from choicelang.runtime.data.tables.delimited import read_delimited
from choicelang.runtime.data.tables.frames import read_frame, without_subtotals
from choicelang.runtime.data.tables.omx import read_omx
from choicelang.runtime.data.tables.options import Options
from choicelang.runtime.data.tables.rectangle import Bytes
from choicelang.runtime.data.tables.table import Table, table_of
from choicelang.runtime.data.tables.unreadable import reading
from choicelang.runtime.data.tables.value_labels import usable_value_labels
from choicelang.runtime.data.tables.wanted import Wanted

LARGE = 1 << 20  # bytes, beyond which a file is mapped into memory
READSTAT = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_file(path: Path, wanted: Wanted, options: Options) -> Table:
    """The wanted columns of a file in the format of its ending. Any other ending means delimited text."""
    if (name := dataset_name(path)) is not None:
        return read_frame(read_dataset(name, options.span), wanted, options, name)
    if not path.exists():
        nearby = [other.name for other in path.parent.glob("*")]
        fix = did_you_mean(path.name, nearby, "a path in a model is relative to the model's file")
        raise error("missing-file", options.span, f"there is no file `{path}`", fix)
    note_input(path, "data")
    suffix = path.suffix.lower()
    if suffix == ".omx":
        return read_omx(path, wanted, options)
    if options.zones:
        raise error("bad-option", options.span, f"`zones` is for OMX files, and {path.name} is not one", "remove it")
    with reading(path.name, options, OSError, EOFError, zlib.error), path.open("rb") as file:
        # Copying a large file into memory would take half as long as parsing it.
        raw: Bytes = mmap(file.fileno(), 0, access=ACCESS_READ) if path.stat().st_size > LARGE else file.read()
        if suffix == ".gz":
            raw, suffix = gzip.decompress(raw), Path(path.stem).suffix.lower()
    match suffix:
        case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
            from choicelang.runtime.data.tables.workbooks import read_workbook

            return read_workbook(raw[:], path.name, wanted, options)
        case ".parquet" | ".pq":
            return _parquet(raw[:], path.name, wanted, options)
        case ".feather" | ".arrow" | ".ipc":
            return _feather(raw[:], path.name, wanted, options)
        case ".rds" | ".rda" | ".rdata":
            from choicelang.runtime.data.tables.r_files import read_r

            return read_r(raw[:], path.name, suffix, wanted, options)
    if suffix in READSTAT:
        return _labelled(raw[:], path.name, suffix, wanted, options)
    if wanted.first_rows and not options.encoding:
        raw = _first_lines(raw, wanted.first_rows + (options.header or grid.HEADER_SEARCH_ROWS) + options.skip)
    return read_delimited(raw, path, wanted, options)


def _first_lines(raw: Bytes, count: int) -> Bytes:
    """A file cut after so many lines. One in UTF-16, whose line ends are two bytes, is left whole."""
    end = 0
    for _ in range(count):
        if not (end := raw.find(b"\n", end) + 1):
            return raw
    return raw if b"\0" in raw[:end] else raw[:end]


def _parquet(raw: bytes, name: str, wanted: Wanted, options: Options) -> Table:
    with reading(name, options, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        lazy = pl.scan_parquet(io.BytesIO(raw), n_rows=wanted.first_rows)
        headers = grid.headers_of(lazy.collect_schema().names())
        used = [position for position, header in enumerate(headers) if wanted.matches(header)]
        cells = dict(zip(used, lazy.select(pl.nth(used)).collect(), strict=True))
        height = lazy.select(pl.len()).collect().item()

        def every_column(rows: slice) -> list[pl.Series]:
            return lazy.slice(rows.start, rows.stop - rows.start).collect().get_columns()

        return without_subtotals(name, headers, range(1, height + 1), cells, every_column, options)


def _feather(raw: bytes, name: str, wanted: Wanted, options: Options) -> Table:
    """Polars' own reader refuses the first version of the format, and a missing category as pandas writes it."""
    import pyarrow
    import pyarrow.feather

    with reading(name, options, pyarrow.ArrowException, OSError):
        arrow = pyarrow.feather.read_table(pyarrow.BufferReader(raw))
    headers = grid.headers_of(arrow.column_names)
    used = {at: arrow.column(at) for at, header in enumerate(headers) if wanted.matches(header)}
    decoded = {at: c.cast(c.type.value_type) for at, c in used.items() if pyarrow.types.is_dictionary(c.type)}
    cells = {at: pl.Series(column) for at, column in (used | decoded).items()}
    return table_of(name, headers, range(1, arrow.num_rows + 1), cells, options.notation())


def _labelled(raw: bytes, name: str, suffix: str, wanted: Wanted, options: Options) -> Table:
    """Stata, SPSS and SAS. The library turns their missing codes into nulls."""
    import pyreadstat

    read = getattr(pyreadstat, READSTAT[suffix])
    with reading(name, options, pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError):
        _, about = read(io.BytesIO(raw), metadataonly=True, output_format="dict", encoding=options.encoding)
        headers = about.column_names
        used = [header for header in headers if wanted.matches(header)] or headers[:1]
        frame, _ = read(io.BytesIO(raw), usecols=used, output_format="polars", encoding=options.encoding)
    single = [header for header in used if about.readstat_variable_types[header] == "float"]
    cells = {headers.index(series.name): series for series in frame.with_columns(pl.col(single).cast(pl.Float32))}
    table = table_of(name, headers, range(1, len(frame) + 1), cells, options.notation())
    names = {header: usable_value_labels(labels) for header, labels in about.variable_value_labels.items()}
    return replace(table, columns=[replace(c, value_labels=names.get(c.header, {})) for c in table.columns])
