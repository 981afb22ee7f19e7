"""Each `correlate` as a matrix, with the signs that the coefficients themselves have."""

from itertools import combinations

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.terms.parameters import NamedParameters, scaled
from choicelang.analysis.terms.variables import RandomCoefficient
from choicelang.frozen import frozen
from choicelang.runtime.results.result import Estimate


@frozen
class CorrelationMatrix:
    """`corr[a,b]` is that of two normal draws. Here its sign is turned if just one coefficient falls with its draw."""

    names: list[str]
    pairs: dict[frozenset[str], Estimate]
    not_normal: list[str]  # for these, the size of a correlation is still that of the draws
    unsigned: list[str]  # for these the sign is too, since their spread is a formula that may have either


def correlation_matrices(fitted: Fitted) -> list[CorrelationMatrix]:
    parameters, names = NamedParameters(fitted), list(fitted.result.parameters)
    groups = ([names[at] for at in group] for group in fitted.result.constraints.correlations)
    return [_matrix(fitted, parameters, group) for group in groups if group[0].startswith("corr[")]  # not a probit's


def _matrix(fitted: Fitted, parameters: NamedParameters, entries: list[str]) -> CorrelationMatrix:
    members = _members(fitted, entries)
    variables = {member: RandomCoefficient(fitted, parameters, member.partition("[")[0]) for member in members}
    directions = {member: one.direction(member.removeprefix(one.name)) for member, one in variables.items()}
    signs = {member: directions[member] or one.sign for member, one in variables.items()}
    return CorrelationMatrix(
        names=members,
        pairs={
            frozenset((first, second)): scaled(
                parameters.tested(f"corr[{first},{second}]"), signs[first] * signs[second]
            )
            for first, second in combinations(members, 2)
        },
        not_normal=[member for member, one in variables.items() if one.shape != "normal"],
        unsigned=[member for member in members if directions[member] is None],
    )


def _members(fitted: Fitted, entries: list[str]) -> list[str]:
    """The variables of a group, from the names of its correlations. The name of a level may hold a comma."""

    def is_variable(name: str) -> bool:
        family, bracket, _ = name.partition("[")
        return family in fitted.model.randoms and (not bracket or name.endswith("]"))

    pair = entries[0].removeprefix("corr[")[:-1]
    commas = (at for at, char in enumerate(pair) if char == ",")
    first = next(pair[:at] for at in commas if is_variable(pair[:at]) and is_variable(pair[at + 1 :]))
    start = f"corr[{first},"
    return [first, *(entry[len(start) : -1] for entry in entries if entry.startswith(start))]
