"""Each person's estimated WTP against their true one."""

import math
from dataclasses import replace

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.fitted import Fitted
from choicelang.compiler.graph.algebra import total
from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import ONE, PERSON, TASK, Array, Node, array
from choicelang.compiler.lowering.dataset import at_level
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.lowering.registry import entry_name
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error, listed
from choicelang.experiments.simulation import Simulated
from choicelang.experiments.simulation.design import as_table
from choicelang.experiments.study.entries import expression
from choicelang.experiments.study.outcomes import WtpAccuracy
from choicelang.experiments.study.plan import Candidate, Protocol
from choicelang.frozen import frozen
from choicelang.runtime.data.tables import Labels

OWNER = "true.person"  # a column by which the true people are found again in a candidate's sample
OF_CURVES = ("valuation.mean", "valuation.mean_truncated", "valuation.mean_signed")
MOST_BINS, BINS_PER_BANDWIDTH = 1024, 10
NO_SPREAD = 1e-9  # a bandwidth, as a share of the largest value
TAIL = 0.0005  # the share at each end of a sample that does not set the range of the bins


@frozen
class TrueWtp:
    values: dict[str, Array]  # for each person
    owners: Integers  # of each row
    groups: Labels | None  # of each person
    keeps_errors: bool


def true_wtp(protocol: Protocol, simulated: Simulated) -> TrueWtp:
    people = simulated.population
    values, groups = {}, None
    for name, formula in protocol.wtp.items():
        found = people.values(_per_person(people.program, tree := expression(formula)), PERSON)
        if not np.isfinite(found).all():
            raise error("bad-study", tree.span, "the true WTP must be a finite number for each person")
        values[name] = found
    owners = people.by_row(array(np.arange(people.panel.n_persons), (PERSON,))).astype(int)
    if protocol.wtp_by:
        labels = as_table(simulated.frame).labels(protocol.wtp_by)
        groups = Labels(labels.codes[people.sample.first_rows], labels.texts)
        if (groups.codes[owners] != labels.codes).any():
            raise error(
                "bad-study", None, f"`wtp_by` needs one value for each person, and `{protocol.wtp_by}` has more"
            )
    return TrueWtp(values, owners, groups, protocol.same_people)


def compared(fitted: Fitted, candidate: Candidate, truth: TrueWtp) -> list[WtpAccuracy]:
    """A record for each WTP, and for each group of people."""
    if not truth.values:
        return []
    sample, records = fitted.problem.sample, []
    owners = sample.table.numbers(OWNER).astype(int)[sample.first_rows]
    for name, own in _estimated(fitted, candidate).items():
        true, counts = truth.values[name], np.bincount(owners, minlength=len(truth.values[name]))
        with np.errstate(all="ignore"):
            estimated = np.bincount(owners, own, len(true)) / counts
            relative = ((estimated - true) / true).tolist() if truth.keeps_errors else None
        overall = _accuracy(name, None, estimated[counts > 0], true[counts > 0])
        records.append(replace(overall, relative_errors=relative))
        for code, label in enumerate(truth.groups.texts if truth.groups else ()):
            if truth.groups and (members := (truth.groups.codes == code) & (counts > 0)).any():
                records.append(_accuracy(name, label, estimated[members], true[members]))
    return records


def _accuracy(name: str, group: str | None, estimated: Array, true: Array) -> WtpAccuracy:
    if not np.isfinite(errors := estimated - true).all():
        return WtpAccuracy(name, group, true.mean())
    return WtpAccuracy(name, group, true.mean(), errors.mean(), np.sqrt(np.mean(errors**2)), overlap(estimated, true))


def _estimated(fitted: Fitted, candidate: Candidate) -> dict[str, Array]:
    problem, formulas = fitted.problem, {name: expression(formula) for name, formula in candidate.wtp.items()}
    figures = {name: formula for name, formula in formulas.items() if isinstance(formula, syntax.Name)}
    found = {name: _of_curves(fitted, figure) for name, figure in figures.items() if figure.text in OF_CURVES}
    if priced := {name: figure for name, figure in figures.items() if figure.text.startswith("wtp.")}:
        found |= _by_price(fitted, priced)
    if own := {name: formula for name, formula in formulas.items() if name not in found}:
        nodes = [_per_person(problem.program, formula) for formula in own.values()]
        found |= zip(own, _posterior_means(fitted, nodes), strict=True)
    return {name: found[name] for name in formulas}


def _posterior_means(fitted: Fitted, quantities: list[Node]) -> list[Array]:
    assert fitted.estimates
    posterior = Evaluator.of_posterior(fitted.problem, fitted.points, fitted.threads, fitted.estimates.person_loglik)
    *sums, weights = posterior.means([*quantities, ONE])(fitted.result.values)
    return [weighted / weights for weighted in sums]  # which are 1 but for rounding


def _by_price(fitted: Fitted, figures: dict[str, syntax.Name]) -> dict[str, Array]:
    from choicelang.analysis.welfare.wtp import person_wtp

    known = {f"wtp.{column}": values for column, values in person_wtp(fitted).items()}
    names = {name: entry_name(figure.text, [word.text for word in figure.labels]) for name, figure in figures.items()}
    for name, wanted in names.items():
        if wanted not in known:
            message = f"{fitted.model.source.name} gives no `{wanted}`"
            raise error("bad-study", figures[name].span, message, f"it gives {listed(known)}")
    return {name: known[wanted] for name, wanted in names.items()}


def _of_curves(fitted: Fitted, figure: syntax.Name) -> Array:
    """The area under each person's own curve of acceptance."""
    from choicelang.analysis.valuation import task_means
    from choicelang.analysis.valuation.survey import find_survey

    program, panel = fitted.population.program, fitted.problem.sample.panel
    if "price" not in program.model.roles or not (survey := find_survey(program)):
        raise error(
            "bad-study", figure.span, f"{program.model.source.name} is no valuation", "name its bid with `price`"
        )
    means = task_means(fitted, survey, figure.text.removeprefix("valuation."))
    return np.bincount(panel.owners, means) / panel.lengths


def _per_person(program: Program, formula: syntax.Expression) -> Node:
    """A formula's mean over each person's tasks."""
    inner = [axis for axis in [program.variables.task.axis] if axis]
    node = at_level(program.data, program.expressions.node(formula), TASK, formula.span, "WTP", inner)
    return total(TASK, node) / array(program.data.panel.lengths, (PERSON,)) if TASK in node.axes else node


def overlap(first: Array, second: Array) -> float | None:
    """The area that two Gaussian kernel densities share. None if either sample has no spread."""
    samples = np.sort(first), np.sort(second)
    widths = [_bandwidth(sample) for sample in samples]
    if not min(widths) > NO_SPREAD * max(abs(sample[end]) for sample in samples for end in (0, -1)):
        return None
    # Only where both have mass, so that a far outlier in one cannot make the bins coarse.
    low = max(sample[round(TAIL * (len(sample) - 1))] for sample in samples) - 4 * max(widths)
    high = min(sample[round((1 - TAIL) * (len(sample) - 1))] for sample in samples) + 4 * max(widths)
    if low >= high:
        return 0.0
    bins = min(MOST_BINS, math.ceil(BINS_PER_BANDWIDTH * (high - low) / min(widths)))
    masses, edges = [], low + (high - low) / bins * np.arange(bins + 1)
    for sample, width in zip(samples, widths, strict=True):
        steps = width / (high - low) * bins
        kernel = np.exp(-0.5 * (np.arange(-int(4 * steps), int(4 * steps) + 1) / steps) ** 2)
        below = sample.searchsorted(edges)
        smoothed = np.convolve(below[1:] - below[:-1], kernel / (kernel.sum() * len(sample)))
        masses.append(smoothed[len(kernel) // 2 :][:bins])
    return float(np.minimum(*masses).sum())


def _bandwidth(sample: Array) -> float:
    """Silverman's rule, for a sorted sample."""
    lower, upper = np.interp([0.25, 0.75], np.arange(len(sample)) / max(len(sample) - 1, 1), sample)
    deviation = sample.std()
    return 0.9 * float(min(deviation, (upper - lower) / 1.34) or deviation) * len(sample) ** -0.2
