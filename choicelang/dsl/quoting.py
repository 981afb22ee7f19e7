"""Names and labels as they must be written in a model, for the code that a fix suggests."""

import re

from choicelang.dsl.lines import RESERVED

_PLAIN_NAME = re.compile(r"(\.?[^\W\d]|\{(alt|class)\})([\w.]|\{(alt|class)\})*")


def quoted_name(name: str) -> str:
    """A column's name, in backticks if it needs them."""
    return name if _PLAIN_NAME.fullmatch(name) and name not in RESERVED else f"`{name}`"


def quoted_label(label: str) -> str:
    """A label, in quotes if it needs them."""
    return label if label.isidentifier() and label not in RESERVED or label.isdigit() else f'"{label}"'
