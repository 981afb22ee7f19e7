import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp, softmax
from tours import MODES, by_hand, estimates, joined, skims, write_tours

import choicelang
from choicelang import ChoiceError

approx = pytest.approx
ZONE = """
data "tours.csv"
join "zones.csv" by {alt} = zone
param b_jobs, b_access
choice zone { utility = b_jobs * jobs + b_access * logsum("mode.json", zone = {alt}) }
"""


def prepared(folder, zones=5):
    tours, matrix = write_tours(folder, 400, zones)
    mode = choicelang.load(folder / "mode.choice").fit()
    mode.save(folder / "mode.json")
    pl.DataFrame({"zone": np.arange(zones) + 1, "jobs": np.arange(zones) / zones}).write_csv(folder / "zones.csv")
    return tours, matrix, estimates(mode)


def loaded(folder, text):
    (folder / "zone.choice").write_text(text)
    return choicelang.load(folder / "zone.choice")


def chances(tours, matrix, mode, theta):
    zones = np.unique(matrix["zone"])
    access = np.column_stack(
        [by_hand(joined(tours.with_columns(zone=pl.lit(at, pl.Int64)), matrix), mode)[2] for at in zones.tolist()]
    )
    return softmax(theta["b_jobs"] * (zones - 1) / len(zones) + theta["b_access"] * access, axis=1)


@pytest.mark.parametrize("zones", [5, 40])
def test_it_is_data_and_outlives_its_file(tmp_path, zones):
    tours, matrix, mode = prepared(tmp_path, zones)
    fit = loaded(tmp_path, ZONE).fit()
    expected = chances(tours, matrix, mode, estimates(fit))
    assert fit.loglik == approx(np.log(expected[np.arange(len(tours)), tours["zone"].to_numpy() - 1]).sum())
    fit.save(tmp_path / "zone.json")
    for spoil in (lambda file: file.write_text("{}"), lambda file: file.unlink()):
        spoil(tmp_path / "mode.json")
        frame = choicelang.load_fit(tmp_path / "zone.json").predict()
        assert frame["probability"].to_numpy() == approx(expected.ravel())


def test_other_skims_and_scenarios_reach_the_saved_fit(tmp_path):
    tours, matrix, mode = prepared(tmp_path)
    model, theta = loaded(tmp_path, ZONE), {"b_jobs": 0.5, "b_access": 0.8}
    skims(5, seed=4).write_csv(tmp_path / "next.csv")
    found = model.predict(values=theta, tables={"skims.csv": tmp_path / "next.csv"}, scenario="income = income * 3")
    assert found["probability"].to_numpy() == approx(chances(tours, skims(5, seed=4), mode, theta).ravel())
    richer = tours.with_columns(pl.col("income") * 3)
    assert found["scenario"].to_numpy() == approx(chances(richer, skims(5, seed=4), mode, theta).ravel())
    # Skims that the rows bring are for the zone that was chosen, and must not serve for the others.
    found = model.predict(joined(tours, matrix), values=theta)
    assert found["probability"].to_numpy() == approx(chances(tours, matrix, mode, theta).ravel())


def test_a_long_fit_with_random_tastes_and_text_to_replace(tmp_path):
    rows = joined(*write_tours(tmp_path, 200)).with_row_index("id")
    long = pl.concat(
        rows.select("id", "purpose", option=pl.lit(m), time=f"time_{m}", pick=pl.col("mode") == m) for m in MODES
    )
    head = "task id\nalternative option\n"
    inner = "param b per purpose\nrandom z ~ normal(0, 0.02)\nchoice pick { utility = (b + z) * time }"
    mode = loaded(tmp_path, head + inner).fit(long)
    mode.save(tmp_path / "mode.json")
    outer = 'param k = 1\noutcome y ~ logit(k * logsum("mode.json", purpose = "work"))'
    found = loaded(tmp_path, head + outer).predict(long).filter(alternative="1")["probability"].to_numpy()
    nodes, masses = np.polynomial.hermite_e.hermegauss(20)
    slopes = estimates(mode)["b[work]"] + 0.02 * nodes
    logsums = logsumexp(slopes[:, None, None] * rows.select(f"time_{m}" for m in MODES).to_numpy(), axis=2)
    assert np.log(found / (1 - found)) == approx(masses @ logsums / masses.sum(), abs=3e-3)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("mode.json", "gone.json", "cannot read"),
        ("mode.json", "zones.csv", "not a whole saved result"),
        (", zone = {alt}", ", zoen = {alt}", "did you mean `zone`"),
        (", zone = {alt}", ", {alt}", "columns to replace"),
        (", zone = {alt}", ", zone = b_jobs", "estimated"),
        (", zone = {alt}", ", zone = {alt} + 1", "no row of .*skims.csv"),
    ],
)
def test_misuse_is_located(tmp_path, old, new, words):
    prepared(tmp_path)
    with pytest.raises(ChoiceError, match=words) as caught:
        loaded(tmp_path, ZONE.replace(old, new)).check()
    assert "zone.choice:5:" in str(caught.value)


def test_answers_are_simulated_from_it(tmp_path):
    tours, matrix, mode = prepared(tmp_path)
    theta = {"b_jobs": 0, "b_access": 500}
    drawn = loaded(tmp_path, ZONE).simulate(values=theta)["zone"].to_numpy().astype(int)
    assert chances(tours, matrix, mode, theta)[np.arange(len(tours)), drawn - 1].min() > 1e-6


def test_it_serves_a_search_and_a_sample_of_alternatives(tmp_path):
    tours, matrix, mode = prepared(tmp_path, 40)
    fit = loaded(tmp_path, ZONE.replace("}) }", "})\nsample 5 }")).fit()
    assert "sample 5" in fit.result.model.text
    assert fit.predict()["probability"].to_numpy() == approx(chances(tours, matrix, mode, estimates(fit)).ravel())
    search = loaded(tmp_path, ZONE.replace("* jobs", "* jobs ^ power") + "option power = [1, 2]").search()
    assert f"{loaded(tmp_path, ZONE).fit().loglik:.3f}" in repr(search)
