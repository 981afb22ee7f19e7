"""How often each `screen` and `consider` line rejects an alternative that is available."""

from choicelang.analysis.evaluator.vocabulary import PLAIN, TASK, both, total
from choicelang.analysis.fitted import Fitted
from choicelang.runtime.results.model_parts import ScreenRate


def figures(fitted: Fitted) -> dict[str, list[ScreenRate]]:
    population = fitted.population
    weights = population.importance(TASK)
    lines, rejections = [], []
    for block in population.program.blocks:
        alternatives, offered = block.alternatives, both(block.asked, block.situation().available)
        for line, members in sorted(block.screening.members.items(), key=lambda item: item[0].span.start):
            tested = both(offered, alternatives.among(members))
            passing = block.screening.passing(line, offered, PLAIN.over(alternatives))
            rejections.append(total(alternatives.axis, 1 - passing, tested))
            lines.append((block.name, line.span, weights @ population.known(total(alternatives.axis, tested), TASK)))
    found = []
    means = population.means(rejections)(fitted.result.values)
    for (choice, span, tests), node, mean in zip(lines, rejections, means, strict=True):
        rejected = weights @ (mean if TASK in node.axes else mean[population.panel.owners])
        found.append(ScreenRate(choice, span.line, " ".join(span.text.split()), float(rejected / tests)))
    return {"screens": found}
