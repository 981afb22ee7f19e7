"""Renaming what a model declares, in every file that shares it. Whatever could change a model is refused."""

import re
from collections.abc import Mapping
from pathlib import Path

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Span
from choicelang.dsl.model import ALT, CLASS
from choicelang.dsl.quoting import quoted_name
from choicelang.editor.columns import DataColumns
from choicelang.editor.documents import Documents, file_of
from choicelang.editor.fixes import Edit
from choicelang.editor.names import APPLIED, ARGUMENT, COLUMN, FUNCTION, LABEL, VALUE, Mention, NameIndex, left_out
from choicelang.editor.vocabulary import FUNCTIONS

# Each means something of its own in a place where a declared name can also stand.
SPECIAL_NAMES = ("all", "alternative", "class", "corr", "membership", "person", "task")


class RenameError(Exception):
    """Says why a name is not renamed."""


def renamable(index: NameIndex, offset: int) -> Mention:
    mention = index.at(offset)
    if not mention or mention.kind in (LABEL, APPLIED) or mention.key not in index.declarations:
        raise RenameError("Only a name that the model declares can be renamed, not a column, a label or a keyword.")
    return mention


def models_sharing(mention: Mention, documents: Documents) -> list[NameIndex]:
    """The models that a rename reaches: those that hold its file, or any other file in which the name changes."""
    models: dict[str, NameIndex] = {}
    sources = [mention.span.source]
    for source in sources:
        for main in (source, *documents.includers(source)):
            if file_of(main) not in models:
                models[file_of(main)] = model = NameIndex(documents.files_of(main))
                if model.uses(mention.key) and mention.key not in model.declarations and not documents.includers(main):
                    name = Path(main.name).name
                    raise RenameError(f"{name} shares a use of `{mention.name}`, but does not declare it.")
                sources += {use.span.source for use in model.uses(mention.key)}.difference(sources)
    return list(models.values())


def renamed(mention: Mention, typed: str, models: Mapping[NameIndex, DataColumns]) -> list[Edit]:
    """The edits that give a mention's name, everywhere in these models, the one that the user typed."""
    name = typed.strip().removeprefix("`").removesuffix("`")
    if name == mention.name:
        return []
    if not name or re.search(r"[`{}\n\r]", name) or name in SPECIAL_NAMES or left_out(name):
        raise RenameError(f"`{name}` cannot be the new name, since it is no name or has a meaning of its own.")
    edits: dict[tuple[str, int], Edit] = {}
    for index, columns in models.items():
        _check_uses(mention, index, columns)
        _check_free(mention, name, index, columns)
        for use in index.uses(mention.key):
            edits[file_of(use.span.source), use.span.start] = Edit(use.span, quoted_name(name + use.suffix))
    return list(edits.values())


def stem_of(mention: Mention) -> Span:
    """The part of a mention that the user types over: `b` in `b.sd`."""
    start = mention.span.start + mention.span.text.startswith("`")
    return Span(mention.span.source, start, start + len(mention.name))


def _check_uses(mention: Mention, index: NameIndex, columns: DataColumns) -> None:
    """Refuse unless every use of the old name can be told for certain."""
    old = mention.name
    if faulty := next((Path(file.source.name) for file in index.files if file.tree.errors), None):
        raise RenameError(f"Mend the syntax errors in {faulty.name} first, since they may hide a use of `{old}`.")
    if mention.kind != VALUE:
        return
    if ALT in old or CLASS in old:
        raise RenameError(f"`{old}` stands for several names, so it cannot be renamed.")
    if (parts := left_out(old)) and any(parts[0] in one.name for one in index.mentions if one.name != old):
        raise RenameError(f"`{old}` may take its name from `{parts[0]}`, so it cannot be renamed.")
    if reader := _template_reading(old, index):
        raise RenameError(f"`{old}` is also read as `{reader.name}`, on {reader.span.cited_from(mention.span)}.")
    if index.uses((COLUMN, old)) or columns.find(old):
        for use in index.uses(mention.key):
            if isinstance(use.statement, syntax.Scenario | syntax.RoleStatement | syntax.Caption | syntax.Levels):
                raise RenameError(f"`{old}` is also a column, which {use.span.cited_from(mention.span)} may mean.")


def _check_free(mention: Mention, name: str, index: NameIndex, columns: DataColumns) -> None:
    """Refuse a new name that means something already."""
    is_value = mention.kind != FUNCTION
    rivals = (VALUE, COLUMN, ARGUMENT) if is_value else (FUNCTION,)
    for other in index.mentions:
        is_near = not mention.kind.startswith(ARGUMENT) or other.statement.span.text == _function_text(mention, index)
        is_named_argument = other.kind.startswith(ARGUMENT) and other.key not in index.declarations
        if other.name == name and other.kind.startswith(rivals) and is_near and not is_named_argument:
            raise RenameError(f"`{name}` is used already, on {other.span.cited_from(mention.span)}.")
    if mention.kind == FUNCTION and name in FUNCTIONS:
        raise RenameError(f"`{name}` is a function of the language.")
    if mention.kind == VALUE and columns.find(name):
        raise RenameError(f"`{name}` is a column of the data.")
    if mention.kind == VALUE and (reader := _template_reading(name, index)):
        raise RenameError(f"`{name}` would be read as `{reader.name}`, on {reader.span.cited_from(mention.span)}.")


def _function_text(argument: Mention, index: NameIndex) -> str | None:
    declaration = index.declarations.get(argument.key)
    return declaration.statement.span.text if declaration else None


def _template_reading(name: str, index: NameIndex) -> Mention | None:
    """A mention such as `b_{alt}` that can come to this name. Labels that only the data know may be anything."""
    labels = {mark: "|".join(map(re.escape, index.labels(mark))) or ".+" for mark in (ALT, CLASS)}
    for mention in index.mentions:
        if mention.kind == VALUE and "{" in mention.name:
            pattern = re.escape(mention.name)
            for mark, choices in labels.items():
                pattern = pattern.replace(re.escape(mark), f"(?:{choices})")
            if re.fullmatch(pattern, name) or re.fullmatch(pattern, f"{name}.{mention.name.rpartition('.')[2]}"):
                return mention
    return None
