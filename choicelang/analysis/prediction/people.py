"""What each person's own answers say about their coefficients, latent variables and class."""

from functools import partial

import numpy as np
import polars as pl

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.coefficients import class_coefficients, random_coefficients
from choicelang.analysis.evaluator.vocabulary import PERSON, TASK, Array, Axis, Node, at_most, leaf
from choicelang.analysis.figures.tastes import REASONS, moments_of
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.posterior.averaging import GRID, averaged, fine_posterior, interval_ends, parameter_draws
from choicelang.dsl.labels import is_number
from choicelang.dsl.quoting import quoted_name
from choicelang.fitting.checks.description import always_chosen
from choicelang.runtime.estimation.classes import class_probabilities

QUANTILES = {"q25": 0.25, "median": 0.5, "q75": 0.75}  # of a coefficient that has no mean or no spread
REACH = 32.0  # the quantiles are sought within sinh(REACH) * UNIT of zero
UNIT = 1e-6
BISECTIONS = 20  # which place a quantile to 1 part in 30,000


def people(fitted: Fitted) -> pl.DataFrame:
    """A row for each person, in the order in which the data first show them."""
    problem, points, theta, model = fitted.problem, fitted.points, fitted.result.values, fitted.model
    likelihood, sample = problem.likelihood, problem.sample
    columns: dict[str, object] = {
        "tasks": likelihood.tasks_per_person,
        "loglik": likelihood.logliks(theta, points),
    }
    if model.classes:
        (probabilities,) = averaged(lambda row: [class_probabilities(likelihood, row, points)], parameter_draws(fitted))
        columns["class"] = np.array(model.classes)[probabilities.argmax(axis=1)]
        columns |= {f"probability[{label}]": probabilities[:, at] for at, label in enumerate(model.classes)}
    columns |= _attendance(fitted) | _coefficients(fitted) | _always(fitted)
    role = model.roles.get("person") or model.roles.get("task")
    name = role.text if role and role.text not in columns else "person"
    return pl.DataFrame({name: sample.person_column} | columns)[np.argsort(sample.first_rows)]


def keep_line(fitted: Fitted) -> tuple[int, str]:
    """How many people always choose the same alternative in some block, and the statement that drops them."""
    sample, columns = fitted.problem.sample, _always(fitted).values()
    people = np.flatnonzero(np.any([column.is_not_null().to_numpy() for column in columns], axis=0)).tolist()
    if not people:
        return 0, ""
    labels = (sample.person_labels[at] for at in people)
    written = ", ".join(label if is_number(label) else f'"{label}"' for label in labels)
    return len(people), f"keep {quoted_name(sample.roles['person'].text)} not in [{written}]"


def _always(fitted: Fitted) -> dict[str, pl.Series]:
    """For each block in which people have several tasks, the alternative that a person chose every time, if any."""
    blocks, found = fitted.problem.program.blocks, {}
    for block in (block for block in blocks if block not in fitted.problem.program.amount_blocks):
        constant, repeated = always_chosen(block)
        if repeated.any():
            labels = pl.Series([None, *block.alternatives.labels], dtype=pl.String)
            found[f"always[{block.name}]" if len(blocks) > 1 else "always"] = labels.gather(constant + 1)
    return found


def _attendance(fitted: Fitted) -> dict[str, Array]:
    """The probability that each person heeds each attribute under `attend`."""
    if not fitted.model.attended:
        return {}
    program = fitted.posterior.program
    chances = program.attendance.posteriors(program.log_attentive(program.blocks, program.answers))
    means = averaged(fitted.posterior.means(list(chances.values())), parameter_draws(fitted))
    return {f"{name}.attendance": values for name, values in zip(chances, means, strict=True)}


def _coefficients(fitted: Fitted) -> dict[str, object]:
    """The posterior mean and spread of each, or where they do not exist, quantiles and the reason."""
    posterior, theta = fine_posterior(fitted), fitted.result.values
    program = posterior.program
    coefficients = random_coefficients(program) | class_coefficients(program)
    # A variable drawn anew in each task has no one value that belongs to the person.
    coefficients = {name: node for name, node in coefficients.items() if program.variables.task.axis not in node.axes}
    if not coefficients:
        return {}
    powers = [power for node in coefficients.values() for power in (node, node * node)]
    thetas = parameter_draws(fitted)
    found = averaged(posterior.means(powers), thetas)
    means = [_by_person(posterior, *pair) for pair in zip(powers, found, strict=True)]
    spreads = [np.sqrt((second - first * first).clip(0)) for first, second in zip(means[::2], means[1::2], strict=True)]
    ends = (
        _intervals(posterior, [*coefficients.values()], means[::2], spreads, thetas) if fitted.result.posterior else []
    )
    nulls = pl.repeat(None, posterior.panel.n_persons, dtype=pl.Float64, eager=True)
    columns: dict[str, object] = {}
    for at, (name, node) in enumerate(coefficients.items()):
        # Answers only reweight the population's tastes, and so cannot remove a pole from them.
        moments = moments_of(posterior, node, theta).min()
        columns[f"{name}.mean"] = means[2 * at] if moments >= 1 else nulls
        columns[f"{name}.sd"] = spreads[at] if moments >= 2 else nulls
        if ends and moments >= 2:
            columns[f"{name}.low"], columns[f"{name}.high"] = ends[at]
        if reason := REASONS[moments]:
            quantiles = zip(QUANTILES, _quantiles(posterior, node, theta).T, strict=True)
            columns |= {f"{name}.{key}": values for key, values in quantiles}
            columns[f"{name}.reason"] = [reason] * len(nulls)
    return columns


def _intervals(
    posterior: Evaluator, nodes: list[Node], means: list[Array], spreads: list[Array], thetas: Array
) -> list[Array]:
    """Each coefficient's 95% interval, [end, person], from its probability of lying below each point of a grid."""
    grid = Axis("grid", len(GRID))
    below = [at_most(node, leaf("input", f"limit{at}", (PERSON, grid))) for at, node in enumerate(nodes)]
    limits = {f"limit{at}": means[at][:, None] + spreads[at][:, None] * GRID for at in range(len(nodes))}
    shares = averaged(partial(posterior.means(below), **limits), thetas)
    ends = [interval_ends(_by_person(posterior, *pair)) for pair in zip(below, shares, strict=True)]
    return [mean + spread * end for mean, spread, end in zip(means, spreads, ends, strict=True)]


def _by_person(posterior: Evaluator, node: Node, means: Array) -> Array:
    """The mean over each person's tasks, of a coefficient that changes between them."""
    panel = posterior.panel
    return (np.add.reduceat(means, panel.starts[:-1]).T / panel.lengths).T if TASK in node.axes else means


def _quantiles(posterior: Evaluator, node: Node, theta: Array) -> Array:
    """As [person, quantile], by bisection on the posterior probability of lying below a limit."""
    levels = Axis("quantile", len(QUANTILES))
    below = at_most(node, leaf("input", "limit", (PERSON, levels)))
    share_below = posterior.means([below])
    middle = np.zeros((posterior.panel.n_persons, levels.size))
    for step in REACH / 2 ** np.arange(1, BISECTIONS + 1):
        shares = _by_person(posterior, below, share_below(theta, limit=UNIT * np.sinh(middle))[0])
        middle += np.where(shares < list(QUANTILES.values()), step, -step)
    return UNIT * np.sinh(middle)
