"""A finished design: its tasks in their blocks, as a table and as the cards that people see."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from choicelang.compiler.graph.interpreter import Integers
from choicelang.dsl import syntax
from choicelang.dsl.model import CheckedModel
from choicelang.experiments.design.space import DesignSpace
from choicelang.frozen import frozen


@frozen(eq=False)
class Questionnaire:
    """`labels` are the model's own for its names."""

    model: CheckedModel
    space: DesignSpace
    tasks: Integers
    blocks: Sequence[Integers]
    labels: Mapping[str, str]

    def numbered(self) -> Iterator[tuple[int, int, Integers]]:
        """Each task after its block and its place in that, both counted from 1."""
        for block, members in enumerate(self.blocks, 1):
            for number, task in enumerate(members, 1):
                yield block, number, self.tasks[task]

    def frame(self) -> pl.DataFrame:
        """`block`, `task` and the model's columns. A model that calls its tasks otherwise gets that column too."""
        blocks, numbers, tasks = map(np.array, zip(*self.numbered(), strict=True))
        if "person" not in self.model.roles and "task" in self.model.roles:
            numbers = np.arange(1, len(tasks) + 1)  # Nothing else would tell the tasks of two blocks apart.
        each = {"block": pl.Series(blocks), "task": pl.Series(numbers)}
        role = self.model.roles.get("task")
        if role and not isinstance(role, syntax.JointKey) and role.text.casefold() not in each:
            each[role.text] = each["task"]
        return self.space.frame(tasks, each)
