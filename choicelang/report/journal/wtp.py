"""Willingness to pay and surplus in one or more models, side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from choicelang.analysis.fitted import Fitted
from choicelang.dsl.diagnostics import error
from choicelang.dsl.model import without_alt
from choicelang.report.journal import notes
from choicelang.report.journal.heads import head_rows
from choicelang.report.journal.layout import JournalTable, TableEntry, TablePanel, TableRow
from choicelang.report.journal.money import WTP, MoneyRow, money_rows
from choicelang.report.journal.numbers import PlacedEstimate, estimate_rows, number, row_decimals
from choicelang.report.journal.options import TableOptions
from choicelang.report.journal.rows import ColumnKey, class_label, labels_of
from choicelang.runtime.results.result import Estimate, Result
from choicelang.runtime.results.welfare import MoneyValue

MEDIAN_MARK = "†"
SPREAD = "Spread over people, 5th to 95th percentile"
ENDS = ("5", "95")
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
    drawn_panels = [TablePanel(title * (list(panels) != [WTP]), list(drawn(rows))) for title, rows in panels.items()]
    if spreads := [row for row in panels.get(WTP, ()) if any(one.quantiles for one in row.values.values())]:
        drawn_panels.insert(1, TablePanel(SPREAD, [_spread_row(row, keys, plain) for row in spreads]))
    remarks = [_about_units(fits, every, options), *_notes(results, every, plain.brackets, stars)]
    return JournalTable(
        WTP, head_rows(results, columns, options), drawn_panels, [*notes.about_convergence(results), *remarks]
    )


def _spread_row(row: MoneyRow, keys: Sequence[ColumnKey], options: TableOptions) -> TableRow:
    """How far WTP differs between people, with the decimals of its means."""
    decimals = row_decimals(map(as_estimate, row.values.values()), options.digits)

    def text(value: MoneyValue | None) -> str:
        return (
            " to ".join(number(value.quantiles[end], decimals).text for end in ENDS)
            if value and value.quantiles
            else ""
        )

    return TableRow(row.label, [TableEntry(text(row.values.get(key)), span=1 + options.beside) for key in keys])


def _about_units(fits: Mapping[str, Fitted], rows: Sequence[MoneyRow], options: TableOptions) -> str:
    labels = labels_of((fitted.result for fitted in fits.values()), options.selection)
    columns = (fitted.model.roles["price"].text for fitted in fits.values() if "price" in fitted.model.roles)
    prices = {labels.get(column) or labels.get(without_alt(column)) for column in columns}
    price = prices.pop() if len(prices) == 1 else None
    varies = any(one.quantiles for row in rows for one in row.values.values())
    return f"Values are in the units of {price or 'the price'}" + ", and are means over people" * varies + "."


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
    intervals = f"95% intervals, {intervals_from(results)}"
    if brackets == "ci":
        yield f"{intervals}, are in brackets."
    else:
        yield notes.IN_BRACKETS["se"]
        yield from [f"Where there are none, brackets hold {intervals}."] * any(one.se is None for one in values)
    if any(result.figures.valuation for result in results.values()):
        yield "The intervals of the Turnbull bound, and of any mean of people's own means, are from standard errors."
    if empty := [name for name in results if all(model != name for row in rows for model, _ in row.values)]:
        yield f"No such values were worked out for {notes.joined(empty)}."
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
