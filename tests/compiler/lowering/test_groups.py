"""`nest ... per` and `ogev(by = ...)`, against a naive likelihood. The data are simulated."""

import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp
from zones import Region, assert_is_naive, log_nested

import choicelang
from choicelang.runtime.integration import prior_points
from choicelang.runtime.problem import prepare

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
BAND = "(dist > 2) + (dist > 4) + (dist > 9)"
LONG = "task trip\nalternative option\nparam b\nchoice picked {} {{\nutility = b * price\n{}\n}}"


def bands(region):
    return (region.dist[..., None] > [2, 4, 9]).sum(axis=2)


def windows(ranks, width):
    return [(last - width <= ranks) & (ranks <= last) for last in range(ranks.max() + 1 + width)]


def flights(hours):
    """Tasks of five flights, each at one of so many hours."""
    random = np.random.default_rng(0)
    price, hour = random.normal(size=(60, 5)), random.integers(0, hours, (60, 5))
    hour[:, 1] = hour[:, 0]
    trips, options = np.divmod(np.arange(300), 5)
    columns = {"trip": trips, "option": options, "price": price.ravel(), "hour": hour.ravel()}
    return pl.DataFrame(columns | {"picked": 1 * (options == trips % 5)}), price, hour


@pytest.mark.parametrize(
    ("rule", "line", "nests"),
    [
        ("", "nest area per district", lambda r: windows(r.district, 0)),
        ("", f"nest area per {BAND}", lambda r: windows(bands(r), 0)),
        ("~ ogev(by = 2 * district)", "", lambda r: windows(r.district - 1, 1)),
        (f"~ ogev(width = 2, by = {BAND})", "", lambda r: windows(bands(r), 2)),
    ],
)
def test_groups_of_zones(tmp_path, rule, line, nests):
    region = Region(tmp_path)
    problem = region.problem(f"param b\nchoice went {rule} {{\nutility = b * dist\n{line}\n}}")
    assert_is_naive(problem, lambda b, lam: region.chosen(log_nested(b * region.dist, nests(region), lam)), [-0.4, 0.6])


@pytest.mark.parametrize(("rule", "line", "width"), [("", "nest time per hour", 0), ("~ ogev(by = hour)", "", 1)])
def test_a_group_that_a_task_lacks_keeps_its_place(rule, line, width):
    frame, price, hour = flights(9)
    problem = prepare(choicelang.Model(LONG.format(rule, line)).checked, frame, 1)
    chosen = np.arange(60), np.arange(60) % 5
    assert_is_naive(problem, lambda b, lam: log_nested(b * price, windows(hour, width), lam)[chosen], [-0.7, 0.5])


def test_with_an_outside_alternative_and_a_random_coefficient():
    frame, price, hour = flights(3)
    text = LONG.format("", "nest time per hour\noutside none").replace("param b", "draws 16 sobol\nrandom b ~ normal")
    problem = prepare(choicelang.Model(text).checked, frame.with_columns(pl.col("picked") * (pl.col("trip") > 9)), 1)
    points = prior_points(problem.likelihood, "sobol", 16, 1)
    price, hour = np.pad(price, ((0, 0), (0, 1))), np.pad(hour, ((0, 0), (0, 1)), constant_values=3)
    chosen = np.arange(60), np.where(np.arange(60) > 9, np.arange(60) % 5, 5)
    draws = points.pool[points.first, 0].T
    each = [log_nested((0.3 * z[:, None] - 0.7) * price, windows(hour, 0), 0.5)[chosen] for z in draws]
    found = problem.likelihood.evaluate(np.array([-0.7, 0.3, 0.5]), points)[0]
    np.testing.assert_allclose(found, logsumexp(each, axis=0) - np.log(16))


def test_simulate_fit_predict_and_explain(tmp_path):
    region = Region(tmp_path, tours=3000)
    block = f"choice went {{\nutility = b * dist\nnest area per {BAND}\nsample 15\n}}"
    model = choicelang.load(region.model(f"param b = -0.5\nparam area.lambda = 0.5\n{block}"))
    fit = model.fit(model.simulate(seed=1))
    for name, truth in (("b", -0.5), ("area.lambda", 0.5)):
        assert fit.parameters[name].estimate == pytest.approx(truth, abs=3 * fit.parameters[name].se)
    b, dissimilarity = fit.result.values
    expected = np.exp(log_nested(b * region.dist, windows(bands(region), 0), dissimilarity))
    np.testing.assert_allclose([share.predicted for share in fit.shares().values()], expected.mean(axis=0))
    assert [row.nest for row in fit.lambdas] == ["area"]
    assert "a nest for each value" in str(fit.explain())


def test_new_data_may_have_new_nests_but_no_new_place_in_an_order():
    frame = flights(3)[0]
    later = frame.with_columns(pl.col("hour") * 2, pl.col("option") + 3)
    fit = choicelang.Model(LONG.format("", "nest time(lambda = 0.5) per hour")).fit(frame)
    np.testing.assert_allclose(fit.predict(later)["probability"], fit.predict()["probability"])
    with pytest.raises(choicelang.ChoiceError, match="`4` at .* was not among the levels"):
        choicelang.Model(LONG.format("~ ogev(0.5, by = hour)", "")).fit(frame).predict(later)


@pytest.mark.parametrize(
    ("rule", "lines", "words"),
    [
        ("", "nest time per trip", "does not group them"),
        ("", "nest time per b * hour", "anything estimated"),
        ("", "nest time per hour\nnest cheap = 0, 1", "no other `nest` line"),
        ("", "nest time per log(hour)", "no finite value"),
        ("~ regret", "nest time per hour", "takes no `nest` lines"),
        ("~ ogev(width = 3, by = hour)", "", "from 1 to 2"),
    ],
)
def test_refusals(rule, lines, words):
    with pytest.raises(choicelang.ChoiceError, match=words) as caught:
        prepare(choicelang.Model(LONG.format(rule, lines)).checked, flights(3)[0], 1)
    assert caught.value.diagnostics[0].span.line >= 4
