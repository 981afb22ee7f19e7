"""The tables that were asked for."""

from collections.abc import Iterator, Mapping, Sequence

from choicelang.analysis.fitted import Fitted
from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.report.journal.correlations import correlation_tables
from choicelang.report.journal.estimates import estimates_table
from choicelang.report.journal.layout import JournalTable
from choicelang.report.journal.options import PARTS, TableOptions
from choicelang.report.journal.rows import check_names
from choicelang.report.journal.wtp import wtp_table


def journal_tables(
    fits: Mapping[str, Fitted], parts: Sequence[str] | None, options: TableOptions
) -> list[JournalTable]:
    """The tables of these fits, by their names. Without `parts`, the estimates and any correlations."""
    for part in (part for part in parts or () if part not in PARTS):
        fix = did_you_mean(part, PARTS, f"choose from {listed(PARTS)}")
        raise error("invalid-table", None, f"`{part}` is not a table", fix)
    check_names(fits, options.selection)
    tables = []
    for part in dict.fromkeys(parts or ("estimates", "correlations")):
        found = list(_tables(part, fits, options))
        if parts and not found:
            fix = "add a `price` line and fit again" if part == "wtp" else "add a `correlate` line and fit again"
            raise error(
                "invalid-table", None, f"there are no rows for the table `{part}`", fix * (not options.selection.drop)
            )
        tables += found
    return tables


def _tables(part: str, fits: Mapping[str, Fitted], options: TableOptions) -> Iterator[JournalTable]:
    if part == "estimates":
        yield estimates_table(fits, options)
    elif part == "correlations":
        yield from correlation_tables(fits, options)
    elif (table := wtp_table(fits, options)).panels:
        yield table
