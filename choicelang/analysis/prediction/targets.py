"""The table of shares that a calibration is to meet."""

from collections.abc import Mapping, Sequence
from os import PathLike

import numpy as np
import polars as pl

from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.dsl.diagnostics import ChoiceError, did_you_mean, error, listed
from choicelang.dsl.labels import label_value
from choicelang.runtime.data.tables import Table, Wanted, load_table

SUM_ROUNDING = 0.011  # shares that miss 1 by less were rounded, and are rescaled
LAYOUT = "give the columns `alternative` and `share`, and for segments one more, named as in the data"


class Targets:
    """From a file, a frame, or a mapping from alternatives to shares. `by` is its column of segments, if any."""

    def __init__(self, source: object) -> None:
        if isinstance(source, Mapping):
            shares = pl.Series(list(source.values()), strict=False)
            source = pl.DataFrame({"alternative": list(map(str, source)), "share": shares})
        self.table: Table = load_table([], Wanted(frozenset(("alternative", "share"))), source)
        others = [name for name in self.table.names if name.casefold() not in ("alternative", "share")]
        if not (self.table.find("alternative") and self.table.find("share")) or len(others) > 1:
            raise refusal(f"{self.table.name} has the columns {listed(self.table.names)}", LAYOUT)
        self.by = others[0] if others else None
        if self.by:
            self.table = load_table([], Wanted(frozenset(self.table.names)), source)
        self.name = self.table.name if isinstance(source, str | PathLike) else "the targets"
        self.alternatives = self._texts("alternative")

    def _texts(self, column: str) -> list[str]:
        labels = self.table.labels(column)
        if labels.codes.min() < 0:
            raise refusal(f"a value is missing at {self.table.place(int(labels.codes.argmin()), column)}", "fill it in")
        return [labels.texts[code] for code in labels.codes.tolist()]

    def shares(self, keys: Sequence[str], codes: Mapping[float, int], segments: Sequence[str]) -> Array:
        """As [segment, alternative], NaN where none is given. An alternative goes by its key or its code."""
        table, numbers = self.table, self.table.numbers("share")
        found = np.full((len(segments) or 1, len(keys)), np.nan)
        places = {key: at for at, key in enumerate(keys)}
        own_segments = self._texts(self.by) if self.by else [""] * table.height
        for row, (label, segment) in enumerate(zip(self.alternatives, own_segments, strict=True)):
            if (at := places.get(label, codes.get(label_value(label)))) is None:
                fix = did_you_mean(label, keys, f"the alternatives are {listed(keys)}")
                raise refusal(f"`{label}` at {table.place(row, 'alternative')} is not an alternative", fix)
            if self.by and segment not in segments:
                message = f"no task has `{self.by}` = {segment}, as at {table.place(row, self.by)}"
                raise refusal(message, did_you_mean(segment, segments, f"the data have {listed(segments)}"))
            cell = segments.index(segment) if self.by else 0, at
            if not 0 <= numbers[row] <= 1:
                message = f"the share at {table.place(row, 'share')} is not a number from 0 to 1"
                raise refusal(message, "divide percentages by 100, and counts by their sum")
            if not np.isnan(found[cell]):
                raise refusal(f"`{label}` has a second share at {table.place(row)}", "remove one of the rows")
            found[cell] = numbers[row]
        return found


def summing_to_one(shares: Array, where: str) -> Array:
    if abs((whole := shares.sum()) - 1) > SUM_ROUNDING:
        raise refusal(f"the shares{where} sum to {whole:.4g}, not to 1", "divide them by their sum")
    return shares / whole


def refusal(message: str, fix: str) -> ChoiceError:
    return error("bad-targets", None, message, fix)
