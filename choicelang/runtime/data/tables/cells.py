"""Cells as people type them, turned into numbers, tidy text and nulls."""

from collections.abc import Iterable

import polars as pl

from choicelang.dsl.labels import EXACT_INTEGERS, NUMBER
from choicelang.frozen import frozen

WHOLE = (pl.Int8, pl.Int16, pl.Int32, pl.Int64)  # The narrow ones spare memory: do no arithmetic in them.
BLANKS = ["", ".", "na", "n/a", "<na>", "nan", "null"]
UNCALCULATED = "#UNCALCULATED!"  # stands for a formula that was saved without its value
# What Excel, in its main languages, and LibreOffice show for a failed formula, or for a number too wide for its column
SPREADSHEET_ERROR = (
    r"^(?:(?i:#N/A|#NULL!)|#(?:NV|N/D|N/B|GETTING_DATA|[¡¿]?[A-ZÀ-Þ][A-ZÀ-Þ/.0]+[!?]|#{4,})|Err:5[0-9]{2})$"
)
AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
CURRENCY = r"\p{Sc}"
ESCAPED_FORMULA = r"^'([=+@-])"
_GAPS = " \u00a0\u202f\u2009'’"
_WITH_UNIT = rf"^(?P<amount>[^0-9\p{{L}}]*[0-9][0-9.,{_GAPS}]*?)\s*(?P<unit>[\p{{L}}%°/].*)$"
_PLURAL = r"(\p{L}{3})s$"  # `hours` is `hour`, but `ms` is not `m`
_OTHER = {".": ",", ",": "."}


@frozen
class Notation:
    """What is known of how a file writes numbers: its decimal mark, and the `units` that the user says follow them.

    `stated` is the user's option, and `seen` the marks that the file's numbers prove. Decimal commas are expected
    only when `commas` is set: elsewhere `1,2` is as likely a list of two answers.
    """

    stated: str | None = None
    commas: bool = False
    seen: frozenset[str] = frozenset()
    units: tuple[str, ...] = ()


PLAIN = Notation()


def _written_with(mark: str) -> str:
    """The pattern of a number with this decimal mark, and perhaps with its thousands set apart."""
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}{_GAPS}][0-9]{{3}})+)"
    return f"^[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?$"


def _bare(texts: pl.Series) -> pl.Series:
    return texts.str.replace(rf"\s*{CURRENCY}\s*", "").str.strip_chars().str.replace("^−", "-")


def units_in(texts: pl.Series) -> pl.Series:
    """What follows the number in each cell such as `10 km`, in the singular. It is null for any other cell."""
    return texts.str.extract(_WITH_UNIT, 2).str.replace(_PLURAL, "$1")


def _without_unit(texts: pl.Series, units: tuple[str, ...]) -> pl.Series:
    """Take off one of these units. A column that mixes two stays as it is, since its numbers are not alike."""
    found = units_in(texts)
    is_stated = found.is_in(pl.Series(units).str.replace(_PLURAL, "$1").to_list()).fill_null(False)
    return (
        texts.str.extract(_WITH_UNIT, 1).zip_with(is_stated, texts)
        if found.filter(is_stated).n_unique() == 1
        else texts
    )


def proven_marks(columns: Iterable[pl.Series]) -> frozenset[str]:
    """The decimal marks of the numbers in these text columns that can be read in only one way."""
    marks: set[str] = set()
    for cells in columns:
        if len(texts := cells.filter(cells.str.contains("[0-9][.,][0-9]")).unique()):
            point, comma = (_bare(texts).str.contains(_written_with(mark)) for mark in ".,")
            marks.update(mark for mark, proof in [(".", point & ~comma), (",", comma & ~point)] if proof.any())
    return frozenset(marks)


def unmistakable(numbers: pl.Series) -> pl.Series:
    """Numbers that a program wrote out, such that no decimal mark can make a thousand of them: `1.2340`."""
    return numbers.str.replace(AMBIGUOUS, "${0}0")


def clean(cells: pl.Series, notation: Notation = PLAIN) -> tuple[pl.Series, bool]:
    """The cells as signed integers, Float64 or String, and whether a `1.234` among them is left in doubt."""
    if cells.dtype == pl.Float64:
        return cells.fill_nan(None) if cells.is_nan().any() else cells, False
    if cells.dtype in WHOLE:
        return cells, False
    if cells.dtype == pl.Boolean or (cells.dtype.is_integer() and cells.dtype not in (pl.UInt64, pl.Int128)):
        return cells.cast(pl.Int64), False
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        cells = pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    notation = notation if cells.dtype in (pl.String, pl.Categorical, pl.Enum) else PLAIN
    # Through text, a single-precision 0.1 becomes the 0.1 that a model compares it with.
    cells = cells.cast(pl.String)
    distinct = cells.unique().drop_nulls()
    texts = distinct.str.strip_chars().str.normalize("NFC").str.replace(ESCAPED_FORMULA, "$1")
    texts = texts.set(texts.str.to_lowercase().is_in(BLANKS), None)
    if notation.units:
        texts = _without_unit(texts, notation.units)
    doubtful = False
    if texts.str.contains(f"[0-9][.,{_GAPS}][0-9]|^[−,]|{CURRENCY}").any():
        texts, doubtful = _with_points(texts, notation)
    tidy = texts if doubtful else typed(texts)
    if tidy.dtype == pl.String and tidy.equals(distinct):
        return cells, doubtful
    return tidy.gather(cells.cast(pl.Enum(distinct)).to_physical()), doubtful


def _with_points(texts: pl.Series, notation: Notation) -> tuple[pl.Series, bool]:
    """Rewrite the numbers among `texts` with a decimal point and nothing else."""
    own = proven_marks([texts])
    marks = own | {notation.stated} if notation.stated else own or notation.seen
    commas = notation.stated == "," or (notation.commas and not notation.stated)
    settled = next(iter(marks)) if len(marks) == 1 and (commas or "," not in marks) else None
    bare = _bare(texts)
    ambiguous = bare.str.contains(AMBIGUOUS)
    numbers = pl.Series([None] * len(texts), dtype=pl.String)
    for mark in ".," if commas else ".":
        readable = bare.str.contains(_written_with(mark))
        if mark != settled:
            readable &= ~ambiguous | (bare.str.contains(".", literal=True) & (not commas))
        plain = bare.str.replace_all(f"[{_OTHER[mark]}{_GAPS}]", "").str.replace(",", ".", literal=True)
        numbers = plain.zip_with(readable.fill_null(False), numbers)
    doubtful = bool((ambiguous & numbers.is_null()).any())
    symbols = texts.str.extract(f"({CURRENCY})")
    # Amounts are numbers only in a column of nothing else, all in one currency.
    amounts = symbols.drop_nulls().n_unique() == 1 and numbers.null_count() == texts.null_count()
    return numbers.zip_with(numbers.is_not_null() & (symbols.is_null() | amounts), texts), doubtful


def typed(texts: pl.Series) -> pl.Series:
    """Numbers, if all the texts are numbers and no two long ids would merge."""
    if (whole := texts.cast(pl.Int64, strict=False)).null_count() == texts.null_count():
        return whole
    numbers = texts.cast(pl.Float64, strict=False)
    exact = texts.str.contains(f"^{NUMBER}$") & (numbers.abs() < EXACT_INTEGERS)
    return numbers if exact.all() else texts
