"""A logit or nested logit as ActivitySim's specification, coefficients and settings."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from choicelang.analysis.evaluator.vocabulary import TASK, Block, Nest
from choicelang.analysis.export.pandas_terms import Term, Translator, inexpressible, scaled
from choicelang.analysis.fitted import Fitted
from choicelang.dsl import syntax
from choicelang.dsl.labels import label_text

UNAVAILABLE = "-999"  # the utility by which ActivitySim rules an alternative out
OWN_COLUMNS = ("Label", "Description", "Expression")
ONE_COLUMN = "coefficient"  # the header for the rows of choosers crossed with alternatives
Row = tuple[str, str, dict[str, str]]  # a description, an expression, and a coefficient by column


def activitysim_files(fitted: Fitted, name: str) -> dict[str, str]:
    """The text of each file, by its name."""
    _refuse_other_models(fitted)
    export = _Export(fitted)
    rows = export.rows()
    spec = [
        (
            f"util_{at}",
            description,
            expression if expression == "1" else f"@{expression}",
            *map(cells.get, export.headers),
        )
        for at, (description, expression, cells) in enumerate(rows, 1)
    ]
    settings = [f"SPEC: {json.dumps(f'{name}_spec.csv')}", f"COEFFICIENTS: {json.dumps(f'{name}_coefficients.csv')}"]
    root = export.block.situation().root
    settings += ["LOGIT_TYPE: NL", "NESTS:", *export.nest_lines(root, 1, "  ")] if root else ["LOGIT_TYPE: MNL"]
    return {
        f"{name}_spec.csv": _csv([(*OWN_COLUMNS, *export.headers), *spec]),
        f"{name}_coefficients.csv": _csv([("coefficient_name", "value", "constrain"), *export.coefficients.values()]),
        f"{name}.yaml": "\n".join(settings) + "\n",
    }


def _refuse_other_models(fitted: Fitted) -> None:
    model = fitted.model
    for variable in model.randoms.values():
        raise inexpressible(variable.span, "its coefficients are numbers, and do not vary at random", "fix the taste")
    for attended in model.attended.values():
        raise inexpressible(attended.span, "everyone there heeds every attribute")
    if model.classes:
        span = next((one.span for one in model.statements if one.span.text.startswith("classes")), None)
        raise inexpressible(span, "it has no latent classes", "use observed segments, with `per COLUMN`")
    if len(model.choices) != 1:
        message = f"one specification is one choice, and this model has {len(model.choices)} `choice` blocks"
        raise inexpressible(model.choices[1].span if model.choices else None, message)
    (choice,) = model.choices
    if choice.rule and choice.rule.function.text not in ("logit", "ranked", "best_worst"):
        raise inexpressible(choice.rule.span, "it has only the logit and the nested logit")
    if choice.has_screening:
        raise inexpressible(choice.span, "an alternative there is available or not, and is never screened")
    for line in choice.body:
        if isinstance(line, syntax.NestLine) and line.per:
            raise inexpressible(line.span, "its nests list their members", "write a `nest` line for each")


class _Export:
    """Wide data give a column for each alternative. Long data and tables of alternatives give one for all."""

    def __init__(self, fitted: Fitted) -> None:
        self._result = fitted.result
        self._evaluator = evaluator = fitted.population
        self.block: Block = evaluator.program.blocks[0]
        self.coefficients: dict[str, tuple[str, float, str]] = {}  # by our name: theirs, the value, whether fixed
        model, statement, labels = evaluator.model, self.block.statement, self.block.alternatives.labels
        self._lines = [line for line in statement.body if isinstance(line, syntax.Line)]
        values = {name: found.estimate for name, found in self._result.parameters.items()}
        root = self.block.situation().root
        self._nests_of = dict(self._ancestors(root, ())) if root else {}
        if not (model.long or model.alternative_joins):
            self._translators = {label: Translator(evaluator, self.block, values, label) for label in labels}
            if bad := [label for label in labels if label in OWN_COLUMNS or re.search(r"#|^\s*[=+@]|^-\D", label)]:
                raise inexpressible(statement.span, f"`{bad[0]}` cannot be the header of a column", "rename it")
        else:
            if root or statement.outside:
                what = f"{'nests' if root else 'an outside alternative'} with a row for each alternative"
                raise inexpressible(statement.span, what, "fit the model in wide layout, with a column for each")
            keys = [
                its
                for join in model.alternative_joins
                for key, its in zip(join.keys, join.its_keys, strict=True)
                if key.text == "{alt}"
            ]
            column = (model.roles["alternative"] if model.long else keys[0]).text
            self._translators = {ONE_COLUMN: Translator(evaluator, self.block, values, None, column)}
        self.headers = list(self._translators)

    def _ancestors(self, nest: Nest, above: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Each alternative's label, with the nests that hold it."""
        labels = self.block.alternatives.labels
        found: list[tuple[str, tuple[str, ...]]] = []
        for member in nest.members:
            found += (
                self._ancestors(member, (*above, member.name))
                if isinstance(member, Nest)
                else [(labels[member], above)]
            )
        if repeated := [label for label, count in Counter(label for label, _ in found).items() if count > 1]:
            raise inexpressible(self.block.statement.span, f"its nests are a tree, and `{repeated[0]}` is in several")
        yield from found

    def rows(self) -> list[Row]:
        """Alternatives whose terms have the same expression share a row."""
        rows: dict[tuple[str, str, int], Row] = {}
        for header, translator in self._translators.items():
            tests = self._applying("available", header, translator)
            available = " * ".join(
                translator.text(line.value)
                if rows_of == "1"
                else f"np.where({rows_of}, {translator.text(line.value)}, 1)"
                for line, rows_of in tests
            )
            cells = [("utility", *self._cell(term, available)) for term in self._utility(header, translator)]
            cells += [("unavailable", f"({available}) == 0", UNAVAILABLE)] if available else []
            seen = Counter[str]()
            for kind, expression, coefficient in cells:
                seen[expression] += 1
                rows.setdefault((kind, expression, seen[expression]), (kind, expression, {}))[2][header] = coefficient
        return list(rows.values())

    def _utility(self, header: str, translator: Translator) -> Iterator[Term]:
        scales = [translator.text(line.value) for line in self._lines if line.keyword == "scale"]
        for line, rows_of in self._applying("utility", header, translator):
            for name, text in scaled(translator.terms(line.value), scales[0] if scales else "1"):
                yield Term(name, text if rows_of == "1" else f"np.where({rows_of}, {text}, 0)")

    def _applying(self, keyword: str, header: str, translator: Translator) -> list[tuple[syntax.Line, str]]:
        """The lines that apply to a column, each with a test for the rows that it applies to."""
        labels, found = self.block.alternatives.labels, []
        members = self.block.members_of(keyword)
        for line in (line for line in self._lines if line.keyword == keyword):
            own = [labels[at] for at in members.get(line, ())]
            if len(self._translators) == 1:
                found += [(line, "1" if len(own) == len(labels) else translator.is_among(own))] if own else []
            else:
                # What is added to a nest's utility is the same as if it were added to each member's.
                nests = [word for word in line.labels if label_text(word.text) in self._nests_of.get(header, ())]
                found += [(line, "1")] * ((header in own) + len(nests))
        return found

    def _cell(self, term: Term, available: str) -> tuple[str, str]:
        """A term's expression and coefficient. A blank where it is unavailable would spoil every utility."""
        expression = f"np.where({available}, {term.text}, 0)" if available and "df[" in term.text else term.text
        if not term.parameter:
            return expression, "1"
        found = self._result.parameters[term.parameter]
        return expression, self._coefficient(term.parameter, found.estimate, found.fixed)

    def _coefficient(self, name: str, value: float, is_fixed: bool) -> str:
        """Its name there, which is evaluated as Python and so must be an identifier."""
        if name not in self.coefficients:
            written = "coef_" + re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
            while written in {taken for taken, *_ in self.coefficients.values()}:
                written += "_"
            self.coefficients[name] = written, value, "T" if is_fixed else "F"
        return self.coefficients[name][0]

    def nest_lines(self, nest: Nest, above: float, indent: str) -> Iterator[str]:
        """YAML for a nest. A coefficient there is relative to the parent's, where a lambda is relative to the root."""
        own = self._dissimilarity(nest)
        coefficient = self._coefficient(f"nest {nest.name}", own / above, False) if nest.name else "1.0"
        names = {*self.headers, *(name for nests in self._nests_of.values() for name in nests)}
        yield f"{indent}name: {json.dumps(nest.name or ('root' if 'root' not in names else 'root of all nests'))}"
        indent = " " * len(indent)
        yield f"{indent}coefficient: {coefficient}"
        yield f"{indent}alternatives:"
        for member in nest.members:
            if isinstance(member, Nest):
                yield from self.nest_lines(member, own, f"{indent}  - ")
            else:
                yield f"{indent}  - {json.dumps(self.headers[member])}"

    def _dissimilarity(self, nest: Nest) -> float:
        (values,) = self._evaluator.by_class([nest.dissimilarity], self._result.values, TASK)
        if np.ptp(values):
            message = f"a nest has one coefficient there, and the lambda of `{nest.name}` differs between tasks"
            raise inexpressible(self.block.statement.span, message)
        return float(values.flat[0])


def _csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
