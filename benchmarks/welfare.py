"""The time of 10,000 Krinsky-Robb draws of WTP and of surplus, beside that of the Electricity mixed logit's fit.

python benchmarks/welfare.py ELECTRICITY.csv

The file is the Electricity panel in long layout: id, chid, alt, choice, pf, cl, loc, wk, tod and seas.
"""

import sys
from collections.abc import Callable
from time import perf_counter, process_time

import choicelang
from choicelang.analysis.figures import all_figures
from choicelang.analysis.uncertainty.draws import figure_draws

DRAWS, REPEATS = 10_000, 5
MODEL = """
person id
task chid
alternative alt
random b_pf, b_cl, b_loc, b_wk, b_tod, b_seas ~ normal
choice choice {
  utility = b_pf * pf + b_cl * cl + b_loc * loc + b_wk * wk + b_tod * tod + b_seas * seas
}
"""
WELFARE = """
price pf
scenario local { loc = if {alt} == 1 then 1 else loc }
"""


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """The least wall and processor time, once the kernels are cached."""
    work()
    times = []
    for _ in range(REPEATS):
        wall, processor = perf_counter(), process_time()
        work()
        times.append((perf_counter() - wall, process_time() - processor))
    return min(wall for wall, _ in times), min(processor for _, processor in times)


def main(data: str) -> None:
    fitted = choicelang.Model(MODEL + WELFARE).fit(data).fitted
    jobs = {
        "The fit, without `price` or `scenario`": lambda: choicelang.Model(MODEL).fit(data),
        f"{DRAWS:,} draws of WTP, five attributes": lambda: figure_draws(fitted, DRAWS, 1, ["wtp"]),
        f"{DRAWS:,} draws of one scenario's surplus": lambda: figure_draws(fitted, DRAWS, 1, ["surplus"]),
        "What `price` adds to a fit": lambda: all_figures(fitted, ["wtp"]),
        "What the `scenario` adds": lambda: all_figures(fitted, ["scenarios"]),
    }
    print("| Job | Wall, s | Processor, s |\n|---|---|---|")
    for name, work in jobs.items():
        print("| {} | {:.2f} | {:.2f} |".format(name, *timed(work)))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
