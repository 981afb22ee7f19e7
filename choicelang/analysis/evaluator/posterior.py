"""The tastes that people revealed in a fit, carried over to new tasks of theirs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from choicelang.analysis.evaluator.core import Evaluator
from choicelang.compiler.graph.node import DRAW, PERSON, Array, array, leaf
from choicelang.compiler.lowering.program import lower
from choicelang.dsl.diagnostics import error
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.execution.blocks import in_blocks
from choicelang.runtime.execution.points import Points
from choicelang.runtime.problem import Problem


def posterior_on(
    sample: Sample, problem: Problem, points: Points | None, theta: Array, threads: int | None
) -> Evaluator:
    """Average the tasks of `sample`, which needs no answers, over each person's posterior in `problem` at `theta`."""
    if lines := problem.program.model.attended:
        message = "what people's answers show them to ignore cannot be carried over to tasks without answers"
        raise error("bad-attend", next(iter(lines.values())).span, message, "predict for the population")
    program, likelihood = lower(problem.program.model, sample), problem.likelihood
    people = _matched(sample, problem.sample.person_labels)
    logs = likelihood.trace(theta, points, 0, likelihood.n_persons)[people]
    weights = np.exp(logs - logs.max(axis=(1, 2), keepdims=True))
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    classes = (program.classes,) if program.classes else ()
    if not points:
        known = array(weights[:, :, 0] if classes else weights[:, 0, 0], (PERSON, *classes))
        return Evaluator(program, sample, threads, posterior=known)
    # People who shared blocks of points now need their own, since the weights go with the blocks.
    blocks = points.blocks[people]
    owners, steps = np.nonzero(np.arange(blocks.max()) < blocks[:, None])
    by_person = {name: getattr(points, name) for name in ("blocks", "log_scale", "centre", "factor")}
    own = replace(
        points,
        pool=points.pool[points.first[people][owners] + steps],
        first=np.cumsum(blocks) - blocks,
        **{name: values[people] for name, values in by_person.items() if values is not None},
    )
    inputs = {"posterior": in_blocks(weights)[owners, :, steps]}
    return Evaluator(program, sample, threads, lambda: own, leaf("input", "posterior", (DRAW, *classes)), inputs)


def _matched(sample: Sample, fitted: Sequence[str]) -> np.ndarray:
    places = {label: at for at, label in enumerate(fitted)}
    found = np.array([places.get(label, -1) for label in sample.person_labels])
    if found.min() < 0:
        person = sample.person({PERSON: int(found.argmin())})
        message = f"{person} of {sample.name} has no answers there, and is not among the people whose answers are used"
        raise error("no-answers", None, message, "give the answers, or predict without them")
    return found
