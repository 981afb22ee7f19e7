"""One person's likelihood, worked through with their numbers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from choicelang.analysis.explanation.worked import WorkedExample
from choicelang.compiler.graph.node import Array
from choicelang.report.document import Heading, Item
from choicelang.report.table import ReportTable, decimals

DRAWS_SHOWN = 5


def person_items(worked: WorkedExample, classes: Sequence[str]) -> Iterator[Item]:
    drawn = worked.log_terms.shape[1] > 1
    yield Heading(f"The likelihood of person {worked.label}")
    words = "These are the model's values at the estimates."
    if drawn:
        words += (
            f" The first tables are at the draw that adds most to the likelihood{' in each class' * bool(classes)}."
        )
    if worked.attends:
        words += (
            " Each task is shown for someone who heeds everything, but their total is averaged over what is heeded."
        )
    yield words + " What is drawn anew in each task is averaged over." * worked.task_draws

    def headers(*titles: str) -> list[str]:
        return [f"{title}, class {label}" if label else title for label in classes or [""] for title in titles]

    if worked.variables:
        rows = [[name, *values.tolist()] for name, values in worked.variables.items()]
        yield ReportTable("Random variables", ["Variable", *headers("Value")], rows)
    for name, options in worked.options.items():
        several = any(option.pick for option in options)
        rows = [
            [option.task, option.label, *_paired(option.utility, option.probability), _mark(option.pick, several)]
            for option in options
        ]
        notes = ["P is the probability of being picked first."] * several
        notes += ["P is a good's share of the marginal utilities, at the amounts consumed."] * (name in worked.amounts)
        yield ReportTable(f"Choice: {name}", ["Task", "Alternative", *headers("V", "P"), ""], rows, notes)
    rows = [[f.name, f.task, f.answer, *_paired(np.exp(f.log), f.log)] for f in worked.factors]
    rows.append(["All together", None, None, *_paired(np.exp(worked.log_conditional), worked.log_conditional)])
    note = "Probabilities multiply, so their logs add. For an exact amount, the probability is a density."
    titles = ["Answer", "Task", "Given", *headers("Pr", "Log")]
    if (worked.task_weights != 1).any():
        weights = [*(worked.task_weights[f.task - 1] if f.task else 1.0 for f in worked.factors), None]
        rows = [[*row, weight] for row, weight in zip(rows, weights, strict=True)]
        titles.append("Weight")
        note += " Each log is first multiplied by its weight, which is relative to the person's mean."
    yield ReportTable("What they answered", titles, rows, [note])
    if drawn or classes:
        yield _mixture(worked, classes, drawn)
    total = float(np.logaddexp.reduce(worked.log_terms.ravel())) if drawn or classes else worked.log_conditional[0]
    counted = f" It counts {worked.importance:.6g} times in the total." * (worked.importance != 1)
    yield f"So log L is {total:.6f}. The compiled kernel gives {worked.loglik:.6f}.{counted}"


def _paired(first: Array, second: Array) -> list[float]:
    return np.column_stack([first, second]).ravel().tolist()


def _mark(pick: int | None, several: bool) -> str:
    return "" if pick is None else f"pick {pick + 1}" if several else "chosen"


def _mixture(worked: WorkedExample, classes: Sequence[str], drawn: bool) -> ReportTable:
    rows: list[list[Any]] = []  # each ends in the log of its product
    for label, terms, weights in zip(classes or [""], worked.log_terms, worked.log_weights, strict=True):
        order, named = np.argsort(-terms, kind="stable"), f"class {label}" * bool(label)
        for at in order[:DRAWS_SHOWN].tolist():
            title = ", ".join(filter(None, [named, f"draw {at + 1}" * drawn]))
            rows.append([title, *np.exp([weights[at], terms[at] - weights[at], terms[at]]).tolist(), terms[at]])
        if len(rest := order[DRAWS_SHOWN:]):
            title, rest_total = f"{len(rest):,} other draws", float(np.logaddexp.reduce(terms[rest]))
            rows.append([", ".join(filter(None, [named, title])), None, None, np.exp(rest_total), rest_total])
    whole = float(np.logaddexp.reduce(worked.log_terms.ravel()))
    rows.append(["Sum", None, None, np.exp(whole), whole])
    rows = [[*row[:-1], decimals(np.exp(row[-1] - whole), 3)] for row in rows]
    if drawn:
        headers = ["Term", "Weight", f"Pr of the answers{' and class' * bool(classes)}", "Product", "Share"]
        note = "The weights allow for draws being placed where this person's tastes are likely."
        return ReportTable("The sum over draws", headers, rows, [note] * worked.centred)
    for row, share, conditional in zip(rows, worked.log_shares, worked.log_conditional, strict=False):
        row[1:3] = np.exp([share, conditional]).tolist()
    headers = ["Term", "Class probability", "Pr of the answers", "Product", "Share"]
    return ReportTable("The sum over classes", headers, rows, ["A share is the class's probability given the answers."])
