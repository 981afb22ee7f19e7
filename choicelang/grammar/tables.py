"""The LALR tables of `choice.lark`, as plain data.

Importing Lark and building the tables takes longer than fitting a small model, so they are cached as JSON.
"""

import json
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from choicelang.files import cache_folder, replacing

GRAMMAR = Path(__file__).with_name("choice.lark")
FORMAT = b"1"  # Raise this when `_built` changes.
END_OF_TEXT = "$END"


class Rule(NamedTuple):
    """`size` symbols become one `symbol`, whose value `method` builds from those at `kept` (None: left out).

    With no method, the values are handed on to the enclosing rule. A `transparent` rule hands on a lone value.
    """

    symbol: str
    size: int
    kept: list[int | None]
    method: str | None
    transparent: bool


class Tables(NamedTuple):
    """`actions[state][symbol]` is the next state, or `~n` to reduce by rule n. A keyword's symbol is its text."""

    actions: list[dict[str, int]]
    rules: list[Rule]
    starts: dict[str, int]


@cache
def tables() -> Tables:
    return load_tables(cache_folder())


def load_tables(folder: Path) -> Tables:
    """The tables from `folder`, built afresh if they are absent or damaged."""
    grammar = GRAMMAR.read_bytes()
    path = folder / f"grammar-{_digest(FORMAT + grammar)}.json"
    try:
        stored = json.loads(path.read_bytes())
        digest, text = stored["digest"], stored["tables"]
        intact = digest == _digest(text.encode())
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        intact = False
    if not intact:
        text = json.dumps(_built(grammar.decode()), separators=(",", ":"))
        with suppress(OSError):  # A cache that cannot be written costs only time.
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_text(json.dumps({"digest": _digest(text.encode()), "tables": text}), encoding="ascii")
    actions, rules, starts = json.loads(text)
    return Tables(actions, [Rule(*rule) for rule in rules], starts)


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def _built(grammar: str) -> Tables:
    from lark import Lark
    from lark.parsers.lalr_analysis import Shift

    parser = Lark(grammar, parser="lalr", lexer="basic", start=["model", "lone_expression"])
    table: Any = parser.parse_interactive("", start="model").parser_state.parse_conf.parse_table
    spelling = {terminal.name: terminal.pattern.value for terminal in parser.terminals}
    number = {rule: index for index, rule in enumerate(parser.rules)}

    def symbol(name: str) -> str:
        return spelling.get(name, f"<{name}>" if name.islower() else name)

    def converted(rule: Any) -> Rule:
        options, name = rule.options, str(rule.origin.name)
        present = iter(enumerate(rule.expansion))
        kept: list[int | None] = []
        for left_out in options.empty_indices or [False] * len(rule.expansion):
            if left_out:
                kept.append(None)
                continue
            index, part = next(present)
            if options.keep_all_tokens or not (part.is_term and (part.filter_out or part.name.startswith("_"))):
                kept.append(index)
        method = None if name.startswith("_") else str(rule.alias or name)
        return Rule(symbol(name), len(rule.expansion), kept, method, options.expand1 and not rule.alias)

    actions = [
        {symbol(name): target if action is Shift else ~number[target] for name, (action, target) in row.items()}
        for _, row in sorted(table.states.items())
    ]
    return Tables(actions, [converted(rule) for rule in parser.rules], table.start_states)
