"""A column seen as labels: a code for each row, and the distinct labels in order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from choicelang.dsl.labels import NUMBER, TRUTHS, label_order, label_text, label_value
from choicelang.frozen import frozen

MOST_CODES = 2**31 - 1
GLANCE = 4096  # rows, in which a column of few labels mostly shows them all


class NumberTexts(Sequence[str]):
    """The labels of an array of numbers, written out only when asked for."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.numbers = numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(NumberTexts(self.numbers[index]))
        return label_text(str(self.numbers[index]))

    def __iter__(self) -> Iterator[str]:
        texts = map(str, self.numbers.tolist())
        return map(label_text, texts) if self.numbers.dtype.kind == "f" else texts


@frozen(eq=False)
class Labels:
    """`codes` index `texts`, and are -1 where missing. They may have only 8 bits, so widen them for arithmetic.

    `aliases` give the number behind a Stata or SPSS label.
    """

    codes: np.ndarray
    texts: Sequence[str]
    aliases: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def values(self) -> np.ndarray:
        if isinstance(self.texts, NumberTexts):
            return self.texts.numbers.astype(np.float64)
        return np.array([label_value(text) for text in self.texts], dtype=np.float64)

    def values_of(self, codes: np.ndarray) -> np.ndarray:
        """The numbers that stand for these codes' labels, NaN where missing."""
        return np.append(self.values, np.nan)[codes]

    def positions_in(self, texts: Sequence[str]) -> np.ndarray:
        """Where each row's label, or else its alias, is in `texts`: -1 if it is missing or not there."""
        position = {text: index for index, text in enumerate(texts)}
        by_alias = {text: position.get(label_text(str(code)), -1) for text, code in self.aliases.items()}
        return np.array([*(position.get(text, by_alias.get(text, -1)) for text in self.texts), -1])[self.codes]


def labels_of(cells: pl.Series, value_labels: Mapping[float, str]) -> Labels:
    """The labels of clean cells. Numeric codes go by their value labels, where they have them."""
    if cells.has_nulls():
        present = labels_of(cells.drop_nulls(), value_labels)
        codes = np.full(len(cells), -1)
        codes[cells.is_not_null().to_numpy()] = present.codes
        return Labels(codes, present.texts, present.aliases)
    if cells.dtype == pl.String:
        return _text_labels(cells)
    codes, distinct = _ranks(cells.to_numpy())
    if not value_labels:
        return Labels(codes, NumberTexts(distinct))
    aliases = {value_labels[code]: float(code) for code in distinct.tolist() if code in value_labels}
    texts = [value_labels.get(code) or label_text(str(code)) for code in distinct.tolist()]
    named = _text_labels(pl.Series(texts, dtype=pl.String))
    return Labels(named.codes[codes], named.texts, aliases)


def _ranks(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each number's place among the distinct ones, and those in order."""
    if numbers.dtype.kind == "i" and len(numbers):
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < min(4 * len(numbers), MOST_CODES):  # Ids are mostly dense, and then need no sorting.
            kind = np.min_scalar_type(low - high - 2)  # signed, and with room for their count
            offsets = numbers.astype(kind)
            offsets -= np.int64(low).astype(kind)  # both may wrap around, but their difference fits
            seen = np.zeros(high - low + 1, dtype=bool)
            seen[offsets[:GLANCE]] = True
            if not seen.all():
                seen[offsets[1:][offsets[1:] != offsets[:-1]]] = True  # ids mostly come in runs
            codes = offsets if seen.all() else (np.cumsum(seen, dtype=kind) - 1)[offsets]
            return codes, np.flatnonzero(seen) + low
    distinct, codes = np.unique(numbers, return_inverse=True)
    return codes, distinct.astype(np.int64) if numbers.dtype.kind == "i" else distinct


def _text_labels(cells: pl.Series) -> Labels:
    distinct = cells.unique().sort()
    codes = cells.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64)
    texts = distinct.to_list()
    if not distinct.str.contains(f"(?i)^(?:{NUMBER}|{'|'.join(TRUTHS)})$").any():
        return Labels(codes, texts)
    truths = {text.lower(): text for text in texts if text.lower() in TRUTHS}  # `Yes` and `yes` are one answer
    tidy = [truths.get(text.lower()) or label_text(text) for text in texts]
    ordered = sorted(set(tidy), key=label_order)
    return Labels(Labels(codes, tidy).positions_in(ordered), ordered)


def two_spellings(texts: Sequence[str]) -> tuple[int, int] | None:
    """The positions of two distinct labels that differ only in letter case, spacing, width or a closing full stop."""
    if isinstance(texts, NumberTexts):
        return None
    folded = pl.Series(texts, dtype=pl.String).str.normalize("NFKC").str.to_lowercase()
    folded = folded.str.replace_all(r"\s+", " ").str.replace_all(r"[\p{Cc}\p{Cf}]|\.$", "")
    if not (repeated := folded.is_duplicated()).any():
        return None
    first, second = (folded == folded.filter(repeated)[0]).arg_true()[:2]
    return first, second
