"""The lines of a `scenario` or `state`, as a change to columns while they are read."""

from dataclasses import replace

from choicelang.analysis.evaluator.vocabulary import Context, Node, Program, constant, take
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import did_you_mean, did_you_mean_column, error, listed
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import ALT
from choicelang.runtime.data.sample import Sample


class Changes:
    """Every right side reads the data as they are. A line that names its column replaces one with `{alt}`."""

    def __init__(self, program: Program, sample: Sample, scenario: syntax.Scenario) -> None:
        self.program, self.sample = program, sample
        self.lines: dict[str, tuple[syntax.Definition, Context]] = {}
        self.unused = list(scenario.changes)
        self._values: dict[tuple[str, bool], Node] = {}
        for line in sorted(scenario.changes, key=lambda line: ALT not in line.name.text):
            for header, context in self._columns(line).items():
                if header in self.lines and (ALT in self.lines[header][0].name.text) == (ALT in line.name.text):
                    raise error("set-twice", line.span, f"`{header}` is set twice here", "remove one of the lines")
                self._check_level(header, line.value)
                self.lines[header] = line, context

    def _columns(self, line: syntax.Definition) -> dict[str, Context]:
        name, sample, blocks = line.name.text, self.sample, self.program.blocks
        join = sample.join_of(name)
        readers = [block for block in blocks if join in block.rows_found or sample.slots]
        plain = Context().over(readers[0].alternatives) if readers else Context()
        contexts = {name: plain}
        if ALT in name:
            each = [(block.alternatives, at) for block in blocks for at in block.alternatives.inside]
            contexts = {name.replace(ALT, among.labels[at]): Context().over(among, (at,)) for among, at in each}
        found = {header: replace(c, inside=text) for text, c in contexts.items() if (header := sample.find(text))}
        if not found:
            let = name in self.program.model.lets
            fix = "change the columns that it is made from" if let else did_you_mean_column(name, sample.names)
            raise error("unknown-column", line.name.span, f"{sample.name} has no column `{name}`", fix)
        return found

    def _check_level(self, header: str, value: syntax.Expression) -> None:
        """A misspelt level would otherwise pass for the base."""
        if not isinstance(value, syntax.Text):
            return
        parts = (*self.program.model.choices, *self.program.model.answers, *self.program.model.lets.values())
        tested = [node.value for part in parts for node in syntax.walk(part) if isinstance(node, syntax.Text)]
        texts = [self.sample.all_labels(name).texts for name in self._columns_like(header)]
        levels = list(dict.fromkeys(label for labels in texts for label in labels))
        if label_text(value.value) not in {*levels, *map(label_text, tested)}:
            fix = did_you_mean(value.value, levels, f"its levels are {listed(levels)}")
            raise error("unknown-label", value.span, f"{value.span.text} is not a level of `{header}`", fix)

    def _columns_like(self, header: str) -> list[str]:
        """The column and its counterparts for the other alternatives, since a status quo may have one level only."""
        labels = [label for block in self.program.blocks for label in block.alternatives.labels]
        stems = [header.rpartition(label) for label in labels if label in header]
        names = {before + label + after for before, _, after in stems for label in labels}
        return [header, *filter(self.sample.has, sorted(names))]

    def __call__(self, name: str, node: Node, as_label: bool) -> Node:
        if (header := self.sample.find(name) or name) not in self.lines:
            return node
        if (header, as_label) not in self._values:
            line, context = self.lines[header]
            value = self.program.expressions.known(line.value, "a new value", replace(context, as_label=as_label))
            if ALT in line.name.text and context.alternatives and not self.sample.slots:
                value = take(value, context.alternatives.axis, constant(context.among[0]))
            self._values[header, as_label] = value
            self.unused = [other for other in self.unused if other is not line]
        return self._values[header, as_label]

    def require_used(self, by: str) -> None:
        """Once the graphs have been built."""
        joins = [step for step in self.program.model.tables if isinstance(step, syntax.Join)]
        keys = {self.sample.find(key.text) for join in joins for key in join.keys} - {None}
        for line in self.unused:
            if self.sample.find(line.name.text) in keys:
                message = f"`{line.name.text}` is only the key of a join, and columns are changed after the joins"
                raise error("change-unused", line.name.span, message, "predict for new data that hold the new keys")
            message = f"`{line.name.text}` is not read by {by}, so changing it would change nothing"
            raise error("change-unused", line.name.span, message, "remove this line, or name another column")
