"""Labels of people, tasks and alternatives: when two are the same, and how they sort."""

import math
import re
import unicodedata
from decimal import Decimal
from hashlib import blake2b

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
TRUTHS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
EXACT_INTEGERS = 2**53  # a float holds every whole number below this
TEXT = 1e200  # the values of labels that are text start here

_number = re.compile(NUMBER)


def is_number(text: str) -> bool:
    """Whether the text spells a finite number, in plain or scientific notation."""
    return bool(_number.fullmatch(text)) and math.isfinite(float(text))


def label_text(text: str) -> str:
    """The form in which a label is shown and compared: `1.0`, `01` and ` 1` are all `1`."""
    text = unicodedata.normalize("NFC", text.strip())
    if not is_number(text):
        return text
    value = float(text)
    if not value.is_integer():
        return repr(value)
    # A float would merge long ids that differ in their last digits.
    return str(int(value if abs(value) < EXACT_INTEGERS else Decimal(text)))


def label_value(text: str) -> float:
    """The float that stands for a label in comparisons. Text lands far from any number in real data."""
    text = unicodedata.normalize("NFC", text.strip())
    if is_number(text):
        return float(text)
    if text.lower() in TRUTHS:
        return TRUTHS[text.lower()]
    digest = blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return TEXT * (1 + (int.from_bytes(digest) >> 12) / 2**52)


def label_order(text: str) -> tuple[bool, Decimal | str]:
    """A sort key: numbers by value, then text."""
    text = text.strip()
    return (False, Decimal(text)) if is_number(text) else (True, text)
