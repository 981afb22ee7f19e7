"""The fast way to read delimited text, open to files in which each line under the header is a full row of data."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from mmap import mmap

import numpy as np
import polars as pl

from choicelang.dsl.labels import is_number
from choicelang.frozen import frozen
from choicelang.runtime.data.tables import grid
from choicelang.runtime.data.tables.cells import AMBIGUOUS, proven_marks
from choicelang.runtime.data.tables.compact import joined_compactly
from choicelang.runtime.data.tables.options import Options
from choicelang.runtime.data.tables.plain_numbers import plain_numbers
from choicelang.runtime.data.tables.subtotals import SUBTOTAL, may_hold_subtotals
from choicelang.runtime.data.tables.table import Table, table_of
from choicelang.runtime.data.tables.totals import may_be_total
from choicelang.runtime.data.tables.wanted import Wanted

Bytes = bytes | mmap
CHUNK = 1 << 18  # bytes that are counted at a time
BATCH = 1 << 23  # and that are parsed at a time
LONG = 1 << 22  # bytes of a file, beyond which a compiled loop is worth loading


@frozen
class Layout:
    """The first rows of a file, one to a line, and the index of the header among them."""

    separator: str
    sample: Sequence[grid.Row]
    header: int

    @property
    def headers(self) -> list[str]:
        return grid.headers_of(self.sample[self.header])

    @property
    def top(self) -> list[grid.Row]:
        return list(filter(None, self.sample[self.header + 1 :]))


def read_rectangle(data: Bytes, name: str, layout: Layout, wanted: Wanted, options: Options) -> Table | None:
    """The table, or None at any sign that the file needs a closer look."""
    headers, separator = layout.headers, layout.separator
    positions = [position for position, text in enumerate(headers) if wanted.matches(text)]
    body = _body(data, layout)
    if not (positions and body):
        return None
    points = options.decimal == "." or (separator == "," and not options.decimal)
    used = {0, *positions}
    plain = _with_plain_numbers(data, body, layout, used, points) if len(data) > LONG else None
    frame = _by_polars(data, body, layout, used, points) if plain is None else plain
    if frame is None:
        return None
    height, may_hold_words = frame.height, frame.width < len(headers) or pl.String in frame.dtypes
    if _may_start_subtotals(frame["0"]) or (may_hold_words and _holds(data, b"otal", body.start)):
        texts_of_all = _parsed(data, body, height, layout, set(range(len(headers))), points=None)
        if texts_of_all is None or may_hold_subtotals(texts_of_all.get_columns()):
            return None
    cells = {position: frame[str(position)] for position in positions}
    texts = {position: column.unique() for position, column in cells.items() if column.dtype == pl.String}
    names = [cell.strip() for cell in layout.sample[layout.header]]
    repeats_header = len(texts) == len(cells) and all(c.str.strip_chars().is_in(names).any() for c in texts.values())
    if repeats_header or any(column.str.contains('"').any() for column in texts.values()):
        return None
    seen = proven_marks(texts.values()) | {"." for column in cells.values() if column.dtype == pl.Float64}
    rows = range(layout.header + 2, layout.header + 2 + height)
    table = table_of(
        name, headers, rows, cells, options.notation(separator != ",", seen), numbers_are_clean=plain is not None
    )
    if _has_empty_row([column.cells for column in table.columns]):
        return None
    return replace(table, notes=grid.title_notes(name, layout.sample, layout.header))


def _body(data: Bytes, layout: Layout) -> slice | None:
    """Where the rows of data are, if the first ones and the last look like nothing else."""
    headers, top = layout.headers, layout.top
    start, end = 0, len(data)
    for _ in range(layout.header + 1):
        start = data.find(b"\n", start) + 1
    while end > start and data[end - 1] in b"\r\n":
        end -= 1
    if not (top and start) or len(data[:start].splitlines()) != layout.header + 1:
        return None
    last = data[data.rfind(b"\n", 0, end) + 1 : end].decode().replace('"', "").split(layout.separator)
    odd = (
        any(len(row) != len(headers) for row in top)
        or any(grid.is_qualtrics_header(headers, row) for row in top[:2])
        or may_be_total(last, top[0])
        or sum(bool(cell.strip()) for cell in last) < min(2, len(headers))
    )
    return None if odd else slice(start, end)


def _with_plain_numbers(
    data: Bytes, body: slice, layout: Layout, positions: set[int], points: bool
) -> pl.DataFrame | None:
    """The columns of a rectangle whose numbers are all written plainly. Polars reads only the text."""
    top = list(zip(*layout.top, strict=True))
    dtypes = {at: dtype for at in positions if (dtype := _dtype(top[at], points)) != pl.String}
    if not (numbers := dtypes and plain_numbers(data, body, layout.separator, len(top), dtypes)):
        return None
    frame = pl.DataFrame({str(at): column for at, column in numbers.items()})
    if len(dtypes) == len(positions):
        return frame
    texts = _parsed(data, body, frame.height, layout, positions - dtypes.keys(), points)
    return None if texts is None else frame.hstack(texts)


def _by_polars(data: Bytes, body: slice, layout: Layout, positions: set[int], points: bool) -> pl.DataFrame | None:
    """The columns of any rectangle."""
    separator, width = layout.separator, len(layout.headers)
    separators, line_ends = _count(np.frombuffer(data, np.uint8)[body], separator + "\n")
    height = line_ends + 1
    frame = _parsed(data, body, height, layout, {*positions, width - 1}, points)
    if frame is None:
        return None
    # If every row reaches the last column and no separator is left over, no row is too long either.
    full = separators == height * (width - 1) and not frame[str(width - 1)].has_nulls()
    return frame if full or _is_rectangle(data[body], separator, width, height) else None


def _parsed(
    data: Bytes, body: slice, height: int, layout: Layout, positions: set[int], points: bool | None
) -> pl.DataFrame | None:
    """The columns in the types that the first rows suggest, or else as text. With `points` None, as text.

    It is None unless there is a row for each line.
    """
    top = list(zip(*layout.top, strict=True))
    for typed in [set()] if points is None else [positions, set()]:
        scan = partial(
            pl.scan_csv,
            has_header=False,
            separator=layout.separator,
            skip_lines=1,
            schema={str(at): _dtype(top[at], bool(points)) if at in typed else pl.String for at in range(len(top))},
            null_values="NA" if any("NA" in top[at] for at in typed) else None,
        )
        with suppress(pl.exceptions.PolarsError):
            frames = (scan(lines).select(map(str, sorted(positions))).collect() for lines in _batches(data, body))
            return joined_compactly(frames, height)
    return None


def _batches(data: Bytes, body: slice) -> Iterator[bytes]:
    """Runs of whole lines. Each starts with the line end before it, lest polars take it for a compressed file."""
    start = body.start
    while start < body.stop:
        stop = data.find(b"\n", start + BATCH, body.stop) + 1 or body.stop
        yield data[start - 1 : stop]
        start = stop


def _dtype(sample: Sequence[str], points: bool) -> type[pl.DataType]:
    """Choose the type in which to read a column.

    Unless `points` are known to be decimal marks, the sample must prove it.
    """
    texts = set(sample) - {"", "NA"}
    fractions = [text for text in texts if not text.removeprefix("-").isdecimal()]
    if not texts or not all(map(is_number, fractions)):
        return pl.String
    if not fractions:
        return pl.Int64
    return pl.Float64 if points or any("." in t and not re.match(AMBIGUOUS, t) for t in fractions) else pl.String


def _count(data: np.ndarray, characters: str) -> list[int]:
    """How often each character occurs. Chunks stay in the processor's cache."""
    counts = [0] * len(characters)
    for start in range(0, len(data), CHUNK):
        for index, character in enumerate(characters):
            counts[index] += int(np.count_nonzero(data[start : start + CHUNK] == ord(character)))
    return counts


def _is_rectangle(body: bytes, separator: str, width: int, height: int) -> bool:
    """Whether each line has `width` cells, with quotes only around whole cells."""
    mark = re.escape(separator)
    unquoted = re.sub(rf'"(?<![^{mark}\n]")[^"\n]*(?:""[^"\n]*)*"(?![^{mark}\r\n])'.encode(), b"", body)
    skeleton = unquoted.translate(None, bytes(set(range(256)) - set(f'{separator}"\n'.encode())))
    return skeleton + b"\n" == (separator * (width - 1) + "\n").encode() * height


def _holds(data: Bytes, word: bytes, start: int) -> bool:
    """Whether a word occurs. One byte is found many times faster, and most files of numbers lack some letter."""
    return all(data.find(part, start) >= 0 for part in [*(bytes([letter]) for letter in word), word])


def _may_start_subtotals(first_column: pl.Series) -> bool:
    """Whether some rows start with an empty cell or a word like `Sum`, and others do not."""
    if first_column.dtype == pl.String and first_column.unique().str.strip_chars().str.contains(SUBTOTAL).any():
        return True
    return 0 < first_column.null_count() < len(first_column)


def _has_empty_row(columns: Sequence[pl.Series]) -> bool:
    return all(c.has_nulls() for c in columns) and bool(np.all([c.is_null().to_numpy() for c in columns], axis=0).any())
