"""What SymPy derived from the table of operators, as plain data. It is derived once and then read from the cache."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from choicelang import files
from choicelang.storage import collector_paused, read_intact, write_with_checksum

# A number (float), the argument at a position (int), or a routine's name followed by the terms that it is applied to.
Term = float | int | list
T = TypeVar("T")


class OperatorTerms(NamedTuple):
    """`partials` has the derivative by each argument of the formula, which is zero if that argument is held.

    Every routine is an operator too, so a partial can be differentiated again by the same table.
    """

    value: Term
    partials: Sequence[Term]


def derived(op: str) -> OperatorTerms:
    """The value and the derivatives of an operator."""
    return _table()[op]


def instantiate(term: Term, args: Sequence[T], number: Callable[[float], T], call: Callable[..., T]) -> T:
    """Write a term out in arrays, nodes or code. `call` takes a routine's name and then its operands."""
    if isinstance(term, list):
        routine, *operands = term
        return call(routine, *(instantiate(operand, args, number, call) for operand in operands))
    return args[term] if isinstance(term, int) else number(term)


@cache
def _table() -> dict[str, OperatorTerms]:
    sources = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("operators.py", "derivation.py"))
    path = files.cache_folder() / "operators" / f"{hashlib.sha256(sources).hexdigest()[:40]}.json"
    content = read_intact(path)
    if content is None:
        with collector_paused():
            from choicelang.compiler.graph.derivation import derive_all

            content = json.dumps(derive_all()).encode()
        write_with_checksum(path, content)
    return {name: OperatorTerms(*terms) for name, terms in json.loads(content).items()}
