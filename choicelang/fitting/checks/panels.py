"""Data that look like a panel, under a model that has no `person`."""

import re
from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.dsl import syntax
from choicelang.dsl.definitions import meanings, names_in, reached
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, listed, warning
from choicelang.dsl.model import ALT, CheckedModel
from choicelang.dsl.quoting import quoted_name
from choicelang.fitting.checks.description import picked_first
from choicelang.fitting.checks.usage import first_answer
from choicelang.frozen import frozen
from choicelang.runtime.data.tables import Table, Wanted, load_table
from choicelang.runtime.problem import Problem

PERSON_NAME = re.compile(r"id|pid|(person|resp|respondent|response|individual|subject|participant)[ _.]?(id)?", re.I)
MOST_CELLS = 500_000  # of the data's top rows, which are read again with all their columns
FEWEST_PEOPLE = 20
FEWEST_TASKS_EACH = 1.5  # on average
MOST_TASKS_EACH = 100
ADJACENT_SHARE = 0.9  # groups over runs of rows, for the rows of each group to count as adjacent
REGULAR_DEVIATIONS = 4.0  # by which the variance of group sizes falls short of that of random groups
LOYALTY = 0.25  # the part of the way from chance to certainty by which two choices of one group agree more often
LOYALTY_DEVIATIONS = 4.0  # and by how many standard errors
EQUAL_RUNS_SHARE = 0.9
FEWEST_KINDS = 8  # of runs, by their traits: a factor of the design gives fewer
FEWEST_TURNS = 5  # from rising to falling or back, for a column not to be a smooth function of another

Columns = dict[str, Integers]  # for each column, a code for each task


@frozen
class Grouping:
    """A column that could identify people, and the signs that it does."""

    column: str
    people: int
    signs: list[str]


def undeclared_panel(problem: Problem, data: object) -> Iterator[Diagnostic]:
    """Warn if tasks come in groups that look like people. `data` is what replaced the model's own, if anything."""
    model = problem.program.model
    shares_tastes = bool(model.classes or model.attended) or any(
        not v.each or v.each.text != "task" for v in model.randoms.values()
    )
    if "person" in model.roles or "frequency" in model.formulas or "cluster" in model.roles and not shares_tastes:
        return
    stake = "share their draws and class" if shares_tastes else "are clustered in the robust errors"
    try:
        found = _by_name(problem, data) or "cluster" not in model.roles and _by_structure(problem, data)
    except ChoiceError:  # a column that the model does not use must not stop it
        return
    if found:
        evidence, column = found
        message = f"{evidence}, but each task counts as a different person"
        statement = f"`person {quoted_name(column)}`" if column else "a column of ids and name it with `person`"
        fix = f"add {statement}, so that the tasks of one person {stake}"
        if column and not PERSON_NAME.fullmatch(column):
            fix += f"; if it groups different people, add `cluster {quoted_name(column)}`"
        yield warning("no-person", first_answer(model), message, fix)


def _by_name(problem: Problem, data: object) -> tuple[str, str] | None:
    """The evidence and the column, if one that is named as ids are has repeated values."""
    model, tasks = problem.program.model, problem.sample.panel.n_tasks
    taken = {name.text.casefold() for role, name in model.roles.items() if role != "cluster"}
    names = [name for name in problem.sample.names if PERSON_NAME.fullmatch(name) and name.casefold() not in taken]
    for name, codes in _codes_by_task(problem, data, names)[0].items() if names else ():
        if name in names and codes.min() >= 0 and 1 < (people := _groups(codes)) <= tasks / FEWEST_TASKS_EACH:
            return f"`{name}` has {people:,} values in {tasks:,} tasks", name
    return None


def _by_structure(problem: Problem, data: object, only: set[str] | None = None) -> tuple[str, str | None] | None:
    """The evidence and the column, if one shows two signs of people; or else the evidence of shared traits.

    It looks at the top rows of every column, or at all the rows of `only` some.
    """
    model, names = problem.program.model, list(problem.sample.names)
    first_rows = None if only else max(1, MOST_CELLS // len(names))
    columns, varying = _codes_by_task(problem, data, [name for name in names if name in (only or names)], first_rows)
    tasks = len(next(iter(columns.values()), ()))
    if tasks < FEWEST_PEOPLE * FEWEST_TASKS_EACH:
        return None
    extent = f"{'the first ' * (tasks < problem.sample.panel.n_tasks)}{tasks:,} tasks"
    attributes = [(columns | varying)[name] for name in _attributes(problem, varying) if name in columns | varying]
    declared = _columns_in(model, [*model.roles.values()], names)
    read = _columns_in(model, [*model.choices, *model.answers], names)
    candidates = {name: codes for name, codes in columns.items() if name not in declared | read}
    candidates = {name: codes for name, codes in candidates.items() if not _is_design(codes, attributes)}
    groupings = [
        grouping
        for name, codes in candidates.items()
        if _may_be_people(codes)
        if len((grouping := _grouping(name, codes, columns, _choices(problem, first_rows))).signs) > 1
    ]
    if groupings:
        best = max(groupings, key=lambda one: (one.people, len(one.signs)))
        return f"`{best.column}` has {best.people:,} values in {extent} ({'; '.join(best.signs)})", best.column
    if shared := _shared_in_runs(columns, attributes):
        return f"runs of {shared[1]} tasks have the same {listed(shared[0], most=4)}", None
    all_tasks = problem.sample.panel.n_tasks
    if tasks < all_tasks and not only and (promising := _scattered_people(candidates, columns, all_tasks)):
        return _by_structure(problem, data, promising | read)
    return None


def _scattered_people(candidates: Columns, columns: Columns, all_tasks: int) -> set[str]:
    """The columns whose few repeats in the top rows share a trait, as in a shuffled panel, each with one such trait."""
    found: set[str] = set()
    for name, codes in candidates.items():
        people = _groups(codes)
        if codes.min() >= 0 and all_tasks / MOST_TASKS_EACH <= people <= len(codes) - FEWEST_PEOPLE:
            traits = [other for other, values in columns.items() if _is_trait(codes, values)]
            found.update([name, traits[0]] if traits else [])
    return found


def _first_tasks(problem: Problem, first_rows: int | None) -> Integers:
    """The tasks that begin in the file's `first_rows`, in its order."""
    sources = problem.sample.table.sources[problem.sample.arrangement.rows[:, 0]]
    kept = np.flatnonzero(sources < (first_rows or np.inf))[:first_rows]
    return kept[np.argsort(sources[kept], kind="stable")]


def _choices(problem: Problem, first_rows: int | None) -> Integers | None:
    """A code for what each of those tasks chose in the first block, if there is one."""
    blocks = problem.program.blocks
    return picked_first(blocks[0])[_first_tasks(problem, first_rows)] + 1 if blocks else None


def _codes_by_task(
    problem: Problem, data: object, names: list[str], first_rows: int | None = None
) -> tuple[Columns, Columns]:
    """The columns that have one value in each task, and the first row's value of those that have several.

    Tasks are in the order of the file, and are those that begin in its `first_rows`.
    """
    model, sample = problem.program.model, problem.sample
    rows = sample.arrangement.rows[_first_tasks(problem, first_rows)]
    found = {name: _codes(sample.table, name, rows) for name in names if sample.has(name)}
    if unread := frozenset(names) - found.keys():
        main = [statement for statement in model.tables if isinstance(statement, syntax.Data)]
        wanted = Wanted(model.mentioned() | unread, first_rows)
        table = load_table(main, wanted, data)
        sources = sample.table.sources[rows]
        sources = np.where(sources < table.height, sources, sources[:, :1]).clip(max=table.height - 1)
        headers = [column.header for column in table.columns]
        found |= {name: _codes(table, name, sources) for name in unread if headers.count(name) == 1}
    constant = {name for name, codes in found.items() if (codes == codes[:, :1]).all()}
    return (
        {name: found[name][:, 0] for name in names if name in constant},
        {name: found[name][:, 0] for name in found.keys() - constant},
    )


def _codes(table: Table, name: str, rows: Integers) -> Integers:
    """Equal cells get equal codes, which count from 0. A blank is -1."""
    ranks = table.column(name).take(rows.ravel()).cells.rank("dense").fill_null(0)
    return ranks.to_numpy().astype(np.int64).reshape(rows.shape) - 1


def _columns_in(model: CheckedModel, parts: list[syntax.Syntax], names: list[str]) -> set[str]:
    """Those of the columns `names` that these parts of a model read."""
    spellings = {name.casefold(): name for name in names}
    used = names_in(model, parts)
    return {spellings[found] for name in used for found in meanings(name.text.casefold(), spellings)}


def _attributes(problem: Problem, varying: Columns) -> set[str]:
    """The columns that describe the alternatives, or where none is known to, all that explain the answers."""
    model, names = problem.program.model, list(problem.sample.names)
    lines: list[syntax.Syntax] = [answer.family for answer in model.answers]
    lines += [line for choice in model.choices for line in choice.body if isinstance(line, syntax.Line)]
    templates = [part for part in reached(model, lines) if isinstance(part, syntax.Name) and ALT in part.text]
    explanatory = _columns_in(model, lines, names)
    return explanatory & varying.keys() | _columns_in(model, [*templates], names) or explanatory


def _groups(codes: Integers) -> int:
    return int(codes.max()) + 1


def _runs(codes: Integers) -> int:
    return 1 + int(np.count_nonzero(codes[1:] != codes[:-1]))


def _may_be_people(codes: Integers) -> bool:
    people = _groups(codes)
    return codes.min() >= 0 and people >= FEWEST_PEOPLE and FEWEST_TASKS_EACH <= len(codes) / people <= MOST_TASKS_EACH


def _determines(groups: Integers, codes: Integers) -> bool:
    """Whether `codes` are constant in each group."""
    of_group = np.empty(_groups(groups), np.int64)
    of_group[groups] = codes
    return bool((of_group[groups] == codes).all())


def _is_design(groups: Integers, attributes: list[Integers]) -> bool:
    """Whether each group's tasks are all alike, as those of one card of a design are."""
    return all(_determines(groups, codes) for codes in attributes)


def _grouping(name: str, groups: Integers, columns: Columns, choices: Integers | None) -> Grouping:
    """The signs that the `groups` of a column are people."""
    sizes, signs = np.bincount(groups), []
    if len(sizes) >= ADJACENT_SHARE * _runs(groups):
        signs.append("in adjacent rows")
    # Tasks that fall into groups at random give sizes whose variance is at least their mean less one.
    if sizes.var() < (sizes.mean() - 1) * np.exp(-REGULAR_DEVIATIONS * np.sqrt(2 / len(sizes))):
        signs.append("each about equally often")
    if traits := [other for other, codes in columns.items() if _is_trait(groups, codes)]:
        signs.append(f"each with its own {listed(traits, most=3)}")
    if choices is not None and _is_loyal(groups, choices):
        signs.append("each tending to choose alike")
    return Grouping(name, len(sizes), signs)


def _is_loyal(groups: Integers, choices: Integers) -> bool:
    """Whether two tasks of one group have the same choice far more often than any two tasks do."""

    def pairs(codes: Integers) -> float:
        counts = np.unique(codes, return_counts=True)[1]
        return float(counts @ (counts - 1) / 2)

    chance = pairs(choices) / pairs(np.zeros_like(choices))
    excess = pairs(groups * _groups(choices) + choices) / pairs(groups) - chance
    error = np.sqrt(chance * (1 - chance) / pairs(groups))
    return bool(excess > max(LOYALTY * (1 - chance), LOYALTY_DEVIATIONS * error))


def _is_trait(groups: Integers, codes: Integers) -> bool:
    """Whether a column is constant in each group, but is no mere recoding of it, as an age band is of age."""
    if not _determines(groups, codes):
        return False
    of_group = np.empty(_groups(groups), np.int64)
    of_group[groups] = codes
    steps = np.diff(of_group)
    turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
    return bool(turns >= FEWEST_TURNS)


def _shared_in_runs(columns: Columns, attributes: list[Integers]) -> tuple[list[str], int] | None:
    """The columns that change only between runs of tasks of one length, and that length."""
    changes = {name: codes[1:] != codes[:-1] for name, codes in columns.items()}
    slow = [name for name, found in changes.items() if FEWEST_PEOPLE <= found.sum() <= len(found) / 2]
    for name in sorted(slow, key=lambda name: -changes[name].sum()):
        runs = np.append(0, np.cumsum(changes[name]))
        sizes = np.bincount(runs)
        length = int(np.bincount(sizes).argmax())
        if length > 1 and (sizes % length == 0).mean() >= EQUAL_RUNS_SHARE and _may_be_people(runs):
            shared = [other for other in slow if _is_trait(runs, columns[other])]
            kinds = len(np.unique([columns[other] for other in shared], axis=1).T) if shared else 0
            if kinds >= FEWEST_KINDS and not _is_design(runs, attributes):
                return shared, length
    return None
