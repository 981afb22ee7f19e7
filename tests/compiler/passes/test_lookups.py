"""Tables of many alternatives, looked up in the kernel, against a naive likelihood. The data are simulated."""

import tracemalloc
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import logsumexp
from zones import Region, assert_is_naive, log_logit, log_nested

import choicelang
from choicelang.compiler.graph.lookups import is_crossed
from choicelang.compiler.lowering import alternatives
from choicelang.compiler.passes import shared_logsums, size_terms
from choicelang.runtime.execution import batches
from choicelang.runtime.hessian import Hessian
from choicelang.runtime.integration import prior_points
from choicelang.runtime.problem import prepare

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
SIZE = "param b, s, g\nlet size = log(shops + exp(g) * offices)\n"


def size_term(r, b, s, g):
    return r.chosen(log_logit(b * r.dist + s * np.log(r.shops + np.exp(g) * r.offices)))


def mixed_data(r, b, c, d, e):
    income, own = r.income[:, None], r.home[:, None] == np.arange(r.count)
    far = np.log(np.where(r.dist * income > 4, r.dist * income - 4, 1))
    utility = b * np.log(r.dist) + c * r.dist / income + d * own + e * far
    return r.chosen(log_logit(utility, (r.dist < 6) | (r.went[:, None] == np.arange(r.count))))


def two_classes(r, one, two, first, second):
    each = [r.chosen(log_logit(b * r.dist + np.log(r.shops))).reshape(-1, 2).sum(axis=1) for b in (first, second)]
    return logsumexp([each[0] + one, each[1] + two], axis=0) - np.logaddexp(one, two)


CASES = {
    "size": (SIZE + "choice went { utility = b * dist + s * size }", size_term),
    "mixed data": (
        """param b, c, d, e
        choice went {
          available = dist < 6 or {alt} == went
          utility = b * log(dist) + c * dist / income + d * ({alt} == home)
          utility += if dist * income > 4 then e * log(dist * income - 4) else 0
        }""",
        mixed_data,
    ),
    "classes": (
        "person id\nclasses 2\nparam b per class\nchoice went { utility = b * dist + log(shops) }",
        two_classes,
    ),
}
RANDOM = "person id\ndraws 16 sobol\nrandom r ~ normal\n" + SIZE + "choice went { utility = (b + r) * dist + s * size }"


def derivatives(problem):
    likelihood = problem.likelihood
    theta = np.linspace(-0.4, 0.5, len(problem.program.parameters.items))
    points = prior_points(likelihood, "sobol", 16, 1) if likelihood.dimensions else None
    hessian = Hessian(problem.program, 1).evaluate(theta, points, likelihood.importance).hessian
    return *likelihood.evaluate(theta, points), hessian


@pytest.mark.parametrize("name", CASES)
def test_likelihood_is_the_naive_one_with_exact_derivatives(name, tmp_path):
    region, (text, naive) = Region(tmp_path), CASES[name]
    problem = region.problem(text)
    assert_is_naive(problem, partial(naive, region), np.linspace(-0.4, 0.5, len(problem.program.parameters.items)))
    assert not any(map(is_crossed, problem.likelihood.kernel.signature.data.values()))


@pytest.mark.parametrize("segments", [False, True])
def test_a_size_term_is_found_once_for_each_zone(tmp_path, monkeypatch, segments):
    monkeypatch.setattr(size_terms, "FEWEST_CELLS", 0)
    monkeypatch.setattr(size_terms, "TASKS_PER_KIND", 10)
    region = Region(tmp_path)
    empty = np.bincount(region.went, minlength=region.count) == 0
    region.shops[empty] = region.offices[empty] = 0
    region.write()
    problem = region.problem(
        f"param b, s\nparam g {'per rich' * segments}\nlet rich = income > 2\nchoice went {{\n"
        "available = shops > 0\nutility = b * dist + s * log(shops + exp(g) * offices)\n}"
    )

    def naive(b, s, *g):
        weight = np.exp(np.where(region.income > 2, g[-1], g[0]))[:, None]
        return region.chosen(
            log_logit(b * region.dist + s * np.log(region.shops + weight * region.offices + empty), ~empty)
        )

    assert_is_naive(problem, naive, [-0.4, 0.7, 0.2, -0.3][: 3 + segments])
    graph = problem.likelihood.kernel.signature.nodes
    assert empty.any() and not any(node.op == "log" and any(axis.large for axis in node.axes) for node in graph)


@pytest.mark.parametrize("nested", [False, True])
def test_tours_from_one_zone_share_their_logsum(tmp_path, monkeypatch, nested):
    monkeypatch.setattr(shared_logsums, "FEWEST_CELLS", 0)
    region = Region(tmp_path, tours=400)
    problem = region.problem(
        "person id\nparam b per rich\nlet rich = income > 2\nchoice went when income > 1.2 {\n"
        f"available = dist < 30\nutility = b * dist + log(shops)\n{'nest side per x > 5' * nested}\n}}\n"
        "outcome rich ~ logit(0) when income <= 1.2"
    )

    def naive(poor, rich, dissimilarity=1.0):
        utility = np.where(region.income > 2, rich, poor)[:, None] * region.dist + np.log(region.shops)
        each = region.chosen(log_nested(utility, [region.x > 5, region.x <= 5], dissimilarity))
        return np.where(region.income > 1.2, each, np.log(0.5)).reshape(-1, 2).sum(axis=1)

    assert_is_naive(problem, naive, [-0.4, -0.2, 0.7][: 2 + nested])
    assert len(problem.likelihood.kernel.shared) == 1 + nested


def test_random_coefficients_are_as_with_copied_columns(tmp_path, monkeypatch):
    region = Region(tmp_path)
    looked_up = derivatives(region.problem(RANDOM))
    monkeypatch.setattr(alternatives, "MOST_COPIED", region.count)
    for found, expected in zip(looked_up, derivatives(region.problem(RANDOM)), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_shares_in_batches_are_the_mean_probabilities(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 500)
    region = Region(tmp_path)
    fit = choicelang.load(region.model("weight income\n" + CASES["size"][0])).fit()

    def shares(b, s, g):
        utility = b * region.dist + s * np.log(region.shops + np.exp(g) * region.offices)
        return np.average(np.exp(log_logit(utility)), axis=0, weights=region.income)

    found, theta = fit.shares().values(), fit.result.values
    slopes = np.array([(shares(*theta + step) - shares(*theta - step)) / 2e-6 for step in 1e-6 * np.eye(3)])
    errors = np.sqrt(np.diag(slopes.T @ fit.result.covariance @ slopes))
    observed = np.bincount(region.went, region.income, region.count) / region.income.sum()
    np.testing.assert_allclose([one.predicted for one in found], shares(*theta), rtol=1e-10)
    np.testing.assert_allclose([one.observed for one in found], observed, atol=1e-12)
    np.testing.assert_allclose([one.se for one in found], errors, rtol=1e-3)


def test_a_table_of_pairs_is_read_as_its_matrix_is(tmp_path):
    region = Region(tmp_path)
    origin, destination = np.divmod(np.random.default_rng(0).permutation(region.count**2), region.count)
    listed = region.matrix < 7
    listed[region.home, region.went] = True
    pairs = {"origin": region.labels[origin], "destination": region.labels[destination]}
    frame = pl.DataFrame(pairs | {"dist": region.matrix[origin, destination]})
    frame.filter(listed[origin, destination]).write_parquet(tmp_path / "skims.parquet")
    path = region.model("param b\nchoice went { utility = b * dist }")
    path.write_text(path.read_text().replace("skims.omx", "skims.parquet"))
    problem = prepare(choicelang.load(path).checked, threads=1)
    assert_is_naive(problem, lambda b: region.chosen(log_logit(b * region.dist, listed[region.home])), [-0.4])


def test_a_check_never_holds_tasks_times_alternatives(tmp_path):
    region = Region(tmp_path, count=500, tours=12_000)
    model = choicelang.load(region.model(CASES["size"][0]))
    model.check()  # what compiling takes is not counted
    tracemalloc.start()
    try:
        model.check()
        assert tracemalloc.get_traced_memory()[1] < region.dist.nbytes / 2
    finally:
        tracemalloc.stop()


def test_a_blank_is_found_in_its_matrix_unless_unavailable(tmp_path):
    region = Region(tmp_path)
    origin = region.home[7]
    unchosen = next(at for at in range(region.count) if at not in region.went[region.home == origin])
    region.matrix[origin, unchosen] = np.nan
    region.write()
    place = f"skims.omx, origin {region.labels[origin]}, destination {region.labels[unchosen]}, matrix `dist`"
    with pytest.raises(choicelang.ChoiceError, match=f"a value is missing at {place}"):
        region.problem("param b\nchoice went { utility = b * log(dist) }")
    problem = region.problem("param b\nchoice went {\nutility = b * log(dist)\navailable = not missing(dist)\n}")
    dist = region.matrix[region.home]
    expected = region.chosen(log_logit(-np.log(dist), ~np.isnan(dist)))
    np.testing.assert_allclose(problem.likelihood.evaluate(np.array([-1.0]))[0], expected)


def test_a_zone_of_no_size_is_named(tmp_path):
    region = Region(tmp_path)
    region.shops[4] = region.offices[4] = 0
    region.write()
    with pytest.raises(choicelang.ChoiceError, match=r"`log` of 0 has no finite value.*zones.csv, row 6"):
        choicelang.load(region.model(CASES["size"][0])).fit()


def test_elasticities_are_as_with_copied_columns(tmp_path, monkeypatch):
    text = "param b, c, d\nchoice went { utility = b * dist + c * log(shops) + d * (district == 2) }"
    model = choicelang.load(Region(tmp_path).model(text))
    looked_up = model.fit().elasticities()
    monkeypatch.setattr(alternatives, "MOST_COPIED", 40)
    assert_frame_equal(looked_up, model.fit().elasticities(), rel_tol=1e-4, abs_tol=1e-7)
