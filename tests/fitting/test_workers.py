import pickle

import pandas as pd
import pyreadstat
import pytest
from simulated import wide_panel

import choicelang


def as_on_a_worker(function, items):
    return map(pickle.loads(pickle.dumps(function)), items)


@pytest.mark.parametrize(("ending", "write"), [("dta", pyreadstat.write_dta), ("sav", pyreadstat.write_sav)])
def test_a_worker_has_the_value_labels_of_the_file(ending, write, tmp_path):
    frame = pd.DataFrame(wide_panel(80, 3).to_dict(as_series=False)).assign(town=lambda rows: rows["id"] % 2 + 1)
    path = tmp_path / f"survey.{ending}"
    write(frame, str(path), variable_value_labels={"town": {1: "north", 2: "south"}})
    fit = choicelang.Model("""
    person id
    keep id > 5
    param b, c
    choice picked {
      alternatives a, b, c
      available = av_{alt}
      utility = (b + c * (town == "south")) * x_{alt}
    }
    """).fit(path)
    here, there = fit.bootstrap(4), fit.bootstrap(4, map=as_on_a_worker)
    assert there.summary.failed == 0
    assert there.estimates.to_numpy() == pytest.approx(here.estimates.to_numpy())
