"""The size of a sample, counting only what was answered: a blank adds nothing to the likelihood."""

import numpy as np

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON, TASK
from choicelang.compiler.lowering.program import choices_in_task
from choicelang.frozen import frozen
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.counted_choices import counts_separate_people


@frozen
class SampleSize:
    """Counts follow `frequency` and `counts`. Without `cluster`, each person is a cluster."""

    people: float
    tasks: float
    clusters: float
    most_tasks: int  # that one person answered


def sample_size(problem: Problem, among: np.ndarray | bool = True) -> SampleSize:
    """Count the people, tasks and clusters with an answer, `among` the people marked.

    Where there are only measures, a person is one task.
    """
    program = problem.program
    likelihood = problem.likelihood
    panel = problem.sample.panel
    masks = [(TASK, block.asked) for block in program.blocks]
    masks += [(answer.level, answer.answered) for answer in program.answers]
    answered = {TASK: np.zeros(panel.n_tasks, bool), PERSON: np.zeros(panel.n_persons, bool)}
    for level, mask in masks:
        answered[level] |= evaluate(mask, panel, (level,)) == 1
    tasks = np.add.reduceat(
        answered[TASK] * evaluate(choices_in_task(program.blocks), panel, (TASK,)), panel.starts[:-1]
    )
    frequencies = likelihood.frequencies * among * (answered[PERSON] | (tasks > 0))
    informative = frequencies * likelihood.weights > 0
    if counts_separate_people(problem):
        clusters = (frequencies * tasks)[informative].sum()
    elif likelihood.clusters is None:
        clusters = frequencies[informative].sum()
    else:
        clusters = np.count_nonzero(np.bincount(likelihood.clusters[informative]))
    is_panel = "person" in program.model.roles  # otherwise each of the choices that a task counts is a person's
    return SampleSize(
        people=count(frequencies.sum() if is_panel else frequencies @ np.where(tasks > 0, tasks, 1)),
        tasks=count(float(frequencies @ tasks) if tasks.any() else frequencies.sum()),
        clusters=count(clusters),
        most_tasks=int(tasks[informative].max(initial=0)) if is_panel else int(tasks[informative].any()),
    )


def count(amount: float) -> float:
    """Make a whole count an integer, so that it prints as one."""
    return int(amount) if float(amount).is_integer() else float(amount)
