"""The model files that an editor sees, saved or not, and which of them include which."""

import os
from functools import lru_cache
from os.path import realpath
from pathlib import Path

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, Source, error
from choicelang.dsl.limits import MAX_INCLUDED
from choicelang.dsl.parser import PartialTree, parse_partial, read_source
from choicelang.files import models_under
from choicelang.frozen import frozen

MOST_FOLDERS = 2_000  # that are searched, under each of the editor's own, for the models that include a file


@frozen(eq=False)
class ModelFile:
    source: Source
    tree: PartialTree

    @property
    def path(self) -> str:
        return file_of(self.source)


def file_of(source: Source) -> str:
    """The name by which two sources are known to be the same file."""
    return os.path.normcase(realpath(source.name))


def included_by(statement: syntax.Include) -> str:
    return str(statement.span.source.data_folder / statement.path.text)


@lru_cache(maxsize=2 * MAX_INCLUDED)
def _includes(source: Source) -> tuple[str, ...]:
    statements = _parsed(source).tree.statements if "include" in source.text else ()
    names = (included_by(one) for one in statements if isinstance(one, syntax.Include))
    return tuple(name for name in names if "\0" not in name)


@lru_cache(maxsize=16)
def _parsed(source: Source) -> ModelFile:
    try:
        return ModelFile(source, parse_partial(source))
    except ChoiceError as too_long:
        return ModelFile(source, PartialTree((), (), too_long.diagnostics, ()))


class Documents:
    """Texts that are open come from the editor, and all others from the disk."""

    def __init__(self) -> None:
        self._open: dict[str, Source] = {}
        self._saved_includes: dict[str, set[str]] = {}  # of each model that the last search found

    def put(self, name: str, text: str) -> Source:
        """Take an open file's text. Line ends become `\\n`, which moves no line or column."""
        source = Source(text.replace("\r\n", "\n").replace("\r", "\n"), name)
        self._open[file_of(source)] = source
        return source

    def close(self, source: Source) -> None:
        self._open.pop(file_of(source), None)

    def read(self, name: str, role: str = "a model") -> Source:
        """As `read_source`, but it never waits on a pipe."""
        if source := self._open.get(_key(name)):
            return source
        if os.path.exists(name) and not os.path.isfile(name):  # noqa: PTH110, PTH113, since `Path` may raise
            raise error("unreadable-model", None, f"`{name}` is not a file", "give the path of a `.choice` file")
        return read_source(name, role)

    def search(self, folders: list[Path]) -> None:
        """Find out what each saved model in these folders includes."""
        paths = (path for folder in folders for path in models_under(folder, MOST_FOLDERS))
        sources = filter(None, (self._readable(str(path)) for path in paths))
        self._saved_includes = {file_of(one): set(map(_key, _includes(one))) for one in sources}

    def files_of(self, main: Source) -> list[ModelFile]:
        """A model's own file and all that it includes, as far as they can be read."""
        sources = [main]
        seen = {file_of(main)}
        for source in sources:
            for name in _includes(source):
                if _key(name) not in seen and len(sources) <= MAX_INCLUDED and (included := self._readable(name)):
                    seen.add(_key(name))
                    sources.append(included)
        return list(map(_parsed, sources))

    def reached_from(self, name: str) -> set[str]:
        """The files that an `include` of this name brings in."""
        source = self._readable(name) if "\0" not in name else None
        return {file.path for file in self.files_of(source)} if source else set()

    def includers(self, source: Source) -> list[Source]:
        """The models that include a file, directly or not, nearest first."""
        includes = self._saved_includes | {path: set(map(_key, _includes(one))) for path, one in self._open.items()}
        found = [file_of(source)]
        for inner in found:
            found += [path for path, names in sorted(includes.items()) if inner in names and path not in found]
        return list(filter(None, map(self._readable, found[1:])))

    def main_of(self, source: Source) -> Source:
        """The model as a part of which a file is checked: the nearest that includes it and is not itself included."""
        return next((outer for outer in self.includers(source) if not self.includers(outer)), source)

    def model_of(self, source: Source) -> list[ModelFile]:
        """All the files whose names a file may use, itself first."""
        own = _parsed(source)
        return [own, *(file for file in self.files_of(self.main_of(source)) if file.path != own.path)]

    def _readable(self, name: str) -> Source | None:
        try:
            return self.read(name)
        except ChoiceError:
            return None


def _key(name: str) -> str:
    return file_of(Source("", name))
