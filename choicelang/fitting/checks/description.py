"""What a sample holds, as plain data: a wrong join or a misread column shows here before it shows in estimates."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.algebra import both, total, where
from choicelang.compiler.graph.interpreter import evaluate, unrepeated
from choicelang.compiler.graph.node import TASK, Array
from choicelang.compiler.lowering.amounts import AmountBlock
from choicelang.compiler.lowering.answers import Answer
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.totals import times_chosen, totals_by_alternative
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.counts import count, sample_size
from choicelang.runtime.results.fingerprints import fingerprint
from choicelang.runtime.results.sample import (
    AlternativeCounts,
    AnswerCounts,
    ChoiceCounts,
    Fingerprint,
    KeptRows,
    SampleSummary,
    SuspectCode,
    TasksPerPerson,
)

FEWEST_TASKS = 2  # for a person to count as always choosing the same


def describe(problem: Problem, codes: Iterable[SuspectCode] = ()) -> SampleSummary:
    """Summarise a sample. Counts follow `frequency`, but not `weight`."""
    blocks, frequencies = problem.program.blocks, problem.likelihood.frequencies
    return replace(
        describe_size(problem),
        fingerprint=fingerprint(problem),
        choices=[_choices(block, frequencies) for block in blocks],
        answers=[_answers(answer, frequencies) for answer in problem.program.answers],
        suspect_codes=list(codes),
    )


def describe_size(problem: Problem) -> SampleSummary:
    """The summary without its counts of answers or its fingerprint, for a result that is neither shown nor saved."""
    sample = problem.sample
    lengths = sample.panel.lengths
    frequencies = problem.likelihood.frequencies
    mean = float(np.average(lengths, weights=frequencies))
    return SampleSummary(
        name=sample.name,
        rows=sample.table.height,
        keeps=[
            KeptRows(keep.condition, keep.line, keep.rows_before, keep.rows_after, keep.file)
            for keep in problem.dropped
        ],
        notes=[*sample.table.notes, *filter(None, map(_sampling_note, problem.program.blocks))],
        clusters=sample_size(problem).clusters,
        fingerprint=Fingerprint("", None, "", None, {}),
        people=count(frequencies.sum()),
        tasks=count(float(frequencies @ lengths)),
        tasks_per_person=TasksPerPerson(int(lengths.min()), mean, int(lengths.max())),
        choices=[],
        answers=[],
        suspect_codes=[],
    )


def _sampling_note(block: Block) -> str:
    if not block.sampling:
        return ""
    note = (
        f"{block.name}: the likelihood is that of the chosen alternative among {block.sampling.count:,} sampled "
        "others, and compares only with fits to the same sample."
    )
    doubt = " With nests, random variables or classes the correction is close but not exact: try a larger sample."
    return note + doubt * (not block.sampling.is_exact)


def tallies(block: Block, frequencies: Array | None = None) -> tuple[Array, Array, Array]:
    """For each alternative, how often it is chosen first, on offer, and to be expected if all were equally likely."""
    panel, alternatives = block.expressions.data.panel, block.alternatives
    weights = np.broadcast_to(1.0, panel.n_tasks) if frequencies is None else frequencies[panel.owners]
    chosen = times_chosen(block, weights)
    offered = both(block.asked, block.situation().available)
    made = weights * evaluate(block.choices_made, panel, (TASK,))
    sizes = unrepeated(evaluate(total(alternatives.axis, offered), panel, (TASK,)))
    on_offer, by_chance = totals_by_alternative(block, offered, [made, made / np.maximum(sizes, 1)])
    return chosen, on_offer, by_chance


def picked_first(block: Block) -> np.ndarray:
    """The alternative that each task chose first, or -1."""
    picked = where(block.asked, block.situation().at(block.alternatives.index, block.picks[0]), -1)
    return np.nan_to_num(evaluate(picked, block.expressions.data.panel, (TASK,)), nan=-1).astype(np.int64)


def always_chosen(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """The alternative that each person chose in all of several tasks, or -1; and whether they had several."""
    picked, firsts = picked_first(block), block.expressions.data.panel.starts[:-1]
    highest = np.maximum.reduceat(picked, firsts)
    lowest = np.minimum.reduceat(np.where(picked < 0, len(block.alternatives.labels), picked), firsts)
    repeated = (np.add.reduceat(picked >= 0, firsts) >= FEWEST_TASKS) & (not block.statement.tally)
    return np.where(repeated & (highest == lowest), highest, -1), repeated


def _goods(block: AmountBlock, frequencies: Array) -> ChoiceCounts:
    panel = block.expressions.data.panel
    weights = frequencies[panel.owners] * evaluate(block.asked, panel, (TASK,))
    consuming, offered, _ = tallies(block, frequencies)
    (sums,) = totals_by_alternative(block, block.amounts, [weights])
    goods = {
        label: AlternativeCounts(
            offered=count(offered[at]),
            chosen=count(consuming[at]),
            share=float(consuming[at] / (weights.sum() or 1)),
            always_chosen_by=None,
            mean_amount=float(sums[at] / (consuming[at] or 1)),
        )
        for at, label in enumerate(block.alternatives.labels)
    }
    return ChoiceCounts(block.name, count(weights.sum()), goods)


def _choices(block: Block, frequencies: Array) -> ChoiceCounts:
    if isinstance(block, AmountBlock):
        return _goods(block, frequencies)
    chosen, offered, _ = tallies(block, frequencies)
    constant, repeated = always_chosen(block)
    always = np.bincount(constant + 1, frequencies, len(chosen) + 1)[1:]
    alternatives = {
        label: AlternativeCounts(
            offered=count(offered[at]),
            chosen=count(chosen[at]),
            share=float(chosen[at] / (chosen.sum() or 1)),
            always_chosen_by=count(always[at]) if repeated.any() else None,
        )
        for at, label in enumerate(block.alternatives.labels)
    }
    return ChoiceCounts(block.name, count(chosen.sum().round(6)), alternatives)


def _answers(answer: Answer, frequencies: Array) -> AnswerCounts:
    panel = answer.expressions.data.panel
    weights = frequencies[panel.owners] if answer.level is TASK else frequencies
    asked, answered = (evaluate(m, panel, (answer.level,)) == 1 for m in (answer.asked, answer.log_probability()[1]))
    found = AnswerCounts(answer.name, count(weights @ answered), count(weights @ (asked & ~answered)), None)
    if not answer.levels:
        return found
    labels = answer.levels
    positions = evaluate(answer.observed(), panel, (answer.level,))[answered].astype(np.int64)
    totals = np.bincount(positions, weights[answered], len(labels))
    return replace(found, levels=dict(zip(labels, map(count, totals), strict=True)))
