"""How often each `screen` and `consider` line rejects an alternative that is available."""

from typing import Any

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.population.expectation import before_answers
from choicelang.compiler.graph.algebra import both, total
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import TASK
from choicelang.compiler.lowering.expressions import PLAIN


def figures(fitted: Fitted) -> dict[str, Any]:
    problem = fitted.problem
    expectation, panel = before_answers(fitted.model, problem.sample, threads=fitted.threads), problem.sample.panel
    weights = (problem.likelihood.weights * problem.likelihood.frequencies)[panel.owners]
    rows, rejections, counts = [], [], []
    for block in expectation.program.blocks:
        alternatives, offered = block.alternatives, both(block.asked, block.situation().available)
        for line, members in sorted(block.screening.members.items(), key=lambda item: item[0].span.start):
            tested = both(offered, alternatives.among(members))
            passing = block.screening.passing(line, offered, PLAIN.over(alternatives))
            rejections.append(total(alternatives.axis, 1 - passing, tested))
            counts.append(weights @ evaluate(total(alternatives.axis, tested), panel, (TASK,)))
            rows.append({"choice": block.name, "line": line.span.line, "text": " ".join(line.span.text.split())})
    means = expectation.of(rejections)(fitted.result.values)
    for row, node, mean, count in zip(rows, rejections, means, counts, strict=True):
        row["rejects"] = weights @ (mean if TASK in node.axes else mean[panel.owners]) / count
    return {"screens": rows}
