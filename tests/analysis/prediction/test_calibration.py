import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.optimize import fsolve
from tours import MODE, MODES, by_hand, delta_errors, estimates, joined, write_tours

import choicelang
from choicelang import ChoiceError
from choicelang.cli import choice

approx = pytest.approx
TARGETS = {"car": 0.5, "bus": 0.3, "rail": 0.2}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tours")
    rows = joined(*write_tours(folder))
    return folder, fitted(folder, MODE + "derive gap = asc[bus] - asc[rail]\ntest same { asc[bus] = 0 }"), rows


def fitted(folder, text, data=None, **options):
    (folder / "other.choice").write_text(text)
    return choicelang.load(folder / "other.choice").fit(data, **options)


def test_constants_meet_weighted_targets_and_nothing_else_moves(study):
    _, fit, rows = study
    new, old = estimates(fit.calibrate(TARGETS, weight="expansion")), estimates(fit)
    assert np.average(by_hand(rows, new)[1], axis=0, weights=rows["expansion"]) == approx([0.5, 0.3, 0.2], abs=1e-9)
    assert {name for name in old if new[name] != old[name]} == {"asc[bus]", "asc[rail]"}


def test_later_errors_allow_for_the_constants_following_the_other_parameters(study):
    _, fit, rows = study
    slower = rows.with_columns(pl.col("time_car") * 2)

    def forecast(theta):
        def at(constants):
            return theta | dict(zip(("asc[bus]", "asc[rail]"), constants, strict=True))

        found = fsolve(lambda x: by_hand(rows, at(x))[1].mean(axis=0)[1:] - [0.3, 0.2], [0, 0], xtol=1e-12)
        return by_hand(slower, at(found))[1].mean(axis=0)

    calibrated = fit.calibrate(TARGETS)
    assert [share.se for share in calibrated.shares(slower).values()] == approx(delta_errors(forecast, fit), rel=1e-3)
    assert calibrated.shares()["car"].se < 1e-6
    scenario = calibrated.forecast(scenario="time_car = 2 * time_car").scenario
    for ends in (scenario.share_intervals["bus"], scenario.change_intervals["bus"]):
        assert (ends.high - ends.low) / 3.92 == approx(delta_errors(forecast, fit)[1], rel=0.01)


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
def test_the_draws_of_a_bayesian_fit_move_with_its_values(study):
    fit = fitted(study[0], MODE.replace("nest transit = bus, rail", "") + "method bayes\nchains 2\niterations 200")
    calibrated = fit.calibrate(TARGETS)
    assert calibrated.shares()["bus"].predicted == approx(0.3)
    assert calibrated.shares()["bus"].se < fit.shares()["bus"].se / 5
    assert "calibrated" in repr(calibrated)
    assert fit.shares(values={"asc": 0, "b_time": 0, "b_cost": 0})["bus"].se is None
    assert fit.shares(values={"asc[bus]": -8})["bus"].se < 1e-3


def test_the_saved_result_carries_nothing_that_is_no_longer_true(study, tmp_path):
    folder, fit, _ = study
    fit.save(tmp_path / "fit.json")
    pl.DataFrame({"alternative": list(TARGETS), "share": list(TARGETS.values())}).write_csv(tmp_path / "t.csv")
    words = ["calibrate", tmp_path / "fit.json", "--shares", tmp_path / "t.csv", "-o", tmp_path / "new.json"]
    done = CliRunner().invoke(choice, list(map(str, words)))
    assert "calibrated" in done.output
    assert "Log-likelihood" not in done.output
    saved = json.loads((tmp_path / "new.json").read_text())
    assert [saved[key] for key in ("loglik", "aic", "bic", "rho_squared")] == [None] * 4
    bus, rail = (saved["parameters"][f"asc[{mode}]"] for mode in ("bus", "rail"))
    assert (bus["calibrated"], bus["se"], bus["p"]) == (True, None, None)
    assert saved["derived"]["gap"]["estimate"] == approx(bus["estimate"] - rail["estimate"])
    assert saved["calibration"]["estimates"]["asc[bus]"] == estimates(fit)["asc[bus]"]
    assert "tests" not in saved
    again = choicelang.load_fit(tmp_path / "new.json")
    assert "nan" not in again.report(plots=False).to_markdown().lower().split()
    assert json.loads(again.to_json())["loglik"] is None
    for refused in (again.bootstrap, lambda: choicelang.compare(fit, again)):
        with pytest.raises(ChoiceError, match="calibrated"):
            refused()


def test_segments_with_their_own_constants(study):
    fit = fitted(study[0], MODE.replace("alternative base car", "alternative base car per purpose"))
    shares = [0.5, 0.3, 0.2, 0.2, 0.2, 0.6]
    targets = pl.DataFrame({"purpose": ["shop"] * 3 + ["work"] * 3, "alternative": MODES * 2, "share": shares})
    found = fit.calibrate(targets).forecast(by="purpose").by
    assert [share.predicted for part in found.values() for share in part.shares.values()] == approx(shares)
    with pytest.raises(ChoiceError, match="no estimated constants.*in each segment of `purpose`"):
        study[1].calibrate(targets)


def test_long_layout_with_classes_random_tastes_and_effects_coding(study):
    folder, _, rows = study
    rows = rows.with_row_index("id")
    long = pl.concat(rows.select("id", option=pl.lit(m), time=f"time_{m}", pick=pl.col("mode") == m) for m in MODES)
    text = """task id\nalternative option\nclasses 2\nparam asc per alternative effects per class\nmembership 0
    param b\nrandom z ~ normal(0, 0.01)\nchoice pick { utility = asc + (b + z) * time }"""
    fit = fitted(folder, text, long, draws=32, starts=1, allow_unidentified=True)
    calibrated = fit.calibrate(TARGETS)
    assert {key: share.predicted for key, share in calibrated.shares().items()} == approx(TARGETS)
    moves = {name: value - estimates(fit)[name] for name, value in estimates(calibrated).items()}
    assert moves["asc[bus,1]"] == approx(moves["asc[bus,2]"])
    assert sum(moves[f"asc[{mode},1]"] for mode in MODES) == approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("targets", "words"),
    [
        ({"car": 0.9, "bus": 0.05, "rail": 0.05}, r"`car` cannot have a share of 0.9: it is available in only 0.[78]"),
        ({"car": 0.5, "bus": 0.5, "rail": 0}, "infinite constant"),
        ({"car": 0.5, "bus": 0.2, "rail": 0.2}, "sum to 0.9"),
        ({"car": 50, "bus": 30, "rail": 20}, "percentages"),
        ({"car": 0.5, "bus": 0.5}, "no share for `rail`"),
        ({"car": 0.5, "bus": 0.3, "rial": 0.2}, "did you mean `rail`"),
        (pl.DataFrame({"alternative": ["car", "car"], "share": [0.5, 0.5]}), "second share"),
        (pl.DataFrame({"mode": ["car"], "share": [1]}), "has the columns"),
    ],
)
def test_targets_that_cannot_be_met(study, targets, words):
    with pytest.raises(ChoiceError, match=words):
        study[1].calibrate(targets)


def test_alternatives_that_are_too_seldom_available_together(study):
    text = MODE.replace("available car = licence", 'available bus, rail = purpose == "work"')
    text = text.replace("car, bus, rail", "car, bus, rail, walk").replace(
        "nest transit = bus, rail", "utility walk = asc"
    )
    walks = (pl.col("purpose") == "shop") & (pl.col("mode") != "car")
    fit = fitted(study[0], text, study[2].with_columns(mode=pl.when(walks).then(pl.lit("walk")).otherwise("mode")))
    with pytest.raises(ChoiceError, match="no constants were found"):
        fit.calibrate({"car": 0.1, "walk": 0.1, "bus": 0.4, "rail": 0.4})
