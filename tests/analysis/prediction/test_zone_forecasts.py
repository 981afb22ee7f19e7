import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import choicelang
from choicelang import ChoiceError
from choicelang.cli import choice

MODEL = """
data "tours.csv"
join "skims.csv" by home = origin, {alt} = destination
param b
choice work {
  available = km < reach
  utility = b * km
}
"""


@pytest.fixture(scope="module", params=[5, 40])
def region(request, tmp_path_factory):
    """A fit to simulated tours, among few zones or so many that their table is looked up."""
    folder, count = tmp_path_factory.mktemp("region"), request.param
    random = np.random.default_rng(3)
    km = random.uniform(1, 9, (count, count))
    origin, destination = np.indices(km.shape).reshape(2, -1)
    pl.DataFrame({"origin": origin, "destination": destination, "km": km.ravel()}).write_csv(folder / "skims.csv")
    home = np.arange(200) % count
    work = (random.gumbel(size=(200, count)) - 0.3 * km[home]).argmax(axis=1)
    pl.DataFrame({"home": home, "work": work, "reach": 10}).write_csv(folder / "tours.csv")
    (folder / "work.choice").write_text(MODEL)
    fit = choicelang.load(folder / "work.choice").fit()
    fit.save(folder / "work.json")
    return folder, fit


def test_new_data_with_nothing_available_are_refused(region):
    _, fit = region
    with pytest.raises(ChoiceError, match="no alternative is available at the data frame, row 1"):
        fit.shares(pl.DataFrame({"home": [0, 1, 2], "reach": [10, 0, 10]}))


def test_a_table_that_cuts_a_zone_off_is_refused(region):
    folder, fit = region
    skims = pl.read_csv(folder / "skims.csv")
    skims.with_columns(km=pl.col("km") + 99 * (pl.col("origin") == 2)).write_csv(folder / "cut.csv")
    with pytest.raises(ChoiceError, match=r"no alternative is available at .*tours\.csv, row 4"):
        fit.forecast(tables={"skims.csv": folder / "cut.csv"})


def test_a_scenario_on_a_key_says_to_give_new_data(region):
    _, fit = region
    with pytest.raises(ChoiceError, match="`home` is only the key of a join"):
        fit.forecast(scenario="home = 1")


def test_direct_effects_of_a_zones_own_value_are_not_said_to_be_shared(region):
    folder, _ = region
    printed = CliRunner().invoke(choice, ["predict", str(folder / "work.json"), "--own"]).output
    assert "Direct effects on work" in printed
    assert "several utilities" not in printed
