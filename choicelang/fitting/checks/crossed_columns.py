"""One alternative's column in the utility of another, as copying a line leaves it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.program import Program
from choicelang.dsl import syntax
from choicelang.dsl.definitions import names_in
from choicelang.dsl.diagnostics import Diagnostic, warning
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import ALT
from choicelang.dsl.quoting import quoted_name

# Where one word of a name ends: at a sign, between letters and digits, and before the capital in `costBus`.
_BREAK = re.compile(r"([\W_]+|(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)|(?<=[a-z])(?=[A-Z]))")

Words = tuple[str, ...]


def crossed_columns(program: Program, block: Block) -> Iterator[Diagnostic]:
    """Warn of `cost_a` in a line for `b`, when there is a `cost_b` that `b` does not use."""
    lines = [line for line in block.statement.body if isinstance(line, syntax.Line)]
    for keyword in dict.fromkeys(line.keyword for line in lines if line.labels):
        yield from _crossed(program, block, [line for line in lines if line.keyword == keyword])


def _crossed(program: Program, block: Block, lines: list[syntax.Line]) -> Iterator[Diagnostic]:
    spellings = {_words(name): name for name in (*program.data.names, *program.model.lets)}
    names = {line: names_in(program.model, [line.value]) for line in lines}
    lines_using = Counter(name for found in names.values() for name in found)
    owners = {line: [label_text(word.text) for word in line.labels] for line in lines}
    used: dict[str, set[Words]] = {label: set() for label in block.alternatives.labels}
    for line in lines:
        for label in used.keys() & (owners[line] or used):
            used[label] |= {_words(name.text.replace(ALT, label)) for name in names[line]} & spellings.keys()
    tags = _tags(block, used)
    tagged = {tag: label for label, own in tags.items() for tag in own}
    for line in lines:
        for own in (label for label in owners[line] if label in used):
            # A `let` that several lines share is nobody's in particular.
            for name in (name for name in names[line] if lines_using[name] == 1 and _words(name.text) in spellings):
                words = _words(name.text)
                for before, tag, after in _splits(words):
                    if (other := tagged.get(tag, own)) == own:
                        continue
                    twins = [(*before, *own_tag, *after) for own_tag in tags[own]]
                    twin = next((twin for twin in twins if twin in spellings), None)
                    if twin is None or not used[own].isdisjoint(twins):
                        continue
                    # A digit or a guessed tag may mean something else, unless the other alternative bears it out.
                    is_label = tag == _words(other) and not other.isdigit()
                    if is_label or len(owners[line]) == 1 and not used[other].isdisjoint([words, twin]):
                        yield _crossed_column(name, own, other, spellings[twin], shared=len(owners[line]) > 1)


def _crossed_column(name: syntax.Name, own: str, other: str, twin: str, shared: bool) -> Diagnostic:
    message = f"`{name.text}` belongs to `{other}`, but this line is {'also ' * shared}for `{own}`"
    fix = f"did you mean `{quoted_name(twin)}`?"
    if shared:
        fix = f"write `{{alt}}` in place of `{other}`, or give `{own}` a line of its own with `{quoted_name(twin)}`"
    return warning("crossed-column", name.span, message, fix)


def _tags(block: Block, used: dict[str, set[Words]]) -> dict[str, list[Words]]:
    """The words that mark each alternative's columns: its label, its code, and what parallel columns show.

    If only `swissmetro` uses `SM_TT` and only `car` uses `CAR_TT`, then `SM` marks the columns of `swissmetro`.
    """
    tags = {label: [_words(label)] for label in used}
    for line in (line for line in block.statement.body if isinstance(line, syntax.AlternativesLine)):
        for item in (item for item in line.items if item.code):
            tags[label_text(item.label.text)].append(_words((item.code or item.label).text))
    users = Counter(words for columns in used.values() for words in columns)
    parallel: dict[tuple[Words, Words], list[tuple[str, Words]]] = defaultdict(list)
    for label, columns in used.items():
        for words in sorted(words for words in columns if users[words] == 1 and len(words) > 1):
            for at, word in enumerate(words):
                parallel[words[:at], words[at + 1 :]].append((label, (word,)))
    for group in parallel.values():
        if len({label for label, _ in group}) == len(group) > 1:
            for label, tag in group:
                tags[label].append(tag)
    claims = Counter(tag for own in tags.values() for tag in set(own))
    return {label: [t for t in dict.fromkeys(own) if claims[t] == 1 or t == own[0]] for label, own in tags.items()}


def _words(name: str) -> Words:
    return tuple(word.casefold() for word in _BREAK.split(name)[::2] if word)


def _splits(words: Words) -> Iterator[tuple[Words, Words, Words]]:
    """Each run of words, with what stands before and after it."""
    for start in range(len(words)):
        for end in range(start + 1, len(words) + 1):
            yield words[:start], words[start:end], words[end:]
