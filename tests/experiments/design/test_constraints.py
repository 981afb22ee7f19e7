"""What a design must meet, checked on its table, and what is said when nothing can."""

import _thread
import itertools
import signal

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import choicelang

NAMES = ("w", "x", "y", "z")
WIDE = """
person id
levels w_{alt}, x_{alt}, y_{alt}, z_{alt} = 1..3
param bw = -0.3
param bx = 0.2
param by = 0.1
param bz = -0.1
param none = 0.1
choice picked {
  alternatives a, b, c, out
  utility a, b, c = bw * w_{alt} + bx * x_{alt} + by * y_{alt} + bz * z_{alt}
  utility out = none
}
"""
TWO_ATTRIBUTES = """
levels w_{alt}, x_{alt} = 1..3
param bw = -0.3
param bx = 0.2
choice picked {
  alternatives a, b, c
  utility = bw * w_{alt} + bx * x_{alt}
}
"""
LONG = """
person id
task question
alternative mode
levels fare = [1, 2, 3, 4]
levels seat = ["hard", "soft"]
param b_fare = -0.4
param b_seat per seat base hard
param asc per alternative base bus
require {alt} != "bus" or fare <= 2
require sum(seat == "soft", over = task) == 1
choice picked {
  alternatives rail, bus
  outside stay
  utility = asc + b_fare * fare + b_seat
  utility stay = asc
}
"""


def profiles(frame, labels="abc"):
    """[task, alternative, attribute]"""
    return np.stack([frame.select(f"{name}_{label}" for name in NAMES).to_numpy() for label in labels], axis=1)


def dominated(values):
    worths = values * [-1, 1, 1, -1]
    return (
        sum((worths[:, i] >= worths[:, j]).all(axis=1) for i, j in itertools.permutations(range(values.shape[1]), 2))
        > 0
    )


def refusal(text, tasks=6, **options):
    with pytest.raises(choicelang.ChoiceError) as caught:
        choicelang.Model(text).design(tasks, **options)
    return str(caught.value)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.integers(5, 14), st.booleans(), st.sampled_from([None, 2, 3]))
def test_every_constraint_holds(seed, tasks, balance, varying):
    model = choicelang.Model(WIDE + "require not (w_{alt} == 1 and x_{alt} == 3)\nrequire y_a + y_b <= 5")
    design = model.design(tasks, balance=balance, varying=varying, seed=seed)
    values = profiles(design.frame)
    assert design.frame.columns[:3] == ["block", "task", "w_a"] and "w_out" not in design.frame.columns
    assert not ((values[..., 0] == 1) & (values[..., 1] == 3)).any()
    assert (values[:, :2, 2].sum(axis=1) <= 5).all()
    assert not dominated(values).any()
    assert len({frozenset(map(tuple, task)) for task in values}) == tasks
    assert (np.ptp(values, axis=1) > 0).sum(axis=1).max() <= (varying or 4)
    if balance:
        assert np.ptp([(values == level).sum(axis=0) for level in (1, 2, 3)], axis=0).max() <= 1


def test_a_condition_on_all_cells_holds():
    total = " + ".join(f"{name}_{label}" for name in NAMES for label in "abc")
    design = choicelang.Model(WIDE + f"require {total} == 19").design(4, balance=False)
    assert (profiles(design.frame).sum(axis=(1, 2)) == 19).all()


def test_nothing_dominates_a_status_quo_or_is_dominated_by_it():
    text = WIDE.replace("a, b, c, out", "a, b, c").replace("utility out = none", "utility c += none")
    design = choicelang.Model(text + "levels w_c, x_c, y_c, z_c = [2]").design(10)
    assert (profiles(design.frame)[:, 2] == 2).all()
    assert not dominated(profiles(design.frame)).any()


def test_faults_are_counted():
    model = choicelang.Model(WIDE + "require w_a < 3")
    frame = model.simulate(people=1, tasks=40).drop("id", "picked")
    values, score = profiles(frame), model.design(evaluate=frame).score
    repeats = sum((values[:, i] == values[:, j]).all(axis=1) for i, j in itertools.combinations(range(3), 2)) > 0
    assert score.repeated_alternatives == repeats.sum()
    assert dominated(values).sum() - repeats.sum() <= score.dominance <= dominated(values).sum()
    assert score.broken == {"w_a < 3": (values[:, 0, 0] == 3).sum()}
    assert score.overlap["x"] == pytest.approx((np.ptp(values[..., 1], axis=1) == 0).mean())
    assert score.balance["z"]["2"] == (values[..., 3] == 2).sum()


def test_blocks_are_balanced_and_dealt_out():
    model = choicelang.Model(WIDE)
    design = model.design(12, blocks=2, balance=True)
    first, second = (profiles(block) for block in design.frame.partition_by("block"))
    assert max(np.abs((first == level).sum((0, 1)) - (second == level).sum((0, 1))).max() for level in (1, 2, 3)) <= 2
    sample = model.simulate(design.frame, people=3)
    assert sample["block"].to_list() == [1] * 6 + [2] * 6 + [1] * 6


def test_labelled_alternatives_in_long_layout():
    model = choicelang.Model(LONG)
    design = model.design(6, blocks=2)
    frame = design.frame
    assert frame["mode"].to_list() == ["rail", "bus"] * 6
    assert frame.filter(pl.col("mode") == "bus")["fare"].max() <= 2 < frame["fare"].max()
    assert (
        frame.filter(pl.col("seat") == "soft").select("block", "task").n_unique()
        == 6
        == (frame["seat"] == "soft").sum()
    )
    assert model.design(evaluate=frame).d_error == design.d_error
    fit = model.fit(model.simulate(frame, people=4000, values={"b_seat": 0, "asc": 0}))
    for name, expected in design.score.parameters.items():
        assert fit.parameters[name].se == pytest.approx(expected.se / 2000**0.5, rel=0.05)


def test_a_design_joins_the_answers_to_it(tmp_path):
    lines = (
        'data "answers.csv"\njoin "design.csv" by block, task, {alt} = option\nperson id\nlevels fare, wait = 1..3\n'
    )
    block = "param f = -0.4\nparam w = -0.2\nchoice y {\n alternatives 1..2\n utility = f * fare + w * wait\n}"
    (tmp_path / "m.choice").write_text(lines + block)
    model = choicelang.load(tmp_path / "m.choice")
    model.design(4, blocks=2).save(tmp_path / "design.csv")
    person, task = np.divmod(np.arange(200), 2)
    answers = {
        "id": person,
        "block": 1 + person % 2,
        "task": 1 + task,
        "y": np.random.default_rng(0).integers(1, 3, 200),
    }
    pl.DataFrame(answers).write_csv(tmp_path / "answers.csv")
    assert model.fit().converged


@pytest.mark.parametrize("text", [WIDE, WIDE.replace("utility out", "nest n(lambda = 0.5) = a, b\n utility out")])
def test_threads_do_not_change_the_design(text):
    one, three, other = (choicelang.Model(text).design(4, threads=n, seed=s).frame for n, s in ((1, 5), (3, 5), (1, 6)))
    assert one.equals(three) and not one.equals(other)


@pytest.fixture
def interruptible():
    """A process that was started in the background ignores Ctrl-C."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


def test_ctrl_c_keeps_the_best_design(interruptible):
    stages = itertools.count()

    def interrupt(message):
        if "D-error" in message and next(stages) == 100:
            _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt) as caught:
        choicelang.Model(WIDE).design(6, seconds=120, threads=1, progress=interrupt)
    assert caught.value.frame.height == 6 and not dominated(profiles(caught.value.frame)).any()


def test_a_conflict_names_only_its_own_constraints():
    message = refusal(WIDE + "require w_a > 2\nrequire x_b < 3\nrequire w_a + w_b < 4")
    assert "`require w_a > 2` and `require w_a + w_b < 4` together" in message and "x_b" not in message


def test_dominance_can_be_the_conflict():
    assert "--allow-dominated" in refusal(WIDE, varying=1)
    assert choicelang.Model(WIDE).design(8, varying=1, allow_dominated=True).score.dominance == 8


@pytest.mark.parametrize(
    ("text", "tasks", "reason"),
    [
        (WIDE, 1, "at most 3 parameters, and the model has 5"),
        (WIDE + "require x_{alt} == y_{alt}", 6, "meets the constraints, `bx` and `by` cannot be told apart"),
        (WIDE.replace("param bz = -0.1", "random bz ~ normal"), 6, "`param bz.sd = 0.5`"),
        (WIDE.replace("= none", "= 0"), 6, "no probability changes with `none`"),
        (WIDE.replace("= none", "= none * income"), 6, "levels income = [...]"),
        (WIDE + "require v_{alt} > 1", 6, "levels v_{alt} = [...]"),
        (WIDE + "require bw < 0", 6, "`require` can depend on data"),
        (WIDE + "require w_a == 4", 6, "no task with `require w_a == 4`"),
        (WIDE.replace("= -0.3", "= -300"), 6, "all but certain"),
        (TWO_ATTRIBUTES, 6, "every design with no dominated alternative"),
        (WIDE + "attend bw", 6, "`attend`"),
        (WIDE, 0, "from 1 to 5,000"),
    ],
)
def test_a_refusal_says_why(text, tasks, reason):
    assert reason in refusal(text, tasks)
