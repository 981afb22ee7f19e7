"""The examples that come with the package."""

import os
import runpy
from collections.abc import Callable
from pathlib import Path

from choicelang.dsl.diagnostics import did_you_mean, error
from choicelang.dsl.parser import parse, read_source
from choicelang.dsl.syntax import Data, Include, Join
from choicelang.frozen import frozen
from choicelang.runtime.data.writing import writing

_PACKAGE = Path(__file__).parents[1]
SPECS = _PACKAGE / "specs" if (_PACKAGE / "specs").is_dir() else _PACKAGE.parent / "specs"  # a wheel, or a checkout


@frozen
class Example:
    """One model, or a folder of them."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.relative_to(SPECS).as_posix().removesuffix(".choice")

    @property
    def summary(self) -> str:
        """The first comment of a model, or the title of a folder's README."""
        front = min([*self.path.glob("README.md")] or self._own_files())
        lines = front.read_text(encoding="utf-8").splitlines()
        return next((line.lstrip("# ") for line in lines if line.startswith("#")), "")

    def _own_files(self) -> list[Path]:
        if self.path.is_file():
            return [self.path]
        return sorted(path for path in self.path.rglob("*") if path.is_file() and path.suffix != ".pyc")

    def files(self) -> list[Path]:
        """The example's own files, then the data that its models read."""
        own = self._own_files()
        read = [
            Path(os.path.normpath(model.parent / statement.path.text))
            for model in own
            if model.suffix == ".choice"
            for statement in parse(read_source(model))
            if isinstance(statement, Data | Join | Include)
        ]
        return [path for path in dict.fromkeys(own + read) if path.is_file()]

    def copy(self, folder: Path) -> list[Path]:
        """Copy the files, laid out as they are here. If that would replace anything, nothing is written."""
        contents = {folder / path.relative_to(SPECS): path.read_bytes() for path in self.files()}
        try:
            for target, content in contents.items():
                if target.exists() and target.read_bytes() != content:
                    fix = f"name another folder: `choice examples {self.name} FOLDER`"
                    raise error("file-exists", None, f"`{target}` exists and differs from the example's", fix)
            for target in contents:
                target.parent.mkdir(parents=True, exist_ok=True)
        except OSError as failure:
            raise error("unwritable-file", None, f"cannot write `{failure.filename}`: {failure.strerror}") from None
        for target, content in contents.items():
            if not target.exists():
                with writing(target) as draft:
                    draft.write_bytes(content)
        return list(contents)


def all_examples() -> list[Example]:
    models = sorted(SPECS.glob("*.choice"))
    return [Example(path) for path in [*models, SPECS / "course", *paper_folders().values()]]


def paper_folders() -> dict[str, Path]:
    return {script.parent.name: script.parent for script in sorted(SPECS.glob("papers/*/run.py"))}


def reproduce(paper: str, quick: bool, progress: Callable[[str], None]) -> str:
    """The findings of a paper's `run.py`, as text. It is the package's own script that runs, never a copy of it."""
    folders = paper_folders()
    folder = folders.get(paper.removeprefix("papers/").rstrip("/"))
    if folder is None:
        fix = did_you_mean(paper, folders, f"name one of {', '.join(folders)}")
        raise error("unknown-example", None, f"there is no paper `{paper}`", fix)
    return runpy.run_path(str(folder / "run.py"))["findings"](quick, progress)


def find_example(name: str) -> Example:
    known = {example.name: example for example in all_examples()}
    if example := known.get(name.removesuffix(".choice").rstrip("/")):
        return example
    fix = did_you_mean(name, known, "`choice examples` lists them")
    raise error("unknown-example", None, f"there is no example `{name}`", fix)
