"""The Lark parser for `choice.lark`, kept in the cache folder because building it takes as long as a small fit."""

import sys
from functools import cache
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any

import lark

from choicelang.dsl.lines import LineJoiner
from choicelang.files import cache_folder
from choicelang.storage import read_intact, write_with_checksum

GRAMMAR = Path(__file__).parents[1] / "grammar" / "choice.lark"
# The basic lexer, since messages and highlighting need a whole line's tokens even where it cannot be parsed.
OPTIONS: dict[str, Any] = {
    "parser": "lalr",
    "lexer": "basic",
    "start": ["model", "lone_expression"],
    "propagate_positions": True,
}


@cache
def lark_parser() -> lark.Lark:
    return load_parser(cache_folder())


@cache
def literal_terminals() -> dict[str, str]:
    """Lark's name for each keyword and sign, by its text."""
    return {each.pattern.value: each.name for each in lark_parser().terminals if each.pattern.type == "str"}


def load_parser(folder: Path) -> lark.Lark:
    """Load the parser that is saved in `folder`, building and saving it first if it is absent or damaged.

    Lark's `cache=` option writes in place and trusts what it reads, so this uses `save` and `load`, with a rename
    and a checksum.
    """
    grammar = GRAMMAR.read_text(encoding="utf-8")
    key = repr((grammar, OPTIONS, LineJoiner, LineJoiner.always_accept, lark.__version__, sys.version_info[:2]))
    path = folder / f"grammar-{sha256(key.encode()).hexdigest()[:16]}.lark-parser"
    saved = read_intact(path)
    if saved is None:
        buffer = BytesIO()
        lark.Lark(grammar, postlex=LineJoiner(), **OPTIONS).save(buffer)
        saved = buffer.getvalue()
        write_with_checksum(path, saved)
    return lark.Lark.load(BytesIO(saved))
