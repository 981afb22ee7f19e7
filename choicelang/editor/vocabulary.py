"""The language's own words, each with its form and meaning. Rules, families and priors come from their own tables."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.distributions import DISTRIBUTIONS
from choicelang.compiler.models.families import all_families
from choicelang.compiler.models.priors import MATRIX_PRIORS, PRIORS
from choicelang.compiler.models.rules import all_rules

STATEMENTS = {
    "data": "The main table. Its path is relative to this file.",
    "join": "Adds the columns of another table, whose rows are found by these keys.",
    "stack": "Turns columns into rows.",
    "missing": "These codes mean no answer.",
    "person": "One person's tasks share their random tastes and class.",
    "task": "The rows of one task share these labels.",
    "alternative": "Makes the layout long, with a row for each alternative.",
    "cluster": "The groups for robust errors. By default each person is one.",
    "price": "The money attribute. It adds willingness to pay and surplus.",
    "keep": "Drops the rows in which this is false.",
    "require": "Holds in every task of a design.",
    "weight": "The sampling weight of a person or a task.",
    "frequency": "The number of identical people that this one stands for.",
    "membership": "Worked out for each class. A logit over the results gives a person's class probabilities.",
    "include": "The statements of another file.",
    "option": "A constant with several possible values: the first, or that of `--option`.",
    "levels": "The values that a column takes in a simulation or a design.",
    "let": "Names an expression or a list. With arguments, it defines a function.",
    "derive": "A function of parameters, reported with its error and interval.",
    "param": "Declares parameters to estimate.",
    "random": "Declares tastes that vary between people. Arguments that are left out are estimated.",
    "latent": "Declares a random variable that `measure` lines observe.",
    "threshold": "Declares a random limit for `screen`.",
    "correlate": "Estimates the correlation of each pair of these random variables.",
    "prior": "A prior for `method bayes`.",
    "attend": "Lets a person ignore each of these coefficients.",
    "classes": "Latent classes, by their number or their names.",
    "choice": "A choice among alternatives, whose answer is in this column.",
    "outcome": "An answer that is given in each task.",
    "measure": "An answer that each person gives once.",
    "draws": "How tastes are integrated. By default the draws are adaptive, and as many as accuracy needs.",
    "seed": "The seed for draws and starts.",
    "starts": "The number of starting points to try.",
    "chains": "The number of chains for `method bayes`.",
    "iterations": "The length of each chain for `method bayes`.",
    "method": "Maximises the likelihood, which is the default, or samples the posterior.",
    "errors": "The covariance behind every test and interval.",
    "scenario": "Changed data, for which shares and surplus are reported.",
    "state": "A state of the world with these attribute levels, valued against another.",
    "label": "How reports print a parameter, column, alternative, class or level.",
    "test": "A joint Wald test of these equations.",
    "alternatives": "The labels of the alternatives, and any codes that stand for them in the data.",
    "utility": "The utility of these alternatives, or without labels of all. `+=` adds a term.",
    "available": "When these alternatives can be chosen. By default, always.",
    "consider": "The chance that these alternatives are considered.",
    "outside": "An alternative with no row and no attributes, chosen where nothing is marked.",
    "scale": "Multiplies every utility.",
    "nest": "Alternatives that are closer substitutes for each other than for the rest.",
    "sample": "Estimates on the chosen alternative and this many that are drawn for each task.",
    "screen": "An alternative that fails this test is not considered.",
}


class CallForm(NamedTuple):
    arguments: tuple[str, ...]
    meaning: str

    def written(self, name: str) -> str:
        return f"{name}({', '.join(self.arguments)})" if self.arguments else name


_OVER = "over a person's rows or, with `over = task`, a task's alternatives."
FUNCTIONS = {
    "exp": CallForm(("x",), "The exponential."),
    "log": CallForm(("x",), "The natural logarithm."),
    "sqrt": CallForm(("x",), "The square root."),
    "abs": CallForm(("x",), "The absolute value."),
    "logistic": CallForm(("x",), "The logistic distribution function."),
    "Phi": CallForm(("x",), "The standard normal distribution function."),
    "missing": CallForm(("x",), "1 where `x` has no value."),
    "boxcox": CallForm(("x", "power"), "`(x^power - 1) / power`, and `log(x)` at power 0."),
    "min": CallForm(("x", "..."), "The smallest of the arguments, row by row."),
    "max": CallForm(("x", "..."), "The largest of the arguments, row by row."),
    "increasing": CallForm(("first", "log_gap", "..."), "The list `[first, first + exp(log_gap), ...]`."),
    "spline": CallForm(("x", "smoothing"), "An estimated smooth curve with no intercept."),
    "piecewise": CallForm(("x", "knots", "slopes"), "A continuous line that bends at the knots."),
    "previous": CallForm(("x",), "`x` in the person's previous task."),
    "split": CallForm(("x", "separator"), "The list in a text cell, for `in`."),
    "logsum": CallForm(("COLUMN",), "The expected maximum utility of that choice, or of a saved fit."),
    "mean": CallForm(("x", "over"), f"The mean over the sample, or {_OVER}"),
    "sd": CallForm(("x", "over"), f"The standard deviation over the sample, or {_OVER}"),
    "sum": CallForm(("x", "over"), f"The sum {_OVER}"),
    "count": CallForm(("x", "over"), f"The number of values {_OVER}"),
    "least": CallForm(("x", "over"), f"The smallest value {_OVER}"),
    "most": CallForm(("x", "over"), f"The largest value {_OVER}"),
}


@cache
def applicable(keyword: str) -> dict[str, CallForm]:
    """What may follow `~` in the statement with this keyword."""
    match keyword:
        case "choice":
            return {name: _signature(rule.slots, rule.description) for name, rule in all_rules().items()}
        case "outcome" | "measure":
            return {name: _signature(one.slots, one.description) for name, one in all_families().items()}
        case "prior":
            return {name: CallForm(tuple(prior.arguments), "A prior.") for name, prior in PRIORS.items()}
        case "correlate":
            return {name: CallForm(names, "A prior of correlations.") for name, names in MATRIX_PRIORS.items()}
    meaning = "a distribution whose arguments are estimated if they are left out"
    return {name: _signature(distribution.slots, meaning) for name, distribution in DISTRIBUTIONS.items()}


@cache
def estimated_arguments() -> frozenset[str]:
    """The endings of the names that parameters get when they are left out, such as `sd` in `b.sd`."""
    signatures = (one for keyword in ("choice", "outcome", "random") for one in applicable(keyword).values())
    return frozenset({"attendance", "lambda", "corr", *(name for one in signatures for name in one.arguments)})


def _signature(slots: Iterable[Slot], description: str) -> CallForm:
    return CallForm(tuple(slot.name for slot in slots), f"{description[:1].upper()}{description[1:]}.")
