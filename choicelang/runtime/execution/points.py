"""The points and weights that a kernel integrates over. Every scheme of draws ends in this one record."""

import numpy as np
from numpy.typing import NDArray

from choicelang.frozen import frozen


@frozen
class Points:
    """Each person takes a run of blocks from a pool, so memory need not grow with people times draws.

    `pool[block, :-1, lane]` is a point u and `pool[block, -1, lane]` its log weight; padding has -inf there. A person
    uses `blocks[person]` blocks from `first[person]` on, and `log_scale[person, class]` is added to each log weight.

    Without `centre`, the standard normal variables are z = u. With it, z = centre + factor @ u for each person and
    class, and the kernel adds -|z|^2 / 2 to the log weight. The rest of prior / proposal belongs in the pool's
    weights and `log_scale`.
    """

    pool: NDArray[np.float64]  # block, dimension + 1, lane
    first: NDArray[np.int64]  # person
    blocks: NDArray[np.int64]  # person
    log_scale: NDArray[np.float64]  # person, class
    centre: NDArray[np.float64] | None = None  # person, class, dimension
    factor: NDArray[np.float64] | None = None  # person, class, dimension, dimension

    def of_people(self, people: slice | NDArray[np.int64]) -> "Points":
        """The points of some people, from the same pool."""
        centre, factor = (None if own is None else own[people] for own in (self.centre, self.factor))
        return Points(self.pool, self.first[people], self.blocks[people], self.log_scale[people], centre, factor)
