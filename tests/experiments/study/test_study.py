import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from scipy import stats

import choicelang
from choicelang import ChoiceError, Model
from choicelang.cli import choice
from choicelang.compiler import pipeline
from choicelang.experiments.study import run_study, runner
from choicelang.experiments.study.people import overlap
from choicelang.experiments.study.plan import read_plan
from choicelang.experiments.study.replication import replicate
from choicelang.report.study import plots
from choicelang.report.study.tables import study_tables
from choicelang.runtime.execution import pools, processes

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

FILES = {
    "line": "levels x = [-1, 1]\nparam a = 1\nparam b = 0.2\nparam y.sd = 1\n"
    "derive sum = a + b\noutcome y ~ normal(a + b * x)",
    "rating": "param y.t1 = -3\nparam y.t2 = 0\noutcome y ~ ordered_logit(0)",
    "cuts": "outcome y ~ ordered_logit(0)",
    "flat": "param a\noutcome y ~ normal(a)",
    "twice": "param a, b, c\noutcome y ~ normal(a + b * x + c * x)",
    "other": "param a\nlet high = y > 1\noutcome high ~ logit(a)",
    "typo": "param a\noutcome y ~ normal(a * z)",
    "vote": "levels bid = 1..9\nlevels income = 1..3 each person\nparam a = 2\nparam b = -0.8\nprice bid\n"
    "outcome yes ~ logit(a * income + b * bid)",
    "tastes": "person id\ntask t\nalternative option\nlevels x, cost = 0..3\n"
    "levels town = 1..2 each person\nprice cost\n"
    "param b.mean, b.sd = 1\nparam c = -0.5\nrandom b ~ normal\n"
    "choice y {\n alternatives p, q\n utility = b * x + c * cost\n}",
    "classes": "person id\nlevels x = -2..2\nclasses 2\nparam b per class\nparam b[1] = -1\nparam b[2] = 2\n"
    "param membership[1] = -1\noutcome y ~ logit(b * x)",
}
LINE = 'model = "line.choice"\npeople = 50\n'
SMALL = LINE + 'replications = 4\n[grid]\nb = [0, 0.5]\n[candidates]\nline = "line.choice"\nflat = "flat.choice"\n'


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / f"{name}.choice").write_text(text)

    def write(text):
        (tmp_path / "study.toml").write_text(text)
        return tmp_path / "study.toml"

    return write


def run(path, folder="out", replications=None, **options):
    return run_study(
        path, path.parent / folder, {"replications": replications}, options.pop("only", {}), **{"workers": 1} | options
    )


def statistic(findings, name, **keys):
    return findings.summary.filter(statistic=name, **keys).select("value", "mc_error").row(0)


def same(first, second):
    for name in ("summary", "estimates", "wtp"):
        assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


def test_statistics_agree_with_the_theory_of_least_squares(write):
    findings = run(write('model = "line.choice"\npeople = 100\nreplications = 150'))
    power = stats.norm.sf(1.96 - 0.2 / 0.1)
    for name, expected in {"bias": 0, "median_bias": 0, "rmse": 0.1, "coverage": 0.945, "power": power}.items():
        value, error = statistic(findings, name, quantity="b")
        assert abs(value - expected) < 3 * error, name
    errors = {"bias": 0.1, "median_bias": 0.125, "rmse": 0.1 / 2**0.5, "power": 0.5}
    for name, spread in errors.items():
        assert statistic(findings, name, quantity="b")[1] == pytest.approx(spread / 150**0.5, rel=0.3), name
    assert statistic(findings, "true", quantity="sum")[0] == pytest.approx(1.2)


def test_a_replication_is_an_ordinary_fit_of_its_sample(write):
    findings = run(path := write(SMALL))
    plan = read_plan(path, {})
    line, flat = (Model(FILES[name]).fit(plan.protocol.sample(plan.settings[1], 3).frame) for name in ("line", "flat"))
    row = findings.estimates.filter(setting=1, replication=3, candidate="line", quantity="b").row(0, named=True)
    assert (row["true"], row["estimate"], row["se"]) == pytest.approx(
        (0.5, line.parameters["b"].estimate, line.parameters["b"].se), rel=1e-3
    )
    logliks = findings.fits.filter(setting=1)["loglik"].to_numpy().reshape(4, 2)
    assert logliks[2] == pytest.approx([line.loglik, flat.loglik])
    assert statistic(findings, "loglik_gain", setting=1, candidate="flat")[0] == pytest.approx(np.diff(logliks).mean())


def test_fits_of_different_answers_are_not_compared(write):
    findings = run(write(SMALL + 'other = "other.choice"'))
    assert findings.fits["converged"].all()
    compared = findings.summary.filter(pl.col("statistic").is_in(["loglik_gain", "best_aic", "best_bic"]))
    assert set(compared["candidate"]) == {"line", "flat"}


def test_the_grid_crosses_values_scales_cases_and_sizes(write):
    text = """model = "line.choice"
        [set]
        a = 3
        [grid]
        people = [10, 20]
        size = { scale = ["a", "b"], by = [0, 2] }
        noise = [{ label = "low", y.sd = 0.5, b = 1 }, { y.sd = 4 }]"""
    settings = read_plan(write(text), {}).settings
    found = [(s.design.people, s.labels["noise"], *map(s.truths["line"].get, ("a", "b", "y.sd"))) for s in settings]
    cases = [("low", 0, 0, 0.5), ("2", 0, 0, 4), ("low", 6, 2, 0.5), ("2", 6, 0.4, 4)]
    assert found == [(people, *case) for people in (10, 20) for case in cases]


def test_failures_are_counted_and_fixing_cures_them(write):
    text = (
        SMALL + '[candidates.twice]\nmodel = "twice.choice"\ntruth.c = "b / 5"\ntruth.b = "b - b / 5"\nfix.c = "b > 0"'
    )
    findings = run(write(text))
    fits = findings.fits.filter(candidate="twice")
    assert fits["converged"].to_list() == [False] * 4 + [True] * 4 and "not identified" in fits["reason"][0]
    errors = findings.estimates.filter(setting=1, quantity="b").select(pl.col("estimate") - pl.col("true"))
    line, twice = errors.to_numpy().reshape(4, 2).T
    assert twice == pytest.approx(line, abs=1e-4)
    assert not findings.estimates.filter(setting=0, candidate="twice").height


def test_an_unidentified_fit_may_be_counted_but_never_converges(write):
    findings = run(write(LINE + 'replications = 2\n[candidates.t]\nmodel = "twice.choice"\nallow_unidentified = true'))
    assert findings.fits["counted"].all() and not findings.fits["converged"].any()
    assert findings.estimates["estimate"].count() == 8 and not findings.estimates["se"].count()


def test_the_summary_says_how_many_converged_fits_were_not_counted(write):
    findings = run(write(SMALL))
    assert "limit" not in " ".join(study_tables(findings)[0].notes)
    at_limit = replace(findings, fits=findings.fits.with_columns(counted=pl.col("candidate") != "flat"))
    assert study_tables(at_limit)[0].notes[-1].endswith("enter no other statistic: 8 of flat.")


def test_a_sample_without_a_level_fails_and_biases_no_threshold(write):
    findings = run(write('model = "rating.choice"\npeople = 20\nreplications = 8\ncandidates.cuts = "cuts.choice"'))
    assert set(findings.fits["reason"]) == {"", "nobody gives one of the answers to `y`"}
    assert findings.estimates.filter(quantity="y.t1")["estimate"].max() < -1


def test_classes_keep_their_true_labels(write):
    findings = run(write('model = "classes.choice"\nreplications = 3'))
    assert max(statistic(findings, "rmse", quantity=name)[0] for name in ("b[1]", "b[2]", "membership[1]")) < 0.3


def test_a_mistyped_wtp_by_is_named(write):
    with pytest.raises(ChoiceError, match="did you mean `town`"):
        run(write('model = "tastes.choice"\nreplications = 1\nwtp_by = "towm"\nwtp.x = "-b / c"'))


def test_each_persons_wtp_by_formula_and_by_price(write):
    text = """model = "tastes.choice"
        replications = 2
        tasks = 20
        wtp_by = "town"
        wtp.x = "-b / c"
        truth."wtp.x" = "-b.mean / c"
        candidates.formula = "tastes.choice"
        candidates.price = { model = "tastes.choice", wtp.x = "wtp.x" }"""
    findings = run(write(text))
    formula, price = (findings.wtp.filter(candidate=name).drop("candidate") for name in ("formula", "price"))
    assert_frame_equal(formula, price)
    assert formula["group"].to_list() == [None, "1", "2"] * 2
    # True WTP has mean 2 and sd 2, and 20 answers say much about it.
    assert formula["rmse"].max() < 1.2 and formula["bias"].abs().max() < 0.3 and formula["overlap"].min() > 0.8
    assert abs(statistic(findings, "bias", quantity="wtp.x", candidate="price")[0]) < 0.3


def test_later_samples_and_other_settings_need_no_new_kernel(write, monkeypatch):
    structures, cached = set(), pipeline.cached_kernel
    monkeypatch.setattr(pipeline, "cached_kernel", lambda text, make: structures.add(text) or cached(text, make))
    path = write('model = "tastes.choice"\nwtp.x = "-b / c"\n[grid]\npeople = [60, 90]\nc = [-0.5, -1]')
    run(path, replications=1, only={"people": 60, "c": -1})
    first = len(structures)
    run(path, replications=2)
    assert len(structures) == first > 1


def test_the_normalised_error_follows_the_same_people(write):
    text = """model = "vote.choice"
        replications = 8
        same_people = true
        wtp.mean = "log(1 + exp(a * income)) / -b"
        candidates.logit = { model = "vote.choice", wtp.mean = "valuation.mean" }"""
    findings = run(path := write(text))
    plan = read_plan(path, {})
    first, second = (plan.protocol.sample(plan.settings[0], number).frame for number in (1, 2))
    assert first.drop("yes").equals(second.drop("yes")) and not first.equals(second)
    income, (a, b) = first["income"].to_numpy(), findings.estimates["estimate"].to_numpy().reshape(8, 2).T[..., None]
    true = np.log1p(np.exp(2 * income)) / 0.8
    each = np.sqrt(((np.log1p(np.exp(a * income)) / -b - true) ** 2).mean(axis=0)) / true
    assert statistic(findings, "wtp_normalised_error")[0] == pytest.approx(each.mean(), rel=1e-4)


def test_each_kind_of_mean_is_its_own_area_under_the_curve(write):
    kinds = ("mean", "mean_signed", "mean_truncated")
    lines = "\n".join(f'wtp.{kind} = "0"\ncandidates.logit.wtp.{kind} = "valuation.{kind}"' for kind in kinds)
    findings = run(
        path := write(f'model = "vote.choice"\ncandidates.logit.model = "vote.choice"\n{lines}'), replications=1
    )
    plan = read_plan(path, {})
    a, b = findings.estimates["estimate"]
    index = a * plan.protocol.sample(plan.settings[0], findings.fits["replication"][0]).frame["income"].to_numpy()
    mean, beyond = (np.log1p(np.exp(index + b * bid)).mean() / -b for bid in (0, 9))
    assert findings.wtp["bias"].to_list() == pytest.approx([mean, index.mean() / -b, mean - beyond], rel=1e-4)


@pytest.mark.parametrize(("shift", "spread"), [(0, 1), (1, 1), (0.5, 0.2), (30, 1)])
def test_overlap_agrees_with_scipy(shift, spread):
    first, second = np.random.default_rng(1).normal([[0], [shift]], [[1], [spread]], (2, 400))
    grid = np.linspace(-8, 40, 20_000)
    widths = [0.9 * min(x.std(), stats.iqr(x) / 1.34) * 400**-0.2 / x.std(ddof=1) for x in (first, second)]
    densities = [stats.gaussian_kde(x, width)(grid) for x, width in zip((first, second), widths, strict=True)]
    assert overlap(first, second) == pytest.approx(np.trapezoid(np.minimum(*densities), grid), abs=0.003)


def test_more_replications_and_settings_add_to_the_old(write):
    path = write(SMALL)
    assert run(path, replications=2, only={"b": "0.50"}).fits["setting"].to_list() == [1] * 4
    (path.parent / "flat.choice").write_text("# A comment changes nothing.\n" + FILES["flat"])
    resumed = run(path)
    assert resumed.run["fits"] == 12
    same(resumed, run(path, "fresh"))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("study.toml", "50", "60"),
        ("study.toml", "0.5", "0.6"),
        ("line.choice", "-1", "-2"),
        ("flat.choice", "(a)", "(2 * a)"),
    ],
)
def test_a_changed_study_is_not_mixed_in(write, file, old, new):
    run(path := write(SMALL), replications=1)
    (changed := path.parent / file).write_text(changed.read_text().replace(old, new))
    with pytest.raises(ChoiceError, match="changed-study"):
        run(path)
    assert run(path, replications=1, restart=True).run["fits"] == 4


def test_a_study_does_not_resume_over_a_changed_joined_file(write):
    path = write(LINE + 'replications = 1\n[candidates]\njoined = "joined.choice"\n')
    (path.parent / "joined.choice").write_text('join "z.csv" by x\nparam a, c\noutcome y ~ normal(a + c * z)')
    (path.parent / "z.csv").write_text("x,z\n-1,0\n1,1\n")
    run(path)
    assert run(path, replications=2).run.fits == 1
    (path.parent / "z.csv").write_text("x,z\n-1,0\n1,2\n")
    with pytest.raises(ChoiceError, match="changed-study"):
        run(path, replications=3)


def test_a_study_does_not_resume_over_a_changed_included_file(write):
    path = write('model = "outer.choice"\npeople = 50\nreplications = 1\n')
    (path.parent / "outer.choice").write_text('include "line.choice"')
    run(path)
    (path.parent / "line.choice").write_text(FILES["line"].replace("a + b * x", "a - b * x"))
    with pytest.raises(ChoiceError, match="changed-study"):
        run(path, replications=2)


def test_a_study_refines_task_draws_as_a_fit_does(write):
    text = "levels x = -2..2\nparam b.mean = 3\nparam b.sd = 15 fixed\n"
    text += "random b ~ normal each task\noutcome y ~ logit(1 + b * x)"
    path = write('model = "wide.choice"\npeople = 1000\nreplications = 1\n')
    (path.parent / "wide.choice").write_text(text)
    plan = read_plan(path, {})
    fit = Model(text).fit(plan.protocol.sample(plan.settings[0], 1).frame)
    assert fit.coding["fineness of task draws"] > 1
    assert run(path).fits["loglik"].item() == pytest.approx(fit.loglik, abs=1e-5)


def finished(folder):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{folder}/replications.sqlite?mode=rw", uri=True)) as db,
    ):
        return db.execute("SELECT count(*) FROM replications").fetchone()[0]
    return 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_a_killed_script_with_two_workers_resumes_with_the_same_results(write):
    path = write(SMALL)
    (path.parent / "script.py").write_text(
        "import choicelang\nchoicelang.study('study.toml', 'out', replications=9999, workers=2)"
    )
    with subprocess.Popen([sys.executable, "script.py"], start_new_session=True) as process:
        while finished("out") < 12 and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    done = finished("out")
    assert done >= 12
    count = done // 2 + 6
    resumed = run(path, replications=count)
    assert resumed.run["fits"] == 2 * (2 * count - done)
    same(resumed, run(path, "fresh", replications=count))


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_starts_and_bootstraps_on_a_cluster_are_the_same(client):
    model = Model(FILES["classes"])
    sample = model.simulate(people=200)
    before = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    here, there = model.fit(sample, starts=4), model.fit(sample, starts=4, scheduler=client.scheduler.address)
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= before + 4
    assert here.parameters == there.parameters and here.search == there.search
    assert_frame_equal(here.bootstrap(6).estimates, here.bootstrap(6, scheduler=client).estimates, check_exact=True)


def test_a_study_on_a_cluster_survives_the_loss_of_a_worker(write, client):
    path, victims = write(SMALL), list(client.run(os.getpid).values())[:1]

    def progress(message):
        if message.startswith("sample 4 "):
            os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))

    found = run(path, replications=12, scheduler=client.scheduler.address, progress=progress)
    assert not victims and found.run["fits"] == 48
    same(found, run(path, "here", replications=12))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("model = ", "not a TOML file"),
        ("people = 5", "names no true model"),
        (LINE + "replication = 3", "study.toml:3:1: error: `replication` is not a key"),
        (LINE + "replications = 0", "from 1 to"),
        (LINE + 'replications = "many"', "whole number"),
        (LINE + 'start = "best"', '"truth" or "own"'),
        (LINE + 'report = ["bb"]', "no candidate estimates `bb`"),
        (LINE + "[grid]\nbb = [1]", "no parameter `bb`"),
        (LINE + "[grid]\nb = []", "one or more cases"),
        (LINE + "[grid]\nb = [1, 1.0]", "all different"),
        (LINE + "[grid]\nb = 1", "list of cases"),
        (LINE + '[grid]\nb = ["x"]', "needs a number"),
        (LINE + "[grid]\nb = [1]\nboth = [{ b = 2 }]", "set by both"),
        (LINE + "[grid]\ny.sd = [1, -1]", "`y.sd` must lie"),
        (LINE + f"[grid]\na = {[*range(200)]}\nb = {[*range(200)]}", "limit is 10,000"),
        (LINE + '[truth]\nb = "b * x"', "the same for everyone"),
        (LINE + '[truth]\nb = "b +"', "truth of b"),
        (LINE + '[candidates]\nt = "typo.choice"', "`z` is not declared"),
        (LINE + '[candidates]\nt = "absent.choice"', "cannot read"),
        (LINE + '[candidates.t]\nmodel = "flat.choice"\nfix = ["b"]', "cannot fix `b`"),
        (LINE + '[candidates.t]\nmodel = "flat.choice"\nwtp.x = "a"', "no true WTP"),
        (LINE + 'wtp.x = "b"\n[candidates]\nt = "flat.choice"', "`b` is not declared"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_mistake_stops_the_study(write, text, named):
    with pytest.raises(ChoiceError) as raised:
        run(write(text))
    assert named in str(raised.value)


def test_the_command_writes_tables_data_and_plots(write):
    path = write(SMALL.replace("flat =", '"$\\\\flat$" ='))
    printed = CliRunner().invoke(choice, ["study", "study.toml", "--workers", "1"], catch_exceptions=False)
    folder = path.parent / "study-results"
    assert printed.exit_code == 0 and printed.stdout == (folder / "summary.txt").read_text()
    assert "16, of which 16 converged" in printed.stdout and "16 new fits" in printed.stderr
    assert (folder / "power.png").read_bytes().startswith(b"\x89PNG")
    fits = pl.read_csv(folder / "fits.csv")
    assert fits.select("setting", "b").unique(maintain_order=True).rows() == [(1, 0), (2, 0.5)]
    assert_frame_equal(choicelang.study(path, workers=1).fits.select("loglik"), fits.select("loglik"))


def test_tables_print_labels_and_frames_keep_names(write):
    path = write(LINE + 'replications = 2\n[candidates]\nline = "line.choice"\n')
    (path.parent / "line.choice").write_text(FILES["line"] + '\nlabel b = "Slope"')
    findings = run(path)
    (estimates,) = (table for table in study_tables(findings) if table.title == "Estimates")
    assert "Slope" in [row[1] for row in estimates.rows]
    assert "b" in findings.summary["quantity"]


def test_a_plot_owes_nothing_to_those_drawn_before_it(write, monkeypatch):
    findings = run(path := write(SMALL))
    plots.write_plots(findings, path.parent)
    after_others = (path.parent / "rmse.png").read_bytes()
    monkeypatch.setattr(plots, "PLOTS", {"rmse": plots.PLOTS["rmse"]})
    plots.write_plots(findings, path.parent)
    assert (path.parent / "rmse.png").read_bytes() == after_others


def test_many_fits_go_to_processes_at_once_with_the_same_results(write, monkeypatch):
    monkeypatch.setattr(runner, "MANY_FITS", 10)
    monkeypatch.setattr(pools, "available_cores", lambda: 2)
    monkeypatch.setattr(processes, "room_for_processes", lambda: 2)
    monkeypatch.setattr(pools.Pool, "_timed", lambda *_: pytest.fail("a job waited to be timed"))
    shared = run(path := write(SMALL), workers=None)
    monkeypatch.undo()
    same(shared, run(path, "alone"))


def test_a_true_value_cannot_read_the_answers(write):
    with pytest.raises(ChoiceError, match="in every sample"):
        run(write(LINE + 'replications = 1\ntruth.a = "mean(y)"\n'))


def test_a_wtp_may_read_a_column_that_the_candidate_does_not(write):
    text = 'model = "tastes.choice"\nreplications = 1\nwtp.x = "-b / c + 0 * town"\n[candidates]\n'
    path = write(text + 'plain = "tastes.choice"\ncoded = "coded.choice"')
    (path.parent / "coded.choice").write_text((path.parent / "tastes.choice").read_text() + "\nmissing -99 in y")
    findings = run(path)
    plain, coded = (findings.wtp.filter(candidate=name).drop("candidate") for name in ("plain", "coded"))
    assert plain.height == 1
    assert_frame_equal(plain, coded)


def test_a_loading_that_runs_off_between_still_draws_is_not_counted_as_an_estimate():
    plan = read_plan(Path(__file__).parents[3] / "specs" / "papers" / "forest" / "study.toml", {})
    hybrid = [candidate for candidate in plan.protocol.candidates if candidate.name == "LVMXL"]
    (fit,) = replicate(replace(plan.protocol, candidates=hybrid), (plan.settings[19], 46))
    assert "psi" in fit.reason and not fit.counted
