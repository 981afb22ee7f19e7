"""CSV and TSV. Polars reads a file that proves to be a plain rectangle; any other is read row by row."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from choicelang.dsl.diagnostics import error
from choicelang.dsl.labels import is_number
from choicelang.runtime.tables import grid
from choicelang.runtime.tables.cells import AMBIGUOUS, Notation, proven_marks
from choicelang.runtime.tables.grid import Row
from choicelang.runtime.tables.options import Options
from choicelang.runtime.tables.table import Table, table_of
from choicelang.runtime.tables.wanted import Wanted

SEPARATORS = ",;\t|"
SAMPLE_ROWS = 100
CHUNK = 1 << 18


def read_delimited(raw: bytes, name: str, wanted: Wanted, options: Options) -> Table:
    data = _as_utf8(raw, options.encoding)
    lines = list(islice(_lines(data), (options.header or 0) + SAMPLE_ROWS))
    start = "".join(lines)
    if "\0" in start[:100]:
        fix = 'save it as CSV, or state its encoding after its name, such as `(encoding = "utf-16-le")`'
        raise error("unreadable-file", options.span, f"{name} does not look like a text file", fix)
    separators = options.separator or [mark for mark in SEPARATORS if mark in start] or ","
    try:
        samples = {mark: list(_reader(lines, mark)) for mark in separators}
        found = {mark: grid.find_header(rows, wanted, options) for mark, rows in samples.items()}
        separator = max(found, key=lambda mark: found[mark][0])
        sample, header = samples[separator], found[separator][1]
        plain = header >= 0 and len(sample) == len(lines) and not options.skip
        if plain and (table := _rectangle(data, name, separator, sample, header, wanted, options)):
            return table
        rows = list(_rows(data, name, separator, header, options))
    except csv.Error as problem:
        fix = "look for a double quote that is never closed"
        raise error("unreadable-file", options.span, f"cannot read {name}: {problem}", fix) from None
    return grid.grid_table(name, rows, header, wanted, options, commas=separator != ",")


def _as_utf8(raw: bytes, encoding: str | None) -> bytes:
    if encoding:
        return raw.decode(encoding, errors="replace").removeprefix("\ufeff").encode(errors="replace")
    if raw.isascii():
        return raw
    from bs4 import UnicodeDammit

    return (UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or "").encode()


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline=None)


def _reader(lines: Sequence[str], separator: str) -> "csv._reader":  # type: ignore[name-defined]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _rows(data: bytes, name: str, separator: str, header: int, options: Options) -> Iterator[Row]:
    """Every row. A quoted cell may hold line ends, but not whole rows: that is a stray quote."""
    lines = list(_lines(data.rstrip(b"\x1a\0")))
    reader = _reader(lines, separator)
    first = width = 0
    for index, row in enumerate(reader):
        if index == header:
            width = len(row)
        elif reader.line_num - first > 1 and width > 1:
            spanned = list(filter(str.strip, lines[first : reader.line_num]))
            if spanned[1:] and all(line.count(separator) >= width - 1 for line in spanned[:2]):
                message = f"{name}, row {index + 1} opens a double quote that takes in the rows after it"
                raise error("stray-quote", options.span, message, "remove the quote, or close it in the same cell")
        first = reader.line_num
        yield row


def _rectangle(
    data: bytes, name: str, separator: str, sample: Sequence[Row], header: int, wanted: Wanted, options: Options
) -> Table | None:
    """The table, if each line under the header is a full row of data."""
    headers = grid.headers_of(sample[header])
    width = len(headers)
    top = [row for row in sample[header + 1 :] if row]
    positions = [position for position, text in enumerate(headers) if wanted.matches(text)]
    start, end = 0, len(data)
    for _ in range(header + 1):
        start = data.find(b"\n", start) + 1
    while end > start and data[end - 1] in b"\r\n":
        end -= 1
    last = data[data.rfind(b"\n", 0, end) + 1 : end].decode().replace('"', "").split(separator)
    if (
        not (top and positions and start)
        or len(data[:start].splitlines()) != header + 1
        or any(len(row) != width for row in top)
        or any(grid.is_qualtrics_header(headers, row) for row in top[:2])
        or grid.may_be_total(last)
        or sum(map(bool, map(str.strip, last))) < min(2, width)
    ):
        return None
    separators, line_ends = _count(np.frombuffer(data, np.uint8)[start:end], separator + "\n")
    height = line_ends + 1
    points = options.decimal == "." or (separator == "," and not options.decimal)
    guessed = {position: _dtype([row[position] for row in top], points) for position in {*positions, width - 1}}
    for dtypes in (guessed, dict.fromkeys(guessed, pl.String)):
        if (frame := _parsed(data, separator, header + 1, width, dtypes)) is not None:
            break
    if frame is None or frame.height != data.count(b"\n", end, -1) + height:
        return None
    frame = frame.head(height)
    # If every row reaches the last column and no separator is left over, no row is too long either.
    full = separators == height * (width - 1) and not frame[str(width - 1)].has_nulls()
    if not (full or _is_rectangle(data[start:end], separator, width, height)):
        return None
    cells = {position: frame[str(position)] for position in positions}
    if all(cells[at].dtype == pl.String and cells[at].str.contains(headers[at], literal=True).any() for at in cells):
        return None  # The header may be repeated.
    seen = proven_marks(cells.values()) | {"." for column in cells.values() if column.dtype == pl.Float64}
    notation = Notation(options.decimal, separator != ",", seen)
    table = table_of(name, headers, range(header + 2, header + 2 + height), cells, notation)
    read = [column.cells for column in table.columns]
    if all(c.has_nulls() for c in read) and np.all([c.is_null().to_numpy() for c in read], axis=0).any():
        return None  # A row may be empty.
    return replace(table, notes=grid.title_notes(name, sample, header))


def _count(data: np.ndarray, characters: str) -> list[int]:
    """How often each character occurs. In chunks that stay in the cache, this is many times faster than `count`."""
    counts = [0] * len(characters)
    for start in range(0, len(data), CHUNK):
        for index, character in enumerate(characters):
            counts[index] += int(np.count_nonzero(data[start : start + CHUNK] == ord(character)))
    return counts


def _dtype(sample: Sequence[str], points: bool) -> type[pl.DataType]:
    """The type to try first. Unless `points` are known to be decimal marks, the sample must prove it."""
    texts = set(sample) - {"", "NA"}
    if not texts or not all(is_number(text) for text in texts):
        return pl.String
    fractions = [text for text in texts if not text.lstrip("+-").isdigit()]
    if not fractions:
        return pl.Int64
    return pl.Float64 if points or any("." in t and not re.match(AMBIGUOUS, t) for t in fractions) else pl.String


def _parsed(
    data: bytes, separator: str, skip: int, width: int, dtypes: dict[int, type[pl.DataType]]
) -> pl.DataFrame | None:
    schema = {str(position): dtypes.get(position, pl.String) for position in range(width)}
    nulls = "NA" if b"NA" in data[:CHUNK] else None
    try:
        scan = pl.scan_csv(
            data, has_header=False, separator=separator, skip_lines=skip, schema=schema, null_values=nulls
        )
        return scan.select(map(str, dtypes)).collect()
    except pl.exceptions.PolarsError:
        return None


def _is_rectangle(body: bytes, separator: str, width: int, height: int) -> bool:
    """Whether each line has `width` cells, with quotes only around whole cells."""
    mark = re.escape(separator)
    unquoted = re.sub(rf'"(?<![^{mark}\n]")[^"\n]*(?:""[^"\n]*)*"(?![^{mark}\r\n])'.encode(), b"", body)
    skeleton = unquoted.translate(None, bytes(set(range(256)) - set(f'{separator}"\n'.encode())))
    return skeleton + b"\n" == (separator * (width - 1) + "\n").encode() * height
