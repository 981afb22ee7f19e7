"""Between offsets in a text and the protocol's positions, whose columns count UTF-8, UTF-16 or UTF-32 units.

pygls's own conversions also end a line at characters such as U+2028, which editors do not.
"""

from bisect import bisect_right
from itertools import accumulate

from lsprotocol import types
from pygls.workspace import PositionCodec

from choicelang.dsl.diagnostics import Source, Span


def offset_of(source: Source, position: types.Position, codec: PositionCodec) -> int:
    """A position beyond the end of its line, or of the text, counts as that end."""
    if position.line >= len(source.line_starts):
        return len(source.text)
    start = source.line_starts[position.line]
    line = source.text[start:].partition("\n")[0]
    return start + bisect_right(list(accumulate(map(codec.client_num_units, line))), position.character)


def range_of(span: Span, codec: PositionCodec) -> types.Range:
    def position(offset: int) -> types.Position:
        line = bisect_right(span.source.line_starts, offset) - 1
        before = span.source.text[span.source.line_starts[line] : offset]
        return types.Position(line, len(before) if before.isascii() else codec.client_num_units(before))

    return types.Range(position(span.start), position(span.end))
