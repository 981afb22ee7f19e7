"""The information of a panel with many random tastes, from the scores of the likelihood that a fit would use.

Points that all people share then miss each person's posterior, and make a design look better than it is: by 30% in its
standard errors, with 13 tastes and 24 tasks. A fit's points are centred on each person.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.compiler.lowering.dataset import Purpose
from choicelang.compiler.lowering.program import lower
from choicelang.dsl import syntax
from choicelang.dsl.settings import Settings
from choicelang.experiments.design.experiment import NUMBER, TASK_DIMENSIONS, Experiment, free_parameters
from choicelang.experiments.simulation.design import as_table
from choicelang.experiments.simulation.population import SimulatedPeople
from choicelang.experiments.simulation.responses import draw_choices
from choicelang.runtime.data.arrangement import arrange_for
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.integration import integration_for
from choicelang.runtime.likelihood import Likelihood

PERSON = "number of person"  # a column that no model has
DRAWS = 256  # for each person


def likelihood_information(
    experiment: Experiment, tasks: Integers, blocks: Sequence[Integers], thetas: Array, people: int, seed: int
) -> Array:
    """That of one respondent to each block, added up, as [theta, parameter, parameter]. Each block has `people`."""
    bare, coding = experiment.bare_model, experiment.coding
    roles = bare.roles | {"person": syntax.Name(bare.choices[0].span, PERSON)}
    model = replace(bare, roles=roles, settings=Settings(seed=seed, draws=DRAWS))
    table = as_table(_questionnaires(experiment, tasks, blocks, people))
    names, free = experiment.program.parameters.names, free_parameters(experiment.program)
    found = []
    for theta, own_seed in zip(thetas, np.random.SeedSequence(seed).spawn(len(thetas)), strict=True):
        for_people, for_answers = own_seed.spawn(2)
        population = SimulatedPeople(model, table, coding, {}, dict(zip(names, theta, strict=True)), for_people)
        answers = draw_choices(population, population.program.blocks[0], np.random.default_rng(for_answers))
        answered = table.with_columns(answers)
        layout = arrange_for(model, answered)
        sample = Sample(answered, layout, roles, coding, Purpose.SCORE, coding[TASK_DIMENSIONS])
        likelihood = Likelihood(lower(model, sample), sample, experiment.threads)
        points = integration_for(likelihood, model.settings).accurate(population.theta)
        scores = likelihood.evaluate(population.theta, points)[1][:, free]
        found.append(scores.T @ scores / people)
    return np.array(found)


def _questionnaires(experiment: Experiment, tasks: Integers, blocks: Sequence[Integers], people: int) -> pl.DataFrame:
    """The tasks of every person. The respondents take turns."""
    asked = np.concatenate([np.tile(block, people) for block in blocks])
    person = np.repeat(np.arange(people * len(blocks)), np.repeat([len(block) for block in blocks], people))
    own = {column.name: column.gather(person % len(column)) for column in experiment.respondents.iter_columns()}
    numbers = {PERSON: pl.Series(person), NUMBER: pl.Series(np.arange(len(person)))}
    return experiment.space.frame(tasks[asked], numbers | own)
