"""Making sure that `when` conditions leave no task unexplained, and count no choice twice."""

from collections.abc import Sequence
from itertools import combinations

from choicelang.compiler.graph.algebra import both, equal
from choicelang.compiler.graph.node import TASK, add
from choicelang.compiler.lowering.answers import Answer
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.dataset import Dataset, first_where
from choicelang.dsl.diagnostics import error


def check_coverage(data: Dataset, blocks: Sequence[Block], answers: Sequence[Answer]) -> None:
    """Refuse a task that no part explains, or whose choice two blocks explain."""
    if not data.fitting:
        return
    parts: list[Block | Answer] = [*blocks, *(answer for answer in answers if answer.level is TASK)]
    conditions = [part.statement.when for part in parts if part.statement.when]
    if conditions and (at := first_where(data, equal(add(*(part.asked for part in parts)), 0))) is not None:
        message = f"no `when` admits the task at {data.place(at)}, so nothing explains it"
        either = " or ".join(" ".join(condition.span.text.split()) for condition in conditions)
        raise error("unexplained-task", conditions[0].span, message, f"to leave such tasks out, add `keep {either}`")
    for first, second in combinations(blocks, 2):
        name = second.statement.columns[0]
        if first.statement.columns[0].text != name.text:
            continue
        if (at := first_where(data, both(first.asked, second.asked))) is not None:
            earlier = first.statement.span.cited_from(name.span)
            message = f"the block on {earlier} also explains `{name.text}` at {data.place(at)}"
            raise error(
                "explained-twice", name.span, message, "give the two blocks `when` conditions that do not overlap"
            )
