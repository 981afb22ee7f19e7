"""Which values a kernel keeps in buffers, where several loops would otherwise each compute them."""

from collections import Counter

from choicelang.compiler.graph.node import Node
from choicelang.compiler.passes.signature import Signature

_CHEAP = frozenset({"add", "multiply", "where", "less", "at_most", "equal", "barrier", "stop_gradient", "deferred"})
_READ_IN_PLACE = frozenset({"constant", "input", "element", "stack"})


def reused_nodes(signature: Signature) -> set[Node]:
    """The costly nodes that are reached by several routes.

    Sums over an open axis are among them regardless. Nothing is stored along such an axis, so a loop around the sum
    would compute each of its points again.
    """
    routes = Counter(output.node for output in signature.outputs)
    reused = set()
    for node in reversed(signature.nodes):
        costly = node.op not in _CHEAP | _READ_IN_PLACE and routes[node] > 1
        if costly or node.op in ("sumexp", "shift") or node.op == "sum" and node.detail.open:
            reused.add(node)
        for arg in node.args:
            routes[arg] += 1 if node in reused else routes[node]
    return reused
