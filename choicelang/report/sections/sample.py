"""The tables that describe a sample."""

from itertools import groupby

from choicelang.report.table import Cell, ReportTable, decimals, without_blank_columns
from choicelang.runtime.results.sample import AnswerCounts, ChoiceCounts, KeptRows, LevelCounts, SampleSummary


def sample_tables(sample: SampleSummary) -> list[ReportTable]:
    return [_overview(sample), *map(_choices, sample.choices), *map(_answers, sample.answers)]


def level_tables(levels: list[LevelCounts]) -> list[ReportTable]:
    headers = ("Attribute", "Level", "On offer", "Chosen", "Rate", "Worst")
    tables = []
    for block, own in groupby(levels, lambda one: one.block):
        rows = [(x.attribute, x.level, x.offered, x.chosen, decimals(x.chosen / x.offered, 3), x.worst) for x in own]
        tables.append(without_blank_columns(ReportTable(f"Levels in {block}", headers, rows)))
    return tables


def _overview(sample: SampleSummary) -> ReportTable:
    lengths = sample.tasks_per_person
    spread = f"{lengths.fewest:,} to {lengths.most:,}, mean {lengths.mean:.1f}"
    rows: list[tuple[str, Cell]] = [
        *((f"keep, {keep.place}", f"{dropped(keep)}: {keep.condition}") for keep in sample.keeps),
        ("Rows", sample.rows),
        ("People", sample.people),
        ("Tasks", sample.tasks),
        ("Tasks per person", lengths.most if lengths.fewest == lengths.most else spread),
    ]
    for code in sample.suspect_codes:
        rows.append(("Missing code?", f"{code.value:.0f} in {code.column}, in {code.count:,} of the tasks"))
    return ReportTable(f"Sample from {sample.name}", (), rows, sample.notes)


def dropped(keep: KeptRows) -> str:
    return f"dropped {keep.rows_before - keep.rows_after:,} of {keep.rows_before:,} rows"


def _choices(choices: ChoiceCounts) -> ReportTable:
    rows: list[tuple[Cell, ...]] = [
        (label, found.offered, found.chosen, decimals(found.share, 3), found.always_chosen_by)
        for label, found in choices.alternatives.items()
    ]
    headers = ("Alternative", "On offer", "Chosen", "Share", "People who always choose it")
    width = len(headers) - (rows[0][-1] is None)
    return ReportTable(f"Choices in {choices.name}", headers[:width], [row[:width] for row in rows])


def _answers(answers: AnswerCounts) -> ReportTable:
    levels, total = answers.levels or {"any": answers.answered}, answers.answered or 1
    rows: list[tuple[Cell, ...]] = [(level, count, decimals(count / total, 3)) for level, count in levels.items()]
    rows += [("no answer", answers.blank, None)] * bool(answers.blank)
    return ReportTable(f"Answers to {answers.name}", ("Answer", "Count", "Share"), rows)
