"""What may be typed at the cursor. The parser says which kinds of word fit, and the model and its data give them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from lark import Token, UnexpectedToken

from choicelang.dsl import syntax
from choicelang.dsl.blocks import group_lines
from choicelang.dsl.diagnostics import Source, Span
from choicelang.dsl.forms import BLOCK_KEYWORDS, FORMS
from choicelang.dsl.grammar import literal_terminals
from choicelang.dsl.limits import MAX_CHARACTERS
from choicelang.dsl.model import ALT, CLASS, template_pattern
from choicelang.dsl.parser import expected_after, tokenize
from choicelang.dsl.quoting import quoted_label, quoted_name
from choicelang.dsl.settings import ERROR_KINDS, METHODS, SCHEMES
from choicelang.editor.columns import MOST_VALUES, VALUES_PATIENCE, ColumnReader, DataColumns
from choicelang.editor.names import FUNCTION, LABEL, VALUE, NameIndex
from choicelang.editor.vocabulary import FUNCTIONS, STATEMENTS, applicable

MOST_FILES = 1_000  # that are offered from one folder
_QUOTED = r'"[^"]*"|`[^`]*`'
_WORD_SO_FAR = re.compile(rf"(?:{_QUOTED}|[^\"`#])*?(`[^`]*|(?:[\w.]|\{{(?:alt|class)\}})*(?:\{{[acl][a-z]*)?)")
_PATH_SO_FAR = re.compile(r'\s*(data|join|include)\s*"((?:[^"]*[/\\])?)([^"]*)')
_BASE_SO_FAR = re.compile(r"\bper +(`[^`]+`|[\w.{}]+) +(?:effects +)?base +$")
_DECLARERS = ("param", "random", "latent", "threshold", "let", "derive", "option")
_DECLARED = re.compile(rf"^\s*({'|'.join(_DECLARERS)})\s+((?:(?:[\w.]+|`[^`\n]+`) *,? *)+)", re.MULTILINE)
_WORDS_AFTER = {"draws": SCHEMES, "method": METHODS, "errors": ERROR_KINDS}


class Offer(NamedTuple):
    text: str
    kind: str  # as the protocol calls it, which chooses its icon
    detail: str = ""
    meaning: str = ""


class Cursor(NamedTuple):
    """The `tokens` before the cursor in its logical line, and the kinds of token that may follow, if that is known."""

    tokens: list[Token]
    expected: set[str] | None
    in_block: bool

    @property
    def keyword(self) -> str:
        return self.tokens[0].value if self.tokens else ""

    def is_inside(self, opener: str, closer: str) -> bool:
        return sum((token == opener) - (token == closer) for token in self.tokens) > 0


def completions(index: NameIndex, columns: DataColumns, offset: int) -> tuple[Span, list[Offer]]:
    """The text that a completion replaces, and the offers, best first. A comment or a text has none."""
    source = index.files[0].source
    line = source.text[source.text.rfind("\n", 0, offset) + 1 : offset]
    if len(source.text) > MAX_CHARACTERS:
        return Span(source, offset, offset), []
    if path := _PATH_SO_FAR.fullmatch(line):
        return Span(source, offset - len(path[3]), offset), _files(source, path[2], path[1] == "include")
    if not (word := _WORD_SO_FAR.fullmatch(line)):
        return Span(source, offset, offset), []
    start = offset - len(word[1])
    closer = "`" if word[1].startswith("`") else "}" if re.search(r"\{[a-z]+$", word[1]) else "\0"
    span = Span(source, start, offset + source.text.startswith(closer, offset))  # Editors close these by themselves.
    offers: dict[str, Offer] = {}
    for offer in _offers(_cursor(span), index, columns, offset) if not word[1][:1].isdigit() else ():
        offers.setdefault(offer.text, offer)
    return span, list(offers.values())


async def base_levels(word: Span, columns: DataColumns, reader: ColumnReader) -> list[Offer] | None:
    """After `per COLUMN base`, that column's first levels. It is None anywhere else."""
    clause = _BASE_SO_FAR.search(word.source.text[word.start - word.column + 1 : word.start])
    if not clause or (name := clause[1].strip("`")) in ("alternative", "class"):
        return None
    pattern = template_pattern(name.casefold())
    for header, origin in columns.origins.items():
        if pattern.fullmatch(header.casefold()) and not isinstance(origin, syntax.Stack):
            levels = await reader.values(origin, header, VALUES_PATIENCE)
            return [Offer(quoted_label(level), "EnumMember", f"level of {name}") for level in levels[:MOST_VALUES]]
    return []


def templates(columns: DataColumns, index: NameIndex) -> list[str]:
    """Names such as `cost_{alt}`, each of which reads a column for two or more of the alternatives."""
    labels = set(index.labels(ALT))
    found: dict[str, int] = {}
    for header in columns.origins:
        stems = [header[:at] + ALT for at in range(1, len(header)) if header[at:] in labels]
        stems += [ALT + header[at:] for at in range(1, len(header)) if header[:at] in labels]
        found |= {stem: found.get(stem, 0) + 1 for stem in stems}
    return [stem for stem, count in found.items() if count > 1]


def _cursor(word: Span) -> Cursor:
    """Read the text with a name in place of the word, which then joins its line as the finished word will."""
    text = word.source.text
    lines, _ = tokenize(f"{text[: word.start]} x {text[word.end :]}")
    for statement in group_lines(lines):
        for line in statement.lines:
            if (line[-1].end_pos or 0) > word.start:
                tokens = [_as_closed(token) for token in line[:-1] if (token.start_pos or 0) < word.start]
                block = statement.head[0] if line is not statement.head else ""
                head = tokenize(f"{block} x {{ }}")[0][0] if block in BLOCK_KEYWORDS else []
                with suppress(UnexpectedToken):
                    return Cursor(tokens, expected_after([*head, *tokens]), bool(block))
                return Cursor(tokens, None, bool(block))
    return Cursor([], None, False)


def _as_closed(token: Token) -> Token:
    return token.update(literal_terminals()[token.value]) if token.type == "UNCLOSED" else token


def _offers(cursor: Cursor, index: NameIndex, columns: DataColumns, offset: int) -> Iterator[Offer]:
    expected = cursor.expected or {"NAME", "inf"}  # After a mistake in the line, an expression is the best guess.
    last = cursor.tokens[-1].value if cursor.tokens else ""
    values = "inf" in expected
    if "NAME" not in expected:
        pass
    elif cursor.keyword in ("data", "join") and cursor.is_inside("(", ")"):
        yield from _file_options(cursor)
    elif "~" in cursor.tokens[-2:] and last in ("~", "-"):
        signatures = applicable(cursor.keyword).items()
        yield from (Offer(name, "Class", one.written(name), one.meaning) for name, one in signatures)
    elif cursor.keyword in _WORDS_AFTER and not cursor.in_block:
        yield from (Offer(word, "EnumMember") for word in _WORDS_AFTER[cursor.keyword])
    elif cursor.tokens[-2:] == ["over", "="] or last == "each" and not values:
        units = ("task", "alternative") if last == "each" else ("person", "task")
        yield from (Offer(word, "Keyword") for word in (("person",) if cursor.keyword == "levels" else units))
    elif values:
        yield from _arguments(cursor, index)
        yield from _values(index, columns, offset)
        yield from _functions(index)
        yield from _labels(index) if cursor.keyword == "screen" else ()
    elif "DIGIT_NAME" in expected:
        yield from _labels(index)
        yield from _values(index, columns, offset) if cursor.keyword == "label" or "corr" in cursor.tokens else ()
    elif cursor.keyword not in _DECLARERS or cursor.in_block or last == "per":
        yield from (Offer(word, "Keyword") for word in ("alternative", "class") if last == "per")
        yield from _values(index, columns, offset)
    for word in sorted(word for word in expected if word.isalpha() and word.islower()):
        is_statement = not cursor.tokens and word in FORMS
        yield Offer(word, "Keyword", *((FORMS[word], STATEMENTS.get(word, "")) if is_statement else ()))


def _file_options(cursor: Cursor) -> Iterator[Offer]:
    from choicelang.runtime.data.tables.options import EXPECTED

    if cursor.tokens[-1] in ("(", ",") and not cursor.is_inside("[", "]"):
        yield from (
            Offer(f"{one} = ", "Property", meaning=text) for one, text in EXPECTED.items() if one not in cursor.tokens
        )


def _arguments(cursor: Cursor, index: NameIndex) -> Iterator[Offer]:
    """The names of the arguments of the call in which the cursor starts an argument."""
    tokens = cursor.tokens
    opened: list[int] = []
    for at, token in enumerate(tokens):
        if token in ("(", "["):
            opened.append(at)
        elif token in (")", "]") and opened:
            opened.pop()
    if not opened or opened[-1] < 2 or tokens[opened[-1]] != "(" or tokens[-1] not in ("(", ","):
        return
    at = opened[-1]
    name = tokens[at - 1].value
    if tokens[at - 2] == "~" or tokens[max(0, at - 3) : at - 1] == ["~", "-"]:
        names = one.arguments if (one := applicable(cursor.keyword).get(name)) else ()
    elif at == 2 and cursor.keyword == "nest":
        names = ("lambda",)
    elif (own := index.declarations.get((FUNCTION, name))) and isinstance(own.statement, syntax.Function):
        names = tuple(word.text for word in own.statement.arguments)
    else:
        names = FUNCTIONS[name].arguments[1:] if name in FUNCTIONS and "..." not in FUNCTIONS[name].arguments else ()
    yield from (Offer(f"{one} = ", "Property", f"of {name}") for one in names if one not in tokens[at:])


def _values(index: NameIndex, columns: DataColumns, offset: int) -> Iterator[Offer]:
    for statement in index.files[0].tree.statements:
        if isinstance(statement, syntax.Function) and statement.span.start <= offset <= statement.span.end:
            yield from (Offer(quoted_name(word.text), "Variable", "argument") for word in statement.arguments)
    for (kind, name), mention in reversed(index.declarations.items()):
        if kind == VALUE:
            yield Offer(quoted_name(name), "Variable", getattr(mention.statement, "keyword", "param"))
            yield from (Offer(quoted_name(f"{name}.{slot}"), "Variable", "param") for slot in _slots(mention.statement))
    for skipped in (span for file in index.files for span in file.tree.skipped):  # A faulty line may declare names too.
        for keyword, names in _DECLARED.findall(skipped.text):
            yield from (Offer(name, "Variable", keyword) for name in re.findall(r"(?:^|, *)([\w.]+|`.+?`)", names))
    yield from (
        Offer(quoted_name(name), "Field", "a column for each alternative") for name in templates(columns, index)
    )
    for header, origin in columns.origins.items():
        if "`" not in header and "\n" not in header:
            place = "stack" if isinstance(origin, syntax.Stack) else origin.path.text
            yield Offer(quoted_name(header), "Field", f"column of {place}")
    yield from (Offer(placeholder, "Constant") for placeholder in (ALT, CLASS)[: 1 + bool(index.labels(CLASS))])


def _slots(statement: syntax.Syntax) -> list[str]:
    """The arguments that a random variable leaves out."""
    if not isinstance(statement, syntax.Random):
        return []
    call = statement.distribution
    slots = one.arguments if (one := applicable("random").get(call.function.text)) else ()
    named = [argument.name.text for argument in call.arguments if argument.name]
    return [slot for slot in slots[len(call.arguments) - len(named) :] if slot not in named]


def _functions(index: NameIndex) -> Iterator[Offer]:
    yield from (Offer(quoted_name(name), "Function", "let") for kind, name in index.declarations if kind == FUNCTION)
    yield from (Offer(name, "Function", one.written(name), one.meaning) for name, one in FUNCTIONS.items())


def _labels(index: NameIndex) -> Iterator[Offer]:
    return (Offer(quoted_label(name), "EnumMember") for kind, name in reversed(index.declarations) if kind == LABEL)


def _files(source: Source, folder: str, models: bool) -> list[Offer]:
    """The entries of a folder: models for `include`, and otherwise all the rest."""
    with suppress(OSError, ValueError), os.scandir(source.data_folder / folder) as entries:
        shown = (one for one in entries if one.name[0] != "." and (one.is_dir() or models == _is_model(one.name)))
        offers = (Offer(f"{one.name}/", "Folder") if one.is_dir() else Offer(one.name, "File") for one in shown)
        return sorted(islice(offers, MOST_FILES))
    return []


def _is_model(name: str) -> bool:
    return name.endswith(".choice")
