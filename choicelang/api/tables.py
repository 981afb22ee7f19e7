"""Tables and plots for a paper."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from choicelang.analysis.fitted import Fitted
from choicelang.api.comparison import distinct
from choicelang.api.document import Document
from choicelang.api.fit import Fit
from choicelang.dsl.diagnostics import error
from choicelang.report.journal.options import USUAL_STARS, RowSelection, TableOptions, names_listed
from choicelang.runtime.execution.forks import fork_safe

if TYPE_CHECKING:
    from choicelang.report.plots.canvas import Plot

Names = str | Sequence[str]  # a list, or one text with commas


@fork_safe
def table(
    *fits: Fit,
    names: Names | None = None,
    show: Names | None = None,
    stars: bool | Sequence[float] = False,
    brackets: str | None = None,
    beside: bool = False,
    digits: int | None = None,
    order: Names = (),
    drop: Names = (),
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
) -> Document:
    """Set fits side by side in a table for a paper, to be saved as LaTeX, Word, HTML or Excel.

    `show` is among `estimates`, `correlations` and `wtp`; by default, the first two. `stars` is True for 10%, 5% and
    1%, or other levels. `brackets` hold `se`, `t`, `p` or `ci`, under each estimate or `beside` it. The rows that
    `order` names come first, and those that `drop` names are left out. `labels` take the place of the model's own.
    """
    from choicelang.report.journal.tables import journal_tables

    levels = (
        USUAL_STARS * stars if isinstance(stars, bool) else tuple(stars) if isinstance(stars, Sequence) else (stars,)
    )
    options = TableOptions(_selection(order, drop, labels), levels, brackets, beside, digits)
    first, *others = journal_tables(_named(fits, names), None if show is None else names_listed(show), options)
    first = replace(first, title=title) if title else first
    return Document(first.title, [first, *others])


@fork_safe
def plot(
    *fits: Fit,
    kind: str = "coefficients",
    names: Names | None = None,
    order: Names = (),
    drop: Names = (),
    labels: Mapping[str, str] | None = None,
    product: str | None = None,
    prices: Sequence[float] = (),
    opt_out: str | None = None,
) -> "Plot":
    """Draw a matplotlib figure, to restyle or to save with `savefig`. Its `caption` says what it shows.

    `kind` is `coefficients`, `wtp`, `surplus`, `importance`, `preference-shares` or `uptake`, or for one fit also
    `classes`, `tastes`, `wtp-distribution`, `nests`, `splines`, `acceptance`, `shares`, `traces` or `posterior`.
    `order`, `drop` and `labels` are as in `table`, and the last three as in `Fit.uptake`.
    """
    from choicelang.report.plots.by_name import PlotRequest, named_plot

    return named_plot(_named(fits, names), PlotRequest(kind, _selection(order, drop, labels), product, prices, opt_out))


def _selection(order: Names, drop: Names, labels: Mapping[str, str] | None) -> RowSelection:
    return RowSelection(
        names_listed(order), names_listed(drop), {name: str(text) for name, text in (labels or {}).items()}
    )


def _named(fits: Sequence[Fit], names: Names | None) -> dict[str, Fitted]:
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise error(
            "invalid-table", None, "give one or more fits, each as an argument", "write, for example, `table(a, b)`"
        )
    given = distinct([Path(fit.result.model.file).stem for fit in fits]) if names is None else names_listed(names)
    if not len(fits) == len(given) == len(set(given)):
        message = f"each of the {len(fits)} models needs a name of its own, and {len(set(given))} were given"
        raise error("invalid-table", None, message)
    return {name: fit.fitted for name, fit in zip(given, fits, strict=True)}
