"""Willingness to pay and surplus in one or more models, side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from choicelang.analysis.fitted import Fitted
from choicelang.dsl.diagnostics import error
from choicelang.report.journal import notes
from choicelang.report.journal.heads import head_rows
from choicelang.report.journal.layout import JournalTable, TablePanel, TableRow
from choicelang.report.journal.money import WTP, MoneyRow, money_rows
from choicelang.report.journal.numbers import PlacedEstimate, estimate_rows
from choicelang.report.journal.options import TableOptions
from choicelang.report.journal.rows import ColumnKey, class_label
from choicelang.runtime.results.result import Estimate, Result
from choicelang.runtime.results.welfare import MoneyValue

MEDIAN_MARK = "†"
LEVEL = 0.05  # of the intervals, and so of the only test that a money value has


def wtp_table(fits: Mapping[str, Fitted], options: TableOptions) -> JournalTable:
    """A column for each model's mean, and one for each of its classes."""
    if options.brackets in ("t", "p"):
        message = f"willingness to pay is a ratio, whose `{options.brackets}` would mislead"
        raise error("invalid-table", None, message, "put `ci` or `se` in brackets")
    results = {name: fitted.result for name, fitted in fits.items()}
    panels = money_rows(results, options.selection)
    every = [row for rows in panels.values() for row in rows]
    used = {key for row in every for key in row.values}
    classes = {name: [one for one in fitted.model.classes if (name, one) in used] for name, fitted in fits.items()}
    keys: list[ColumnKey] = [(name, label) for name in fits for label in (None, *classes[name])]
    stars = "*" * max(1, sum(level >= LEVEL for level in options.stars)) if options.stars else ""
    plain = replace(options, brackets=options.brackets or "ci", stars=())

    def drawn(rows: Sequence[MoneyRow]) -> Iterator[TableRow]:
        for row in rows:
            yield from estimate_rows(row.label, [_placed(row.values.get(key), stars) for key in keys], plain)

    columns = {
        name: ["All", *(class_label(one, results[name], options.selection) for one in own)] if own else []
        for name, own in classes.items()
    }
    return JournalTable(
        WTP,
        head_rows(results, columns, options),
        [TablePanel(title * (list(panels) != [WTP]), list(drawn(rows))) for title, rows in panels.items()],
        list(_notes(results, every, plain.brackets, stars)),
    )


def as_estimate(value: MoneyValue) -> Estimate:
    """The mean, or without one the median, with its interval."""
    centre = value.median if value.estimate is None else value.estimate
    return Estimate(centre or 0.0, error=value.se, low=value.low, high=value.high, undetermined=centre is None)


def _placed(value: MoneyValue | None, stars: str) -> PlacedEstimate:
    if value is None:
        return PlacedEstimate(None)
    excludes_zero = (value.low or 0) > 0 or (value.high or 0) < 0
    return PlacedEstimate(as_estimate(value), mark=stars * excludes_zero + MEDIAN_MARK * (value.estimate is None))


def intervals_from(results: Mapping[str, Result]) -> str:
    """Where the intervals of money values come from, in words."""
    bayesian = [name for name, result in results.items() if result.posterior]
    if len(bayesian) == len(results):
        return "from the posterior"
    return "from Krinsky-Robb draws" + f", or for {notes.joined(bayesian)} from the posterior" * bool(bayesian)


def _notes(results: Mapping[str, Result], rows: Sequence[MoneyRow], brackets: str | None, stars: str) -> Iterator[str]:
    values = [value for row in rows for value in row.values.values()]
    yield from notes.about_convergence(results)
    yield (
        "Values are in the units of the price"
        + ", and are means over people" * any(one.quantiles for one in values)
        + "."
    )
    intervals = f"95% intervals, {intervals_from(results)}"
    if brackets == "ci":
        yield f"{intervals}, are in brackets."
    else:
        yield notes.IN_BRACKETS["se"]
        yield from [f"Where there are none, brackets hold {intervals}."] * any(one.se is None for one in values)
    if any(result.figures.valuation for result in results.values()):
        yield "The intervals of the Turnbull bound and of people's own means are from their standard errors."
    if stars:
        yield f"{stars} The 95% interval leaves out zero."
    if any(one.estimate is None and one.median is not None for one in values):
        yield f"{MEDIAN_MARK} The median over people, since the mean does not exist."
    reasons: dict[str, list[str]] = {}
    for row in rows:
        for one in row.values.values():
            absent = one.estimate is None and one.median is None
            for remark in [f"n.d., since {one.reason or 'it is not finite'}"] * absent + (one.notes or []):
                reasons.setdefault(remark.rstrip("."), []).append(row.label)
    for remark, labels in reasons.items():
        yield f"{notes.joined(labels)}: {remark[0].lower()}{remark[1:]}.".replace("`", "")
