"""The other files of a model: the statements of each `include`, and the saved fit that a `logsum` names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from os.path import realpath
from pathlib import Path, PurePosixPath

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, Source, Span, error
from choicelang.dsl.limits import MAX_CHARACTERS, MAX_INCLUDED
from choicelang.dsl.parser import parse, read_source
from choicelang.files import note_input

Read = Callable[[str, str], Source]  # from a file's path, and the role in which it is read


def with_included(source: Source, read: Read = read_source) -> tuple[Source, tuple[syntax.Syntax, ...]]:
    """Return the source with the texts that it includes, and the statements of them all.

    A source that holds those texts already, as a saved result's does, reads no file. An editor gives its own way to
    `read`, which knows the texts that are not yet saved.
    """
    reader = _Reader(source, read)
    statements = tuple(reader.statements(source, PurePosixPath(), [source.name]))
    return replace(source, included=reader.texts | reader.results or None), statements


def saved_logsums(statement: syntax.Syntax) -> list[syntax.Call]:
    """The calls of `logsum` in a statement that name a file, and not a choice."""
    calls = (
        node for node in syntax.walk(statement) if isinstance(node, syntax.Call) and node.function.text == "logsum"
    )
    return [call for call in calls if call.arguments and isinstance(call.arguments[0].value, syntax.Text)]


def saved_text(main: Source, call: syntax.Call) -> tuple[Path, str] | None:
    """The path of the saved fit that a call names, and the text that the model's source keeps of it."""
    written = call.arguments[0].value
    assert isinstance(written, syntax.Text)
    path = written.span.source.data_folder / written.value
    kept = (text for key, text in (main.included or {}).items() if main.data_folder / key == path)
    return next(((path.absolute(), text) for text in kept), None)


def edited(source: Source, edits: Sequence[tuple[Span, str]]) -> Source:
    """Return the source with new text in the place of each span, whether that is its own or in a file it includes."""

    def applied(text: str, name: str) -> str:
        for span, new in sorted(edits, key=lambda edit: -edit[0].start):
            if span.source.name == name:
                text = text[: span.start] + new + text[span.end :]
        return text

    included = {key: applied(text, str(source.data_folder / key)) for key, text in (source.included or {}).items()}
    return replace(source, text=applied(source.text, source.name), included=included or None)


class _Reader:
    """Texts are keyed by their path from the main model's folder. A file counts once, however often it is named."""

    def __init__(self, main: Source, read: Read) -> None:
        self.main = main
        self.read = read
        self.texts: dict[str, str] = {}
        self.results: dict[str, str] = {}
        self.files: set[str] = set()

    def statements(self, source: Source, folder: PurePosixPath, within: Sequence[str]) -> Iterator[syntax.Syntax]:
        """Yield the statements of a file in `folder`. `within` are the files that led to it, itself last."""
        for statement in parse(source):
            if not isinstance(statement, syntax.Include):
                if "logsum" in source.text:
                    self._keep_results(statement, folder)
                yield statement
                continue
            key = folder / statement.path.text
            name = str(self.main.data_folder / key)
            text = self._read(name, statement, within) if self.main.included is None else self._saved(str(key))
            if text is not None:
                self.texts[str(key)] = text
                self._check_size(statement)
                included = Source(text, name, included_at=statement.span.order)
                yield from self.statements(included, key.parent, [*within, name])

    def _keep_results(self, statement: syntax.Syntax, folder: PurePosixPath) -> None:
        for written in (call.arguments[0].value for call in saved_logsums(statement)):
            assert isinstance(written, syntax.Text)
            key = str(folder / written.value)
            path = self.main.data_folder / key
            if kept := self.results.get(key) or (self.main.included or {}).get(key):
                self.results[key] = kept
                continue
            try:
                note_input(path, "a saved fit behind `logsum`")
                self.results[key] = path.read_text(encoding="utf-8-sig")
            except (OSError, ValueError) as failure:
                message = f"cannot read {path}: {getattr(failure, 'strerror', 'it is not a saved result')}"
                raise error("unreadable-result", written.span, message, "make it with `choice fit --json`") from None

    def _saved(self, key: str) -> str | None:
        return None if key in self.texts else (self.main.included or {}).get(key)

    def _read(self, name: str, statement: syntax.Include, within: Sequence[str]) -> str | None:
        span = statement.path.span
        if "\0" in name:
            raise error("unreadable-model", span, "a file's name cannot hold the character U+0000", "remove it")
        file, open_files = realpath(name), [realpath(other) for other in within]
        if file in open_files:
            circle = " includes ".join(f"`{other}`" for other in [*within[open_files.index(file) :], name])
            fix = "move what they share to a third file, and include that in each"
            raise error("circular-include", span, f"a file cannot include itself: {circle}", fix)
        if file in self.files:
            return None
        self.files.add(file)
        try:
            return self.read(name, "an included model").text
        except ChoiceError as problem:
            raise ChoiceError(*(replace(fault, span=span) for fault in problem.diagnostics)) from None

    def _check_size(self, statement: syntax.Include) -> None:
        if len(self.texts) > MAX_INCLUDED:
            message = f"a model may include at most {MAX_INCLUDED} files"
            raise error("model-too-long", statement.span, message, "merge some of them")
        if len(self.main.text) + sum(map(len, self.texts.values())) > MAX_CHARACTERS:
            message = f"with this file, the model is longer than the {MAX_CHARACTERS:,} characters that it may have"
            raise error("model-too-long", statement.span, message, "check that this is a model, and not its data")
