"""`sample`, against a naive likelihood on the same draws. The data are simulated."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from zones import Region, assert_is_naive, log_logit, log_nested

import choicelang
from choicelang.analysis.comparison import findings
from choicelang.compiler.graph.distinct import one_task_each
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import TASK, Axis, array
from choicelang.compiler.lowering import sampling
from choicelang.compiler.lowering.slot_draws import draw_members, draw_slots
from choicelang.runtime.integration import prior_points
from choicelang.runtime.problem import prepare
from choicelang.runtime.results.fingerprints import fingerprint

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
BLOCK = "choice went {{\nutility = b * dist + log(shops)\nsample 6 by shops / dist\n{}\n}}"


def given_sample(region, problem, log_probabilities):
    """The chosen zone's probability among itself and those drawn, each over its weight."""
    drawn = evaluate(problem.program.blocks[0].sampling.drawn.slots, problem.sample.panel).astype(int)
    corrected = log_probabilities - np.log(region.shops / region.dist)
    return log_logit(np.take_along_axis(corrected, np.column_stack([region.went, drawn]), axis=1))[:, 0]


@pytest.mark.parametrize("most_copied", [0, sampling.MOST_COPIED])
def test_logit(tmp_path, monkeypatch, most_copied):
    monkeypatch.setattr(sampling, "MOST_COPIED", most_copied)
    region = Region(tmp_path)
    problem = region.problem("param b\n" + BLOCK.format(""))
    assert_is_naive(problem, lambda b: given_sample(region, problem, b * region.dist + np.log(region.shops)), [-0.4])
    np.testing.assert_allclose(problem.program.null_logliks(), given_sample(region, problem, 0))


@pytest.mark.parametrize(("most_copied", "groups"), [(0, "dist > 3"), (sampling.MOST_COPIED, "district")])
def test_small_nests_are_taken_whole(tmp_path, monkeypatch, most_copied, groups):
    monkeypatch.setattr(sampling, "MOST_COPIED", most_copied)
    region = Region(tmp_path)
    problem = region.problem("param b\n" + BLOCK.format(f"nest area per {groups}"))
    values = region.district if groups == "district" else region.dist > 3

    def naive(b, dissimilarity):
        nests = [values == one for one in np.unique(values)]
        return given_sample(region, problem, log_nested(b * region.dist + np.log(region.shops), nests, dissimilarity))

    assert_is_naive(problem, naive, [-0.4, 0.6])


def test_a_large_nest_is_estimated_from_its_own_sample(tmp_path):
    region = Region(tmp_path, count=400)
    problem = region.problem("param b\n" + BLOCK.format("nest low = " + ", ".join(map(str, region.labels[:300]))))
    nests = [np.arange(400) < 300, *(np.arange(400) == at for at in range(300, 400))]
    exact = given_sample(region, problem, log_nested(-0.4 * region.dist + np.log(region.shops), nests, 0.6))
    errors = problem.likelihood.evaluate(np.array([-0.4, 0.6]))[0] - exact
    assert 0 < errors.std() < 0.03 and abs(errors.mean()) < 0.005


def test_random_coefficients_mix_the_sampled_logit(tmp_path):
    region = Region(tmp_path)
    problem = region.problem("person id\ndraws 16 sobol\nrandom b ~ normal\n" + BLOCK.format(""))
    points = prior_points(problem.likelihood, "sobol", 16, 1)
    terms = []
    for z in points.pool[points.first, 0].T:
        b = (-0.6 + 0.3 * z).repeat(2)[:, None]
        each = given_sample(region, problem, b * region.dist + np.log(region.shops))
        terms.append(each.reshape(-1, 2).sum(axis=1) - np.log(16))
    np.testing.assert_allclose(problem.likelihood.evaluate(np.array([-0.6, 0.3]), points)[0], logsumexp(terms, axis=0))


@pytest.mark.parametrize("declarations", ["classes 2\nparam b per class", "param b\nattend b"])
def test_classes_are_refused(tmp_path, declarations):
    with pytest.raises(choicelang.ChoiceError, match="depends on the person's class"):
        Region(tmp_path).problem(f"person id\n{declarations}\n" + BLOCK.format(""))


def test_a_fit_is_close_to_the_full_one_and_forecasts_on_all(tmp_path):
    region = Region(tmp_path, tours=2000)
    text = "weight income\nparam b\nchoice went {{\nutility = b * dist + log(shops + offices)\n{}\n}}"
    full, whole, sampled = (
        choicelang.load(region.model(text.format(line))).fit() for line in ("", "sample 39", "sample 10 by 1 / dist")
    )
    assert whole.loglik == full.loglik
    assert sampled.result.values[0] == pytest.approx(full.result.values[0], abs=2 * full.parameters["b"].se)
    expected = np.exp(log_logit(sampled.result.values[0] * region.dist + np.log(region.shops + region.offices)))
    np.testing.assert_allclose(sampled.predict()["probability"], expected.ravel())
    assert "same `sample`" in findings.difference(full.result.sample.fingerprint, sampled.result.sample.fingerprint)
    assert "with replacement" in str(sampled.explain())


def test_long_layout_draws_only_what_is_on_offer():
    random = np.random.default_rng(0)
    price, offered = random.normal(size=(50, 9)), random.random((50, 9)) < 0.7
    offered[:, 0] = True
    trip, option = np.divmod(np.arange(450), 9)
    columns = {"trip": trip, "option": option, "price": price.ravel(), "picked": 1 * (option == 0) * (trip > 5)}
    lines = "utility = b * price\navailable = offered\noutside none\nsample 4 by exp(price)"
    model = choicelang.Model(f"task trip\nalternative option\nparam b\nchoice picked {{\n{lines}\n}}")
    problem = prepare(model.checked, pl.DataFrame(columns | {"offered": offered.ravel()}), 1)
    drawn = evaluate(problem.program.blocks[0].sampling.drawn.slots, problem.sample.panel).astype(int)
    slots = np.column_stack([np.where(np.arange(50) > 5, 0, 9), drawn])
    log_weights = np.column_stack([price, np.where(offered, price, -np.inf).max(axis=1)])
    assert np.take_along_axis(np.pad(offered, ((0, 0), (0, 1)), constant_values=True), slots, axis=1).all()

    def naive(b):
        return log_logit(np.take_along_axis(b * np.pad(price, ((0, 0), (0, 1))) - log_weights, slots, axis=1))[:, 0]

    assert_is_naive(problem, naive, [-0.6])


def test_the_seed_decides_the_sample(tmp_path):
    region = Region(tmp_path)
    one, again, other = (fingerprint(region.problem(f"seed {n}\nparam b\n" + BLOCK.format(""))) for n in (1, 1, 2))
    assert one.sampled == again.sampled != other.sampled


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([0.01, 1, 3]), st.integers(-1, 1)), min_size=2, max_size=12))
def test_draws_follow_the_weights(slots):
    axis, panel, random = Axis("alternative", len(slots)), one_task_each(4000), np.random.default_rng(0)
    weights, nests = np.array(slots).T
    if (offered := weights * (nests >= 0)).any():
        drawn = draw_slots(array(offered, (axis,)), panel, axis, 5, random).astype(int)
        shares = np.bincount(drawn.ravel(), minlength=axis.size) / drawn.size
        np.testing.assert_allclose(shares, offered / offered.sum(), atol=0.02)
        assert not shares[nests < 0].any()
    found = draw_members(
        array(weights, (axis,)), array(np.tile(nests, (4000, 1)), (TASK, axis)), panel, axis, 2, 3, random
    )
    for nest in (0, 1):
        own, drawn = weights * (nests == nest), found.slots[:, nest].astype(int)
        if np.count_nonzero(own) > 3:
            shares = np.bincount(drawn.ravel(), minlength=axis.size) / drawn.size
            np.testing.assert_allclose(shares, own / own.sum(), atol=0.02)
        else:
            assert (drawn[:, : np.count_nonzero(own)] == np.flatnonzero(own)).all()


@pytest.mark.parametrize(
    ("rule", "lines", "code", "words"),
    [
        ("~ regret", "sample 5", "cannot-sample", "only logit and nested logit"),
        ("~ ranked", "sample 5", "cannot-sample", "has several"),
        ("", "sample 5\nconsider = 0.5", "cannot-sample", "considered"),
        ("", "sample 5\nnest one = 10, 20\nnest two = 20, 30", "cannot-sample", "do not overlap"),
        ("", "sample 5\nnest one = 10, 20\nnest two = one, 30", "cannot-sample", "one level"),
        ("", "sample 5 by 1 + ({alt} == went)", "cannot-sample", "may not depend on the choice"),
        ("", "sample 5 by dist - 1", "out-of-range", "skims.omx, origin"),
        ("", "sample 5 by exp(b * dist)", "not-data", "estimated"),
        ("", "sample 2.5", "out-of-range", "whole number"),
        ("", "sample 5\nsample 6", "repeated", "sample"),
    ],
)
def test_refusals(tmp_path, rule, lines, code, words):
    with pytest.raises(choicelang.ChoiceError, match=words) as caught:
        Region(tmp_path).problem(f"param b\nchoice went {rule} {{\nutility = b * dist\n{lines}\n}}")
    assert caught.value.diagnostics[0].code == code and caught.value.diagnostics[0].span.line >= 7
