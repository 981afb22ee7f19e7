"""The report on an experimental design."""

from collections.abc import Mapping

from choicelang.experiments.design.questionnaire import Questionnaire
from choicelang.experiments.design.scoring import DesignScore, Precision
from choicelang.report.labels import shown_level, shown_name
from choicelang.report.table import Cell, ReportTable, ShownNumber, without_blank_columns

ERRORS = {"d": "D-error", "a": "A-error", "s": "S-error", "wtp": "WTP error"}


def design_tables(score: DesignScore, labels: Mapping[str, str]) -> list[ReportTable]:
    tables = [_summary(score), _precision("Expected precision", "Parameter", score.parameters, labels)]
    if score.wtp:
        tables.append(_precision("Expected precision of willingness to pay", "For", score.wtp, labels))
    return [*tables, _levels(score, labels)]


def task_table(questionnaire: Questionnaire) -> ReportTable:
    frame = questionnaire.frame()
    rows = [[ShownNumber(c, f"{c:.12g}") if isinstance(c, int | float) else c for c in row] for row in frame.rows()]
    return ReportTable("Tasks", frame.columns, rows)


def _summary(score: DesignScore) -> ReportTable:
    blocks = f" in {score.blocks:,} blocks" if score.blocks > 1 else ""
    rows: list[tuple[Cell, Cell]] = [("Tasks", f"{score.tasks:,}{blocks}")]
    for name in dict.fromkeys([score.criterion, "d", "a"]):
        rows.append((ERRORS[name], f"{score[f'{name}_error']:.5g}"))
        if name == score.criterion and score.random_error:
            ratio = score.random_error / score.error
            rows.append(("  of a random design", f"{score.random_error:.5g}, which is {ratio:.2f} times as much"))
    if score.people_needed:
        rows.append(("People needed", f"{score.people_needed:,}"))
    rows += [
        ("Mean chance of the likeliest answer", f"{score.largest_probability:.0%}"),
        ("Tasks with a dominated alternative", _compared(score.dominance)),
        ("Tasks with a repeated alternative", _compared(score.repeated_alternatives)),
        ("Tasks that repeat one in their block", f"{score.repeated_tasks:,}"),
        *((f"Tasks that break {condition}", f"{count:,}") for condition, count in score.broken.items() if count),
    ]
    mean = f", and are means over {score.prior_draws:,} draws from the prior" if score.prior_draws else ""
    return ReportTable("Efficiency", (), rows, [f"Errors are for one respondent who answers every task{mean}."])


def _compared(tasks: int | None) -> str:
    return "not checked: each has its own utility" if tasks is None else f"{tasks:,}"


def _precision(title: str, first: str, found: Mapping[str, Precision], labels: Mapping[str, str]) -> ReportTable:
    rows = [(shown_name(name, labels), one.value, one.se, one.people_needed) for name, one in found.items()]
    notes = [
        "Standard errors are for one respondent who answers every task; divide by the square root of the number of "
        "people in each block. People needed are those in all blocks at which z is expected to reach 1.96."
    ]
    headers = (first, "Assumed", "Std. error", "People needed")
    return without_blank_columns(ReportTable(title, headers, rows, notes * (first == "Parameter")))


def _levels(score: DesignScore, labels: Mapping[str, str]) -> ReportTable:
    rows = [
        (
            shown_name(name, labels),
            ShownNumber(score.overlap[name], f"{score.overlap[name]:.0%}") if name in score.overlap else None,
            ", ".join(f"{shown_level(name, level, labels)}: {count:,}" for level, count in counts.items()),
        )
        for name, counts in score.balance.items()
    ]
    has_overlap = any(name in score.overlap for name in score.balance)
    notes = ["Overlap is the share of tasks in which all alternatives have the same level."] * has_overlap
    if unused := [name for name, counts in score.balance.items() if not all(counts.values())]:
        notes.append(f"Some levels of {', '.join(unused)} are never shown. --balance shows all equally often.")
    return without_blank_columns(ReportTable("Levels", ("Attribute", "Overlap", "Times shown"), rows, notes))
