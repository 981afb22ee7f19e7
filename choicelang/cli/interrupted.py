"""Saving the best point of a fit that Ctrl-C ended, and going on from it."""

import json
import shlex
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

import click

from choicelang.analysis.fitted import Fitted
from choicelang.api import Fit
from choicelang.files import own_ledger
from choicelang.runtime.data.writing import is_stream
from choicelang.runtime.estimation.interruption import INTERRUPTED
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.saved import read_result


def keep_best_point(result: Result, model: Path, json_path: str | None) -> None:
    """Write it to the `--json` file, or else beside that or in the working folder, and say how to go on from it."""
    asked = Path(json_path) if json_path and json_path != "-" and not is_stream(Path(json_path)) else None
    base = asked or Path(model.name)
    endings = chain([".interrupted.json"], (f".interrupted-{number}.json" for number in count(2)))
    choices = chain([asked] if asked else [], (base.with_name(base.stem + ending) for ending in endings))
    path = next(path for path in choices if not path.exists() or _is_earlier_point(path, result))
    Fit(Fitted(result)).save(path)
    spared = f"`{asked}` is left as it was. " if asked and path != asked else ""
    if result.posterior:
        kept = f"The {result.posterior.count:,} draws so far are saved in `{path}`, as a result that has not converged."
    else:
        kept = (
            f"The best point so far, with log-likelihood {result.loglik:.3f}, is saved in `{path}`, as a result "
            f"that has not converged. To go on from it, add: --start {shlex.quote(str(path))}"
        )
    click.echo(f"\n{spared}{kept}", err=True, nl=False)


def resumable(start: Path) -> Result | Path:
    """The result in `start` if it is an interrupted fit's, which the finished fit may then replace. Else the path."""
    with own_ledger():
        result = read_result(start)
    return result if result.reason == INTERRUPTED else start


def _is_earlier_point(path: Path, result: Result) -> bool:
    """Whether a file holds nothing but a lower point of an interrupted fit of the same model."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        saved = json.loads(path.read_bytes())
        same = saved["reason"] == INTERRUPTED and saved["model"]["text"] == result.model.text
        return bool(same and not result.posterior and not saved.get("posterior") and saved["loglik"] <= result.loglik)
    return False
