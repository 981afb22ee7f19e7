"""The latent classes: how large each is, how well the answers tell them apart, and what is particular to each."""

from choicelang.analysis.evaluator import Average
from choicelang.analysis.evaluator.tastes import ROUGH, quadrature
from choicelang.analysis.evaluator.vocabulary import ONE, Array
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty.ranges import Ranged
from choicelang.analysis.uncertainty.shares import ranged_shares
from choicelang.runtime.results.model_parts import ClassShare, LatentClasses


def figures(fitted: Fitted) -> dict[str, LatentClasses]:
    parameters, estimates, labels = fitted.problem.program.parameters.items, fitted.estimates, fitted.model.classes
    assert estimates
    shares = {label: ClassShare(*share) for label, share in zip(labels, _shares(fitted), strict=True)}
    names: dict[str, dict[str, str]] = {}
    estimated = {item.stem for item in parameters if not item.fixed}
    for item in parameters:
        if item.in_class is not None and item.stem in estimated:
            names.setdefault(item.stem, {})[labels[item.in_class]] = item.name
    empty = [labels[at] for at in estimates.empty_classes]
    entropy = None if fitted.model.has_markets else estimates.entropy  # counts do not tell anyone's class
    return {"classes": LatentClasses(shares, entropy, empty, names)}


def _shares(fitted: Fitted) -> list[Ranged]:
    """The mean probabilities of membership before any answer is seen."""
    population = fitted.population
    program = population.program
    membership = [program.log_membership()]
    cases = population.cases(membership, weights=population.shared_among_tasks(), distinct=True)
    average = Average(cases.crossed(quadrature(program, membership, ROUGH)), [ONE])

    def shares(theta: Array) -> Array:
        return average(theta[None])[0][0]

    used = program.registry.used(membership[0], population.panel)
    return ranged_shares(shares, fitted.result, used)
