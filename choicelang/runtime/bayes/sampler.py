"""A run from beginning to end: priors, warm-up, and draws until the diagnostics pass."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.lowering.priors import Priors
from choicelang.dsl.diagnostics import error
from choicelang.dsl.settings import Settings
from choicelang.frozen import frozen
from choicelang.runtime.bayes.centring import Centring
from choicelang.runtime.bayes.chains import LONG_WINDOW, Chains
from choicelang.runtime.bayes.default_priors import determined_values, unit_errors, with_defaults
from choicelang.runtime.bayes.density import JointDensity
from choicelang.runtime.bayes.labels import Symmetries
from choicelang.runtime.bayes.mixing import Mixing, mixing
from choicelang.runtime.bayes.progress import SweepProgress
from choicelang.runtime.bayes.space import Space
from choicelang.runtime.bayes.starts import inside_bounds, jittered, widened
from choicelang.runtime.estimation import Estimates
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.interruption import INTERRUPTED
from choicelang.runtime.integration.rules import LATTICE_DIMENSIONS
from choicelang.runtime.problem import Problem

CHAINS = 4
HIGHEST_RHAT = 1.01
LEAST_ESS = 400
FIRST_DRAWS = 1_000  # over all chains, before the diagnostics are first looked at
SHORTEST_CHAIN = 100
MOST_DRAWS = 80_000  # over all chains, after which a run without `iterations` gives up
MOST_NUMBERS = 50_000_000  # in all the draws together
GROWTH = (1.15, 2.0)  # of the chains' length between two looks
UNSETTLED_RHAT = 1.06  # at the first look: those draws join the warm-up, and a longer window follows
SETTLED = 0.97  # the share of parameters that must be under it, since among hundreds some are not by chance
REWARMINGS = 2
FEWEST_KEPT = 10  # draws in each chain, for a run that is interrupted to have a result
WARMING_UP = "warming up, at least"


@frozen
class Sampled:
    draws: Array  # chain, draw, parameter; fixed ones too
    mixing: Mixing  # of the free parameters
    reason: str  # why the diagnostics do not pass, or empty
    warm_up: int  # sweeps of each chain
    priors: Priors
    space: Space
    density: JointDensity
    centring: Centring | None
    stretched: bool = False  # whether the draws have been given the sandwich's spread


def sample(
    problem: Problem, written: Priors, found: Estimates, settings: Settings, progress: Callable[[str], None]
) -> Sampled:
    """Sample the posterior, starting near the estimates that were `found`."""
    likelihood = problem.likelihood
    density = JointDensity(problem, settings.chains or CHAINS)
    coordinates = Coordinates(likelihood.parameters)
    values = determined_values(coordinates, found)
    errors, units = unit_errors(density, likelihood, values)
    priors = with_defaults(written, likelihood, found, values, units)
    space = Space(likelihood.parameters, priors, errors, density.total_count, _roughness(problem, found))
    unbound = Space(likelihood.parameters, replace(priors, parameters={}), errors, density.total_count)
    symmetries = Symmetries(likelihood, written, jittered(unbound, inside_bounds(unbound, values, errors), errors))
    values = inside_bounds(space, symmetries.favoured(values), errors)
    if density.dimensions > LATTICE_DIMENSIONS:
        values = widened(space, density, values, errors)

    chains = Chains(density, space, space.of(values), space.errors_of(values, errors), settings.seed)
    if chains.people:
        chains.people.find_possible()
    if not np.isfinite(density.totals().log_density + chains.parameters.place.log_prior).all():
        fix = "check that the priors allow values near the maximum of the likelihood"
        raise error("bad-prior", None, "some answers are impossible where the chains would start", fix)
    clock = chains.on_sweep = SweepProgress(progress)
    clock.expect(chains.shortest_warm_up + (settings.iterations or _first_look(chains)), WARMING_UP)
    chains.start()
    chains.warm_up()

    labelled = partial(symmetries.nearest, pivot=values, errors=errors)
    try:
        draws, mixed = _until_mixed(chains, labelled, clock, settings.iterations)
        reason = _shortfall(mixed, [likelihood.parameters.names[at] for at in space.free])
    except KeyboardInterrupt:
        if chains.draws().shape[1] < FEWEST_KEPT:
            raise
        draws, reason = labelled(chains.draws()), INTERRUPTED
        mixed = mixing(draws[..., space.free])
    return Sampled(draws, mixed, reason, chains.warm_up_sweeps, priors, space, density, chains.parameters.centring)


def _until_mixed(
    chains: Chains, labelled: Callable[[Array], Array], clock: SweepProgress, iterations: int | None
) -> tuple[Array, Mixing]:
    count, free = chains.density.chains, chains.space.free
    first = _first_look(chains)
    most = iterations or max(first, min(MOST_DRAWS, MOST_NUMBERS // len(chains.space.low)) // count)
    for attempt in range(REWARMINGS + 1):
        clock.expect(iterations or first, "sampling, about" if iterations else "sampling, at least")
        chains.draw(min(first, most))
        draws = labelled(chains.draws())
        mixed = mixing(draws[..., free])
        if most < first or attempt == REWARMINGS or np.quantile(mixed.rhat, SETTLED, method="higher") < UNSETTLED_RHAT:
            break
        clock.expect(chains.shortest_warm_up + (iterations or first), WARMING_UP)
        chains.tune_again(LONG_WINDOW * (attempt + 1))
    while (length := draws.shape[1]) < most and (iterations or _lack(mixed) >= 1):
        target = most if iterations else min(most, math.ceil(length * np.clip(_lack(mixed) ** 0.7, *GROWTH)))
        least = min(mixed.ess.min(), mixed.ess_tail.min())
        likely = min(most, max(target, math.ceil(length * min(_lack(mixed), most))))
        clock.expect(likely - length, f"sampling, R-hat {mixed.rhat.max():.3f}, effective size {least:.0f}, about")
        chains.draw(target - length)
        draws = labelled(chains.draws())
        mixed = mixing(draws[..., free])
    return draws, mixed


def _first_look(chains: Chains) -> int:
    """The length of each chain when the diagnostics are first looked at."""
    return max(math.ceil(FIRST_DRAWS / chains.density.chains), SHORTEST_CHAIN)


def _lack(mixed: Mixing) -> float:
    """About how many times longer the chains must be to pass. It is under 1 once they do."""
    least = max(min(mixed.ess.min(), mixed.ess_tail.min()), 1)
    return float(max((mixed.rhat.max() - 1) / (HIGHEST_RHAT - 1), LEAST_ESS / least))


def _shortfall(mixed: Mixing, names: list[str]) -> str:
    sizes, worst = np.minimum(mixed.ess, mixed.ess_tail), int(mixed.rhat.argmax())
    faults = []
    if not mixed.rhat[worst] < HIGHEST_RHAT:
        faults.append(f"R-hat is {mixed.rhat[worst]:.3f} for `{names[worst]}`, and should be under {HIGHEST_RHAT}")
    if not sizes.min() > LEAST_ESS:
        faults.append(f"`{names[sizes.argmin()]}` has {sizes.min():.0f} effective draws, and needs over {LEAST_ESS}")
    return "; ".join(faults)


def _roughness(problem: Problem, found: Estimates) -> Array | None:
    """The splines' penalties as a prior precision, with the smoothing that maximum likelihood chose."""
    penalties = problem.likelihood.parameters.penalties
    roughness = np.zeros((len(found.values),) * 2) if penalties else None
    for penalty in penalties:
        assert roughness is not None
        members = np.ix_(penalty.parameters, penalty.parameters)
        roughness[members] += found.smooths[penalty.name].smoothing * np.array(penalty.matrix)
    return roughness
