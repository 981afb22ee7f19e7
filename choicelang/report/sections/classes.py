"""The classes side by side."""

from choicelang.report.labels import printed
from choicelang.report.table import Cell, ReportTable, decimals
from choicelang.runtime.results.result import Result


def tables(result: Result) -> list[ReportTable]:
    classes = result.figures.classes
    assert classes
    shares = classes.shares
    rows: list[tuple[Cell, ...]] = [
        (heading, *(decimals(share[key], 4) for share in shares.values()))
        for heading, key in (("Share", "estimate"), ("  std. error", "se"))
    ]
    for stem, names in classes.parameters.items():
        found = [result.parameters[names[label]] for label in shares]
        rows.append((stem, *(one.shown for one in found)))
        if any(one.error for one in found):
            rows.append(("  std. error", *(one.error for one in found)))
    notes = [f"Class {label} is empty: it holds less than half a person. Try fewer classes." for label in classes.empty]
    if classes.entropy is not None:
        notes.append(f"Entropy {classes.entropy:.3f}, where 1 means that the answers leave no doubt of anyone's class.")
    return [ReportTable("Classes", ("Class", *(printed(label, result) for label in shares)), rows, notes)]
