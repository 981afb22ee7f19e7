"""Records that describe the parts of a fitted model: tastes, classes, nests, screens and splines."""

from choicelang.runtime.results.records import Record, optional


class Taste(Record):
    """How a coefficient differs between people. `reason` says why its `mean` or `sd` is None."""

    mean: float | None
    median: float
    sd: float | None
    share_positive: float
    percentiles: list[float]  # from the 1st to the 99th
    reason: str | None = optional()
    classes: "dict[str, Taste] | None" = optional()


class ClassShare(Record):
    """The mean probability of belonging to a class, or to those who heed an attribute."""

    estimate: float
    se: float | None
    low: float | None
    high: float | None


class LatentClasses(Record):
    """`parameters` gives, for each parameter that differs by class, its name in each class."""

    shares: dict[str, ClassShare]
    entropy: float | None
    empty: list[str]
    parameters: dict[str, dict[str, str]]


class NestLambda(Record):
    """A nest's lambda, averaged over the sample. It is `consistent` if no value is above 1 or above a parent's."""

    choice: str
    convention: str
    nest: str
    class_: str | None
    estimate: float
    se: float | None
    z_against_one: float | None
    p_against_one: float | None
    lowest: float
    highest: float
    random: bool
    share_above_one: float
    share_above_parent: dict[str, float]
    consistent: bool


class ScreenRate(Record):
    """The mean probability that a `screen` or `consider` line rejects an available alternative."""

    choice: str
    line: int
    text: str
    rejects: float


class SplineCurve(Record):
    """A spline on an even grid, with its band."""

    x: list[float]
    estimate: list[float]
    low: list[float] | None = optional()
    high: list[float] | None = optional()


class FittedSpline(Record):
    """`edf` is the effective degrees of freedom, and `chosen_by` what chose the `smoothing`, unless it is fixed."""

    edf: float
    smoothing: float
    chosen_by: str | None
    knots: int
    parameters: list[str]
    curve: SplineCurve


class WaldTest(Record):
    """A joint test of `df` independent restrictions, or the `reason` why it could not be made."""

    statistic: float | None = None
    df: int | None = None
    p: float | None = None
    reason: str | None = optional()
