"""CSV and TSV. Polars reads a file that proves to be a plain rectangle; any other is read row by row."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from choicelang.dsl.diagnostics import error
from choicelang.runtime.data.tables import grid
from choicelang.runtime.data.tables.options import Options
from choicelang.runtime.data.tables.rectangle import Bytes, Layout, read_rectangle
from choicelang.runtime.data.tables.table import Table
from choicelang.runtime.data.tables.wanted import Wanted
from choicelang.runtime.execution.threads import in_parts

SEPARATORS = (",", ";", "\t", "|")
SAMPLE_ROWS, SAMPLE_BYTES = 100, 1 << 22
LONGEST_CELL = 2**31 - 1  # An unused cell may be of any length.
BINARY_SAMPLE, BINARY_SHARE = 8192, 0.01  # Text has a smaller share of control characters in its first bytes.
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")


@contextmanager
def _long_cells() -> Iterator[None]:
    """Lift the `csv` module's limit for a while, since it is the whole program's."""
    before = csv.field_size_limit(LONGEST_CELL)
    try:
        yield
    finally:
        if before != LONGEST_CELL:  # Otherwise another thread lifted it, and will put it back.
            csv.field_size_limit(before)


@_long_cells()
def read_delimited(raw: Bytes, path: Path, wanted: Wanted, options: Options) -> Table:
    name = path.name
    data = _as_utf8(raw, options.encoding)
    lines = list(islice(_lines(data[:SAMPLE_BYTES]), (options.header or 0) + SAMPLE_ROWS))
    if _is_binary(data, lines):
        fix = (
            "give it the ending of its format, such as `.xlsx` or `.rds`, or save it as CSV; if it is text, state its "
        )
        fix += 'encoding after its name, such as `(encoding = "utf-16-le")`'
        raise error("unreadable-file", options.span, f"{name} does not look like a text file", fix)
    start = "".join(lines)
    separators = options.separator or [mark for mark in SEPARATORS if mark in start] or ","
    samples = {mark: list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in separators}
    found = {mark: grid.find_header(rows, wanted, options) for mark, rows in samples.items()}
    separator = max(found, key=lambda mark: found[mark][0])
    sample, header = samples[separator], found[separator][1]
    may_be_plain = header >= 0 and len(sample) == len(lines) and not options.skip
    if may_be_plain and (table := read_rectangle(data, name, Layout(separator, sample, header), wanted, options)):
        return table
    rows = list(_rows(list(_lines(data[:].rstrip(b"\x1a\0"))), name, separator, header, options))
    return grid.grid_table(name, rows, header, wanted, options, commas=separator != ",")


def _is_binary(data: Bytes, lines: Sequence[str]) -> bool:
    start = data[:BINARY_SAMPLE].rstrip(b"\0")
    return bool(lines and "\0" in lines[0]) or len(_CONTROL.findall(start)) > max(1, BINARY_SHARE * len(start))


def _as_utf8(raw: Bytes, encoding: str | None) -> Bytes:
    if encoding:
        return raw[:].decode(encoding, errors="replace").removeprefix("\ufeff").encode(errors="replace")
    codes = np.frombuffer(raw, np.uint8)
    if all(in_parts(lambda part: codes[part].max() < 128, len(codes), SAMPLE_BYTES, pl.thread_pool_size())):
        return raw
    from bs4 import UnicodeDammit

    return (UnicodeDammit(raw[:], user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or "").encode()


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", errors="replace", newline=None)


def _rows(lines: Sequence[str], name: str, separator: str, header: int, options: Options) -> Iterator[grid.Row]:
    """Every row. A quoted cell may hold line ends, but not whole rows: that is a stray quote."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    headers: grid.Row = []
    first = 0
    for index, row in enumerate(reader):
        if index == header:
            headers = row
        elif reader.line_num - first > 1 and headers[1:] and not grid.is_qualtrics_header(headers, row):
            full = [
                line.count(separator) >= len(headers) - 1 for line in lines[first : reader.line_num] if line.strip()
            ]
            if full[0] and 2 * sum(full) > len(full) and full[1:]:
                message = f"{name}, row {index + 1} opens a double quote that takes in the rows after it"
                raise error("stray-quote", options.span, message, "remove the quote, or close it in the same cell")
        first = reader.line_num
        yield row
