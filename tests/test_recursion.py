"""Deep models work, though neither importing nor an ordinary model changes the recursion limit."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from simulated import matrix, naive_logliks, wide_panel

import choicelang
from choicelang.dsl.limits import MAX_DEPTH, MAX_EXPANDED_DEPTH

FRAME = wide_panel(people=20)
CHILD = """
import numpy, pickle, sys
from concurrent.futures import ThreadPoolExecutor

before = sys.getrecursionlimit()
import choicelang
from choicelang.runtime.problem import prepare

def loglik(model, frame):
    if isinstance(model, str):
        model = choicelang.Model(model)
        str(model.explain(derivatives=True))
        model = model.checked
    return prepare(model, frame).likelihood.evaluate(numpy.array([0.5]))[0].sum()

with ThreadPoolExecutor() as threads:
    print(threads.submit(loglik, *pickle.load(sys.stdin.buffer)).result(), sys.getrecursionlimit() - before)
"""


def model(utility, lets=""):
    block = f"choice picked {{\nalternatives a, b, c\nutility = {utility}\navailable = av_{{alt}}\n}}"
    return f"person id\nparam b\n{lets}\n{block}"


def nested(inner, depth):
    return "max(0, " * depth + inner + ")" * depth


def chain(steps):
    lets = "let v0 = y_{alt}\n" + "".join(f"let v{at + 1} = abs(v{at})\n" for at in range(steps))
    return model(nested(f"b * v{steps}", MAX_DEPTH - 2), lets)


def in_fresh_process(model):
    """The log-likelihood where b is a half, which each model here shares, and how far the limit rose."""
    done = subprocess.run([sys.executable, "-c", CHILD], input=pickle.dumps((model, FRAME)), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    loglik, rise = map(float, done.stdout.split())
    assert loglik == pytest.approx(np.sum(naive_logliks(FRAME, 0.5 * matrix(FRAME, "y")[None])))
    return rise


def test_an_ordinary_model_leaves_the_limit_alone():
    assert in_fresh_process(model("b * y_{alt}")) == 0


def test_a_model_at_both_limits_of_depth():
    steps = (MAX_EXPANDED_DEPTH - 1) // 2
    with pytest.raises(choicelang.ChoiceError, match="definitions-too-deep"):
        choicelang.Model(chain(steps + 1))
    in_fresh_process(chain(steps))


def test_a_deep_model_that_another_process_checked():
    lets = "let v0 = y_{alt}\n" + "".join(f"let v{at + 1} = v{at}\n" for at in range(MAX_EXPANDED_DEPTH - 1))
    in_fresh_process(choicelang.Model(model(f"b * v{MAX_EXPANDED_DEPTH - 1}", lets)).checked)


def test_a_flat_expression_that_makes_a_deep_graph():
    in_fresh_process(model("b * max(" + ", ".join(f"y_{{alt}} - {at}" for at in range(1950)) + ")"))


def test_a_longer_chain_is_refused():
    text = model("b * max(" + ", ".join(f"y_{{alt}} - {at}" for at in range(2100)) + ")")
    with pytest.raises(choicelang.ChoiceError, match="chain of more than 4,000 operations"):
        choicelang.Model(text).check(FRAME)
