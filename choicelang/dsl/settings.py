"""How a model is to be integrated and searched: its `draws`, `seed` and `starts` lines."""

from dataclasses import dataclass

SCHEMES = ("adaptive", "sobol", "halton", "mlhs", "random", "quadrature")
CENTRED_SCHEMES = ("adaptive", "quadrature")
MOST_DRAWS = 1_000_000  # per person; for quadrature, nodes over all dimensions
MOST_NODES = 200  # per dimension, for quadrature
MOST_STARTS = 1_000


@dataclass(frozen=True)
class Settings:
    """`None` leaves a number to the driver."""

    draws: int | None = None
    scheme: str = "adaptive"
    seed: int = 1
    starts: int | None = None
