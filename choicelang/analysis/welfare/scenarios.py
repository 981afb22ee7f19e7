"""Shares and compensating surplus when the data change, and the surplus of one state of the world over another."""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.population.cases import open_program
from choicelang.analysis.prediction.forecasts import forecasts
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.uncertainty import draws_in_fit
from choicelang.analysis.welfare.changes import Changes
from choicelang.analysis.welfare.prices import Money, priced_blocks, priced_context, unscaled_utility
from choicelang.analysis.welfare.share_changes import share_changes
from choicelang.analysis.welfare.worth import Piece, Worth
from choicelang.analysis.welfare.wtp import alternative_piece
from choicelang.compiler.graph.algebra import absolute, both, equal, less, total, where
from choicelang.compiler.graph.node import ZERO, Node
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.dataset import first_where
from choicelang.compiler.lowering.expressions import PLAIN, Context
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.passes.tangent import difference
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, did_you_mean, error
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.problem import Problem

ROUNDING = 1e-13  # a log-sum that moves by less than this has not moved
SOLVED = "Utility is not linear in price with one slope, so this is the payment that restores the log-sum: "
SOLVED += "the representative-consumer approximation."


@dataclass
class Policy:
    """A scenario or a state as graphs. Without `pieces` it has no surplus, and `reason` may say why."""

    context: Context
    pieces: list[Piece] = field(default_factory=list)
    reason: str = ""
    notes: list[str] = field(default_factory=list)


def check(problem: Problem) -> None:
    _policies(open_program(problem.program.model, problem.sample), problem.sample)


def figures(fitted: Fitted) -> dict[str, Any]:
    program, draws = open_program(fitted.model, fitted.problem.sample), draws_in_fit(fitted.result, 1000)
    found: dict[str, Any] = {}
    prediction = cache(partial(Prediction, fitted))
    for name, policy in _policies(program, fitted.problem.sample).items():
        statement = fitted.model.scenarios[name]
        if statement.keyword == "scenario":
            entry = found.setdefault("scenarios", {})[name] = share_changes(prediction(), statement, draws)
        else:
            entry = found.setdefault("states", {})[name] = {"against": statement.baseline and statement.baseline.text}
        if policy.pieces and not policy.reason:
            summary = Worth(fitted, program, policy.pieces, policy.context).summary(draws)
            entry["surplus"] = summary | ({"notes": policy.notes} if policy.notes else {})
        elif policy.reason:
            entry["surplus"] = {"estimate": None, "reason": policy.reason}
    return found


def surpluses(fitted: Fitted) -> dict[str, Worth]:
    """Of the scenarios and states that have one."""
    program = open_program(fitted.model, fitted.problem.sample)
    policies = _policies(program, fitted.problem.sample).items()
    return {name: Worth(fitted, program, p.pieces, p.context) for name, p in policies if p.pieces and not p.reason}


def _policies(program: Program, sample: Sample) -> dict[str, Policy]:
    """All but the states that serve only as baselines."""
    statements = program.model.scenarios
    changes = {name: Changes(program, sample, statement) for name, statement in statements.items()}
    baselines = {statement.baseline.text for statement in statements.values() if statement.baseline}
    found = {}
    for name, statement in statements.items():
        if statement.keyword == "scenario":
            found[name] = _scenario(program, statement, changes[name])
        elif statement.baseline or name not in baselines:
            found[name] = _state(program, statement, changes)
    return found


def _scenario(program: Program, statement: syntax.Scenario, changes: Changes) -> Policy:
    policy = Policy(priced_context(program, changes))
    try:
        forecasts(program, policy.context)
        program.log_membership(policy.context)
    except ChoiceError as refusal:
        if (first := refusal.diagnostics[0]).code != "outside-domain":
            raise
        message = f"in the scenario `{statement.name.text}`, {first.message}"
        raise ChoiceError(replace(first, message=message, fix="spare such tasks with `if`")) from None
    changes.require_used("any utility, availability or answer")
    for block in program.blocks:
        offered = total(block.alternatives.axis, block.situation(policy.context).available)
        if (at := first_where(program.data, both(block.asked, equal(offered, 0)))) is not None:
            message = f"this scenario leaves no alternative available at {program.data.place(at)}"
            raise error("nothing-available", statement.name.span, message, "spare such tasks with `if`")
    if "price" in program.model.roles and program.blocks:
        for block in _valued_blocks(program, policy):
            _add_log_sums(program, block, policy)
    return policy


def _valued_blocks(program: Program, policy: Policy) -> list[Block]:
    priced = priced_blocks(program)
    policy.reason = next((money.refusal for money in priced if money.refusal), "")
    return [] if policy.reason else [money.block for money in priced]


def _add_log_sums(program: Program, block: Block, policy: Policy) -> None:
    before, after = block.situation(priced_context(program)), block.situation(policy.context)
    old, new = block.inclusive_value(before), block.inclusive_value(after)
    money, left = Money(program, block, after.utility), None
    if not (money.linear and money.common):
        left = block.inclusive_value(replace(after, utility=money.after_payment())) - old
    mask = both(block.asked, money.anywhere)
    if first_where(program.data, mask) is None:
        policy.reason = "the price enters no task of this scenario"
        return
    gain = where(less(absolute(new - old), ROUNDING), 0, new - old)
    policy.pieces.append(Piece(gain, money.task_slope, mask, left=left))
    unpriced = first_where(program.data, less(mask, block.asked)) is not None
    notes = [block.rule.caveat, SOLVED * bool(left), "Tasks in which nothing has a price are left out." * unpriced]
    policy.notes += [note for note in notes if note and note not in policy.notes]


def _state(program: Program, statement: syntax.Scenario, changes: dict[str, Changes]) -> Policy:
    states = [name for name, other in program.model.scenarios.items() if other.keyword == "state"]
    name, baseline = statement.name.text, statement.baseline
    if baseline and (baseline.text not in states or baseline.text == name):
        fix = did_you_mean(baseline.text, {*states} - {name}, f"declare it: `state {baseline.text} {{ ... }}`")
        raise error("unknown-name", baseline.span, f"`{baseline.text}` is not another `state`", fix)
    if "price" not in program.model.roles or not program.blocks or not priced_blocks(program):
        message = "a `state` is valued in money, so it needs a `choice` block and a `price`"
        raise error("no-price", statement.name.span, message, "add `price COLUMN`, naming the money column")
    old = changes[baseline.text] if baseline else None

    def new(column: str, node: Node, as_label: bool) -> Node:  # what a state leaves out stays at its baseline
        return changes[name](column, old(column, node, as_label) if old else node, as_label)

    policy = Policy(PLAIN)
    for block in _valued_blocks(program, policy):
        before, after = (unscaled_utility(block, priced_context(program, change)) for change in (old, new))
        money = Money(program, block, after)
        piece = alternative_piece(money, difference(after, before))
        piece = piece if money.linear else replace(piece, left=money.after_payment() - before)
        offered = both(block.asked, block.situation().available)
        if first_where(program.data, piece.mask) is None:  # the two states are alike, and that is worth nothing
            piece = replace(piece, gain=ZERO, mask=both(offered, money.priced))
        for node in (before, after):
            program.expressions.require(node, statement.span, piece.mask)
        policy.pieces.append(piece)
    for used in filter(None, (changes[name], old)) if policy.pieces else ():
        used.require_used("any utility with a price")
    return policy
