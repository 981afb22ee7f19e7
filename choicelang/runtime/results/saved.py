"""A result as strict, versioned JSON."""

import json
import math
import os
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path

from choicelang.dsl.diagnostics import error
from choicelang.dsl.settings import ERROR_KINDS
from choicelang.files import RESULT, note_input
from choicelang.runtime.data.writing import home_folder
from choicelang.runtime.results.migrations import VERSION, migrated
from choicelang.runtime.results.records import Json, plain, typed
from choicelang.runtime.results.result import Origin, Result

FORMAT = "choicelang result"

_STATISTICS = ("aic", "bic", "caic", "rho_squared", "rho_squared_adjusted")  # written for readers, and never read
_BULKY = ("model", "coding", "constraints", "covariances")  # written last


def to_json(result: Result, folder: Path) -> str:
    """Write a result as JSON. Paths are relative to `folder`, so that a project can be moved with its results."""
    result = replace(result, model=_moved(result.model, lambda path: _relative(path, folder)))
    content = {item.name: getattr(result, item.name) for item in fields(result)}
    figures = dict(content.pop("figures"))
    bulky = {key: content.pop(key) for key in _BULKY}
    if posterior := content.pop("posterior"):
        bulky["posterior"] = posterior
    if not result.calibration:
        del content["calibration"]
    statistics = {name: getattr(result, name) for name in _STATISTICS}
    return json_text({"format": FORMAT, "version": VERSION} | content | statistics | figures | bulky)


def json_text(document: object) -> str:
    """Write records and arrays as strict JSON."""
    return json.dumps(plain(document), indent=1, allow_nan=False) + "\n"


def read_result(path: Path) -> Result:
    """Open a saved result of this format version or an earlier one."""
    note_input(path, RESULT)
    try:
        return from_json(path.read_bytes(), path)
    except OSError as failure:
        raise error("unreadable-result", None, f"cannot read {path}: {failure.strerror}") from None


def from_json(text: str | bytes, path: Path) -> Result:
    """The result in a text that was read from `path`, which need no longer be there."""
    try:
        document = json.loads(text)
        if document.pop("format") != FORMAT:
            raise KeyError("format")
        if (version := document.pop("version")) > VERSION:
            message = f"{path} has format version {version}, and this choicelang reads up to {VERSION}"
            raise error("newer-result", None, message, "upgrade choicelang")
        return _from_document(migrated(document, version), home_folder(path))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        fix = "make one with `choice fit MODEL --json FILE`"
        raise error("unreadable-result", None, f"{path} is not a whole saved result", fix) from None


def _from_document(document: Json, folder: Path) -> Result:
    own = {item.name for item in fields(Result)}
    content = {key: value for key, value in document.items() if key in own}
    figures = {key: value for key, value in document.items() if key not in own and key not in _STATISTICS}
    result = typed(Result, content | {"figures": figures})
    count = len(result.parameters)
    square = {kind: matrix.reshape(count, count) for kind, matrix in result.covariances.items() if matrix is not None}
    if result.errors not in (("posterior",) if result.posterior else ERROR_KINDS):
        raise ValueError("errors")
    if result.posterior and result.posterior.draws.shape[2:] != (count,):
        raise ValueError("draws")
    return replace(
        result,
        loglik=math.nan if result.loglik is None else result.loglik,
        model=_moved(result.model, lambda path: os.path.normpath(folder / path)),
        covariances=replace(result.covariances, **square),
    )


def _moved(origin: Origin, move: Callable[[str], str]) -> Origin:
    data, folder = (path and move(path) for path in (origin.data, origin.folder))
    return replace(origin, file=move(origin.file), data=data, folder=folder)


def _relative(path: str, folder: Path) -> str:
    try:
        return Path(os.path.relpath(Path(path).resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return Path(path).resolve().as_posix()
