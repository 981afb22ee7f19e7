"""Digests that tell samples apart. Each is a sum over tasks, so the order of the rows does not matter."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from choicelang.compiler.graph.algebra import lookup, where
from choicelang.compiler.graph.distinct import for_each_task
from choicelang.compiler.graph.interpreter import PIECE, Panel, evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, Node
from choicelang.compiler.lowering.amounts import AmountBlock
from choicelang.compiler.lowering.answers import Answer
from choicelang.compiler.lowering.dataset import at_level
from choicelang.compiler.lowering.program import Program
from choicelang.dsl.diagnostics import listed
from choicelang.dsl.labels import label_value
from choicelang.runtime.execution.threads import in_parts
from choicelang.runtime.integration.sequences import Keys, mixed
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.sample import Fingerprint

DENSITY, INTERVAL = 1_000, 2_000  # salts: an amount's density is not the probability of the same number as a level
AT_ONCE = 2**18  # numbers; with fewer, threads would mostly wait for the GIL


def fingerprint(problem: Problem) -> Fingerprint:
    """Digest the answers, weights and people of a sample, and each column that the model reads."""
    program, sample, likelihood = problem.program, problem.sample, problem.likelihood
    owners, tasks = sample.panel.owners, task_keys(program)
    measures = [answer for answer in program.answers if answer.level is PERSON]
    by_person = _total([_answer_keys(answer) for answer in measures], sample.panel.n_persons)
    explained = {name.text for block in program.blocks for name in block.statement.columns}
    explained |= {answer.name for answer in program.answers} | {role.text for role in sample.roles.values()}
    frequencies = _coarse(likelihood.frequencies) << np.uint64(32)

    def salted(salts: Callable[[slice], Keys]) -> str:
        """The digest of the tasks' keys, each mixed with its own salt."""
        sums = in_parts(lambda part: mixed(tasks[part], salts(part)).sum(), len(tasks), PIECE, likelihood.threads)
        return _digest(np.array(sums))

    return Fingerprint(
        answers=_digest(tasks),
        measures=_digest(by_person) if measures else None,
        weights=salted(lambda part: _coarse(likelihood.task_weights[part]) + frequencies[owners[part]]),
        people=salted(lambda part: sample.person_keys[owners[part]]) if "person" in sample.roles else None,
        columns={
            name: _column(problem, node, tasks) for node, (name, _) in program.columns.items() if name not in explained
        },
        sampled=_sampled(program),
    )


def change(fitted: Fingerprint, problem: Problem) -> str:
    """Say how a model's data differ from those it was fitted to, or nothing if they do not."""
    now = fingerprint(problem)
    if differing := [key for key in ("answers", "measures", "weights", "people") if fitted[key] != now[key]]:
        return f"its {differing[0]} differ"
    changed = [name for name, digest in now.columns.items() if fitted.columns.get(name, digest) != digest]
    return f"it differs in {listed(changed)}" if changed else ""


def difference(first: Fingerprint, second: Fingerprint) -> str:
    """Why two models' samples are not the same, if they are not. They may differ in their measures."""
    if first.answers != second.answers:
        return "they explain different answers"
    if first.weights != second.weights:
        return "their tasks have different weights or frequencies"
    if first.sampled != second.sampled:
        return "their likelihoods are not over the same `sample` of alternatives"
    if first.people and second.people:
        return "" if first.people == second.people else "their answers belong to different people"
    shared = [name for name in first.columns if name in second.columns]
    if shared and all(first.columns[name] != second.columns[name] for name in shared):
        return f"their data differ in every column that both use: {listed(shared)}"
    return ""


def task_keys(program: Program) -> Keys:
    """A key for what was answered in each task. A choice counts by its code, whatever label a model gives it."""
    parts = [_answer_keys(answer) for answer in program.answers if answer.level is TASK]
    for block in program.blocks:
        alternatives = block.alternatives
        codes = {at: code for code, at in alternatives.codes.items()}
        by_slot = block.amounts if isinstance(block, AmountBlock) else block.chosen if block.statement.tally else None
        if by_slot:
            code = lookup(alternatives.index, [codes.get(at, at) for at in alternatives.everyone])
            amounts, names = (evaluate(x, program.data.panel, (TASK, alternatives.axis)) for x in (by_slot, code))
            parts.append((mixed(_coarse(names), 0) * mixed(_coarse(amounts), 1) * (amounts > 0)).sum(axis=1))
        for place, pick in enumerate([] if by_slot else block.picks):
            index = block.situation().at(alternatives.index, pick)
            code = lookup(index, [codes.get(at, at) for at in alternatives.everyone])
            parts.append(_keys(program.data.panel, where(block.asked, code, np.nan), TASK, place))
    return _total(parts, program.data.panel.n_tasks)


def _sampled(program: Program) -> str | None:
    drawn = [block.sampling.drawn for block in program.blocks if block.sampling]
    sums = [evaluate(one.slots, program.data.panel).sum(axis=1).astype(np.uint64) for one in drawn]
    return _digest(mixed(np.concatenate(sums), 0)) if drawn else None


def _answer_keys(answer: Answer) -> Keys:
    statement, expressions = answer.statement, answer.expressions
    if statement.low and statement.high:
        ends = (expressions.node(end) for end in (statement.low, statement.high))
        seen = {
            INTERVAL + at: at_level(expressions.data, end, answer.level, statement.span, "an interval")
            for at, end in enumerate(ends)
        }
    elif answer.scale:
        seen = {0: lookup(answer.observed(), [label_value(level) for level in answer.scale.levels])}
    else:
        seen = {DENSITY * answer.family.has_density: answer.observed()}
    parts = [
        _keys(expressions.data.panel, where(answer.asked, node, np.nan), answer.level, salt)
        for salt, node in seen.items()
    ]
    return _total(parts, len(parts[0]))


def _keys(panel: Panel, node: Node, level: Axis, salt: int) -> Keys:
    values = evaluate(node, panel, (level,))
    keys = np.empty(len(values), np.uint64)
    for first in range(0, len(values), PIECE):
        piece = values[first : first + PIECE] + 0.0
        keys[first : first + PIECE] = mixed(piece.view(np.uint64), salt) * ~np.isnan(piece)
    return keys


def _column(problem: Problem, node: Node, tasks: Keys) -> str:
    panel, slots = problem.sample.panel, problem.sample.slots
    if node.axes[-1].large:
        return _digest(tasks @ for_each_task(lambda values: _coarse(values).sum(axis=1), node, panel, node.axes[-1]))
    values = evaluate(node, panel)
    present = problem.sample.arrangement.present if slots in node.axes else None
    if PERSON in node.axes:
        tasks = np.add.reduceat(tasks, panel.starts[:-1])

    def add_up(part: slice) -> Keys:
        bits = _coarse(values[part])
        return tasks[part] @ (bits if present is None else bits * present[part])

    step = max(1, AT_ONCE // values[0].size)
    return _digest(np.array(in_parts(add_up, len(values), step, problem.likelihood.threads)))


def _coarse(values: Array) -> Keys:
    """Seven digits, which survive a change of file format. Text stands as a huge number, and keeps all its bits."""
    with np.errstate(over="ignore"):
        short = values.astype(np.float32)
    short += 0  # for the sign of zero
    bits = short.view(np.uint32).astype(np.uint64)
    if not (finite := np.isfinite(short)).all():
        bits[~finite] = np.nan_to_num(values[~finite], nan=1e199).view(np.uint64)
    return bits


def _total(parts: list[Keys], count: int) -> Keys:
    return reduce(np.add, parts) if parts else np.zeros(count, np.uint64)


def _digest(keys: Keys) -> str:
    return f"{int(keys.sum()):016x}"
