"""The estimates of one or more models, side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.terms.term import TermKind
from choicelang.report.journal import notes
from choicelang.report.journal.heads import head_rows
from choicelang.report.journal.layout import JournalTable, TablePanel
from choicelang.report.journal.numbers import PlacedEstimate, estimate_rows
from choicelang.report.journal.options import RowSelection, TableOptions
from choicelang.report.journal.rows import TermRow, class_label, subtracting_models, term_rows
from choicelang.report.journal.statistics import statistics_panel
from choicelang.runtime.results.result import Estimate

Panels = Mapping[TermKind, Sequence[TermRow]]


def estimates_table(fits: Mapping[str, Fitted], options: TableOptions) -> JournalTable:
    """A column for each model, or for each of its classes. What all classes share stands across their columns."""
    options = replace(options, brackets=options.brackets or "se")
    results = {name: fitted.result for name, fitted in fits.items()}
    classes = {name: fitted.model.classes for name, fitted in fits.items()}
    every = term_rows(fits, options.selection)
    panels = {kind: own for kind, rows in every.items() if (own := [row for row in rows if not row.is_reference])}
    drawn = [
        TablePanel(
            _title(kind, panels),
            [line for row in rows for line in estimate_rows(row.label, list(_places(row, classes)), options)],
        )
        for kind, rows in panels.items()
    ]
    columns = {name: [class_label(one, results[name], options.selection) for one in classes[name]] for name in fits}
    head = head_rows(results, columns, options)
    values = [term.value for rows in panels.values() for row in rows for term in row.terms.values()]
    remarks = [
        *notes.about_numbers(results, values, options),
        *_about_tests(panels, fits, options),
        *_about_distributions(panels, fits),
        *_about_coding(panels.get(TermKind.COEFFICIENT, ()), fits),
        *_about_absent_rows(every, fits, options.selection),
        *notes.about_draws(results),
        *notes.about_samples(results),
    ]
    statistics = statistics_panel(results, [entry.span for entry in head[0].entries])
    return JournalTable("Model estimates", head, [*drawn, statistics], remarks)


def _title(kind: TermKind, panels: Panels) -> str:
    if kind is TermKind.COEFFICIENT and TermKind.SPREAD in panels:
        return "Coefficients and means"
    return "" if list(panels) == [TermKind.COEFFICIENT] else kind.value


def _places(row: TermRow, classes: Mapping[str, Sequence[str]]) -> Iterator[PlacedEstimate]:
    for model, labels in classes.items():
        if shared := row.terms.get((model, None)):
            yield PlacedEstimate(shared.value, len(labels) or 1)
        else:
            terms = [row.terms.get((model, label)) for label in labels] or [None]
            yield from (PlacedEstimate(term.value if term else None) for term in terms)


def _about_tests(panels: Panels, fits: Mapping[str, Fitted], options: TableOptions) -> Iterator[str]:
    terms = (term for row in panels.get(TermKind.OTHER, ()) for term in row.terms.values())
    if (options.stars or options.brackets in ("t", "p")) and any(term.against_one for term in terms):
        yield "A nest's lambda is tested against one."
    untested = []
    for kind, rows in panels.items() if options.stars else ():
        own = [row.label for row in rows if _is_untested(row, fits)]
        untested += [kind.value] if own[1:] and len(own) == len(rows) else own
    if untested:
        yield f"Not tested: {notes.joined(untested, between='; ')}."


def _is_untested(row: TermRow, fits: Mapping[str, Fitted]) -> bool:
    """Another note covers what keeps its sign in a Bayesian fit."""
    return any(
        term.value.error and term.value.p is None and not (fits[model].result.posterior and term.parameters)
        for (model, _), term in row.terms.items()
    )


def _about_distributions(panels: Panels, fits: Mapping[str, Fitted]) -> Iterator[str]:
    """Name each distribution, and the coefficients and models that have it."""
    users: dict[str, dict[str, dict[str, None]]] = {}  # by distribution, the models and their labels
    for row in (row for kind in (TermKind.COEFFICIENT, TermKind.SPREAD) for row in panels.get(kind, ())):
        for (model, _), term in row.terms.items():
            if term.distribution:
                users.setdefault(term.distribution, {}).setdefault(model, {})[row.label] = None
    mixed = {model for models in users.values() for model in models}
    others = {shape: models for shape, models in users.items() if shape != "normal"}
    for shape, models in others.items():
        alike: dict[tuple[str, ...], list[str]] = {}
        for model, labels in models.items():
            alike.setdefault(tuple(labels), []).append(model)
        for names, own in alike.items():
            where = f" in {notes.joined(own)}" * (set(own) != mixed)
            yield f"{notes.joined(names)} {'are' if names[1:] else 'is'} {shape}{where}."
    if "normal" in users:
        yield "Other random coefficients are normal." if others else "Random coefficients are normal."
    if any(shape.endswith("lognormal") for shape in others):
        yield "A lognormal's mean and standard deviation are the coefficient's own; mu and sigma are of its log size."
    for model in sorted(mixed):
        terms = (
            term for row in panels.get(TermKind.SPREAD, ()) for (own, _), term in row.terms.items() if own == model
        )
        bare = any(term.value == Estimate(term.value.estimate) for term in terms)
        if bare and fits[model].result.covariance is not None and fits[model].without_data:
            yield f"Some errors of {model} are left out, since they need its data."
    if any(fitted.model.has_splines for fitted in fits.values()):
        yield "The weights of splines are not shown, and count as parameters by their effective degrees of freedom."


def _about_coding(rows: Sequence[TermRow], fits: Mapping[str, Fitted]) -> Iterator[str]:
    """What a reader must know to read an estimate's sign and size."""
    for label, models in subtracting_models(rows, fits).items():
        yield f"The utility subtracts {label}" + f" in {notes.joined(models)}" * (len(fits) > 1) + "."
    rules = (block.rule for fitted in fits.values() for block in fitted.model.choices)
    if any(rule and rule.function.text == "probit" for rule in rules):
        yield "A probit's sd and corr are those of the differences from the first alternative's error."
    if implied := [row.label for row in rows if any(term.value.implied for term in row.terms.values())]:
        yield f"Effects coded, as minus the sum of the other levels: {notes.joined(implied, between='; ')}."


def _about_absent_rows(every: Panels, fits: Mapping[str, Fitted], selection: RowSelection) -> Iterator[str]:
    if references := [_as_reference(row) for rows in every.values() for row in rows if row.is_reference]:
        yield f"Fixed at zero: {notes.joined(references, between='; ')}."
    if selection.drop:
        dropped = term_rows(fits, replace(selection, drop=()))
        kept = {(kind, row.label) for kind, rows in every.items() for row in rows}
        absent = [
            row.label
            for kind, rows in dropped.items()
            for row in rows
            if (kind, row.label) not in kept and not row.is_reference
        ]
        yield from [f"Estimated but not shown: {notes.joined(absent, between='; ')}."] * bool(absent)


def _as_reference(row: TermRow) -> str:
    """A row that is fixed at zero, in words that do not deny its spread."""
    term = next(iter(row.terms.values()))
    if not term.distribution:
        return row.label
    return f"the {'mean' if term.kind is TermKind.COEFFICIENT else 'standard deviation'} of {row.label}"
