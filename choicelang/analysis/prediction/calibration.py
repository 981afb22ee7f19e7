"""Moving a fit's constants until its predicted shares meet some targets."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from choicelang.analysis.evaluator.vocabulary import PERSON, TASK, Array, Block
from choicelang.analysis.figures import MODULES, all_figures
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.application import Application
from choicelang.analysis.prediction.constants import Constant, find_constants
from choicelang.analysis.prediction.forecasts import Forecast, utility_of
from choicelang.analysis.prediction.request import Request
from choicelang.analysis.prediction.stated import moved
from choicelang.analysis.prediction.targets import Targets, refusal, summing_to_one
from choicelang.dsl.diagnostics import ChoiceError, error, listed
from choicelang.runtime.results.figures import Figures
from choicelang.runtime.results.records import plain, typed
from choicelang.runtime.results.result import Calibration, Result

MET = 1e-10  # the largest gap in the log of a share that counts as none
MOST_STEPS = 100
MOST_HALVINGS = 20
LONGEST_STEP = 4.0  # in any utility
DIFFERENCE = 1e-6  # a step for slopes: in utility for a constant, and for other parameters this share of their size
ROUNDING = 1e-9
CARRIED_OVER = ("splines", "labels")  # figures that no constant changes
OF_THE_MAXIMUM = ("choices_alone", "wald_tests")  # those that hold only at the estimates


def calibrate(fitted: Fitted, shares: object, request: Request, fitted_data: object = None) -> Result:
    """The result with constants that give these `shares` on the tasks of the request."""
    targets = Targets(shares)
    application = Application.of_fit(fitted, replace(request, by=targets.by), fitted_data)
    market = _Market(application, targets)
    population, theta = application.prediction.evaluator, fitted.result.values
    constants = find_constants(population, market.number, theta, market.codes)
    market.require_constants(constants)
    directions = np.zeros((len(theta), len(constants)))  # each changes some utilities by 1
    for at, constant in enumerate(constants):
        directions[constant.members, at] = 1 / np.abs(constant.effects).max()
    calibrated = _solved(market, theta, directions)
    items = population.program.parameters.items
    for item, value in zip(items, calibrated.tolist(), strict=True):
        if not item.fixed and not item.low <= value <= item.high:
            message = f"these shares need `{item.name}` at {value:.4g}, which is outside its bounds"
            raise error("unreachable-targets", item.span, message, "widen the bounds, and fit again")
    before = {items[at].name: float(theta[at]) for constant in constants for at in constant.members}
    slopes = _following(market.gaps, calibrated, directions)
    earlier = fitted.result.calibration
    record = Calibration(
        data=population.sample.name,
        weight=None if request.weight is None else str(request.weight),
        by=targets.by,
        targets=market.written(),
        estimates=before | (earlier.estimates if earlier else {}),
    )
    result = moved(fitted.result, calibrated, slopes, before)
    marked = {name: replace(result.parameters[name], calibrated=True) for name in before}
    return _with_figures(fitted, _unfitted(replace(result, parameters=result.parameters | marked), record))


class _Market:
    """A block's shares beside their targets, as [segment, alternative]. Only the `wanted` cells have one."""

    def __init__(self, application: Application, targets: Targets) -> None:
        self._prediction = prediction = application.prediction
        self._targets = targets
        self._segments = application.segments
        for goods in prediction.evaluator.program.amount_blocks:
            raise goods.refusal("calibration meets the shares of a single choice")
        choices = [one for one in prediction.forecasts if isinstance(one.part, Block)]
        if not choices:
            raise error("unreachable-targets", None, "only the shares of a `choice` block can be calibrated")
        self.number = next((at for at, one in enumerate(choices) if targets.alternatives[0] in one.keys), 0)
        self.forecast: Forecast = choices[self.number]
        block = prediction.evaluator.program.blocks[self.number]
        self.shares = targets.shares(
            self.forecast.keys, block.alternatives.codes if len(choices) == 1 else {}, self._segments
        )
        is_given = np.count_nonzero(~np.isnan(self.shares), axis=1) > 0
        weights, codes = prediction.weights(self.forecast), application.codes
        self.codes = np.where(is_given[codes] & (weights > 0), codes, -1)
        self._weights = {int(at): weights * (codes == at) for at in np.flatnonzero(is_given)}
        self._probabilities = prediction.evaluator.means([self.forecast.node])
        self.wanted = np.zeros(self.shares.shape, bool)
        available = self.forecast.known(utility_of(self.forecast, prediction.evaluator.program)[1], prediction.panel)
        for segment in self._weights:
            self._check_reachable(segment, available)

    def _where(self, segment: int) -> str:
        return f" where `{self._targets.by}` is {self._segments[segment]}" if self._segments else ""

    def _check_reachable(self, segment: int, available: Array) -> None:
        """A share lies between that of the tasks that offer nothing else and that of those that offer it at all."""
        keys, where, weights = self.forecast.keys, self._where(segment), self._weights[segment]
        if not weights.any():
            raise refusal(f"no task{where} makes this choice and has any weight", "remove its shares")
        most = self._prediction.averaged(self.forecast, available, weights)
        least = self._prediction.averaged(self.forecast, available * (available.sum(axis=1) == 1)[:, None], weights)
        if lacking := [keys[at] for at in np.flatnonzero(np.isnan(self.shares[segment]) & (most > 0))]:
            raise refusal(f"{self._targets.name} gives no share for {listed(lacking)}{where}", "give one for each")
        self.shares[segment] = shares = summing_to_one(np.nan_to_num(self.shares[segment]), where)
        self.wanted[segment] = most - least > ROUNDING
        for key, share, low, high, is_free in zip(keys, shares, least, most, self.wanted[segment], strict=True):
            margin = ROUNDING if is_free else -ROUNDING
            if share > high - margin:
                reason = f"it is available in only {high:.4g} of the tasks" if high < 1 - ROUNDING else ""
            elif share < low + margin:
                reason = f"it is the only alternative in {low:.4g} of the tasks" if low else ""
            else:
                continue
            reason = reason or "that would take an infinite constant"
            message = f"`{key}` cannot have a share of {share:.4g}{where}: {reason}"
            raise error("unreachable-targets", None, message, "change the target, or where alternatives are available")

    def require_constants(self, constants: list[Constant]) -> None:
        """Refuse targets that the constants cannot move one by one. What a segment's utilities share is no matter."""
        segments, places = np.nonzero(self.wanted)
        shifts = [constant.effects[self.wanted] for constant in constants]
        spanned = np.array([*shifts, *(segments == segment for segment in self._weights)], float).T
        missed = np.abs(np.eye(len(places)) - spanned @ np.linalg.pinv(spanned)).max(axis=0, initial=0)
        if len(stuck := np.flatnonzero(missed > math.sqrt(ROUNDING))):
            keys = dict.fromkeys(self.forecast.keys[at] for at in places[stuck])
            by = self._targets.by
            scope = f"in each segment of `{by}`" if by else "in every task"
            message = f"the model has no estimated constants that move {listed(keys)} apart {scope}"
            fix = f"fit it with `param asc per alternative base LABEL{f' per {by}' if by else ''}`"
            fix += "" if by else "; if its constants differ by a column, give the shares for each value of that"
            raise error("unreachable-targets", self.forecast.part.statement.span, message, fix)

    def gaps(self, theta: Array) -> Array:
        """The log of each wanted share over its target."""
        (values,) = self._probabilities(theta)
        prediction, node = self._prediction, self.forecast.node
        level = TASK if TASK in node.axes else PERSON
        values = prediction.panel.spread(values, (level, self.forecast.axis), (TASK, self.forecast.axis))
        shares = np.ones(self.shares.shape)
        for segment, weights in self._weights.items():
            shares[segment] = prediction.averaged(self.forecast, values, weights)
        with np.errstate(divide="ignore"):
            return np.log(shares[self.wanted] / self.shares[self.wanted])

    def missed(self, gaps: Array) -> ChoiceError:
        worst = int(np.abs(np.nan_to_num(gaps, nan=np.inf)).argmax())
        segment, at = np.argwhere(self.wanted)[worst]
        target = self.shares[segment, at]
        message = (
            f"no constants were found that meet all these shares together: the search ended with "
            f"`{self.forecast.keys[at]}`{self._where(segment)} at {target * np.exp(gaps[worst]):.4g}, not {target:.4g}"
        )
        fix = "see whether some alternatives together are available, or considered, too seldom for their targets"
        return error("unreachable-targets", None, message, fix)

    def written(self) -> dict[str, dict[str, float]]:
        """The targets by segment, which is `all` if there are none."""
        names = self._segments or ["all"]
        return {names[at]: dict(zip(self.forecast.keys, self.shares[at].tolist(), strict=True)) for at in self._weights}


def _solved(market: _Market, theta: Array, directions: Array) -> Array:
    """Newton's method along the directions, each step halved until it brings the shares nearer."""
    gaps = market.gaps(theta)
    for _ in range(MOST_STEPS):
        if not np.isfinite(gaps).all():
            break
        if np.abs(gaps).max(initial=0) < MET:
            return theta
        step = -np.linalg.lstsq(_slopes(market.gaps, theta, directions), gaps, rcond=DIFFERENCE / 100)[0]
        step *= min(1, LONGEST_STEP / (np.abs(step).max() or 1))
        for _ in range(MOST_HALVINGS):
            if np.linalg.norm(nearer := market.gaps(theta + directions @ step)) < np.linalg.norm(gaps):
                break
            step /= 2
        else:
            break
        theta, gaps = theta + directions @ step, nearer
    raise market.missed(gaps)


def _slopes(gaps: Callable[[Array], Array], theta: Array, directions: Array) -> Array:
    steps = DIFFERENCE * directions.T
    return np.array([gaps(theta + step) - gaps(theta - step) for step in steps]).T / (2 * DIFFERENCE)


def _following(gaps: Callable[[Array], Array], theta: Array, directions: Array) -> Array:
    """How the calibrated values move with the estimates, as [new, old]: the constants make up for any change."""
    if not directions.size or not len(gaps(theta)):
        return np.eye(len(theta))
    sizes = np.where(theta == 0, 1, np.abs(theta))
    by_parameter = np.nan_to_num(_slopes(gaps, theta, np.diag(sizes)) / sizes)
    mends = np.linalg.lstsq(by_parameter @ directions, by_parameter, rcond=DIFFERENCE)[0]
    return np.eye(len(theta)) - directions @ mends


def _unfitted(result: Result, record: Calibration) -> Result:
    """The result without what described the maximum of the likelihood, which it has left."""
    return replace(
        result,
        calibration=record,
        loglik=math.nan,
        search=replace(result.search, scaled_gradient=math.nan, start_logliks=[], starts_at_best=0),
        simulation=result.simulation and replace(result.simulation, loglik_error=math.nan),
        posterior=result.posterior and replace(result.posterior, waic=math.nan, person_waic=np.zeros(0)),
    )


def _with_figures(fitted: Fitted, result: Result) -> Result:
    """Work out the figures again at the new values. One that needs data which are gone is `not_computed`."""
    figures = {key: plain(found) for key, found in fitted.result.figures.items() if key in CARRIED_OVER}
    names = {path.rpartition(".")[2] for path in MODULES} - {*CARRIED_OVER, *OF_THE_MAXIMUM}
    result = replace(result, figures=Figures())
    return replace(result, figures=typed(Figures, figures | all_figures(fitted.at(result), among=names)))
