"""Lining up the terms of several fits in rows, in the order and with the labels that were asked for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.terms import terms_of
from choicelang.analysis.terms.term import TableTerm, TermKind
from choicelang.analysis.terms.uses import subtracted_names, subtracted_sizes
from choicelang.dsl.diagnostics import did_you_mean, error
from choicelang.dsl.model import without_alt
from choicelang.report.journal.options import RowSelection
from choicelang.report.labels import shown_name
from choicelang.runtime.results.result import Result

OWN_LABELS = {"membership": "Constant", "class share": "Class share"}
ColumnKey = tuple[str, str | None]  # a model's name, and one of its classes or None for them all


class NamedRow(Protocol):
    """`order` and `drop` may call a row by its label or by any of its `names`."""

    label: str
    names: list[str]


Named = TypeVar("Named", bound=NamedRow)


@dataclass
class TermRow:
    """One coefficient in all the models."""

    label: str
    names: list[str]
    terms: dict[ColumnKey, TableTerm] = field(default_factory=dict)

    @property
    def is_fixed(self) -> bool:
        return all(term.value.fixed for term in self.terms.values())

    @property
    def is_reference(self) -> bool:
        """Whether it is fixed at zero wherever it occurs."""
        return self.is_fixed and not any(term.value.estimate for term in self.terms.values())


def labels_of(results: Iterable[Result], selection: RowSelection) -> dict[str, str]:
    """The labels of all the models. The user's come before them, and an earlier model's before a later one's."""
    labels: dict[str, str] = {}
    for result in results:
        labels = dict(result.figures.labels or {}) | labels
    for name, text in selection.labels.items():  # what was written out from a name's label follows the new one
        old = labels.get(name, name)
        entries = (one for one in labels if one.startswith((f"{name}[", f"{name}.")) and labels[one].startswith(old))
        labels |= {one: text + labels[one].removeprefix(old) for one in entries}
        labels |= {without_alt(name): text, name: text}
    return labels


def class_label(label: str, result: Result, selection: RowSelection) -> str:
    labels = labels_of([result], selection)
    return labels.get(f"class[{label}]") or (f"Class {label}" if label.isdigit() else labels.get(label, label))


def term_rows(fits: Mapping[str, Fitted], selection: RowSelection) -> dict[TermKind, list[TermRow]]:
    """The rows of each panel. Terms share a row if they have one name, or else one label in different models."""
    labels = labels_of((fitted.result for fitted in fits.values()), selection)
    panels: dict[TermKind, dict[str, TermRow]] = {kind: {} for kind in TermKind}
    for model, fitted in fits.items():
        for term in terms_of(fitted):
            rows = panels[term.kind]
            if term.name not in rows:
                rows[term.name] = TermRow(_label(term, labels), [term.name])
            rows[term.name].terms[model, term.in_class] = term
            rows[term.name].names += term.parameters if term.kind is not TermKind.DISTRIBUTION else [_variable(term)]
    chosen = {kind: selected(_joined_by_label(rows.values()), selection) for kind, rows in panels.items()}
    return {kind: rows for kind, rows in chosen.items() if rows}


def subtracting_models(rows: Iterable[TermRow], fits: Mapping[str, Fitted]) -> dict[str, list[str]]:
    """By label, the models that subtract a row, if in one of them it is a positive size such as a lognormal."""
    sizes = {model: subtracted_sizes(fitted.model) for model, fitted in fits.items()}
    names = {model: subtracted_names(fitted.model) for model, fitted in fits.items()}
    return {
        row.label: [*dict.fromkeys(model for (model, _), term in row.terms.items() if term.family in names[model])]
        for row in rows
        if any(term.family in sizes[model] for (model, _), term in row.terms.items())
    }


def _variable(term: TableTerm) -> str:
    """`b[bolt]`, for `b.mu[bolt]`."""
    family, bracket, levels = term.name.partition("[")
    return (family.rpartition(".")[0] or family) + bracket + levels


def _label(term: TableTerm, labels: Mapping[str, str]) -> str:
    if term.name in labels:
        return labels[term.name]
    if term.name in OWN_LABELS and term.kind is TermKind.MEMBERSHIP:
        return OWN_LABELS[term.name]
    own = labels.get(term.parameters[0]) if len(term.parameters) == 1 else None
    if own and term.in_class is None and term.kind is TermKind.COEFFICIENT and "[" not in term.name:
        return own  # that of the parameter which is a random coefficient's mean
    if own and term.in_class and "[" in term.name:  # only the entry itself knows the label of a numbered level
        for ending in (term.in_class, labels.get(f"class[{term.in_class}]"), labels.get(term.in_class)):
            if own.endswith(f", {ending}"):
                return own.removesuffix(f", {ending}")
    return shown_name(term.name, labels)


def _joined_by_label(rows: Iterable[TermRow]) -> list[TermRow]:
    joined: list[TermRow] = []
    by_label: dict[str, TermRow] = {}
    for row in rows:
        earlier = by_label.setdefault(row.label, row)
        if {model for model, _ in earlier.terms}.isdisjoint(model for model, _ in row.terms):
            earlier.terms |= row.terms
            earlier.names += row.names
        else:
            joined.append(row)
    return joined


def spellings(names: Iterable[str]) -> set[str]:
    """Each name, and that of its family."""
    return {one for name in names for one in (name, name.partition("[")[0])}


def selected(rows: Sequence[Named], selection: RowSelection) -> list[Named]:
    """The rows that are not dropped: first those that `order` names, and then the others as they were."""
    places = {name: at for at, name in reversed(list(enumerate(selection.order)))}

    def place(row: Named) -> int:
        return min(places.get(name, len(selection.order)) for name in {row.label, *spellings(row.names)})

    kept = (row for row in rows if {row.label, *spellings(row.names)}.isdisjoint(selection.drop))
    return sorted(kept, key=place)


def check_names(fits: Mapping[str, Fitted], selection: RowSelection) -> None:
    """Refuse a name that no model has, since it would otherwise be passed over in silence."""
    if not (asked := [*selection.order, *selection.drop, *selection.labels]):
        return
    known = {*selection.labels.values(), *OWN_LABELS, *OWN_LABELS.values()}
    known |= {name for fitted in fits.values() for name in _names(fitted)}
    for name in (name for name in asked if name not in known and not known.issuperset(name.split(" / "))):
        fix = did_you_mean(name, known, "use the names that `choice fit` prints")
        raise error("invalid-table", None, f"none of the models has anything called `{name}`", fix)


def _names(fitted: Fitted) -> Iterator[str]:
    result, figures = fitted.result, fitted.result.figures
    names = [*result.parameters, *(term.name for term in terms_of(fitted)), *fitted.model.randoms]
    names += [*(figures.wtp or ()), *(figures.scenarios or ()), *(figures.states or ()), *(figures.labels or ())]
    names += [*fitted.model.mentioned(), *map(without_alt, fitted.model.mentioned())]
    names += [f"class[{label}]" for label in fitted.model.classes]
    yield from spellings(names)
    yield from (shown_name(name, figures.labels or {}) for name in names)
    yield from (
        level for name in names for level in name.partition("[")[2][:-1].split(",") if level and not level.isdigit()
    )
