"""Three models of one simulated panel, fitted once for the tests of tables and plots."""

import warnings
from functools import cache

from simulated import wide_panel

import choicelang

FRAME = wide_panel(people=150, tasks=8, means=(1.0, -1.2), spreads=(0.8, 0.5))
ODD_LABEL = r"=1+1 <b>&_% $x$ \ [a]{#~^}"
COMMON = f"""
person id
choice picked {{
  alternatives a, b, c
  available = av_{{alt}}
  utility = bx * x_{{alt}} + by * y_{{alt}}
}}
price y_{{alt}}
label bx = "{ODD_LABEL}"
label by = "Price"
"""
MODELS = {
    "logit": "param bx, by",
    "mixed": "random bx ~ normal\nrandom by ~ -lognormal\ncorrelate bx, by\ndraws 100 halton\nstarts 1",
    "classes": "classes 2\nparam bx per class\nparam by\nstarts 2",
}


@cache
def fitted(lines):
    """The fit of one of `MODELS`, or of other declarations."""
    with warnings.catch_warnings(action="ignore", category=choicelang.ChoiceWarning):
        return choicelang.Model(MODELS.get(lines, lines) + COMMON).fit(FRAME)


def three_fits():
    return [fitted(name) for name in MODELS]
