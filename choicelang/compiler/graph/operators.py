"""The table of operators. Each is one SymPy formula, from which its value and its derivatives follow.

A formula takes the `sympy` module first, so that this table can be read without importing SymPy. `derivation.py`
turns the formulas into terms, and `terms.py` keeps those in the cache.
"""

from collections.abc import Callable
from typing import Any

from choicelang.frozen import frozen


@frozen
class Operator:
    """An operator is elementwise, unless it `reduces`: then its formula is one term of a sum or maximum along an axis.

    `held` lists the positions of the arguments that count as constant when it is differentiated.
    """

    formula: Callable[..., Any]
    held: tuple[int, ...] = ()
    reduces: bool = False

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names that the formula gives its arguments."""
        code = self.formula.__code__
        return code.co_varnames[1 : code.co_argcount]


OPERATORS = {
    # A node may add more than two terms. They are taken from the left.
    "add": Operator(lambda sp, x, y: x + y),
    "multiply": Operator(lambda sp, x, y: x * y),
    "divide": Operator(lambda sp, x, y: x / y),
    "power": Operator(lambda sp, x, y: x**y),
    "exp": Operator(lambda sp, x: sp.exp(x)),
    "log": Operator(lambda sp, x: sp.log(x)),
    "log1p": Operator(lambda sp, x: sp.log(1 + x)),
    "sqrt": Operator(lambda sp, x: sp.sqrt(x)),
    # The log of zero or of a number within 1e±150. A sum of these is computed as the log of a product.
    "log_factor": Operator(lambda sp, x: sp.log(x)),
    # The scale s keeps a far tail from underflowing. It is at most x² / 2, and zero where x < 0.
    "normal_density": Operator(lambda sp, x, s: sp.exp(s) * sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi)),
    "normal_tail": Operator(lambda sp, x, s: sp.exp(s) * sp.erfc(x / sp.sqrt(2)) / 2),
    "normal_quantile": Operator(lambda sp, p: sp.sqrt(2) * sp.erfinv(2 * p - 1)),
    "where": Operator(lambda sp, test, x, y: sp.Piecewise((x, sp.Ne(test, 0)), (y, True)), held=(0,)),
    "floor": Operator(lambda sp, x: sp.floor(x), held=(0,)),
    # Tests give 1 or 0.
    "less": Operator(lambda sp, x, y: x < y, held=(0, 1)),
    "at_most": Operator(lambda sp, x, y: x <= y, held=(0, 1)),
    "equal": Operator(lambda sp, x, y: sp.Eq(x, y), held=(0, 1)),
    "missing": Operator(lambda sp, x: sp.Function("missing")(x), held=(0,)),
    # These four give their argument, and tell a pass how to treat it. `algebra.py` says how.
    "stop_gradient": Operator(lambda sp, x: x, held=(0,)),
    "deferred": Operator(lambda sp, x: x),
    "barrier": Operator(lambda sp, x: x),
    "traced": Operator(lambda sp, x: x),
    # A reduction's first argument is x. Its second is a mask, and the third of `sumexp` says whether to add one.
    "sum": Operator(lambda sp, x: x, held=(1,), reduces=True),
    "dot": Operator(lambda sp, x: x, held=(1,), reduces=True),
    "sumexp": Operator(lambda sp, x, shift: sp.exp(x - shift), held=(1, 2), reduces=True),
    "largest": Operator(lambda sp, x: x, held=(0, 1), reduces=True),
}

REDUCTIONS = frozenset(name for name, operator in OPERATORS.items() if operator.reduces)

# The other kinds of node supply or move values and have no formula. These are their held arguments.
STRUCTURAL: dict[str, tuple[int, ...]] = {
    "constant": (),
    "array": (),
    "input": (),
    "listed": (),
    "stack": (),
    "element": (1,),
    "recode": (0,),
    "previous": (),
    "shift": (0,),
    "cholesky": (),
    "linearised": (0,),
}

HELD = STRUCTURAL | {name: operator.held for name, operator in OPERATORS.items()}
