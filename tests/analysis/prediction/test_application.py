import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.special import softmax
from simulated import long_panel, wide_panel
from tours import MODE, MODES, TRUE, by_hand, delta_errors, estimates, joined, skims, write_tours

import choicelang
from choicelang import ChoiceError, Model
from choicelang.analysis.prediction import table
from choicelang.cli import choice

approx = pytest.approx
SPECS = Path(__file__).parents[3] / "specs"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tours")
    tours, matrix = write_tours(folder)
    fit = choicelang.load(folder / "mode.choice").fit()
    fit.save(folder / "mode.json")
    return folder, fit, tours, joined(tours, matrix)


def predicted(shares, field="predicted"):
    return [shares[mode][field] for mode in MODES]


def test_segments_have_weighted_shares_totals_logsums_and_errors(study):
    _, fit, _, rows = study
    found = fit.forecast(by="purpose", weight="expansion", utilities=True)
    assert list(found.by) == ["shop", "work"]
    for part, own in ((found, rows), (found.by["work"], rows.filter(purpose="work"))):
        weights = own["expansion"].to_numpy()

        def means(theta, own=own, weights=weights):
            return np.average(np.column_stack(by_hand(own, theta)[1:]), axis=0, weights=weights)

        assert [*predicted(part.shares), part.logsum] == approx(means(estimates(fit)))
        assert [*predicted(part.shares, "se"), part.logsums["mode"].se] == approx(delta_errors(means, fit), rel=1e-4)
        assert predicted(part.shares, "total") == approx(means(estimates(fit))[:3] * weights.sum())
        assert part.shares["bus"].total_low == approx(part.shares["bus"].low * weights.sum())
        assert part.shares["bus"].observed == approx(np.average(own["mode"] == "bus", weights=weights))


def test_a_segment_has_its_own_elasticities_and_wtp(study):
    _, fit, _, rows = study
    theta, rich = estimates(fit), rows.filter(income=2)
    found = fit.forecast(by="income > 1", own=True).by["1"]
    assert found.wtp["time_bus"].estimate == approx(-2 * theta["b_time"] / theta["b_cost"])
    direct = {(row["column"], row["alternative"]): row["elasticity"] for row in found.elasticities}
    assert {key for key in direct if key[0] != "income"} == {(f"{x}_{m}", m) for x in ("time", "cost") for m in MODES}
    up, down = (by_hand(rich.with_columns(pl.col("time_bus") * k), theta)[1][:, 1].sum() for k in (1.0001, 0.9999))
    assert direct["time_bus", "bus"] == approx(np.log(up / down) / 0.0002, rel=1e-5)


def test_a_scenario_has_shares_and_surplus_with_intervals(study):
    _, fit, _, rows = study
    theta = estimates(fit)
    found = fit.forecast(scenario="time_rail = time_rail / 2, cost_car = cost_car + 1", weight="expansion").scenario
    after = by_hand(rows.with_columns(pl.col("time_rail") / 2, pl.col("cost_car") + 1), theta)
    weights = rows["expansion"].to_numpy()
    assert list(found.totals.values()) == approx(weights @ after[1])
    gains = (after[2] - by_hand(rows, theta)[2]) * rows["income"].to_numpy() / -theta["b_cost"]
    assert found.surplus.estimate == approx(np.average(gains, weights=weights))
    assert found.surplus.low < found.surplus.estimate < found.surplus.high
    assert found.share_intervals["rail"].low < found.shares["rail"] < found.share_intervals["rail"].high


def test_another_table_and_set_values(study):
    folder, fit, tours, _ = study
    skims(5, seed=7).write_parquet(folder / "next.parquet")
    rows = joined(tours, skims(5, seed=7))
    found = fit.shares(tables={"skims.csv": folder / "next.parquet"}, values={"b_time": -0.1})

    def means(theta):
        return by_hand(rows, theta | {"b_time": -0.1})[1].mean(axis=0)

    assert predicted(found) == approx(means(estimates(fit)))
    assert predicted(found, "se") == approx(delta_errors(means, fit), rel=1e-4)


def test_a_model_with_values_predicts_without_a_fit(study):
    folder, _, _, rows = study
    model = choicelang.load(folder / "mode.choice")
    frame = model.predict(values=TRUE, utilities=True)
    utilities, chances, logsums = by_hand(rows, TRUE)
    assert frame["probability"].to_numpy() == approx(chances.ravel())
    assert frame["utility"].fill_null(-np.inf).to_numpy() == approx(utilities.ravel())
    assert frame["logsum"].to_numpy() == approx(logsums.repeat(3))
    assert "se" not in model.shares(values=TRUE)["car"]
    with pytest.raises(ChoiceError, match=r"mode.choice:\d+:\d+: error: .*need a value to predict from"):
        model.shares()


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_a_table_in_parts_is_the_whole_table(study, monkeypatch, tmp_path, ending):
    _, fit, *_ = study
    options = {"by": "purpose", "weight": "expansion", "utilities": True, "scenario": "time_car = 2 * time_car"}
    whole, told = fit.predict(**options), []
    monkeypatch.setattr(table, "PART_ROWS", 1000)
    fit.forecast(output=tmp_path / f"p.{ending}", progress=told.append, **options)
    parts = getattr(pl, f"read_{ending}")(tmp_path / f"p.{ending}").cast(whole.schema)
    assert parts.equals(whole)
    assert sum("writing" in line for line in told) == 3


def test_a_failure_in_a_later_part_leaves_the_old_file(study, monkeypatch, tmp_path):
    (output := tmp_path / "p.parquet").write_text("old")
    monkeypatch.setattr(table, "PART_ROWS", 1000)

    def interrupt(message):
        if "666" in message:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study[1].forecast(output=output, progress=interrupt)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("p.parquet", "old")]


SURVEY = """
person id
task round
alternative option
weight w
classes 2
param b_price per class
param b_price[1] = -1
param b_price[2] = -0.2
param share per class base 1
param share[2] = 0.5
membership share
param mu = 0.7
param sd = 0.9
random b_size ~ normal(mu, sd)
choice pick { utility = b_price * price + b_size * size }
"""


def mixed_by_hand(price, size):
    nodes, masses = np.polynomial.hermite_e.hermegauss(40)
    v = np.array([-1, -0.2])[:, None, None] * price + (0.7 + 0.9 * nodes)[:, None] * size
    return np.einsum("c,n,cnj->j", softmax([0, 0.5]), masses / masses.sum(), softmax(v, axis=2))


def test_a_list_of_products_is_one_market_with_classes_and_random_tastes():
    market = pl.DataFrame({"option": ["a", "b", "c", "d"], "price": [1.0, 2, 3, 1.5], "size": [0.0, 1, 2, 0.2]})
    found = Model(SURVEY).forecast(market)
    expected = mixed_by_hand(market["price"].to_numpy(), market["size"].to_numpy())
    assert [share.predicted for share in found.shares.values()] == approx(expected, abs=2e-3)
    assert "one market" in found.notes[0]


def test_a_long_table_in_parts_keeps_each_persons_draws(monkeypatch):
    random = np.random.default_rng(2)
    rows = pl.DataFrame({"id": np.arange(120) // 6, "round": np.arange(120) // 3 % 2, "option": np.arange(120) % 3})
    rows = rows.with_columns(price=random.random(120), size=random.random(120), w=1).filter(np.arange(120) % 11 != 4)
    whole = Model(SURVEY).predict(rows, utilities=True)
    monkeypatch.setattr(table, "PART_ROWS", 40)
    parts = Model(SURVEY).predict(rows, utilities=True)
    assert parts.drop("probability", "utility", "logsum").equals(whole.drop("probability", "utility", "logsum"))
    assert parts["probability"].to_numpy() == approx(whole["probability"].to_numpy())


def test_a_fitted_survey_gives_a_market_intervals():
    random = np.random.default_rng(3)
    price = random.uniform(1, 4, (300, 3))
    picks = (-price + random.gumbel(size=price.shape)).argmax(axis=1)
    rows = {"id": np.arange(900) // 9, "round": np.arange(900) // 3 % 3, "price": price.ravel()}
    rows["pick"] = (picks[:, None] == np.arange(3)).ravel().astype(int)
    fit = Model("person id\ntask round\nparam b\nchoice pick { utility = b * price }").fit(pl.DataFrame(rows))
    prices = np.array([1, 2, 2.5, 4])
    found = list(fit.shares(pl.DataFrame({"price": prices})).values())
    assert [share.predicted for share in found] == approx(softmax(estimates(fit)["b"] * prices))
    assert [share.se for share in found] == approx(delta_errors(lambda t: softmax(t["b"] * prices), fit), rel=1e-4)


def test_products_stand_for_a_design_that_is_joined_by_alternative(tmp_path):
    for name in ("sawtooth.choice", "data/sawtooth_export.csv", "data/sawtooth_cards.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes((SPECS / name).read_bytes())
    with (tmp_path / "sawtooth.choice").open("a") as model:
        model.write("keep sys_RespNum > 2\n")
    fit = choicelang.load(tmp_path / "sawtooth.choice").fit()
    brands, prices = [1, 2, 3, 2, 1], np.array([1, 2, 3, 4, 4])
    market = pl.DataFrame({"Att 1 - Brand": brands, "Att 2 - Size": 2, "Att 3 - Price": prices, "Student": 1})

    def expected(t):
        v = [t[f"b_brand[{brand}]"] + t["b_size[2]"] for brand in brands] + (t["b_price"] + t["b_student"]) * 2 * prices
        return softmax([*v, t["b_none"]])

    found = fit.forecast(market)
    shares = [found.shares[label] for label in "123564"]  # 4 is the outside alternative
    assert [share.predicted for share in shares] == approx(expected(estimates(fit)))
    assert [share.se for share in shares] == approx(delta_errors(expected, fit), rel=1e-4)
    assert "products of one market" in found.notes[0]
    assert "is not applied" in found.notes[-1]
    named = fit.shares(market.with_columns(Concept=pl.Series(list("abcde"))))
    assert named["e"].predicted == approx(shares[4].predicted)
    with pytest.raises(ChoiceError, match="`4` of .* is the outside alternative's label"):
        fit.shares(market.with_columns(Concept=pl.Series([1, 2, 3, 4, 5])))
    with pytest.raises(ChoiceError, match="Student"):
        fit.shares(market.drop("Student"))


def test_counts_with_an_outside_alternative_give_totals_and_logsums():
    rows = pl.DataFrame({"shop": [1, 1, 2, 2], "item": list("abab"), "price": [1, 2, 3, 1], "sold": [30, 10, 5, 25]})
    text = "task shop\nalternative item\nchoice sold counts { outside none (total = 50 * shop)\nutility = 2 - price }"
    found = Model(text).forecast(rows, weight="shop", utilities=True)
    v, weights = np.array([[1, 0, 0], [-1, 1, 0]]), np.array([50, 2 * 100])
    assert [share.total for share in found.shares.values()] == approx(weights @ softmax(v, axis=1))
    assert found.logsum == approx(np.average(np.log(np.exp(v).sum(axis=1)), weights=weights))


def test_one_row_stands_for_a_wide_design():
    fit = choicelang.load(SPECS / "survey.choice").fit()
    t = estimates(fit)
    found = fit.shares({"fee_a": [2], "fee_b": [3], "hours_a": [4], "hours_b": [9], "student": [0]})
    v = t["asc_plan"] + t["b_fee"] * np.array([2, 3]) + t["b_hours"] * np.array([4, 9])
    assert [share.predicted for share in found.values()] == approx(softmax([*v, 0]))


def test_many_zones_by_segment_and_in_a_scenario(tmp_path, monkeypatch):
    tours, matrix = write_tours(tmp_path, count=300, zones=40)
    text = 'data "tours.csv"\njoin "skims.csv" by home, {alt} = zone\nparam b\nchoice zone { utility = b * time_car }'
    (tmp_path / "zone.choice").write_text(text)
    fit = choicelang.load(tmp_path / "zone.choice").fit()
    options = {"by": "purpose", "utilities": True, "scenario": "time_car = if {alt} == 3 then 300 else time_car"}
    found = fit.forecast(**options).by["work"]
    times = matrix["time_car"].to_numpy().reshape(40, 40)[tours.filter(purpose="work")["home"].to_numpy() - 1]
    changed = np.where(np.arange(40) == 2, 300, times)

    def gain(theta):
        return (softmax(theta["b"] * changed, axis=1) - softmax(theta["b"] * times, axis=1)).mean(axis=0)

    assert found.logsum == approx(np.log(np.exp(estimates(fit)["b"] * times).sum(axis=1)).mean())
    assert found.scenario.shares["3"] - found.shares["3"].predicted == approx(gain(estimates(fit))[2])
    ends = found.scenario.change_intervals["3"]
    assert (ends.high - ends.low) / 2 == approx(1.959964 * delta_errors(gain, fit)[2], rel=1e-4)
    monkeypatch.setattr(table, "PART_ROWS", 5000)
    frame = fit.predict(**options).filter(segment="work", alternative="3")
    assert frame["scenario"].mean() == approx(found.scenario.shares["3"])


def test_elasticities_of_a_column_of_the_zones(tmp_path):
    jobs = np.linspace(1, 3, 40)
    pl.DataFrame({"zone": np.arange(40), "jobs": jobs}).write_csv(tmp_path / "zones.csv")
    (tmp_path / "zone.choice").write_text('join "zones.csv" by {alt} = zone\nchoice to { utility = income * jobs }')
    model, tours = choicelang.load(tmp_path / "zone.choice"), {"income": [0.5, 2.0]}
    chances = softmax(np.outer(tours["income"], jobs), axis=1)
    expected = tours["income"] @ (chances * (1 - chances)) * jobs / chances.sum(axis=0)
    for own in (True, False):
        found = model.elasticities(tours, "jobs", own=own).filter(pl.col("of") == pl.col("alternative"))
        assert found["elasticity"].to_numpy() == approx(expected)


@pytest.mark.parametrize("nest", ["", "nest near(lambda = 0.6) = 1, 2, 3"])
def test_direct_elasticities_among_many_zones(tmp_path, nest):
    tours, matrix = write_tours(tmp_path, count=200, zones=40)
    text = 'data "tours.csv"\njoin "skims.csv" by home, {alt} = zone\nparam b\nchoice zone {\nutility = b * time_car\n'
    (tmp_path / "zone.choice").write_text(text + nest + "\n}")
    fit = choicelang.load(tmp_path / "zone.choice").fit()
    times = matrix["time_car"].to_numpy().reshape(40, 40)[tours["home"].to_numpy() - 1]
    scale = 0.6 if nest else 1

    def share(theta, at, factor):
        v = theta["b"] * times * np.where(np.arange(40) == at, factor, 1)
        inner = np.log(np.exp(v[:, :3] / scale).sum(axis=1, keepdims=True))
        return softmax(np.hstack([v[:, :3] / scale + (scale - 1) * inner, v[:, 3:]]), axis=1)[:, at].mean()

    def elasticities(theta):
        return np.array([np.log(share(theta, at, 1.001) / share(theta, at, 0.999)) / 0.002 for at in range(40)])

    own = fit.elasticities(own=True)
    assert own["of"].to_list() == own["alternative"].to_list() == [str(zone) for zone in range(1, 41)]
    assert own["elasticity"].to_numpy() == approx(elasticities(estimates(fit)), rel=1e-4)
    assert own["elasticity_se"].to_numpy() == approx(delta_errors(elasticities, fit), rel=1e-3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": "purpos"}, "<by>:1:1: error: `purpos` is not declared"),
        ({"by": "b_time"}, "estimated"),
        ({"weight": "1 - expansion"}, "<weight>:1:1: error: `weight` is negative at"),
        ({"weight": "expansion +"}, "<weight>:1"),
        ({"tables": {"skim.csv": "x.csv"}}, r"joins no file `skim.csv`.*\n.*`skims.csv`"),
        ({"tables": {"skims.csv": "absent.csv"}}, "absent.csv"),
        ({"values": {"b_tim": 1}}, "did you mean `b_time`"),
        ({"values": {"transit.lambda": -1}}, "lambda"),
        ({"scenario": "purpose = 1"}, "<scenario>:1:18: error: `purpose` is not read"),
        ({"scenario": ""}, "<scenario>"),
        ({"scenario": "time_car = 1", "given_answers": True}, "population's tastes"),
    ],
)
def test_misuse_is_explained(study, options, words):
    with pytest.raises(ChoiceError, match=words):
        study[1].forecast(**options)


def test_a_table_that_the_data_make_idle_is_refused(study):
    folder, fit, _, rows = study
    with pytest.raises(ChoiceError, match="would change nothing"):
        fit.shares(rows, tables={"skims.csv": folder / "skims.csv"})


def test_the_command(study, tmp_path):
    folder, _, _, rows = study
    options = ["--by", "purpose", "--weight", "expansion", "--utilities", "--own", "--scenario", "cost_bus = 0"]
    done = CliRunner().invoke(
        choice, ["predict", str(folder / "mode.json"), *options, "--json", str(tmp_path / "p.json")]
    )
    assert done.exit_code == 0, done.output
    assert "Direct effects on mode, segment work" in done.output
    work = json.loads((tmp_path / "p.json").read_text())["by"]["work"]
    assert sum(predicted(work["shares"], "total")) == approx(rows.filter(purpose="work")["expansion"].sum())
    (folder / "stated.choice").write_text(MODE + "".join(f"param {k} = {x}\n" for k, x in TRUE.items() if k[0] == "t"))
    values = [f"--set={name}={value}" for name, value in TRUE.items() if name[0] != "t"]
    done = CliRunner().invoke(choice, ["predict", str(folder / "stated.choice"), *values, "--json", "-"])
    assert predicted(json.loads(done.stdout)["shares"]) == approx(by_hand(rows, TRUE)[1].mean(axis=0))


def test_log_sums_of_long_tasks_that_differ_in_size():
    long = long_panel(wide_panel(30))
    fit = Model("task task\nalternative alt\nparam b\nchoice picked {\nutility = b * x\n}").fit(long)
    expected = long.group_by("task").agg((pl.col("x") * fit.values[0]).exp().sum().log())["x"].mean()
    assert fit.forecast(utilities=True).logsum == approx(expected)
