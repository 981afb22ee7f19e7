"""From a graph without its data to a tree of loops: the outputs, and then the gradient."""

from collections import defaultdict
from dataclasses import field, replace

from choicelang.compiler.graph.node import CLASS_RANK, DRAW, PERSON, TASK, Axis
from choicelang.compiler.passes.loops import BY_LANE, Accumulate, Assign, IfThen, Procedure, Store, Variable, applied
from choicelang.compiler.passes.reductions import Reductions, RunningSum
from choicelang.compiler.passes.scopes import Scope
from choicelang.compiler.passes.signature import Output, Signature, score_port
from choicelang.frozen import frozen


@frozen
class _Destination:
    """An output goes straight to its port, or first into `totals` from the first loop that it is summed along."""

    output: Output
    port: str
    loops: tuple[Axis, ...]
    totals: Store | None = None
    sums: list[RunningSum] = field(default_factory=list)  # what became of `totals`, if it is a single number


def staged(signature: Signature) -> Procedure:
    """The loops that compute a signature's outputs, and its scores if it has a gradient."""
    builder = Reductions(signature)
    person = builder.person_scope()
    destinations = [_destination(output, f"result{at}") for at, output in enumerate(signature.outputs)]
    _compute(builder, person, destinations)
    if signature.gradient:
        builder.unless_values_only(person)
        builder.push(person, signature.outputs[0].node, 1.0)
        builder.sweep(person)
        _write_scores(builder, person)
    return Procedure(signature, builder.extents, builder.buffers, builder.lists, person.body)


def _write_scores(builder: Reductions, person: Scope) -> None:
    for node in builder.signature.active:
        score = builder.score(person, node)
        with builder.loops(person, score.axes) as scope:
            entry = score.at(scope.counters)
            scope.append(Assign(builder.port(score_port(node.detail), scope.counters), entry))
            if builder.signature.draws:
                lanes = builder.port(score_port(node.detail, by_lane=True), scope.counters)
                scope.append(IfThen(BY_LANE, [Assign(lanes, entry)]))


def _destination(output: Output, port: str) -> _Destination:
    return _Destination(output, port, tuple(sorted(set(output.node.axes) - {PERSON}, key=_loop_order)))


def _loop_order(axis: Axis) -> tuple[bool, int]:
    """Draws and classes go outside the tasks, so that tastes are computed once for all of a person's tasks."""
    return axis is TASK or axis.rank > CLASS_RANK, axis.rank


def _compute(builder: Reductions, scope: Scope, destinations: list[_Destination]) -> None:
    """Outputs whose loops start alike share those loops, and so the values that are computed in them."""
    depth = len(scope.counters)
    further_in = defaultdict(list)
    for each in destinations:
        if len(each.loops) > depth:
            further_in[each.loops[depth]].append(each)
        elif each.totals and not each.totals.axes:
            each.sums.append(builder.accumulated(scope, each.output.node, Variable(each.totals.name)))
        elif each.totals:
            scope.append(Accumulate(each.totals.at(scope.counters), builder.value(scope, each.output.node)))
        else:
            scope.append(Assign(builder.port(each.port, scope.counters), builder.value(scope, each.output.node)))
    for axis, group in further_in.items():
        summing = [each for each in group if axis in each.output.summed and not each.totals]
        started = {each.port: _with_totals(builder, scope, each) for each in summing}
        with builder.loops(scope, [axis]) as inner:
            _compute(builder, inner, [started.get(each.port, each) for each in group])
            for total in (total for each in started.values() for total in each.sums):
                scope.append(*total.products_started)
        for each in started.values():
            _write_totals(builder, scope, each)


def _with_totals(builder: Reductions, scope: Scope, destination: _Destination) -> _Destination:
    kept = tuple(axis for axis in destination.output.axes if axis is not PERSON and axis not in scope.counters)
    totals = builder.store("totals", kept)
    scope.append(builder.cleared(totals))
    return replace(destination, totals=totals, sums=[])


def _write_totals(builder: Reductions, scope: Scope, destination: _Destination) -> None:
    assert destination.totals
    with builder.loops(scope, destination.totals.axes) as inner:
        entry = destination.sums[0].logs.total if destination.sums else destination.totals.at(inner.counters)
        across_lanes = DRAW in destination.loops and DRAW in destination.output.summed
        total = applied("lane_sum", entry) if across_lanes else entry
        inner.append(Assign(builder.port(destination.port, inner.counters), total))
