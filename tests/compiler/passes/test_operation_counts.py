"""How many operations a kernel does for one person, counted on its tree of loops. A slowdown shows without a clock."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import choicelang
from choicelang.compiler import pipeline
from choicelang.compiler.graph.algebra import exp
from choicelang.compiler.graph.node import PERSON, TASK, leaf
from choicelang.compiler.models.rules.heteroskedastic import POINTS
from choicelang.compiler.passes import loops
from choicelang.compiler.passes.signature import Output, Signature
from choicelang.compiler.passes.staging import staged
from choicelang.runtime.problem import prepare

ALTERNATIVES, ATTRIBUTES, ITEMS = 4, 6, 3
RNG = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {f"x{k}_{j}": RNG.normal(size=60) for k in range(ATTRIBUTES) for j in range(1, ALTERNATIVES + 1)}
    | {f"item{i}": RNG.integers(1, 4, 20).repeat(3) for i in range(ITEMS)}
    | {"id": np.arange(60) // 3, "picked": RNG.integers(1, ALTERNATIVES + 1, 60)}
)
NAMES = ", ".join(f"b{k}" for k in range(ATTRIBUTES))
UTILITY = " + ".join(f"b{k} * x{k}_{{alt}}" for k in range(ATTRIBUTES))
MEASURES = "".join(f"param l{i}\nmeasure item{i} ~ ordered_probit(l{i} * mood)\n" for i in range(ITEMS))


def model(declarations, body="", rule=""):
    block = f"choice picked {rule} {{\nalternatives 1..{ALTERNATIVES}\nutility = {UTILITY}\n{body}\n}}"
    return f"person id\n{declarations}\n{block}"


MODELS = {
    "logit": model(f"param {NAMES}"),
    "mixed": model(f"random {NAMES} ~ normal\ndraws 100 sobol"),
    "adaptive": model(f"random {NAMES} ~ normal\ncorrelate {NAMES}"),
    "nested": model(f"param {NAMES}", "nest near = 1, 2"),
    "classes": model(f"classes 3\nparam {NAMES} per class"),
    "regret": model(f"random {NAMES} ~ normal\ndraws 100 sobol", rule="~ regret"),
    "hev": model(f"random {NAMES} ~ normal\ndraws 100 sobol", rule="~ hev"),
    "mixed nested": model(f"random {NAMES} ~ normal\ndraws 100 sobol", "nest near = 1, 2"),
    "hybrid": model(f"param {NAMES}, g\nlatent mood ~ normal(sd = 1)\n{MEASURES}", "utility 1 += g * mood"),
}


def is_settled(statement):
    """Whether it leaves a loop because a sum is in range."""
    is_break = isinstance(statement, loops.IfThen) and statement.body == [loops.Break()]
    return is_break and statement.condition.args[0].routine == "outside"


def counted(procedure, tasks, blocks=1):
    """The operations on the usual path, where nothing is traced and nothing leaves its safe range."""
    lengths = {extent: axis.size for axis, extent in procedure.extents.items()} | {loops.Variable("tasks"): tasks}
    found = Counter()

    def visit(part, times):
        match part:
            case list():
                for statement in part:
                    visit(statement, times)
                    if is_settled(statement):
                        break
            case loops.ForLoop(count=count, body=body):
                visit(body, times * (blocks if isinstance(count, loops.Subscript) else lengths[count]))
            case loops.Repeat(body=body):
                visit(body, times)
            case loops.IfThen(condition=loops.Apply(routine="not" | "any_lane"), body=body):
                visit(body, times)
            case loops.Assign(value=value):
                visit(value, times)
            case loops.Accumulate(value=value):
                found["add"] += times
                visit(value, times)
            case loops.Apply(routine=routine, args=args):
                found[routine.removesuffix("_no_nan")] += times * (len(args) - 1 if routine == "add" else 1)
                visit(list(args), times)

    visit(procedure.body, 1)
    return found


@pytest.fixture
def procedure_of(monkeypatch):
    monkeypatch.setattr(pipeline, "cached_kernel", lambda *_: None)

    def build(name, gradient=True):
        program = prepare(choicelang.Model(MODELS[name]).checked, FRAME).program
        return staged(pipeline.compile_kernel([Output(program.loglik)], gradient)[0])

    return build


def for_each_task(procedure):
    return counted(procedure, tasks=2) - counted(procedure, tasks=1)


@pytest.mark.parametrize(("name", "classes"), [("logit", 1), ("mixed", 1), ("adaptive", 1), ("classes", 3)])
def test_a_logit_task_takes_one_exp_for_each_rival_and_no_log(procedure_of, name, classes):
    found, rivals = for_each_task(procedure_of(name)), ALTERNATIVES - 1
    assert (found["exp"], found["divide"], found["log"]) == (classes * rivals, classes, 0)
    # Each attribute of each rival once forward and once back, then each slope scaled, the product and the mask.
    assert found["multiply"] <= classes * (2 * rivals * ATTRIBUTES + ATTRIBUTES + 2)


@pytest.mark.parametrize("name", ["mixed", "adaptive", "hybrid"])
def test_a_draw_takes_no_log(procedure_of, name):
    procedure = procedure_of(name)
    assert counted(procedure, tasks=3, blocks=9)["log"] == counted(procedure, tasks=3, blocks=1)["log"]


def test_regret_takes_one_exp_for_each_attribute_of_a_pair(procedure_of):
    found = for_each_task(procedure_of("regret"))
    pairs = ALTERNATIVES * (ALTERNATIVES - 1) // 2
    assert (found["exp"], found["log"]) == (pairs * ATTRIBUTES + ALTERNATIVES - 1, pairs)


def test_hev_takes_one_exp_for_each_alternative_and_one_for_each_point(procedure_of):
    assert for_each_task(procedure_of("hev"))["exp"] == ALTERNATIVES + POINTS


def test_indicators_are_computed_once_for_all_tasks(procedure_of):
    procedure = procedure_of("hybrid")
    assert for_each_task(procedure)["normal_tail"] == 0
    assert counted(procedure, tasks=5, blocks=7)["normal_tail"] == 7 * 2 * ITEMS


@pytest.mark.parametrize("name", [name for name in MODELS if name != "hev"])  # whose value is nearly all one exp
def test_a_gradient_costs_a_few_values_and_repeats_no_exp(procedure_of, name):
    value, both = (counted(procedure_of(name, gradient), tasks=10, blocks=8) for gradient in (False, True))
    assert both["exp"] == value["exp"] and both["log"] == value["log"]
    assert both.total() < 2.5 * value.total()


@pytest.mark.parametrize(
    ("name", "most"),
    [("logit", 1150), ("mixed", 9350), ("adaptive", 11800), ("nested", 2260), ("classes", 3620), ("hybrid", 7100)],
)
def test_operations_stay_within_budget(procedure_of, name, most):
    """Each budget is about 5% above the count."""
    assert counted(procedure_of(name), tasks=10, blocks=8).total() <= most


def test_outputs_share_their_loops():
    common = exp(leaf("input", "x", (TASK,)) * leaf("input", "y", (PERSON,)))
    outputs = [Output(common + 1), Output(common * common), Output(common, summed=(TASK,))]
    assert counted(staged(Signature(outputs)), tasks=10)["exp"] == 10
