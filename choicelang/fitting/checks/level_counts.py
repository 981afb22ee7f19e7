"""How often each level of each attribute was offered and chosen: the first look at a choice experiment."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.algebra import both, equal, position, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import TASK, Array, nodes
from choicelang.compiler.lowering.choices import Block
from choicelang.dsl.definitions import names_in
from choicelang.dsl.labels import label_order, label_text, label_value
from choicelang.dsl.model import ALT, without_alt
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.counts import count
from choicelang.runtime.results.sample import LevelCounts

MOST_AMOUNTS = 12  # distinct values, for an amount to count as having levels
MOST_LABELS = 100
GLANCE = 1000  # tasks that are enough to see that most amounts have no levels


def level_counts(problem: Problem) -> list[LevelCounts]:
    """For the columns of utilities that vary by alternative. Counts follow `frequency`, but not `weight`."""
    blocks = [block for block in problem.program.blocks if not block.alternatives.axis.large]
    return [counts for block in blocks for counts in _of_block(problem, block)]


def _of_block(problem: Problem, block: Block) -> Iterator[LevelCounts]:
    panel, slots = problem.sample.panel, block.alternatives.axis
    frequencies = problem.likelihood.frequencies[panel.owners][:, None]
    inside = block.alternatives.among(block.alternatives.inside)
    marks = [both(inside, block.situation().available) * block.choices_made, block.chosen]
    if block.rule.answer == "pair":
        marks.append(equal(block.picks[1], position(slots)))
    offered, *picked = (
        np.nan_to_num(evaluate(where(block.asked, x, 0), panel, (TASK, slots))) * frequencies for x in marks
    )
    for name, (values, texts) in _attributes(problem, block).items():
        counted = (offered > 0) & ~np.isnan(values)
        most = MOST_LABELS if texts else MOST_AMOUNTS
        if len(np.unique(values[:GLANCE][counted[:GLANCE]])) > most:
            continue
        levels, codes = np.unique(values[counted], return_inverse=True)
        if not 2 <= len(levels) <= most:
            continue
        shown, best, *worst = (np.bincount(codes, one[counted]) for one in (offered, *picked))
        labels = [texts.get(level) or label_text(repr(level)) for level in levels.tolist()]
        for at in sorted(range(len(labels)), key=lambda at: label_order(labels[at])):
            as_worst = count(worst[0][at]) if worst else None
            yield LevelCounts(block.name, name, labels[at], count(shown[at]), count(best[at].round(6)), as_worst)


def _attributes(problem: Problem, block: Block) -> dict[str, tuple[Array, dict[float, str]]]:
    """Each attribute as [task, slot], with the text of its values if it is a category.

    In wide layout, an attribute is a name with `{alt}`.
    """
    program, sample, alternatives = problem.program, problem.sample, block.alternatives
    names = [name.text for name in names_in(program.model, [block.statement])]
    names += [index.name for index, _ in program.indexes]
    owners = {
        name.replace(ALT, label): (without_alt(name), at)
        for name in dict.fromkeys(names)
        if ALT in name
        for at, label in enumerate(alternatives.labels)
    }
    index = evaluate(alternatives.index, sample.panel, (TASK, alternatives.axis))
    role, read = sample.roles.get("alternative"), sample.columns_read()
    columns = {read[node][0]: node for node in nodes(block.situation().utility) if node in read}
    found: dict[str, tuple[Array, dict[float, str]]] = {}
    for column, node in columns.items():
        name, at = owners.get(column, (column, None))
        if at is None and alternatives.axis not in node.axes or role and column == role.text:
            continue
        values, texts = found.setdefault(name, (np.full(index.shape, np.nan), {}))
        own = evaluate(node, sample.panel, (TASK, alternatives.axis))
        np.copyto(values, own, where=True if at is None else index == at)
        if read[node][1]:
            texts |= {label_value(text): text for text in sample.all_labels(column).texts}
    return found
