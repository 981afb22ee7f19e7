"""All that making a design and scoring one have in common."""

from collections.abc import Mapping
from dataclasses import field
from numbers import Integral, Real

import numpy as np

from choicelang.dsl.diagnostics import error, listed
from choicelang.dsl.model import CheckedModel
from choicelang.experiments.design.constraints import TaskConstraints
from choicelang.experiments.design.criteria import CRITERIA, criterion_for
from choicelang.experiments.design.dominance import comparable_pairs
from choicelang.experiments.design.experiment import Experiment
from choicelang.experiments.design.identification import refuse_spreads_of_zero
from choicelang.experiments.design.money import money_values
from choicelang.experiments.design.priors import Beliefs
from choicelang.experiments.design.respondents import read_respondents
from choicelang.experiments.design.space import DesignSpace
from choicelang.frozen import frozen
from choicelang.runtime.results.result import Result

MOST_TASKS = 5_000


@frozen
class DesignOptions:
    """What the user asks for, beyond the model. `varying` makes partial profiles."""

    tasks: int | None = None
    blocks: int | None = None
    criterion: str = "d"
    pilot: Result | None = None
    values: Mapping[str, float] = field(default_factory=dict)
    respondents: object = None
    balance: bool = False
    varying: int | None = None
    allow_dominated: bool = False
    seconds: float | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        for name in ("tasks", "blocks", "varying", "threads"):
            count = getattr(self, name)
            if count is not None and not (isinstance(count, Integral) and 1 <= int(count) <= MOST_TASKS):
                raise error("setting-range", None, f"`{name}` must be a whole number from 1 to {MOST_TASKS:,}")
        if self.seconds is not None and not (isinstance(self.seconds, Real) and 0 < self.seconds < np.inf):
            raise error("setting-range", None, "`seconds` must be a number above zero")
        if self.criterion not in CRITERIA:
            raise error("setting-range", None, f"`criterion` must be one of {listed(CRITERIA)}, not `{self.criterion}`")
        if self.tasks and (self.blocks or 1) > self.tasks:
            message = f"{self.tasks} tasks cannot fill {self.blocks} blocks"
            raise error("setting-range", None, message, "`tasks` counts those of all blocks together")


class DesignProblem:
    """The experiment, what is believed of its parameters, the constraints on its tasks and the criterion."""

    def __init__(self, model: CheckedModel, space: DesignSpace, options: DesignOptions) -> None:
        designed = [cell.column for cell in space.cells]
        self.options = options
        self.seed = model.settings.seed
        self.experiment = Experiment(
            model, space, read_respondents(model, options.respondents, designed), options.threads
        )
        self.space = self.experiment.space
        self.beliefs = Beliefs(self.experiment.program, options.pilot, options.values)
        centre = self.beliefs.centre
        refuse_spreads_of_zero(self.experiment, centre)
        self.pairs = comparable_pairs(self.experiment, centre)
        self.constraints = TaskConstraints(self.experiment, self.pairs, options.allow_dominated, options.varying)
        self.money = money_values(self.experiment, centre)
        slopes = np.array([one.slopes for one in self.money.values()])
        self.criterion = criterion_for(options.criterion, self.experiment, centre, slopes)
