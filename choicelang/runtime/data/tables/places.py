"""Where a row or cell was written, for messages. These are records, not closures, so that a table can be pickled."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

from choicelang.frozen import frozen

Locator = Callable[[int], str]
Found = TypeVar("Found")


@frozen(eq=False)
class InFile:
    """A row of one source. `numbers` are those that the user sees beside the rows."""

    name: str
    numbers: Sequence[int]

    def __call__(self, row: int) -> str:
        return f"{self.name}, row {self.numbers[row]}"


@frozen(eq=False)
class InRow:
    """A part of a row, such as one column's cell."""

    locate: Locator
    part: str

    def __call__(self, row: int) -> str:
        return f"{self.locate(row)}, {self.part}"


@frozen(eq=False)
class Moved(Generic[Found]):
    """A function of the row, after row `rows[i]` has become row `i`."""

    before: Callable[[int], Found]
    rows: np.ndarray

    def __call__(self, row: int) -> Found:
        return self.before(int(self.rows[row]))


@frozen(eq=False)
class Stacked:
    """Cell `i` came from row `rows[i]` of source `which[i]`."""

    sources: Sequence[Locator]
    which: np.ndarray
    rows: np.ndarray

    def __call__(self, row: int) -> str:
        return self.sources[self.which[row]](int(self.rows[row]))
