"""How a model is estimated: its `method`, and lines such as `draws` and `seed`."""

from choicelang.frozen import frozen

SCHEMES = ("adaptive", "sobol", "halton", "mlhs", "random", "quadrature")
CENTRED_SCHEMES = ("adaptive", "quadrature")
ERROR_KINDS = ("robust", "hessian", "bhhh")
MOST_DRAWS = 1_000_000  # per person; for quadrature, nodes over all dimensions
MOST_NODES = 200  # per dimension, for quadrature
MOST_STARTS = 1_000
METHODS = ("likelihood", "bayes")
MOST_CHAINS = 64
ITERATIONS = (20, 1_000_000)  # the fewest and the most, in each chain


@frozen
class Settings:
    """`None` leaves the choice to the driver."""

    draws: int | None = None
    scheme: str = "adaptive"
    seed: int = 1
    starts: int | None = None
    errors: str | None = None  # one of ERROR_KINDS
    method: str = "likelihood"
    chains: int | None = None
    iterations: int | None = None  # in each chain, after the warm-up
