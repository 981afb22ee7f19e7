"""Tests of which of two models fits better. Each refuses a pair for which it has no meaning."""

import math
from dataclasses import field
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from choicelang.analysis.comparison.nesting import Restriction, restriction
from choicelang.analysis.comparison.pairs import NamedFit, coarsest, gathered, refusal, units
from choicelang.dsl.diagnostics import listed
from choicelang.runtime.estimation.covariance import square_root
from choicelang.runtime.results.records import Record, optional
from choicelang.runtime.results.result import two_sided

LEVEL = 0.05
SAME_NULL = 1e-9  # relative
NO_VARIANCE = 1e-8  # of the gap in log-likelihood between two models
NOTABLE_NOISE = 0.25  # simulation error, in log-likelihood
OPTIMISER_ERROR = 1e-4  # how far a converged fit may be below its maximum


class FitTest(Record):
    """`favours` is the model that the test prefers at the 5% level, if any.

    With robust errors, `p` of a likelihood ratio is that of the statistic divided by its `design_effect`.
    """

    test: str
    models: tuple[str, str]
    statistic: float
    df: int | None
    p: float
    favours: str | None
    notes: list[str] = field(default_factory=list)
    design_effect: float | None = optional()


class Pair:
    """Two fits to one sample. `small` has no more parameters than `large`."""

    def __init__(self, first: NamedFit, second: NamedFit) -> None:
        self.names = first.name, second.name
        self.small, self.large = sorted((first, second), key=lambda entry: entry.fitted.result.n_parameters)
        self.results = self.small.fitted.result, self.large.fitted.result
        self.gain = self.results[1].loglik - self.results[0].loglik
        self.extra = self.results[1].n_parameters - self.results[0].n_parameters
        self.counts = [len(entry.fitted.model.classes) or 1 for entry in (self.small, self.large)]

    @cached_property
    def nested(self) -> Restriction | None:
        return restriction(self.small, self.large) if self.extra else None

    def likelihood_ratio(self) -> FitTest:
        """Test the restrictions that make `large` into `small`."""
        small, large = self.small, self.large
        self._require_same_measures()
        if self.counts[0] != self.counts[1]:
            reason = "the numbers of classes differ, and an empty class has no identified parameters"
            raise refusal(f"{reason}, so the statistic is not chi-squared", "compare BIC or CAIC, or validate")
        if any(result.weighted for result in self.results):
            raise refusal(
                "with sampling weights the statistic is not chi-squared", "use the robust z of the added terms"
            )
        if small.fitted.model.has_splines or large.fitted.model.has_splines:
            raise refusal("a spline is penalised, so the statistic is not chi-squared", "compare AIC, or validate")
        if not self.nested:
            reason = f"no values of the parameters of {large} were found that reproduce {small}"
            reason = reason if self.extra else "they have the same number of parameters"
            raise refusal(f"the models are not nested: {reason}", "use the Vuong or the Ben-Akiva-Swait test")
        if self.gain < -OPTIMISER_ERROR - 3 * self._noise:
            raise refusal(
                f"{large} fits worse than its special case, so it is at a local maximum", "fit it with more `starts`"
            )
        statistic = 2 * max(self.gain, 0)
        notes = self._noise_notes()
        effect = self._design_effect(self.nested)
        p = self.results[1].joint_p_value(statistic / (effect or 1), self.extra)
        if math.isnan(p):
            raise refusal(
                f"{self.results[1].sample.clusters:g} clusters are too few to test {self.extra:g} restrictions"
            )
        if effect:
            notes.append(f"The errors are robust, so p is for the statistic over its design effect, {effect:.2f}.")
        if held := self.nested.at_bound:
            boundary = f"{small} puts {listed(held)} on the boundary"
            if self.extra == 1:
                p = p / 2 if statistic else 1.0
                notes.append(f"{boundary}, so p is half that of a chi-squared.")
            else:
                notes.append(f"{boundary}, so the chi-squared p is approximate, and as a rule too large.")
        favours = large.name if p < LEVEL else small.name
        return FitTest("likelihood ratio", self.names, statistic, round(self.extra), p, favours, notes, effect)

    def _design_effect(self, nested: Restriction) -> float | None:
        """The robust variance over the Hessian's, in the direction in which the data pull from the smaller model.

        The likelihood counts every answer as independent, so its ratio is too large by this factor. With one
        restriction the quotient is the robust Wald statistic to first order, and with several it is no more than that.
        """
        small, large = self.results
        if small.errors == "robust" and (large.errors != "robust" or small.sample.clusters < large.sample.clusters):
            reason = (
                f"the errors of {self.small} allow for answers that belong together, and those of {self.large} do not"
            )
            raise refusal(reason, "give both the same `person`, `cluster` and `errors` lines")
        if large.errors != "robust":
            return None
        if large.covariance is None or large.covariances.hessian is None:
            raise refusal(f"{self.large} has no robust errors by which to allow for its clusters")
        errors = np.sqrt(np.diag(large.covariances.hessian))
        scale = np.where(errors > 0, errors, 1)
        whitening = np.linalg.pinv(square_root(large.covariances.hessian) / scale[:, None]) / scale
        direction = whitening @ (large.values - nested.values)
        if not direction.any():
            return 1.0
        return float(direction @ whitening @ large.covariance @ whitening.T @ direction / (direction @ direction))

    def ben_akiva_swait(self) -> FitTest:
        """Bound the chance that the wrong model has an adjusted rho-squared so far ahead."""
        self._require_not_nested()
        nulls = [result.loglik_null for result in self.results]
        if not nulls[0] or not nulls[1]:
            raise refusal("there is no rho-squared for measures or amounts", "use the Vuong test")
        if not math.isclose(nulls[0], nulls[1], rel_tol=SAME_NULL):
            raise refusal(
                "the models offer different alternatives, so their rho-squared have different bases",
                "use the Vuong test",
            )
        if any(result.weighted for result in self.results):
            raise refusal("the bound does not hold with sampling weights", "use the Vuong test")
        if any("cluster" in entry.fitted.model.roles for entry in (self.small, self.large)):
            raise refusal("the bound does not hold where people of a `cluster` are alike", "use the Vuong test")
        lead = self.gain - self.extra  # the difference in adjusted rho-squared, times -LL0
        better, further = (self.large, self.extra) if lead > 0 else (self.small, -self.extra)
        if (square := 2 * abs(lead) + further) < 0:
            raise refusal("the adjusted rho-squared are too close for the bound to exist")
        statistic = -math.sqrt(square)
        p = float(ndtr(statistic))
        notes = self._noise_notes()
        if any(result.errors == "robust" for result in self.results):
            notes.append(
                "The bound takes the likelihoods as right. Vuong's test allows for answers that belong together."
            )
        return FitTest("Ben-Akiva-Swait", self.names, statistic, None, p, better.name if p < LEVEL else None, notes)

    def vuong(self) -> FitTest:
        """Test two models that are not nested, with Akaike's correction. It is positive if the first is ahead."""
        self._require_not_nested()
        leader = coarsest([self.small, self.large])
        small, large = (gathered(entry.logliks, units(entry, leader)) for entry in (self.small, self.large))
        likelihood = leader.problem.likelihood
        importance = likelihood.importance
        gaps = large - small
        centred = likelihood.weights * (gaps - np.average(gaps, weights=importance))
        if likelihood.clusters is None:
            variance = likelihood.frequencies @ centred**2
        else:
            variance = np.square(gathered(likelihood.frequencies * centred, likelihood.clusters)).sum()
        if variance <= max(NO_VARIANCE, 4 * self._noise**2):
            raise refusal("the models give everyone the same likelihood, so they cannot be told apart")
        z = float((importance @ gaps - self.extra) / math.sqrt(variance))
        freedoms = [result.degrees_of_freedom for result in self.results if result.degrees_of_freedom]
        p = two_sided(z, min(freedoms, default=None))
        favours = None if p >= LEVEL else (self.large if z > 0 else self.small).name
        statistic = z if self.large.name == self.names[0] else -z
        return FitTest("Vuong", self.names, statistic, None, p, favours, self._noise_notes())

    def _require_same_measures(self) -> None:
        if self.small.fingerprint.measures != self.large.fingerprint.measures:
            reason = "the models explain different measures, so their likelihoods are of different things"
            raise refusal(reason, "compare the log-likelihoods of the choices alone, or validate")

    def _require_not_nested(self) -> None:
        self._require_same_measures()
        if self.counts[0] != self.counts[1]:
            # A name in one class can stand for all, where the numerical search would have no slope to follow.
            stems = [{name.partition("[")[0] for name in result.parameters} for result in self.results]
            if stems[0] <= stems[1] and self.counts[0] < self.counts[1]:
                raise refusal(f"{self.small} is {self.large} with fewer classes", "compare BIC or CAIC, or validate")
        if self.nested:
            raise refusal(f"{self.small} is a special case of {self.large}", "use the likelihood-ratio test")

    @property
    def _noise(self) -> float:
        return math.hypot(*(result.simulation.loglik_error for result in self.results if result.simulation))

    def _noise_notes(self) -> list[str]:
        note = f"Simulation error, about {self._noise:.2g}, is large beside the gap in log-likelihood: use more draws."
        return [note] * (self._noise > max(NOTABLE_NOISE, abs(self.gain) / 5))
