"""The files are read as ActivitySim's documentation says that it reads them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from click.testing import CliRunner
from tours import MODE, MODES, joined, write_tours

import choicelang
from choicelang import ChoiceError
from choicelang.cli import choice

approx = pytest.approx


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tours")
    tours, matrix = write_tours(folder, 600)
    return folder, joined(tours, matrix), matrix


def fitted(folder, text, data=None):
    (folder / "model.choice").write_text(text)
    return choicelang.load(folder / "model.choice").fit(data, starts=1, allow_unidentified=True)


def utilities(folder, frame):
    """A column for each of the specification's, with the settings and the coefficients."""
    settings = yaml.safe_load((folder / "model.yaml").read_text())
    values = pd.read_csv(folder / settings["COEFFICIENTS"], comment="#", index_col="coefficient_name")[
        "value"
    ].to_dict()
    spec = pd.read_csv(folder / settings["SPEC"], comment="#").drop(columns=["Label", "Description"])
    df, expressions = frame.to_pandas(), spec.pop("Expression")
    design = np.empty((len(spec), len(df)))
    for at, text in enumerate(expressions):
        design[at] = eval(text[1:], {}, {"df": df, "np": np, "pd": pd}) if text[0] == "@" else df.eval(text)
    weights = spec.astype(object).fillna(0).map(lambda cell: eval(str(cell), {}, values))
    return pd.DataFrame(design.T @ weights.to_numpy(float), columns=spec.columns), settings, values


def nested(nest, v, values, above=1.0):
    """A nest's exponentiated utility, and the probability of each alternative within it."""
    if isinstance(nest, str):
        return np.exp(v[nest] / above), {nest: 1}
    own = values.get(nest["coefficient"], nest["coefficient"])
    members = [nested(member, v, values, above * own) for member in nest["alternatives"]]
    whole = sum(size for size, _ in members)
    return whole**own, {label: size / whole * share for size, inner in members for label, share in inner.items()}


ELABORATE = """
param asc per alternative effects
param b_time per purpose
param b_cost, b_long, b_transit
param power = 0.7 fixed
let time = time_{alt} / mean(time_bus)
choice mode {
  alternatives car, bus, rail, `no trip`
  available car = licence and not missing(cost_car)
  available `no trip` = home in [1, 2] or purpose == "#1, 'odd'"
  utility = asc + b_time * boxcox(time, power) - exp(b_cost) * cost_{alt} / income
  utility `no trip` = asc
  utility bus += if time_bus > 30 then b_long * max(time_bus - 30, 1) ^ 0.5 else 0
  utility transit = b_transit * ((home == 1) + (zone == 1))
  scale = 1 + 0.2 * licence
  nest transit(lambda = 0.5) = bus, rail
  nest travel(lambda = 0.8) = car, transit
}
"""


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
@pytest.mark.parametrize("text", [MODE, ELABORATE], ids=["plain", "elaborate"])
def test_a_nested_logit_gives_our_probabilities(study, tmp_path, text):
    folder, rows, _ = study
    rows = rows.with_columns(cost_car=pl.when(pl.col("licence") == 1).then("cost_car"))
    if text is ELABORATE:
        rows = rows.with_columns(mode=pl.when(home=1, zone=2).then(pl.lit("no trip")).otherwise("mode"))
    fit = fitted(folder, text, rows)
    fit.export(tmp_path)
    v, settings, values = utilities(tmp_path, rows)
    assert settings["LOGIT_TYPE"] == "NL"
    found = pd.DataFrame(nested(settings["NESTS"], v, values)[1])[v.columns]
    assert found.to_numpy().ravel() == approx(fit.predict()["probability"].to_numpy(), abs=1e-12)


def test_a_table_of_alternatives_gives_one_column(study, tmp_path):
    folder, rows, matrix = study
    text = """data "tours.csv"\njoin "skims.csv" by home, {alt} = zone\nparam asc per alternative base 1\nparam b, size
    param g = 0.3 fixed\nchoice zone { utility = asc + b * time_car + size * log(cost_bus + exp(g) * cost_car)
    utility 2 += b * income }"""
    fitted(folder, text).save(folder / "model.json")
    done = CliRunner().invoke(
        choice, ["export", str(folder / "model.json"), "--to", "activitysim", "-o", str(tmp_path)]
    )
    assert done.output.count("wrote") == 3, done.output
    crossed = rows.select("home", "income").join(matrix, on="home", maintain_order="left_right")
    sizes = np.exp(utilities(tmp_path, crossed)[0]["coefficient"].to_numpy().reshape(-1, 5))
    ours = choicelang.load_fit(folder / "model.json").predict()["probability"].to_numpy()
    assert (sizes / sizes.sum(axis=1, keepdims=True)).ravel() == approx(ours)


def test_long_layout_gives_one_column(study, tmp_path):
    rows = study[1].with_row_index("id")
    long = pl.concat(
        rows.select("id", "licence", option=pl.lit(m), time=f"time_{m}", pick=pl.col("mode") == m) for m in MODES
    )
    long = long.sort("id", "option")
    text = """task id\nalternative option\nparam asc per alternative base car\nparam b
    choice pick { utility = asc + b * time\navailable car = licence }"""
    fit = fitted(study[0], text, long)
    fit.export(tmp_path)
    sizes = np.exp(utilities(tmp_path, long)[0]["coefficient"].to_numpy().reshape(-1, 3))
    assert (sizes / sizes.sum(axis=1, keepdims=True)).ravel() == approx(fit.predict()["probability"].to_numpy())


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("param b_time,", "random b_time ~ normal(-0.06, 0.01)\nparam", "vary at random"),
        (
            "nest transit = bus, rail",
            "nest a(lambda = 0.5) = bus, rail share 0.5\nnest b(lambda = 0.5) = car, rail",
            "tree",
        ),
        ("nest transit =", "nest transit(lambda = 0.5 + 0.1 * licence) =", "differs between tasks"),
        ("b_time * time_{alt}", "b_time * time_{alt} / most(time_{alt}, over = task)", "`most` is no part"),
        ("mode {", "mode ~ regret {", "only the logit"),
    ],
)
def test_what_cannot_be_expressed_is_refused_and_writes_nothing(study, tmp_path, old, new, words):
    text = MODE.replace(old, new).replace("price cost_{alt}", "")
    fit = fitted(study[0], text.replace("nest transit = bus, rail", "") if "regret" in new else text)
    with pytest.raises(ChoiceError, match=rf"model.choice:\d+:\d+: error: .*{words}"):
        fit.export(tmp_path / "out")
    assert not list(tmp_path.iterdir())
