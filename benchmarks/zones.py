"""Destination choice on a simulated region: the time and memory of whole commands.

    python benchmarks/zones.py all       20,000 tours among 1,500 zones, on all of them
    python benchmarks/zones.py income    the same with a term in each tour's income, so that no two share a log-sum
    python benchmarks/zones.py sampled   1,000,000 tours among 5,000 zones, with 30 sampled; then `predict`
    python benchmarks/zones.py join      an ordinary join to 4,000,000 rows, beside polars

With `--against COMMAND`, `all` also times that command on the same model as a cross join, as version 0.1 needed it.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRUTH = {"b_dist": -0.3, "theta": 0.7, "g": -0.5}
UTILITY = "utility = b_dist * dist + theta * log(shops + exp(g) * offices)"
MODEL = f"""data "tours.parquet"
join "zones.csv" by {{alt}} = zone
join "skims.omx" by home = origin, {{alt}} = destination
param b_dist, theta, g
choice went {{
  {UTILITY}
"""
ENDINGS = {
    "all": "}\n",
    "income": "utility += b_income * dist * income\n}\nparam b_income\n",
    "sampled": "sample 30 by exp(-0.25 * dist)\n}\n",
}
CROSSED = (
    f'data "crossed.parquet"\ntask tour\nalternative zone\nparam b_dist, theta, g\nchoice chosen {{ {UTILITY} }}\n'
)
SIZES = {"all": (20_000, 1_500), "income": (20_000, 1_500), "sampled": (1_000_000, 5_000)}


def write_region(folder: Path, n_tours: int, n_zones: int, crossed: bool) -> None:
    import h5py
    import numpy as np
    import polars as pl

    random, zones = np.random.default_rng(1), np.arange(1, n_zones + 1)
    x, y = random.uniform(0, 40, (2, n_zones))
    shops, offices = random.lognormal(3, 1, (2, n_zones))
    dist = np.hypot(x - x[:, None], y - y[:, None]) + 0.3
    home, went = random.integers(0, n_zones, n_tours), np.empty(n_tours, int)
    size = TRUTH["theta"] * np.log(shops + np.exp(TRUTH["g"]) * offices)
    for origin, own in enumerate(np.split(home.argsort(), np.bincount(home).cumsum()[:-1])):
        odds = np.exp(TRUTH["b_dist"] * dist[origin] + size)
        went[own] = random.choice(n_zones, len(own), p=odds / odds.sum())
    tours = {"home": zones[home], "went": zones[went], "income": random.uniform(0, 1, n_tours)}
    pl.DataFrame(tours).write_parquet(folder / "tours.parquet")
    pl.DataFrame({"zone": zones, "shops": shops, "offices": offices}).write_csv(folder / "zones.csv")
    with h5py.File(folder / "skims.omx", "w") as file:
        file["data/dist"] = dist
    if crossed:
        tour, zone = np.divmod(np.arange(n_tours * n_zones), n_zones)
        columns = {"tour": tour, "zone": zones[zone], "chosen": 1 * (went[tour] == zone), "dist": dist[home].ravel()}
        pl.DataFrame(columns | {"shops": shops[zone], "offices": offices[zone]}).write_parquet(
            folder / "crossed.parquet"
        )


def timed(label: str, command: list[str], folder: Path) -> None:
    began = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    seconds = f"{time.perf_counter() - began:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s"
    print(f"{label}: {seconds}, {megabytes:,.0f} MB{', FAILED' * bool(status)}", flush=True)


def show_estimates(path: Path) -> None:
    result = json.loads(path.read_text())
    found = ", ".join(f"{name} {one['estimate']:.4f} ({one['se']:.4f})" for name, one in result["parameters"].items())
    print(f"  log-likelihood {result['loglik']:.3f}; {found}; the truth is {TRUTH}")


def time_join(folder: Path) -> None:
    import numpy as np
    import polars as pl

    import choicelang
    from choicelang.runtime.data.selection import read_table

    random = np.random.default_rng(1)
    origin, destination = np.divmod(random.permutation(4_000_000), 2_000)
    skims = {"origin": origin, "destination": destination, "dist": random.random(len(origin))}
    pl.DataFrame(skims).write_parquet(folder / "skims.parquet")
    tours = pl.DataFrame({name: random.integers(0, 2_000, 100_000) for name in ("origin", "destination")})
    model = choicelang.Model(f'join "{folder}/skims.parquet" by origin, destination\noutcome y ~ logit(dist)').checked
    ways = {
        "polars": lambda: tours.join(pl.read_parquet(folder / "skims.parquet"), tours.columns, "left", validate="m:1"),
        "polars, not checking for repeats": lambda: tours.join(
            pl.read_parquet(folder / "skims.parquet"), tours.columns
        ),
        "choicelang": lambda: read_table(model, tours),
    }
    for label, join in ways.items():
        times = []
        for _ in range(3):
            began = time.process_time()
            join()
            times.append(time.process_time() - began)
        print(f"{label}: {min(times):.2f} CPU s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=[*SIZES, "join"])
    parser.add_argument("--against", metavar="COMMAND")
    parser.add_argument("--folder", type=Path, help="keep the data here, and use them again")
    parser.add_argument("--write", action="store_true", help="only write the data")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as spare:
        folder = given.folder or Path(spare)
        folder.mkdir(exist_ok=True)
        if given.case == "join":
            return time_join(folder)
        if given.write:
            return write_region(folder, *SIZES[given.case], crossed=bool(given.against))
        # In a process of its own, since a child's peak memory starts at its parent's.
        if not (folder / ("crossed.parquet" if given.against else "skims.omx")).exists():
            subprocess.run([sys.executable, *sys.argv, "--write", "--folder", folder], check=True)
        (folder / "model.choice").write_text(MODEL + ENDINGS[given.case])
        choice = [sys.executable, "-m", "choicelang"]
        timed("check, which compiles", [*choice, "check", "model.choice"], folder)
        timed("fit", [*choice, "fit", "model.choice", "--json", "fit.json"], folder)
        show_estimates(folder / "fit.json")
        timed("predict", [*choice, "predict", "fit.json"], folder)
        if given.against:
            (folder / "crossed.choice").write_text(CROSSED)
            timed("cross join", [*shlex.split(given.against), "fit", "crossed.choice", "--json", "old.json"], folder)
            show_estimates(folder / "old.json")
    return None


if __name__ == "__main__":
    main()
