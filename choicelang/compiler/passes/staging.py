"""From a graph without its data to a tree of loops: the outputs, and then the gradient."""

from collections import defaultdict
from dataclasses import dataclass

from choicelang.compiler.graph.node import CLASS_RANK, DRAW, PERSON, TASK, Axis, Node
from choicelang.compiler.passes.loops import BY_LANE, Accumulate, Assign, IfThen, Procedure, Store, applied
from choicelang.compiler.passes.reductions import Reductions
from choicelang.compiler.passes.scopes import Scope
from choicelang.compiler.passes.signature import Output, Signature, score_port


@dataclass(frozen=True)
class _Destination:
    """An output goes straight to its port, or first into `totals` if it is summed along some of its loops."""

    node: Node
    port: str
    loops: tuple[Axis, ...]
    totals: Store | None


def staged(signature: Signature) -> Procedure:
    """The loops that compute a signature's outputs, and its scores if it has a gradient."""
    builder = Reductions(signature)
    person = builder.person_scope()
    destinations = [_destination(builder, output, f"result{at}") for at, output in enumerate(signature.outputs)]
    person.append(*(builder.cleared(each.totals) for each in destinations if each.totals))
    _compute(builder, person, destinations)
    for each in destinations:
        if each.totals:
            with builder.loops(person, each.totals.axes) as scope:
                entry = each.totals.at(scope.counters)
                total = applied("lane_sum", entry) if DRAW in each.loops else entry
                scope.append(Assign(builder.port(each.port, scope.counters), total))
    if signature.gradient:
        builder.unless_tracing(person)
        builder.push(person, signature.outputs[0].node, 1.0)
        builder.sweep(person)
        _write_scores(builder, person)
    return Procedure(signature, builder.extents, builder.buffers, person.body)


def _write_scores(builder: Reductions, person: Scope) -> None:
    for node in builder.signature.active:
        score = builder.score(person, node)
        with builder.loops(person, score.axes) as scope:
            entry = score.at(scope.counters)
            scope.append(Assign(builder.port(score_port(node.detail), scope.counters), entry))
            if builder.signature.draws:
                lanes = builder.port(score_port(node.detail, by_lane=True), scope.counters)
                scope.append(IfThen(BY_LANE, [Assign(lanes, entry)]))


def _destination(builder: Reductions, output: Output, port: str) -> _Destination:
    kept = tuple(axis for axis in output.axes if axis is not PERSON)
    loops = tuple(sorted(set(output.node.axes) - {PERSON}, key=_loop_order))
    return _Destination(output.node, port, loops, None if len(loops) == len(kept) else builder.store("totals", kept))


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
        elif each.totals:
            scope.append(Accumulate(each.totals.at(scope.counters), builder.value(scope, each.node)))
        else:
            scope.append(Assign(builder.port(each.port, scope.counters), builder.value(scope, each.node)))
    for axis, group in further_in.items():
        with builder.loops(scope, [axis]) as inner:
            _compute(builder, inner, group)
