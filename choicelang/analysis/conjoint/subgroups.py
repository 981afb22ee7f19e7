"""Willingness to pay within each group of people or tasks."""

from dataclasses import replace

import numpy as np

from choicelang.analysis.conjoint.constants import MOST_ALTERNATIVES, constant_gains
from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.columns import segments
from choicelang.analysis.evaluator.vocabulary import TASK, array, both
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty import draws_in_fit
from choicelang.analysis.welfare.money_values import MoneyMeasure
from choicelang.analysis.welfare.wtp import require_price, wtp_entries
from choicelang.dsl import syntax
from choicelang.dsl.definitions import names_in
from choicelang.dsl.diagnostics import Source, Span
from choicelang.dsl.parser import parse_expression
from choicelang.runtime.results.conjoint import Subgroup
from choicelang.runtime.results.counts import count

MOST_GROUPS = 50


def wtp_by(fitted: Fitted, by: str) -> dict[str, Subgroup]:
    """For each value of a column or expression, the WTP for each attribute and, as `constant[LABEL]`, constant."""
    require_price(fitted)
    source = Source(by, "<by>")
    is_column = by in fitted.population.sample.names  # which may be no name of the language
    expression = syntax.Name(Span(source, 0, len(by)), by) if is_column else parse_expression(source)
    fitted = fitted.reading(name.text for name in names_in(fitted.model, [expression]))
    evaluator, draws = fitted.population, draws_in_fit(fitted.result)
    groups = _groups(evaluator, expression)
    entries = {name: (entry.base, entry.gains) for name, entry in wtp_entries(evaluator).items()}
    if entries and all(len(block.alternatives.labels) <= MOST_ALTERNATIVES for block in evaluator.program.blocks):
        entries |= {f"constant[{name}]": (base, [gain]) for name, (base, gain) in constant_gains(fitted).items()}
    found = {}
    for label, tasks in groups.items():
        inside, values = array(tasks, (TASK,)), {}
        for name, (base, gains) in entries.items():
            measure = MoneyMeasure(fitted, [replace(gain, mask=both(gain.mask, inside)) for gain in gains])
            if len(measure.cases):
                values[name] = replace(measure.summary(draws), base=base)
        people = np.unique(evaluator.panel.owners[tasks])
        found[label] = Subgroup(count(fitted.problem.likelihood.frequencies[people].sum()), values)
    return found


def _groups(evaluator: Evaluator, by: syntax.Expression) -> dict[str, np.ndarray]:
    """The tasks of each group."""
    labels, codes = segments(evaluator.model, evaluator.sample, by, MOST_GROUPS)
    return {label: codes == at for at, label in enumerate(labels)}
