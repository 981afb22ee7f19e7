"""The tables that describe a sample."""

from collections.abc import Mapping
from itertools import groupby

from choicelang.report.labels import shown_level, shown_name
from choicelang.report.table import Cell, ReportTable, decimals, without_blank_columns
from choicelang.runtime.results.sample import AnswerCounts, ChoiceCounts, KeptRows, LevelCounts, SampleSummary


def sample_tables(sample: SampleSummary, labels: Mapping[str, str]) -> list[ReportTable]:
    choices = [_choices(one, labels) for one in sample.choices]
    return [_overview(sample), *choices, *(_answers(one, labels) for one in sample.answers)]


def level_tables(levels: list[LevelCounts], labels: Mapping[str, str]) -> list[ReportTable]:
    headers = ("Attribute", "Level", "On offer", "Chosen", "Rate", "Worst")
    tables = []
    for block, own in groupby(levels, lambda one: one.block):
        rows = [
            (
                shown_name(one.attribute, labels),
                shown_level(one.attribute, one.level, labels),
                one.offered,
                one.chosen,
                decimals(one.chosen / one.offered, 3),
                one.worst,
            )
            for one in own
        ]
        tables.append(without_blank_columns(ReportTable(f"Levels in {shown_name(block, labels)}", headers, rows)))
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


def _goods(choices: ChoiceCounts, labels: Mapping[str, str]) -> ReportTable:
    rows = [
        (labels.get(label, label), one.offered, one.chosen, decimals(one.share, 3), one.mean_amount or None)
        for label, one in choices.alternatives.items()
    ]
    headers = ("Good", "On offer", "Consumed", "Share of tasks", "Mean if consumed")
    return ReportTable(f"Amounts in {shown_name(choices.name, labels)}", headers, rows)


def _choices(choices: ChoiceCounts, labels: Mapping[str, str]) -> ReportTable:
    if any(one.mean_amount is not None for one in choices.alternatives.values()):
        return _goods(choices, labels)
    rows: list[tuple[Cell, ...]] = [
        (labels.get(label, label), found.offered, found.chosen, decimals(found.share, 3), found.always_chosen_by)
        for label, found in choices.alternatives.items()
    ]
    headers = ("Alternative", "On offer", "Chosen", "Share", "People who always choose it")
    width = len(headers) - (rows[0][-1] is None)
    return ReportTable(f"Choices in {shown_name(choices.name, labels)}", headers[:width], [row[:width] for row in rows])


def _answers(answers: AnswerCounts, labels: Mapping[str, str]) -> ReportTable:
    levels, total = answers.levels or {"any": answers.answered}, answers.answered or 1
    rows: list[tuple[Cell, ...]] = [
        (shown_level(answers.name, level, labels), count, decimals(count / total, 3)) for level, count in levels.items()
    ]
    rows += [("no answer", answers.blank, None)] * bool(answers.blank)
    return ReportTable(f"Answers to {shown_name(answers.name, labels)}", ("Answer", "Count", "Share"), rows)
