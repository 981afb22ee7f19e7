"""Random formulas of parameters, tastes and data, each in the language and in numpy."""

import numpy as np
from hypothesis import strategies as st
from scipy.special import expit, ndtr

# Each term is its text, and the same as a function of a table of values.
LEAVES = [(name, lambda v, name=name: v[name]) for name in ("p", "q", "r", "taste", "x", "y", "age")] + [
    ("0.7", lambda v: 0.7),
    ("asc", lambda v: v["asc"]),
    ('({alt} == "b")', lambda v: np.array([0, 1, 0])),
]
UNARY = [
    ("-({})", np.negative),
    ("exp(logistic({}))", lambda a: np.exp(expit(a))),
    ("log(1 + ({})^2)", lambda a: np.log(1 + a**2)),
    ("sqrt(2 + abs({} - 0.123))", lambda a: np.sqrt(2 + np.abs(a - 0.123))),
    ("Phi({})", ndtr),
]
BINARY = [
    ("({} + {})", np.add),
    ("({} - {})", np.subtract),
    ("({}) * ({})", np.multiply),
    ("({}) * ({})", np.multiply),
    ("({}) / (1 + ({})^2)", lambda a, b: a / (1 + b**2)),
    ("max({}, {} + 0.0123)", lambda a, b: np.maximum(a, b + 0.0123)),
    ("(1 + Phi({})) ^ logistic({})", lambda a, b: (1 + ndtr(a)) ** expit(b)),
    ("boxcox(2 + Phi({}), Phi({}))", lambda a, b: np.expm1(ndtr(b) * np.log(2 + ndtr(a))) / ndtr(b)),
]


def applied(operator, *terms):
    text, function = operator
    return text.format(*(term[0] for term in terms)), lambda v: function(*(term[1](v) for term in terms))


def branch(then, otherwise):
    text = f"(if x > 0 then {then[0]} + log(x) * p else {otherwise[0]})"
    return text, lambda v: np.where(v["x"] > 0, then[1](v) + np.log(np.abs(v["x"])) * v["p"], otherwise[1](v))


TERMS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.builds(applied, st.sampled_from(UNARY), inner)
        | st.builds(applied, st.sampled_from(BINARY), inner, inner)
        | st.builds(applied, st.sampled_from(BINARY[:4]), inner, inner)
        | st.builds(branch, inner, inner)
    ),
    max_leaves=6,
)
