"""Finding the spreads that do nothing but scale a row of a correlation matrix's Cholesky factor."""

from collections import defaultdict

from choicelang.compiler.graph.node import Node, nodes
from choicelang.compiler.lowering.program import Program


def row_spreads(program: Program) -> dict[int, int]:
    """For each such row, the number of its spread, by the place of its diagonal entry among a kernel's inputs.

    The likelihood then reads only their product, a row of the covariance's factor. That is so for a normal or a
    lognormal, but not for a spread that is a formula, differs between people, or is read anywhere else.
    """
    registry, root = program.registry, program.log_integrand
    tables = program.variables.factor_tables()
    if not tables:
        return {}

    def read(node: Node, sources: list[Node]) -> int | None:
        """The position that a node reads, if it is a fixed entry of one of the sources."""
        is_entry = node.op == "element" and node.args[0] in sources and node.args[1].op == "constant"
        return int(node.args[1].detail) if is_entry else None

    products: set[Node] = set()
    spreads, rows = defaultdict(set), defaultdict(set)  # what each row is multiplied by, and each spread
    for node in nodes(root, enter=lambda node: node.active):
        for spread, normal in (node.args, node.args[::-1]) if node.op == "multiply" else ():
            number, row = read(spread, [registry.vector]), read(normal, list(tables))
            if number is not None and row is not None:
                place = int(tables[normal.args[0]][row, row])
                products.add(node)
                spreads[place].add(number)
                rows[number].add(place)

    def is_elsewhere(node: Node) -> bool:
        return node.active and node not in products and node not in tables

    others = set(registry.used(root, program.data.panel, is_elsewhere))
    for node in filter(is_elsewhere, nodes(root, enter=is_elsewhere)):
        for table in (tables[arg] for arg in node.args if arg in tables):
            row = read(node, list(tables))
            for place in table.diagonal() if row is None else [table[row, row]]:
                spreads.pop(place, None)
    for table in tables.values():
        if others.intersection(table.flat):  # a formula reads a correlation
            spreads = defaultdict(set, {place: spreads[place] for place in spreads if place not in table})
    only = {place: min(numbers) for place, numbers in spreads.items() if len(numbers) == 1}
    return {place: number for place, number in only.items() if len(rows[number]) == 1 and number not in others}
