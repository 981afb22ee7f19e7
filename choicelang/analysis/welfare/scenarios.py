"""Shares and compensating surplus when the data change, and the surplus of one state of the world over another."""

from dataclasses import dataclass, field, replace
from functools import cache, partial

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.vocabulary import (
    PLAIN,
    ZERO,
    Array,
    Block,
    Context,
    Node,
    Program,
    absolute,
    both,
    difference,
    first_where,
    less,
    where,
)
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.forecasts import forecasts, task_without_alternatives
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.uncertainty import draws_in_fit
from choicelang.analysis.welfare.changes import Changes
from choicelang.analysis.welfare.money_values import MoneyMeasure, UtilityGain
from choicelang.analysis.welfare.prices import Money, priced_blocks, priced_context, unscaled_utility
from choicelang.analysis.welfare.share_changes import share_changes
from choicelang.analysis.welfare.trips import TripDemand, priced_counts
from choicelang.analysis.welfare.wtp import alternative_gain
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, did_you_mean, error
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.results.welfare import MoneyValue, ScenarioFigures, State

DRAWS = 1000  # of the parameters
ROUNDING = 1e-13  # a log-sum that moves by less than this has not moved
SOLVED = "Utility is not linear in price with one slope, so this is the payment that restores the log-sum: "
SOLVED += "the representative-consumer approximation."


@dataclass
class Policy:
    """A scenario or a state as graphs. Without `gains` it has no surplus, and `reason` may say why."""

    context: Context
    gains: list[UtilityGain] = field(default_factory=list)
    reason: str = ""
    notes: list[str] = field(default_factory=list)
    of_trips: TripDemand | None = None  # the demand whose area the gain is, if it is not a log-sum


def check(population: Evaluator) -> None:
    _policies(population.program, population.sample)


def figures(fitted: Fitted) -> dict[str, dict[str, ScenarioFigures] | dict[str, State]]:
    population, draws = fitted.population, draws_in_fit(fitted.result, DRAWS)
    scenarios: dict[str, ScenarioFigures] = {}
    states: dict[str, State] = {}
    prediction = cache(partial(Prediction, fitted))
    for name, policy in _policies(population.program, population.sample).items():
        statement, surplus = fitted.model.scenarios[name], _surplus(fitted, policy, draws)
        if statement.keyword == "scenario":
            scenarios[name] = replace(share_changes(prediction(), statement, draws), surplus=surplus)
            if fitted.model.has_amounts:
                from choicelang.analysis.welfare.amount_changes import with_amounts

                scenarios[name] = with_amounts(scenarios[name], prediction(), prediction().changed_by(statement)[0])
        else:
            states[name] = State(statement.baseline.text if statement.baseline else None, surplus)
    return ({"scenarios": scenarios} if scenarios else {}) | ({"states": states} if states else {})


def surplus_of(fitted: Fitted, statement: syntax.Scenario, draws: Array | None) -> MoneyValue | None:
    """That of any scenario, if the model has a price."""
    program, sample = fitted.population.program, fitted.population.sample
    return _surplus(fitted, _scenario(program, statement, Changes(program, sample, statement)), draws)


def check_scenario(population: Evaluator, statement: syntax.Scenario) -> None:
    """Refuse changes that nothing reads, or that leave a task without probabilities."""
    _checked_policy(population.program, statement, Changes(population.program, population.sample, statement))


def surpluses(fitted: Fitted) -> dict[str, MoneyMeasure]:
    """Of the scenarios and states that have one."""
    policies = _policies(fitted.population.program, fitted.population.sample).items()
    return {name: MoneyMeasure(fitted, p.gains, p.context) for name, p in policies if p.gains and not p.reason}


def _surplus(fitted: Fitted, policy: Policy, draws: Array | None) -> MoneyValue | None:
    if policy.reason:
        return MoneyValue(None, reason=policy.reason)
    if not policy.gains:
        return None
    if policy.of_trips and (reason := policy.of_trips.why_unbounded(fitted)):
        return MoneyValue(None, reason=reason)
    return replace(MoneyMeasure(fitted, policy.gains, policy.context).summary(draws), notes=policy.notes or None)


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
    policy = _checked_policy(program, statement, changes)
    if "price" in program.model.roles and program.blocks:
        for block in _valued_blocks(program, policy):
            _add_log_sums(program, block, policy)
    if "price" in program.model.roles and not (policy.gains or policy.reason):
        _add_trips(program, policy)
    return policy


def _checked_policy(program: Program, statement: syntax.Scenario, changes: Changes) -> Policy:
    policy = Policy(priced_context(program, changes))
    try:
        forecasts(program, policy.context)
        program.log_membership(policy.context)
        for block in program.amount_blocks:
            block.situation(policy.context)
            block.budget(policy.context)
    except ChoiceError as refusal:
        if (first := refusal.diagnostics[0]).code != "outside-domain":
            raise
        message = f"in the scenario `{statement.name.text}`, {first.message}"
        raise ChoiceError(replace(first, message=message, fix="spare such tasks with `if`")) from None
    changes.require_used("any utility, availability or answer")
    if place := task_without_alternatives(program, policy.context):
        message = f"this scenario leaves no alternative available at {place}"
        raise error("nothing-available", statement.name.span, message, "spare such tasks with `if`")
    return policy


def _valued_blocks(program: Program, policy: Policy) -> list[Block]:
    priced = priced_blocks(program)
    policy.reason = next((money.refusal for money in priced if money.refusal), "")
    return [] if policy.reason else [money.block for money in priced]


def _add_log_sums(program: Program, block: Block, policy: Policy) -> None:
    before, after = block.situation(priced_context(program)), block.situation(policy.context)
    old, new = block.inclusive_value(before), block.inclusive_value(after)
    money, remainder = Money(program, block, after.utility), None
    if not (money.linear and money.common):
        remainder = block.inclusive_value(replace(after, utility=money.after_payment())) - old
    mask = both(block.asked, money.anywhere)
    if first_where(program.data, mask) is None:
        policy.reason = "the price enters no task of this scenario"
        return
    gain = where(less(absolute(new - old), ROUNDING), 0, new - old)
    policy.gains.append(UtilityGain(gain, money.task_slope, mask, remainder=remainder))
    unpriced = first_where(program.data, less(mask, block.asked)) is not None
    notes = [block.rule.caveat, SOLVED * bool(remainder), "Tasks in which nothing has a price are left out." * unpriced]
    policy.notes += [note for note in notes if note and note not in policy.notes]


def _add_trips(program: Program, policy: Policy) -> None:
    """The change in the area under the demand for trips, if a count has a price."""
    if demands := priced_counts(program):
        before, after = demands[0], TripDemand.of(demands[0].answer, policy.context)
        several = "several counts have a price, and the areas under their demands cannot simply be added"
        policy.reason = several if demands[1:] else before.refusal or after.refusal
        policy.gains.append(after.gain_over(before))
        policy.of_trips = after


def _state(program: Program, statement: syntax.Scenario, changes: dict[str, Changes]) -> Policy:
    states = [name for name, other in program.model.scenarios.items() if other.keyword == "state"]
    name, baseline = statement.name.text, statement.baseline
    if baseline and (baseline.text not in states or baseline.text == name):
        fix = did_you_mean(baseline.text, {*states} - {name}, f"declare it: `state {baseline.text} {{ ... }}`")
        raise error("unknown-name", baseline.span, f"`{baseline.text}` is not another `state`", fix)
    if program.model.has_only_amounts:
        message = "a `state` values one alternative of a single choice, and `mdcev` explains amounts"
        raise error("not-for-amounts", statement.name.span, message, "write a `scenario`, which gives the surplus")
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
        gain = alternative_gain(money, difference(after, before))
        gain = gain if money.linear else replace(gain, remainder=money.after_payment() - before)
        offered = both(block.asked, block.situation().available)
        if first_where(program.data, gain.mask) is None:  # the two states are alike, and that is worth nothing
            gain = replace(gain, utility=ZERO, mask=both(offered, money.priced))
        for node in (before, after):
            program.expressions.require(node, statement.span, gain.mask)
        policy.gains.append(gain)
    for used in filter(None, (changes[name], old)) if policy.gains else ():
        used.require_used("any utility with a price")
    return policy
