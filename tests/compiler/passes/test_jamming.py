"""Jamming must change no result, whatever the lengths, and must leave alone a nest whose steps depend on each other."""

import numpy as np
import polars as pl
import pytest
from simulated import points_of

import choicelang
from choicelang.compiler.passes import jamming
from choicelang.compiler.passes.jamming import jammed
from choicelang.compiler.passes.loops import Accumulate, Assign, ForLoop, Subscript, Variable, applied
from choicelang.compiler.targets import cache, native
from choicelang.runtime.problem import prepare

ROW, COLUMN, DOT, TOTAL = map(Variable, ("row", "column", "dot", "total"))


def evaluated(alternatives, attributes):
    rng, height = np.random.default_rng(0), 20 * 3 * alternatives
    rows = np.arange(height)
    frame = pl.DataFrame(
        {"id": rows // (3 * alternatives), "task": rows // alternatives, "alt": rows % alternatives}
        | {"chosen": (rows % alternatives == rows // alternatives % alternatives).astype(int)}
        | {f"x{at}": rng.normal(size=height) for at in range(attributes)}
    )
    names = ", ".join(f"b{at}" for at in range(attributes))
    utility = " + ".join(f"b{at} * x{at}" for at in range(attributes))
    text = f"person id\ntask task\nalternative alt\nrandom {names} ~ normal\nchoice chosen {{ utility = {utility} }}"
    likelihood = prepare(choicelang.Model(text).checked, frame, 1).likelihood
    theta, points = rng.uniform(0.05, 0.3, len(likelihood.parameters.items)), points_of(likelihood)
    found = likelihood.evaluate(theta, points)
    np.testing.assert_array_equal(likelihood.logliks(theta, points), found[0])
    return found


@pytest.mark.parametrize("sizes", [(4, 10), (9, 11), (36, 34)])
def test_a_likelihood_and_its_scores_are_as_without_it(sizes, monkeypatch, tmp_path):
    compiled, object_code = [], native.object_code
    monkeypatch.setattr(native, "object_code", lambda text, host: compiled.append(text) or object_code(text, host))
    monkeypatch.setattr(cache, "_toolchain", lambda: str(tmp_path))
    found = evaluated(*sizes)
    monkeypatch.setattr(jamming, "jammed", lambda body: body)
    monkeypatch.setattr(cache, "_toolchain", lambda: f"{tmp_path}, not jammed")
    expected = evaluated(*sizes)
    assert len(compiled[0]) > len(compiled[-1])
    for part, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(part, wanted, rtol=1e-12, atol=1e-13)


def nest(within, after):
    return [ForLoop(ROW, 6, [Assign(DOT, 0.0), ForLoop(COLUMN, 20, within), *after])]


CELL = Subscript("matrix", (ROW, COLUMN))


def test_independent_rows_are_taken_together():
    (loop,) = jammed(nest([Accumulate(DOT, CELL)], [Assign(Subscript("sums", (ROW,)), DOT)]))
    assert loop.step == 3


@pytest.mark.parametrize(
    "within, after",
    [
        (
            [Accumulate(DOT, applied("multiply", CELL, Subscript("x", (COLUMN,))))],
            [Assign(Subscript("x", (ROW,)), DOT)],
        ),
        ([Accumulate(DOT, applied("multiply", CELL, TOTAL))], [Accumulate(TOTAL, DOT)]),
        ([Assign(Subscript("last", (COLUMN,)), CELL)], [Assign(Subscript("sums", (ROW,)), Subscript("last", (0,)))]),
        ([Accumulate(Subscript("sums", (COLUMN,)), DOT), Accumulate(DOT, CELL)], []),
        ([Assign(TOTAL, applied("add", applied("multiply", TOTAL, 0.5), CELL))], []),
    ],
)
def test_rows_that_read_what_earlier_ones_wrote_are_left_alone(within, after):
    assert jammed(nest(within, after)) == nest(within, after)


def test_a_triangle_is_left_alone():
    triangle = [ForLoop(ROW, 20, [ForLoop(COLUMN, ROW, [Accumulate(Subscript("sums", (COLUMN,)), CELL)])])]
    assert jammed(triangle) == triangle
