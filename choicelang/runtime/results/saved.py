"""A result as strict, versioned JSON."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from choicelang.dsl.diagnostics import error
from choicelang.dsl.settings import Settings
from choicelang.runtime.results.records import plain
from choicelang.runtime.results.result import Estimate, Origin, Result

FORMAT = "choicelang result"
VERSION = 1

_STATISTICS = ("aic", "bic", "caic", "rho_squared", "rho_squared_adjusted")
_TESTS = ("z", "p", "low", "high")


def to_json(result: Result, folder: Path) -> str:
    """Paths are written relative to `folder`, so that a project can be moved with its results."""
    content = {item.name: getattr(result, item.name) for item in fields(result)}
    content["model"] = asdict(_moved(result.model, lambda path: _relative(path, folder)))
    content["settings"] = asdict(result.settings)
    content["parameters"] = {
        name: asdict(parameter) | {test: getattr(parameter, test) for test in _TESTS}
        for name, parameter in result.parameters.items()
    }
    figures, bulky = (
        content.pop("figures"),
        {key: content.pop(key) for key in ("model", "coding", "constraints", "covariances")},
    )
    statistics = {name: getattr(result, name) for name in _STATISTICS}
    return json_text({"format": FORMAT, "version": VERSION} | content | statistics | figures | bulky)


def json_text(document: object) -> str:
    return json.dumps(plain(document), indent=1, allow_nan=False) + "\n"


def read_result(path: Path) -> Result:
    try:
        document = json.loads(path.read_bytes())
        if document.pop("format") != FORMAT:
            raise KeyError("format")
        if (version := document.pop("version")) > VERSION:
            message = f"{path} has format version {version}, and this choicelang reads up to {VERSION}"
            raise error("newer-result", None, message, "upgrade choicelang")
        return _from_document(document, path.parent)
    except OSError as failure:
        raise error("unreadable-result", None, f"cannot read {path}: {failure.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        fix = "make one with `choice fit MODEL --json FILE`"
        raise error("unreadable-result", None, f"{path} is not a whole saved result", fix) from None


def _from_document(document: dict[str, Any], folder: Path) -> Result:
    content = {item.name: document.pop(item.name) for item in fields(Result) if item.name != "figures"}
    content["model"] = _moved(Origin(**content["model"]), lambda path: os.path.normpath(folder / path))
    content["settings"] = Settings(**content["settings"])
    content["parameters"] = {
        name: Estimate(**{key: value for key, value in entry.items() if key not in _TESTS})
        for name, entry in content["parameters"].items()
    }
    count = len(content["parameters"])
    content["covariances"] = {
        kind: None if matrix is None else np.array(matrix, float).reshape(count, count)
        for kind, matrix in content["covariances"].items()
    }
    return Result(**content, figures={key: value for key, value in document.items() if key not in _STATISTICS})


def _moved(origin: Origin, move: Callable[[str], str]) -> Origin:
    data, folder = (path and move(path) for path in (origin.data, origin.folder))
    return replace(origin, file=move(origin.file), data=data, folder=folder)


def _relative(path: str, folder: Path) -> str:
    try:
        return Path(os.path.relpath(Path(path).resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return Path(path).resolve().as_posix()
