"""The column names that a model mentions."""

import re
from functools import cached_property

from choicelang.frozen import frozen

PLACEHOLDER = re.compile(r"\{alt\}|\{class\}")
VALUE_LABEL = ".value_label"  # ends the name of a column that holds another's value labels


@frozen
class Wanted:
    """Names that may be columns. `{alt}` and `{class}` inside a name match any label, and case is ignored."""

    names: frozenset[str]
    first_rows: int | None = None  # enough for the caller: a reader may stop after about so many

    def matches(self, header: str) -> bool:
        folded = header.strip().casefold()
        if folded in self._folded or (folded and self._templates.fullmatch(folded)):
            return True
        return folded.endswith(VALUE_LABEL) and self.matches(folded.removesuffix(VALUE_LABEL))

    @cached_property
    def _folded(self) -> frozenset[str]:
        return frozenset(name.strip().casefold() for name in self.names)

    @cached_property
    def _templates(self) -> re.Pattern[str]:
        # A placeholder on its own is a value, not a column.
        pieces = [PLACEHOLDER.split(name) for name in self._folded]
        return re.compile("|".join(".+".join(map(re.escape, parts)) for parts in pieces if parts[1:] and any(parts)))
