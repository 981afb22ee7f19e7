"""A model's parts in words and equations."""

from collections.abc import Iterator, Sequence
from itertools import islice

from choicelang.analysis.explanation.specification import AnswerEquations, ChoiceEquations, Specification
from choicelang.analysis.explanation.trees import ShownEquation, formulas, name
from choicelang.compiler.lowering.registry import entry_name
from choicelang.compiler.models.arguments import bind
from choicelang.compiler.models.distributions import DISTRIBUTIONS
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import listed
from choicelang.report.document import Heading, Item, Listing
from choicelang.report.notation import Typesetter

NESTED = {
    "normalised": (
        "S[m] = sum(k, (share[k, m] * exp(W[k]))^(1 / lambda[m]))",
        "W[m] = V[m] + lambda[m] * log(S[m])",
        "P[k, m] = (share[k, m] * exp(W[k]))^(1 / lambda[m]) / S[m]",
    ),
    "non-normalised": (
        "S[m] = sum(k, share[k, m] * exp(W[k]))",
        "W[m] = V[m] + lambda[m] * log(S[m])",
        "P[k, m] = share[k, m] * exp(W[k]) / S[m]",
    ),
}
OUTSIDE_GOOD = (
    "U[outside] = exp(V + sigma * e) * x^alpha / alpha",
    "W[outside] = V + (alpha - 1) * log(x)",
    "f[outside] = (1 - alpha) / x",
)
MOST_BRANCHES = 500
SCREENED = (
    "Pr(A) = prod(j in A, q[j]) * prod(not j in A, 1 - q[j])",
    "Pr(i) = sum(A, Pr(A) * P[i, A]) / (1 - prod(j, 1 - q[j]))",
)


def structure_items(specification: Specification) -> Iterator[Item]:
    """The parts yield lists of equations, which are set here."""
    notation = Typesetter(specification.names)
    parts = [
        _overview(specification),
        *(_goods(one) if one.statement.has_amounts else _choice(one, notation) for one in specification.choices),
        _answers(specification.answers),
        _variables(specification),
        _classes(specification),
        _attendance(specification),
        _definitions(specification),
        _likelihood(specification),
    ]
    for item in (item for part in parts for item in part):
        if item:
            yield notation.equations(item) if isinstance(item, list) else item


Part = Iterator[Item | list[ShownEquation]]


def _overview(specification: Specification) -> Part:
    model = specification.model
    explained = [
        f"the {'amounts' if choice.statement.has_amounts else 'choice'} `{choice.name}`"
        for choice in specification.choices
    ]
    for keyword, often in (("outcome", "in each task"), ("measure", "once for each person")):
        if names := [answer.name.text for answer in model.answers if answer.keyword == keyword]:
            explained.append(f"{listed(names)}, seen {often}")
    sentences = [f"The model explains {', and also '.join(explained)}."]
    roles = {role: f"`{column.text}`" for role, column in model.roles.items()}
    if isinstance(model.roles.get("alternative"), syntax.RowInTask):
        sentences.append(f"The rows of a task ({roles['task']}) are its alternatives, numbered in their order.")
    elif model.long:
        sentences.append(f"A row is one alternative ({roles['alternative']}) of a task ({roles['task']}).")
    else:
        sentences.append("A row is a task.")
    sentences.append(
        f"Tasks with the same {roles['person']} belong to one person."
        if "person" in roles
        else "Each task counts as a person."
    )
    if any(syntax.calls(statement, ["logsum"]) for statement in model.statements):
        sentences.append("`logsum[COLUMN]` is that choice's expected maximum utility: in a logit, log(sum(exp(V))).")
    sentences += [f"The option `{name}` is `{value}`." for name, value in (model.source.options or {}).items()]
    sentences += [f"Only rows where `{_source(keep.value)}` are kept." for keep in model.keeps]
    if weight := model.formulas.get("weight"):
        sentences.append(f"People are weighted by `{_source(weight)}`, rescaled to a mean of 1.")
    if frequency := model.formulas.get("frequency"):
        sentences.append(f"Each stands for `{_source(frequency)}` identical people.")
    yield " ".join(sentences)


def _source(expression: syntax.Syntax) -> str:
    return " ".join(expression.span.text.replace("`", "").split())


def _when(statement: syntax.Choice | syntax.AnswerStatement) -> str:
    return f", in the tasks where `{_source(statement.when)}`" if statement.when else ""


def _choice(choice: ChoiceEquations, notation: Typesetter) -> Part:
    among = listed(choice.labels) or "the alternatives in the data"
    yield Heading(f"Choice: {choice.name}")
    yield f"The choice is among {among}{_when(choice.statement)}. V is the utility without its error term:"
    yield choice.utilities
    if choice.available:
        yield "An alternative is on offer where this is not 0. One that is not listed is always on offer."
        yield choice.available
    if choice.nests:
        yield "Alternatives in one nest are closer substitutes, the more so the further its lambda is below 1."
        if per := choice.nests_per:
            yield f"There is a nest for each value that `{per.span.text}` takes in a task, and all have one lambda."
        else:
            branches = list(islice(_branches(choice, choice.top, notation), MOST_BRANCHES + 1))
            yield Listing("\n".join(["root", *branches[:MOST_BRANCHES], *["..."] * (len(branches) > MOST_BRANCHES)]))
        yield choice.nest_terms
    rule = choice.rule
    general = NESTED[rule.nesting] if choice.nests and rule.nesting else rule.formulas
    meaning = " P is the probability of an answer, and j runs over the alternatives on offer." * bool(general)
    if general and choice.nests:
        meaning = (
            " A nest m has members k, whose share is 1 unless they are in several nests. An alternative's W is its V, "
            "and a nest's V is 0 unless it is given. An alternative's probability is the product of P along its "
            "path from the root, summed over its paths."
        )
    yield f"The rule is {rule.description}{', with nests' * bool(choice.nests)}.{meaning}"
    yield formulas(general) + choice.arguments
    if any(slot.groups for slot in rule.slots) and len(choice.arguments) == len(rule.slots):
        yield "In the bounds of these sums, an alternative's place is that of its `by` among the sample's values."
    if choice.statement.sample:
        yield from _sampled(choice, choice.statement.sample)
    if choice.nests and rule.answer == "ranking":
        yield "Each pick of a ranking is such a choice, among the alternatives that are left."
    if rule.answer == "ranking":
        yield "Where ranks are tied, the probabilities of all the orders that agree with them are added."
    if outside := choice.statement.outside:
        size = _source(choice.statement.total) if choice.statement.total else "1"
        how = f"has the rest of `{size}`" if choice.statement.tally else "is chosen wherever nothing is marked"
        yield f"`{outside.text}` has no attributes, and {how}."
    if tally := choice.statement.tally:
        rescaled = ", rescaled to sum to 1" * (not choice.statement.has_counts)
        yield f"The data hold {tally.text} c for the alternatives of a task{rescaled}. Together they have:"
        yield formulas(["Pr(c) = prod(j, P[j]^c[j])"])
    if choice.considered:
        yield (
            "An alternative is considered with probability q, which is 1 if it is not listed. The rule above gives "
            "P among each set A that could be considered, and the empty set is ruled out."
        )
        yield choice.considered + formulas(SCREENED)


def _goods(choice: ChoiceEquations) -> Part:
    among = listed(choice.labels) or "the alternatives in the data"
    yield Heading(f"Amounts: {choice.name}")
    yield f"The goods are {among}{_when(choice.statement)}. V is the log of the utility of a good's first unit:"
    yield choice.utilities
    if choice.available:
        yield "A good is on offer where this is not 0. One that is not listed is always on offer."
        yield choice.available
    budget = "its `budget`" if choice.has_budget else "what it spent"
    yield (
        f"The rule is {choice.rule.description}. Each task buys the amounts x that maximise U with {budget}. "
        "The errors e are Gumbel, j runs over the goods on offer, and C holds the M goods that are consumed. "
        "Where `alpha` is 0, a term of U is its limit: a log."
    )
    yield formulas(choice.rule.formulas) + choice.arguments
    if outside := choice.statement.outside:
        yield f"`{outside.text}` is what remains of the budget, at a price of 1. It is always consumed, and has:"
        yield formulas(OUTSIDE_GOOD)


def _sampled(choice: ChoiceEquations, line: syntax.SampleLine) -> Part:
    chance = f"in proportion to w = `{line.weight.span.text}`" if line.weight else "with equal weights w"
    yield (
        f"Estimation draws {line.count.span.text} alternatives for each task, with replacement and {chance}. "
        "The likelihood takes the choice i given the set D of it and those draws. Prediction uses all alternatives."
    )
    yield formulas(["P[sampled] = P[i] / w[i] / sum(j in D, P[j] / w[j])"])
    if choice.nests:
        yield "In this ratio, the sum over each large nest is estimated from a second sample of its members."


def _branches(
    choice: ChoiceEquations,
    members: Sequence[tuple[str, syntax.Expression | None]],
    notation: Typesetter,
    above: tuple[str, ...] = (),
) -> Iterator[str]:
    for at, (label, share) in enumerate(members, 1):
        yield f"+-- {label}" + (f" (share {notation.math(share).text})" if share else "")
        if label not in above:
            for line in _branches(choice, choice.nests.get(label, []), notation, (*above, label)):
                yield ("    " if at == len(members) else "|   ") + line


def _answers(answers: Sequence[AnswerEquations]) -> Part:
    """Answers of one form share one account of it."""
    groups: dict[tuple, list[AnswerEquations]] = {}
    for answer in answers:
        statement = answer.statement
        further = answer.family.further_equations(bind(statement.family, answer.family.slots))
        form = (statement.keyword, answer.family.name, not statement.low, _when(statement), *further)
        groups.setdefault(form, []).append(answer)
    for (keyword, *_), group in groups.items():
        first, names = group[0], [answer.statement.name.text for answer in group]
        yield Heading(f"{keyword.capitalize()}{'s' * (len(group) > 1)}: {listed(names, 4).replace('`', '')}")
        words = f"The answer y follows {first.family.description}{_when(first.statement)}."
        words += "".join(f" {sentence}" for sentence in first.family.glossary())
        defaults = [f"{slot.name} is {slot.default:g}" for slot in first.family.slots if slot.default is not None]
        words += f" Unless it is given, {listed(defaults).replace('`', '')}." * bool(defaults)
        words += " The answer itself is not seen, but is known to lie between low and high." * bool(first.statement.low)
        yield f"{words} A missing answer adds nothing to the likelihood."
        yield first.probability + [equation for answer in group for equation in answer.arguments]


def _variables(specification: Specification) -> Part:
    model = specification.model
    variables = {name: v for name, v in (model.randoms | model.thresholds).items() if name in specification.definitions}
    if not variables:
        return
    groups: dict[tuple[str, str], list[str]] = {}
    for defined, variable in variables.items():
        each = f"each {variable.each.text}" if variable.each else "each person"
        often = "each screen and alternative" if variable.keyword == "threshold" else each
        groups.setdefault((DISTRIBUTIONS[variable.distribution.function.text].draw, often), []).append(defined)
    sentences = [f"For {listed(names)}, z is {draw}, drawn for {often}." for (draw, often), names in groups.items()]
    for defined, variable in variables.items():
        if indexes := " and ".join(f"`{clause.index.text}`" for clause in variable.per_level):
            sentences.append(f"`{defined}` has a variable of its own for each {indexes}, other than a base.")
    for group in model.correlations:
        names = [entry_name(one.text, [word.text for word in one.labels]) for one in group.names]
        sentences.append(f"The normal draws behind {listed(names)} are correlated.")
    sentences += [f"{'Other' if model.correlations else 'The'} draws are independent."] * (len(variables) > 1)
    if latent := [defined for defined, variable in variables.items() if variable.keyword == "latent"]:
        sentences.append(f"The measures tell about {listed(latent)}, which cannot be seen.")
    yield Heading("Random variables")
    yield " ".join(sentences)
    yield specification.defining(list(variables))


def _classes(specification: Specification) -> Part:
    if classes := specification.model.classes:
        yield Heading("Classes")
        yield f"Each person belongs, unseen, to one of the classes {listed(classes)}, with probability pi:"
        yield formulas(["pi[class] = exp(M[class]) / sum(k, exp(M[k]))"]) + specification.membership


def _attendance(specification: Specification) -> Part:
    if names := list(specification.model.attended):
        yield Heading("Attendance")
        yield (
            f"A person heeds each of {listed(names)} with its own probability a, or else takes it as 0 in all their "
            "tasks. A pattern H is the set of those that they heed."
        )
        yield formulas(["Pr(H) = prod(k in H, a[k]) * prod(not k in H, 1 - a[k])"]) + specification.attendance


def _definitions(specification: Specification) -> Part:
    model = specification.model
    for title, names in (("Definitions", model.lets), ("Derived from the estimates", model.derived)):
        if equations := specification.defining(list(names)):
            yield Heading(title)
            yield equations


def _likelihood(specification: Specification) -> Part:
    model = specification.model
    levels = {variable.each.text if variable.each else "person" for variable in model.randoms.values()}
    seen = [(choice.name, "outcome") for choice in specification.choices]
    seen += [(answer.name.text, answer.keyword) for answer in model.answers]
    factors: dict[str, list[str]] = {"outcome": [], "measure": []}
    for at, (_, keyword) in enumerate(seen):
        factors[keyword].append(f"Pr(y{at})")
    in_task = " * ".join(factors["outcome"])
    averaged = ["the classes"] * bool(model.classes and model.has_markets)
    if "task" in levels and all(block.tally for block in model.choices) and not model.answers:
        levels.remove("task")  # Each counted choice is averaged alone, before they are multiplied.
        averaged.append("the variables drawn for each choice")
    in_task = f"integral({in_task} * f(z[t]), z[t])" if in_task and "task" in levels else in_task
    measures = ["prod(m, Pr(y[m]))"] if len(factors["measure"]) > 2 else factors["measure"]
    body = " * ".join([*measures, *[f"prod(t, {in_task})"] * bool(in_task)])
    body = f"sum(H, Pr(H) * {body})" if model.attended else body
    body = f"sum(class, pi[class] * {body})" if model.classes and not model.has_markets else body
    body = f"integral({body} * f(z), z)" if levels - {"task"} else body
    weight = "w[n] * " * bool({"weight", "frequency"} & model.formulas.keys())
    meanings = {f"y{at}": name(text, *["t"] * (keyword == "outcome")) for at, (text, keyword) in enumerate(seen)}
    words = "The fit maximises LL. L is the probability of all that person n answered"
    words += " in their tasks t" * bool(in_task) + " and to the measures m" * (len(factors["measure"]) > 2) + "."
    words += " The integral is over the draws, whose density is f." * bool(levels)
    words += f" In Pr, each P is a mean over {' and '.join(averaged)}." * bool(averaged)
    yield Heading("Likelihood")
    yield words + " The fit takes a penalty for each spline's roughness off LL." * model.has_splines
    yield formulas([f"L[n] = {body}", f"LL = sum(n, {weight}log(L[n]))"], meanings)
