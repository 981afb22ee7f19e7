"""Refusing a design that cannot identify the model, with the parameters that it leaves open."""

import math

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.models.parameters import Role
from choicelang.dsl.diagnostics import error, listed
from choicelang.experiments.design.experiment import Experiment, free_parameters

FLAT = 1e-9  # an eigenvalue of the information, once that has a unit diagonal
INVOLVED = 1e-3  # a parameter's part in a flat direction
VANISHING = 1e-22  # of the largest information, which only rounding leaves


def flat_parameters(information: Array) -> tuple[list[int], list[int]]:
    """The parameters about which there is no information at all, and those that can only be estimated in a sum."""
    diagonal = information.diagonal()
    unseen = diagonal <= VANISHING * diagonal.max()
    seen = np.flatnonzero(~unseen)
    scales = np.sqrt(diagonal[seen])
    sizes, directions = np.linalg.eigh(information[np.ix_(seen, seen)] / np.outer(scales, scales))
    involved = np.abs(directions[:, sizes < FLAT]).max(axis=1, initial=0) > INVOLVED
    return np.flatnonzero(unseen).tolist(), seen[involved].tolist()


def is_singular(information: Array) -> bool:
    return any(flat_parameters(information))


def refuse_spreads_of_zero(experiment: Experiment, centre: Array) -> None:
    items = experiment.program.parameters.items
    if not experiment.names:
        raise error("cannot-design", None, "the model has no free parameter for a design to tell of")
    zeros = [
        items[at] for at in free_parameters(experiment.program) if items[at].role is Role.SPREAD and not centre[at]
    ]
    if zeros:
        message = f"at a spread of 0 no design tells anything about {listed(item.name for item in zeros)}"
        fix = f"assume a value, as in `param {zeros[0].name} = 0.5`, or give it a `prior`"
        raise error("design-not-identified", zeros[0].span, message, fix)


def refuse_too_few_tasks(experiment: Experiment, tasks: int) -> None:
    """Each task tells at most one thing less than it has answers, to each kind of respondent."""
    each = (experiment.n_answers - 1) * max(experiment.respondents.height, 1)
    count = len(experiment.names)
    if tasks * each < count and not experiment.tasks_are_linked:
        size = len(experiment.space.labels)
        message = f"{tasks} task{'s' * (tasks > 1)} of {size} alternatives can identify at most {tasks * each} "
        message += f"parameter{'s' * (tasks * each > 1)}, and the model has {count}"
        raise error("design-not-identified", None, message, f"use at least {math.ceil(count / each)} tasks")


def refuse_singular(experiment: Experiment, information: Array, subject: str, fix: str) -> None:
    """`subject` says which designs the information is from."""
    unseen, mixed = flat_parameters(information)
    if not (unseen or mixed):
        return
    items = [experiment.program.parameters.items[at] for at in free_parameters(experiment.program)]
    names = listed(items[at].name for at in unseen or mixed)
    if unseen:
        reason = f"no probability changes with {names}"
    else:
        reason = f"{names} cannot be told apart, since they can change together and leave every probability as it is"
    raise error("design-not-identified", items[(unseen or mixed)[0]].span, f"in {subject}, {reason}", fix)
