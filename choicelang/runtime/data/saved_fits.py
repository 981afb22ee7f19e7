"""The saved fits that a model reads with `logsum("FILE.json", ...)`, and the files that they and the model join."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from choicelang.dsl import syntax
from choicelang.dsl.checker import check
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.dsl.includes import saved_logsums as calls_in
from choicelang.dsl.includes import saved_text
from choicelang.dsl.model import CheckedModel

if TYPE_CHECKING:
    from choicelang.runtime.results.result import Result

REPLACED_FILES = "files in place of joined ones"  # a key of a prediction's coding, which is never saved
Step = TypeVar("Step")


class SavedFit(NamedTuple):
    result: "Result"
    model: CheckedModel


def saved_logsums(model: CheckedModel) -> list[syntax.Call]:
    """The model's calls of `logsum` that name a file."""
    return [call for statement in model.statements for call in calls_in(statement)]


def saved_fit(model: CheckedModel, call: syntax.Call) -> SavedFit:
    """The fit that a call names. Its text was read with the model's, and is kept with that."""
    span = call.arguments[0].value.span
    if not (found := saved_text(model.source, call)):
        message = "the file of a saved fit must be written in the call itself"
        raise error("unreadable-result", span, message, 'write `logsum("FILE.json", ...)`')
    try:
        return _opened(*found)
    except ChoiceError as problem:
        raise ChoiceError(*(replace(fault, span=fault.span or span) for fault in problem.diagnostics)) from None


@lru_cache(maxsize=8)
def _opened(path: Path, text: str) -> SavedFit:
    from choicelang.runtime.results.saved import from_json

    result = from_json(text, path)
    return SavedFit(result, replace(check(result.model.source), settings=result.settings))


def columns_behind(model: CheckedModel) -> frozenset[str]:
    """Every name that could be a column, of the model or of the saved fits that are evaluated on its rows."""
    return model.mentioned().union(*(columns_behind(saved_fit(model, call).model) for call in saved_logsums(model)))


def joins_behind(model: CheckedModel) -> list[syntax.Join]:
    """The joins of the model, and those of its saved fits."""
    own = [step for step in model.tables if isinstance(step, syntax.Join)]
    return own + [join for call in saved_logsums(model) for join in joins_behind(saved_fit(model, call).model)]


def joined_file(join: syntax.Join) -> str:
    return realpath(join.span.source.data_folder / join.path.text)


def with_files(steps: Sequence[Step], files: Mapping[str, str]) -> list[Step]:
    """The statements, with the new path in each join whose file is among `files`."""

    def changed(step: Step) -> Step:
        if isinstance(step, syntax.Join) and (new := files.get(joined_file(step))):
            return replace(step, path=replace(step.path, text=new))
        return step

    return list(map(changed, steps)) if files else list(steps)
