"""Rewriting the model text in an older saved result, so that it still means what it meant when it was fitted."""

from os.path import commonprefix
from string import digits

from choicelang.dsl.diagnostics import Source
from choicelang.dsl.parser import parse_partial
from choicelang.dsl.syntax import ColumnRun, Stack


def with_explicit_keys(text: str) -> str:
    """Write out each run of stacked columns that has no keys: `Q2 to Q3` becomes `Q2 = 2, Q3 = 3`.

    In results of format 1, such a run took its keys from its names.
    """
    stacks = [statement for statement in parse_partial(Source(text)).statements if isinstance(statement, Stack)]
    runs = [item for stack in stacks for item in stack.items if isinstance(item, ColumnRun)]
    for run in reversed(runs):
        if run.numbered and not run.keys:
            text = text[: run.span.start] + _written_out(run) + text[run.span.end :]
    return text


def _written_out(run: ColumnRun) -> str:
    names = [word.text for word in run.numbered]
    before = commonprefix(names).rstrip(digits)
    after = commonprefix([name[::-1] for name in names]).rstrip(digits)[::-1]
    quote = "`" if "`" in run.span.text else ""
    return ", ".join(f"{quote}{name}{quote} = {int(name.removeprefix(before).removesuffix(after))}" for name in names)
