"""Whether counts, shares and the multinomial probit recover known parameters, over many simulated samples.

For each model it gives the share of 95% intervals that hold the truth, and the largest bias in standard errors.

    python benchmarks/recovery.py [SAMPLES] [WORD]    runs the models whose names hold WORD
"""

import sys
import time
import warnings
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from harness import print_table

import choicelang


class Study(NamedTuple):
    text: str
    truth: dict[str, float]
    people: int = 500
    tasks: int = 6


TASTES = {
    "mixed": Study("random b ~ normal", {"b.mean": 0.5, "b.sd": 0.4}),
    "classes": Study("classes 2\nparam b per class", {"b[1]": 0.9, "b[2]": -0.4, "membership[1]": 0.6}),
}
OUTCOMES = {
    "Poisson": Study("outcome y ~ poisson(index)", {}),
    "negative binomial": Study("outcome y ~ negative_binomial(index)", {"y.dispersion": 0.4}),
    "inflated Poisson": Study("param z\noutcome y ~ poisson(index, zero = z)", {"z": 0.2}),
    "truncated Poisson": Study("outcome y ~ poisson(index, least = 1)", {}),
    "negative binomial on site": Study("outcome y ~ negative_binomial(index, on_site = 1)", {"y.dispersion": 0.4}),
    "fractional logit": Study("outcome y ~ fractional_logit(index, trials = 20)", {}),
}


def probit(count: int) -> Study:
    """Neighbouring alternatives have errors that are alike."""
    places = np.arange(count)
    differences = np.eye(count)[1:] - np.eye(count)[0]
    covariance = differences @ 0.4 ** np.abs(places[:, None] - places) @ differences.T
    sd = np.sqrt(covariance.diagonal())
    truth = {f"y.sd[{at + 2}]": sd[at] / sd[0] for at in range(1, count - 1)}
    truth |= {
        f"y.corr[{i + 2},{j + 2}]": covariance[i, j] / sd[i] / sd[j] for i, j in combinations(range(count - 1), 2)
    }
    block = f"choice y ~ probit {{\n  alternatives 1..{count}\n  utility = b * x_{{alt}} + b_cost * cost_{{alt}}\n}}"
    return Study(f"levels x_{{alt}}, cost_{{alt}} = -2..2\nparam b_cost\n{block}", truth | {"b_cost": -0.5})


def studies() -> Iterator[tuple[str, Study]]:
    index = "levels x = -2..2\nparam a\nlet index = a + b * x\n"
    families = {name: Study(index + one.text, one.truth | {"a": 0.5}) for name, one in OUTCOMES.items()}
    for name, family in (families | {"probit of 4": probit(4)}).items():
        for mixture, tastes in TASTES.items():
            yield f"{name}, {mixture}", Study(f"person id\n{tastes.text}\n{family.text}", family.truth | tastes.truth)
    eight = probit(8)
    yield "probit of 8", Study(f"param b\n{eight.text}", eight.truth | {"b": 0.5}, people=6000, tasks=1)


def row(name: str, study: Study, samples: int) -> list[object]:
    model, began = choicelang.Model(study.text), time.process_time()
    covered, errors, converged = [], [], 0
    for seed in range(1, samples + 1):
        fit = model.fit(model.simulate(people=study.people, tasks=study.tasks, values=study.truth, seed=seed))
        if fit.converged:
            converged += 1
            pairs = [(fit.parameters[parameter], true) for parameter, true in study.truth.items()]
            covered += [found.error is not None and found.low <= true <= found.high for found, true in pairs]
            errors.append([(found.estimate - true, found.error or np.nan) for found, true in pairs])
    gaps, standard_errors = np.nanmean(errors, axis=0).T
    seconds = (time.process_time() - began) / samples
    return [
        name,
        f"{converged} of {samples}",
        float(np.mean(covered)),
        float(np.abs(gaps / standard_errors).max()),
        seconds,
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore", choicelang.ChoiceWarning)
    samples, word = int(sys.argv[1]) if sys.argv[1:] else 100, "".join(sys.argv[2:])
    rows = (row(name, study, samples) for name, study in studies() if word in name)
    print_table(["Model", "Converged", "Coverage", "Largest bias, in errors", "CPU s for each"], rows)
