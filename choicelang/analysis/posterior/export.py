"""A posterior's draws, for other programs."""

from typing import Any

import numpy as np
import polars as pl

from choicelang.dsl.diagnostics import error
from choicelang.runtime.results.posterior import Posterior
from choicelang.runtime.results.result import Result


def draws_frame(result: Result) -> pl.DataFrame:
    """A row for each saved draw. The names `.chain` and `.iteration` are those that R's `posterior` reads."""
    posterior = _posterior(result)
    chains, count, _ = posterior.draws.shape
    places = {
        ".chain": np.repeat(np.arange(1, chains + 1), count),
        ".iteration": np.tile(1 + posterior.thinning * np.arange(count), chains),
    }
    return pl.DataFrame(places | dict(zip(result.parameters, posterior.rows(chains * count).T, strict=True)))


def inference_data(result: Result) -> Any:
    draws = _posterior(result).draws
    try:
        import arviz
    except ImportError:
        raise error("no-arviz", None, "this needs ArviZ", 'install it: `pip install "choicelang[arviz]"`') from None
    named = enumerate(result.parameters.items())
    return arviz.from_dict({name: draws[..., at] for at, (name, found) in named if found.ess is not None})


def _posterior(result: Result) -> Posterior:
    if not result.posterior:
        raise error("no-posterior", None, "this fit is by maximum likelihood, so has no draws", "add `method bayes`")
    return result.posterior
