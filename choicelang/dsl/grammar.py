"""The Lark parser for `choice.lark`, kept in the cache folder because building it takes as long as a small fit."""

import sys
from contextlib import suppress
from functools import cache
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any

import lark

from choicelang.dsl.lines import LineJoiner
from choicelang.files import cache_folder, replacing

GRAMMAR = Path(__file__).parents[1] / "grammar" / "choice.lark"
# The basic lexer, since messages and highlighting need a whole line's tokens even where it cannot be parsed.
OPTIONS: dict[str, Any] = {
    "parser": "lalr",
    "lexer": "basic",
    "start": ["model", "lone_expression"],
    "propagate_positions": True,
}
_CHECKSUM_SIZE = sha256().digest_size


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
    saved = _read_intact(path)
    if saved is None:
        buffer = BytesIO()
        lark.Lark(grammar, postlex=LineJoiner(), **OPTIONS).save(buffer)
        saved = buffer.getvalue()
        with suppress(OSError):  # A cache that cannot be written costs only time.
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_bytes(sha256(saved).digest() + saved)
    return lark.Lark.load(BytesIO(saved))


def _read_intact(path: Path) -> bytes | None:
    """The content after the file's checksum, or None if the file is unreadable or does not match it."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[_CHECKSUM_SIZE:]
    return content if sha256(content).digest() == stored[:_CHECKSUM_SIZE] else None
