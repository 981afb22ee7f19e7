"""One simulated sample, from the design to the true values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from choicelang.compiler.graph.algebra import element
from choicelang.compiler.graph.node import PERSON, array
from choicelang.compiler.lowering.expressions import PLAIN, Context
from choicelang.compiler.lowering.family_levels import each_level
from choicelang.compiler.lowering.registry import entry_name
from choicelang.compiler.models.arguments import bind
from choicelang.compiler.models.families import all_families
from choicelang.dsl import syntax
from choicelang.dsl.definitions import overlap, reached
from choicelang.dsl.diagnostics import ChoiceError, did_you_mean, error
from choicelang.dsl.model import ALT, CheckedModel
from choicelang.experiments.simulation.design import Design, with_lookups
from choicelang.experiments.simulation.parts import causes, in_causal_order, lagged, names_in, written
from choicelang.experiments.simulation.population import SimulatedPeople
from choicelang.experiments.simulation.responses import Columns, draw_answers, draw_choices, labels, numbers
from choicelang.frozen import frozen
from choicelang.runtime.data.key_columns import made_columns
from choicelang.runtime.data.selection import select
from choicelang.runtime.results.result import Result


@frozen
class Simulated:
    frame: pl.DataFrame
    population: SimulatedPeople


def simulate(
    model: CheckedModel,
    design: Design,
    values: Mapping[str, float],
    seed: int | Sequence[int],
    result: Result | None = None,
    true: Sequence[str] = (),
    people_seed: int | None = None,
) -> Simulated:
    """`values` override those of the `result`, and those the model's own. `true` names `let`s to keep as well.

    With `people_seed`, the design, tastes and classes follow it, and only the answers follow `seed`.
    """
    if formula := model.formulas.get("frequency"):
        message = "with `frequency` one row is many people, who would not all give the same answer"
        raise error("cannot-simulate", formula.span, message, "remove it, and give each person their own rows")
    parts = in_causal_order(model)
    for_design, for_people, _ = np.random.SeedSequence(seed if people_seed is None else people_seed).spawn(3)
    for_answers = np.random.SeedSequence(seed).spawn(3)[2]
    frame = design.rows(model, np.random.default_rng(for_design))
    frame = frame.select(name for name in frame.columns if not name.startswith("true."))
    table, outputs = with_lookups(model, frame), [name for part in parts for name in written(model, part)]
    absent = {name for name in outputs if not table.find(name) and ALT not in name and name not in model.declared}
    if keeps := [keep for keep in model.keeps if not overlap(names_in(model, keep), sorted(absent))]:
        table = select(replace(model, keeps=keeps), table)[0].table
        frame = table.frame().drop(made_columns(model.roles))
    coding = _scales(model, absent, values) | (result.coding if result else {})
    saved = {name: found.estimate for name, found in result.parameters.items()} if result else {}
    # Until an answer is drawn, a placeholder lets the parts that depend on it be declared.
    table = table.with_columns(dict.fromkeys(sorted(absent), np.zeros(table.height)))
    population = SimulatedPeople(model, table, coding, values, saved, for_people)
    needed = set().union(*(causes(model, part) for part in parts), names_in(model, *map(model.lets.get, true)))
    # Every pass uses the same random numbers, so with `previous` each settles at least one more task of each person.
    passes = int(population.panel.lengths.max()) if overlap(lagged(model), outputs) else 1
    answers = Columns()
    for _ in range(passes):
        earlier = answers
        random, answers = np.random.default_rng(for_answers), Columns()
        for part in parts:
            program = population.program
            if isinstance(part, syntax.Choice):
                drawn = draw_choices(population, program.blocks[model.choices.index(part)], random)
            else:
                drawn = draw_answers(population, program.answers[model.answers.index(part)], random, absent)
            for name, cells in drawn.items():
                name = table.find(name) or name
                # Parts with different `when`s may share a column.
                answers[name] = pl.select(pl.coalesce(cells, answers[name])).to_series() if name in answers else cells
            if overlap(needed, list(drawn)):
                table = table.with_columns(answers)
                population = SimulatedPeople(model, table, population.sample.coding, values, saved, for_people)
        if earlier and all(cells.equals(earlier[name]) for name, cells in answers.items()):
            break
    columns = dict(sorted(answers.items(), key=lambda pair: pair[0].startswith("true."))) | _truths(population, true)
    labelled = [part for name, cells in columns.items() for part in table.with_value_labels(cells.alias(name))]
    return Simulated(frame.with_columns(labelled), population)


def _scales(model: CheckedModel, absent: set[str], values: Mapping[str, float]) -> dict[str, Any]:
    """An ordered answer that has no column yet has the levels 1, 2, ..., one more than it has thresholds."""
    coding = {}
    for answer in model.answers:
        name, family = answer.name.text, all_families().get(answer.family.function.text)
        if name not in absent or not family or not any(slot.name == "thresholds" for slot in family.slots):
            continue
        cuts = bind(answer.family, family.slots).get("thresholds")
        listed = (node for node in reached(model, [cuts]) if isinstance(node, syntax.Items | syntax.Call))
        if first := next(listed, None):
            size = len(first.items if isinstance(first, syntax.Items) else first.arguments)
        else:
            named = {key.partition("[")[0] for key in (*model.declared, *values)}
            size = next(at for at in count() if f"{name}.t{at + 1}" not in named)
        coding[f"levels of {name}"] = [str(level) for level in range(1, max(size, 1) + 2)]
    return coding


def _truths(population: SimulatedPeople, lets: Sequence[str]) -> Columns:
    program = population.program
    model, columns = program.model, Columns()
    drawn = () if model.has_markets else model.randoms  # A market is many people, with no one taste or class.
    for name in (*drawn, *lets):
        if name not in model.randoms.keys() | model.lets.keys() | model.derived.keys():
            fix = did_you_mean(name, model.lets, f"define it with `let {name} = ...`")
            raise error("unknown-name", None, f"{model.source.name} defines no `{name}`", fix)
        word = syntax.Name(model.declared[name].span, name)
        levels = each_level(program.expressions, word) if name in program.expressions.random_families else [([], PLAIN)]
        try:
            nodes = {entry_name(name, own): program.expressions.node(word, context) for own, context in levels}
        except ChoiceError as mistake:
            if mistake.diagnostics[0].code != "no-alternative" or not program.blocks:
                raise
            nodes = {}
            for alternatives in (block.alternatives for block in program.blocks):
                node = program.expressions.node(word, Context().over(alternatives))
                each = {
                    f"{name}.{label}": element(node, alternatives.axis, at)
                    for at, label in enumerate(alternatives.labels)
                }
                nodes |= {name: node} if population.sample.slots else each
        columns |= {f"true.{key}": numbers(population.by_row(node)) for key, node in nodes.items()}
    columns |= {f"true.{name}.attendance": numbers(population.by_row(x)) for name, x in population.heeds.items()}
    if model.classes and not model.has_markets:
        columns["true.class"] = population.labelled(array(population.classes, (PERSON,)), labels(model.classes))
    return columns
