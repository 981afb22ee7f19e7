"""Kernels written by hand, checked against NumPy and mpmath, with and without AVX-512."""

import re

import llvmlite.binding as llvm
import mpmath
import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from scipy import special

from choicelang.compiler.targets import native
from choicelang.compiler.targets.width import LANES

HOST = native.host_processor()
PROCESSORS = {"host": HOST}
if "+avx2" in HOST.features:
    PROCESSORS["avx2"] = HOST._replace(name="haswell", features="+avx2")
    PROCESSORS["sse2"] = HOST._replace(name="x86-64", features="")
INF, NAN = np.inf, np.nan
SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 0.5, -0.5, INF, -INF, NAN]


@pytest.fixture(params=PROCESSORS)
def processor(request):
    return PROCESSORS[request.param]


def module(body):
    return f"from choicelang.compiler.targets.lanes import *\n\ndef kernel(arguments, first, last):{body}"


def run(body, *arguments, last=1, processor=HOST):
    words = np.array([each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments])
    native.Loaded(native.object_code(module(body), processor))(words.ctypes.data, 0, last)


def evaluate(expression, processor, a, b=0.0):
    a, b = np.broadcast_arrays(np.asarray(a, float), np.asarray(b, float))
    blocks = -(-a.size // LANES)
    table = np.stack([np.resize(each, blocks * LANES) for each in (a, b, a)])
    body = f"""
    table = packed(arguments[0], last)
    for n in range(first, last):
        a = table[0, n]
        b = table[1, n]
        table[2, n] = {expression}
    """
    run(body, table, last=blocks, processor=processor)
    return table[2, : a.size].reshape(a.shape)


def exactly(function, *columns):
    with mpmath.workdps(40):
        return np.array([float(function(*map(mpmath.mpf, row))) for row in zip(*columns, strict=True)])


def uniform(*ranges):
    generator = np.random.default_rng(1)
    return np.concatenate([generator.uniform(low, high, 500) for low, high in ranges])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-a + 2 * b - 1.0", lambda a, b: -a + 2 * b - 1),
        ("a / b + 1 / 2 + first / 2", lambda a, b: a / b + 0.5),
        ("(a < b) + 2 * (a <= b) + 4 * (a != b)", lambda a, b: (a < b) + 2 * (a <= b) + 4 * (a != b)),
        ("(a > b) + 2 * (1 >= b) + 4 * (a == b)", lambda a, b: (a > b) + 2 * (b <= 1) + 4 * (a == b)),
        ("where(a, b, 7)", lambda a, b: np.where(a != 0, b, 7)),
        ("1.0 + multiply_no_nan(a, b)", lambda a, b: 1 + np.where(a == 0, 0, a * b)),
        ("multiply_no_nan(a, b) + b", lambda a, b: np.where(a == 0, 0, a * b) + b),
        ("multiply_no_nan(a, b)", lambda a, b: np.where(a == 0, 0, a * b)),
        ("floor(a) + sqrt(absolute(b))", lambda a, b: np.floor(a) + np.sqrt(abs(b))),
        ("log(a)", lambda a, b: np.log(a)),
        ("log1p(a)", lambda a, b: np.log1p(a)),
        ("exp(a * 1e300)", lambda a, b: np.exp(a * 1e300)),
        ("power(a, b)", lambda a, b: np.where((a < 0) & (np.floor(b) != b), NAN, (a + 0.0) ** b)),
    ],
)
def test_special_values(expression, expected, processor):
    a, b = np.meshgrid(SPECIAL, SPECIAL)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(evaluate(expression, processor, a, b), expected(a, b), rtol=1e-15)


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("exp", uniform((-707, 709.78), (-2, 2), (-1e-9, 1e-9), (709, 709.78), (-707, -706))),
        ("log", np.concatenate([np.exp(uniform((-744, 709), (-1, 1), (-1e-9, 1e-9))), [5e-324, 1.7e308]])),
        ("log1p", np.concatenate([np.exp(uniform((-700, 700), (-40, 2))), -np.exp(uniform((-40, 0), (-1, 0)))])),
    ],
)
def test_elementary_functions_are_within_two_ulp(name, points, processor):
    expected = exactly(getattr(mpmath, name), points)
    np.testing.assert_array_max_ulp(evaluate(f"{name}(a)", processor, points), expected, maxulp=2)


def test_exp_flushes_to_zero_and_overflows(processor):
    assert evaluate("exp(a)", processor, [-707.1, -745, -1e5, 0, 709.79, 1e5]).tolist() == [0, 0, 0, 1, INF, INF]


def test_power(processor):
    base, exponent = np.exp(uniform((-5, 5))), uniform((-4, 4))[::-1]
    np.testing.assert_allclose(evaluate("power(a, b)", processor, base, exponent), base**exponent, rtol=1e-14)


@pytest.mark.parametrize(
    ("name", "function"), [("normal_density", mpmath.npdf), ("normal_tail", lambda x: mpmath.ncdf(-x))]
)
def test_normal_functions(name, function, processor):
    x = uniform((-37, 37), (-3, 3), (0, 100))
    shift = np.where(np.arange(x.size) < 1000, 0, x * x / 2)
    expected = exactly(lambda x, shift: function(x) * mpmath.exp(shift), x, shift)
    # Without fused multiplication the square is rounded, and up to 5000 here.
    rtol = 1e-12 if processor.name == "x86-64" else 3e-15
    np.testing.assert_allclose(evaluate(f"{name}(a, b)", processor, x, shift), expected, rtol=rtol)


def test_the_normal_quantile(processor):
    p = np.r_[np.exp(uniform((-700, 0), (-5, 0))), 1 - np.exp(uniform((-30, 0)))]
    np.testing.assert_allclose(evaluate("normal_quantile(a)", processor, p), special.ndtri(p), rtol=3e-15, atol=1e-15)


def test_far_tails(processor):
    x = np.array([1e8, 3.3e9, 1.7e33, 1e100])
    np.testing.assert_allclose(
        evaluate("normal_tail(a, a * a / 2)", processor, x), 1 / x / np.sqrt(2 * np.pi), rtol=2e-15
    )
    found = evaluate("normal_tail(a, 0)", processor, [-INF, -1e100, 1e100, INF, NAN])
    np.testing.assert_array_equal(found, [1, 1, 0, 0, NAN])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("lane_sum(a)", lambda a: a.sum(1, keepdims=True)),
        ("lane_max(a)", lambda a: a.max(1, keepdims=True)),
        ("minimum(a, 3) + 2 * maximum(a, -3.0)", lambda a: np.minimum(a, 3) + 2 * np.maximum(a, -3)),
        ("any_lane(a == 7)", lambda a: (a == 7).any(1, keepdims=True)),
        ("outside(a, -19, 18.0)", lambda a: ((a < -19) | (a > 18)).any(1, keepdims=True)),
    ],
)
def test_reductions(expression, expected, processor):
    a = np.random.default_rng(2).integers(-20, 20, (40, LANES))
    np.testing.assert_array_equal(evaluate(expression, processor, a), np.broadcast_to(expected(a), a.shape))


@pytest.mark.parametrize(
    "expression",
    [
        "(n - 5) // 3 + 10 * ((n - 5) % -3)",
        "min(n, 4) * max(-n, -2)",
        "(n >> 1 & 1) + (1 << n | 3) + (n ^ 5)",
        "1 if 2 < n <= 6 and not n == 4 or n > 8 else 0.5",
    ],
)
def test_integers_behave_as_in_python(expression):
    found = evaluate(expression, HOST, np.zeros((10, LANES)))[:, 0]
    assert found.tolist() == [eval(expression, {"n": n}) for n in range(10)]


@pytest.mark.parametrize("bounds", [(0,), (5,), (2, 6), (6, 2), (5, -1, -1), (1, 8, 3)])
def test_ranges(bounds):
    result = np.zeros(1)
    body = f"""
    result = output(arguments[0])
    for i in range{bounds}:
        if i == 3:
            continue
        result[0] = 10 * result[0] + i
    """
    run(body, result)
    assert result[0] == int("0" + "".join(str(i) for i in range(*bounds) if i != 3))


def test_grids(processor):
    generator = np.random.default_rng(3)
    x, starts = generator.normal(size=(7, 2, 3)), np.array([0, 3, 3, 7])
    z = generator.normal(size=7 * 3 * LANES + 1)[1:].reshape(7, 3, LANES)
    result = np.ones((4, 2, 3))
    body = """
    width = arguments[0]
    starts = integers(arguments[1])
    x = shared(arguments[2], width, 3)
    z = packed(arguments[3], 3)
    result = output(arguments[4], width, 3)
    slope = local(2, 3)
    clear(result, last)
    for n in range(first, last):
        clear(slope, width)
        for t in range(starts[n], starts[n + 1]):
            for j in range(width):
                for k in range(3):
                    slope[j, k] += z[t, k] * x[t, j, k]
        for j in range(2):
            for k in range(3):
                result[n, j, k] += lane_sum(slope[j, k])
    """
    run(body, 2, starts, x, z, result, last=3, processor=processor)
    expected = [np.einsum("tjk,tkl->jk", x[a:b], z[a:b]) for a, b in zip(starts, starts[1:], strict=False)]
    np.testing.assert_allclose(result, [*expected, np.ones((2, 3))], rtol=1e-12)


def test_gather_and_scatter(processor):
    generator = np.random.default_rng(4)
    grid, index, lanes = generator.normal(size=(5, LANES)), generator.integers(0, 5, LANES), np.arange(LANES)
    expected = grid.copy()
    expected[index, lanes] += grid[4 - index, lanes]
    body = """
    grid = packed(arguments[0])
    index = packed(arguments[1])[0]
    scatter(grid, index, gather(grid, 4 - index))
    """
    run(body, grid, index.astype(float), processor=processor)
    np.testing.assert_array_equal(grid, expected)


@pytest.mark.parametrize(
    "statement",
    ["shared(first)[0] = 1.0", "x = shared(first, 2)[0]", "x = local(last)", "x = packed(first)[0.5]", "print(first)"],
)
def test_a_faulty_kernel_does_not_compile(statement):
    with pytest.raises(TypingError):
        native.object_code(module(f"\n    {statement}"), HOST)


def assembly(body, processor):
    machine = native.target_machine(processor)
    return machine.emit_assembly(native.optimised_module(module(body), processor, machine))


EVERYTHING = """
    x = packed(arguments[0])
    x[0] = lane_sum(normal_tail(x[0], x[1])) + lane_max(power(x[2], log1p(x[3]))) + floor(sqrt(x[4])) + gather(x, x[5])
    if outside(x[0], 0, 1):
        scatter(x, x[6], multiply_no_nan(x[0], x[7]))
"""


@pytest.mark.parametrize(
    ("processor", "fused"),
    [
        (native.Processor("x86_64-unknown-linux-gnu", "haswell", "+avx2"), r"vfmadd\w+pd.*ymm"),
        (native.Processor("aarch64-unknown-linux-gnu", "neoverse-n1", ""), r"fmla\s+v\d+\.2d"),
        (native.Processor("arm64-apple-darwin", "apple-m1", ""), r"fmla(\.|\s+v\d+\.)2d"),  # Windows prints the latter
    ],
)
def test_other_processors_get_vector_code_without_calls(processor, fused):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        llvm.Target.from_triple(processor.triple)
    except RuntimeError:
        pytest.skip("this build of llvmlite lacks the target")
    code = assembly(EVERYTHING, processor)
    assert re.search(fused, code)
    assert not re.search(r"^\s+(callq?|bl)\s", code, re.MULTILINE)


@pytest.mark.skipif(not HOST.triple.startswith("x86_64"), reason="counts x86 instructions")
@pytest.mark.parametrize(
    ("statement", "counts"),
    [
        ("x[0] = where(x[0] < x[1], x[2], x[3])", {"vcmp": 2}),
        ("x[9] = minimum(x[0], maximum(x[1], x[2]))", {"vminpd": 2, "vmaxpd": 2, "vcmp": 0}),
        ("x[9] = x[0] + multiply_no_nan(x[1], x[2])", {r"vfmadd.*\{%k": 2, "vmulpd": 0}),
        ("x[0] = normal_tail(x[1], x[2]) * normal_density(x[1], x[2])", {"vscalefpd": 2, "vdivpd": 2}),
        ("y = local(3, 2); clear(y, 3)\n    for k in range(3): y[k, 1] += x[k]\n    x[0] = y[2, 1]", {r"\(%rsp\)": 0}),
    ],
)
def test_instruction_counts(statement, counts):
    processor = HOST._replace(name="skylake-avx512", features="+avx512f")
    code = assembly(f"\n    x = packed(arguments[0])\n    {statement}", processor)
    assert {pattern: len(re.findall(pattern, code)) for pattern in counts} == counts


def test_numba_is_left_as_it_was():
    evaluate("exp(a) + 1", HOST, [1.0])
    assert numba.njit(lambda x: np.exp(x).sum() + 7 // 2)(np.zeros(2)) == 5
