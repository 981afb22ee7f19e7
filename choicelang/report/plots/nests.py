"""The nest tree, from the root on the left to the alternatives on the right."""

from collections.abc import Iterator
from typing import Any

from choicelang.analysis.explanation.specification import ChoiceEquations
from choicelang.report.labels import printed
from choicelang.report.plots.canvas import GREY, Plot, drawn, label
from choicelang.runtime.results.result import Result

MOST_LEAVES = 60


def nest_tree(choice: ChoiceEquations, result: Result) -> Iterator[Plot]:
    """A member of several nests is drawn once, with a line from each."""
    places: dict[str | None, tuple[int, float]] = {}
    edges: list[tuple[str | None, str]] = []
    leaves: list[str | None] = []

    def place(name: str | None) -> tuple[int, float]:
        if name not in places:
            if members := [member for member, _ in (choice.top if name is None else choice.nests.get(name, []))]:
                heights, rows = zip(*map(place, members), strict=True)
                places[name] = max(heights) + 1, sum(rows) / len(rows)
                edges.extend((name, member) for member in members)
            else:
                places[name] = 0, len(leaves)
                leaves.append(name)
        return places[name]

    def draw(plot: Any) -> None:
        axes = plot.subplots()
        for ends in edges:
            axes.plot(*zip(*(places[end] for end in ends), strict=True), color=GREY, linewidth=1)
        for name, (height, row) in places.items():
            found = result.parameters.get(f"{name}.lambda")
            text = label(printed(name, result) if name else "root") + (f"\nλ = {found.estimate:.3f}" if found else "")
            box = {"boxstyle": "round,pad=0.4", "facecolor": "#e6eef7" if height else "white", "edgecolor": "C0"}
            axes.text(height, row, text, ha="center" if height else "left", va="center", bbox=box)
        depth = places[None][0]
        axes.set(xlim=(depth * 1.08, -depth * 0.35), ylim=(len(leaves) - 0.4, -0.6))
        axes.set_axis_off()

    if choice.nests and not choice.nests_per and place(None) and len(leaves) <= MOST_LEAVES:
        caption = "The further a nest's λ is below its parent's, the closer substitutes its members are."
        yield drawn(f"Nests of {printed(choice.name, result)}", caption, 0.3 + 0.6 * len(leaves), draw)
