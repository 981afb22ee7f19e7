"""One plot of one or more fits, as `choice plot` asks for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from choicelang.analysis.comparison.validation import task_shares
from choicelang.analysis.conjoint.importance import importance
from choicelang.analysis.conjoint.preference_shares import preference_shares
from choicelang.analysis.conjoint.uptake import uptake
from choicelang.analysis.fitted import Fitted
from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.frozen import frozen
from choicelang.report.explanation import Subject
from choicelang.report.journal import notes
from choicelang.report.journal.money import SURPLUS, WTP
from choicelang.report.journal.options import RowSelection
from choicelang.report.journal.rows import check_names, labels_of
from choicelang.report.labels import printed
from choicelang.report.plot_kinds import NEEDS, OF_SEVERAL_MODELS, WITH_ROWS
from choicelang.report.plots import conjoint, curves, estimates, money
from choicelang.report.plots.canvas import Plot
from choicelang.report.plots.nests import nest_tree
from choicelang.report.plots.posterior import chain_plots


@frozen
class PlotRequest:
    """`product`, `prices` and `opt_out` are those of `choice conjoint`."""

    kind: str
    selection: RowSelection
    product: str | None = None
    prices: Sequence[float] = ()
    opt_out: str | None = None


def named_plot(fits: Mapping[str, Fitted], request: PlotRequest) -> Plot:
    _check(fits, request)
    plots = _side_by_side(fits, request) if request.kind in OF_SEVERAL_MODELS else _of_one(fits, request)
    if (plot := next(plots, None)) is None:
        fix = f"it needs {NEEDS[request.kind]}" + ", and a row that is not dropped" * bool(request.selection.drop)
        raise error("invalid-table", None, f"there is no plot of `{request.kind}` for {listed(fits)}", fix)
    for warning in notes.about_convergence({name: fitted.result for name, fitted in fits.items()}):
        plot.suptitle(warning, size="medium", wrap=True, parse_math=False, usetex=False)
    return plot


def _check(fits: Mapping[str, Fitted], request: PlotRequest) -> None:
    kind, selection = request.kind, request.selection
    if kind not in NEEDS:
        fix = did_you_mean(str(kind), NEEDS, f"choose from {listed(NEEDS, most=len(NEEDS))}")
        raise error("invalid-table", None, f"`{kind}` is not a plot", fix)
    faults = {
        "shows one model at a time": len(fits) > 1 and kind not in OF_SEVERAL_MODELS,
        "has no rows to order or drop": (selection.order or selection.drop) and kind not in WITH_ROWS,
        "takes no product or prices": (request.product or len(request.prices)) and kind != "uptake",
        "takes no opt-out": request.opt_out and kind not in ("uptake", "importance"),
    }
    for fault in (fault for fault, holds in faults.items() if holds):
        raise error("invalid-table", None, f"the plot of `{kind}` {fault}")
    check_names(fits, selection)


def _side_by_side(fits: Mapping[str, Fitted], request: PlotRequest) -> Iterator[Plot]:
    selection = request.selection
    match request.kind:
        case "wtp" | "surplus":
            return money.money_intervals(WTP if request.kind == "wtp" else SURPLUS, fits, selection)
        case "importance":
            return conjoint.importance(
                {name: importance(one, request.opt_out) for name, one in fits.items()}, fits, selection
            )
        case "preference-shares":
            return conjoint.preference_shares(
                {name: preference_shares(one) for name, one in fits.items()}, fits, selection
            )
        case "uptake":
            found = {name: uptake(one, request.product, request.prices, request.opt_out) for name, one in fits.items()}
            return conjoint.uptake_curves(found, fits, selection)
    return estimates.coefficients(fits, selection)


def _of_one(fits: Mapping[str, Fitted], request: PlotRequest) -> Iterator[Plot]:
    ((model, fitted),) = fits.items()
    selection, result = request.selection, fitted.result
    result = replace(result, figures=replace(result.figures, labels=labels_of([result], selection)))
    match request.kind:
        case "classes":
            return estimates.class_profiles(model, fitted, selection)
        case "tastes":
            return curves.tastes(fitted, selection)
        case "wtp-distribution":
            return money.wtp_densities(model, fitted, selection)
        case "nests":
            choices = Subject(fitted.model, result=result).specification.choices
            return (plot for choice in choices for plot in nest_tree(choice, result))
        case "splines":
            return curves.splines(result)
        case "acceptance":
            return curves.acceptance(result)
        case "shares":
            return estimates.shares({printed(name, result): found for name, found in task_shares(fitted).items()})
    return islice(chain_plots(result), 0 if request.kind == "traces" else 1, None)
