"""How people's standard normals move along when the parameters do: a partial centring.

Held still, the normals pin the parameters wherever answers say much about a person. Holding the coefficients still
pins a small spread instead. Any motion leaves the posterior as it is, and the one that leaves the least noise in the
scores lets the parameters go furthest. It is the motion of `integration/transport.py`, learnt here from the chains by
regression: for each person in `own_motion.py`, or for all alike in `pooled_motion.py`.
"""

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.frozen import frozen
from choicelang.runtime.bayes.correlations import inverses
from choicelang.runtime.bayes.density import JointDensity, Totals


@frozen
class Centring:
    """After a step d of the inputs from `origin`, the anchor a stands for the normals z = a + shift d + (stretch d) z.

    Each person has their own shift for some inputs. For the others, it is a shared linear function of their centre.
    All are in single precision, which halves their cost. That changes the motion a little, but not the posterior.
    """

    origin: Array  # input
    shared: np.ndarray  # input, dimension, column: the stretch, and then what multiplies `centres`
    centres: Array  # block, column, lane: with a last column of ones, or none if all shifts are people's own
    shifted: np.ndarray  # the inputs for which people have their own shifts
    shift: np.ndarray  # shifted input, then block, dimension and lane as one axis

    def at(self, inputs: Array) -> "AnchorMap":
        """For a row of inputs for each chain."""
        step, dimensions = (inputs - self.origin).astype(np.float32), self.shared.shape[1]
        shared = (step @ self.shared.reshape(len(self.shared), -1)).reshape(len(step), dimensions, -1).astype(float)
        shrinking = np.eye(dimensions) - shared[..., :dimensions]
        shape = (len(step), len(self.centres), dimensions, -1)
        own = (step[:, self.shifted] @ self.shift).reshape(shape) if len(self.shifted) else None
        return AnchorMap(shrinking, inverses(shrinking), shared[:, None, :, dimensions:], self.centres, own)

    def along(self, density: JointDensity, totals: Totals, motion: "AnchorMap") -> tuple[Array, Array]:
        """What the motion adds to each chain's log density, and to its derivatives by the inputs."""
        chains, magnification = density.chains, motion.magnification
        by_shared = magnification.mT @ totals.slopes
        by_shared[..., : density.dimensions] += density.total_count * magnification.mT
        scores = (self.shared.reshape(len(self.shared), -1) @ by_shared.reshape(chains, -1).astype(np.float32).T).T
        if len(self.shifted):
            by_anchor = (magnification.mT[:, None] @ density.state.slopes).astype(np.float32)
            by_anchor *= density.counts[:, None].astype(np.float32)
            scores[:, self.shifted] += (self.shift @ by_anchor.reshape(chains, -1).T).T
        return density.total_count * np.linalg.slogdet(magnification)[1], scores


@frozen
class AnchorMap:
    """The map between anchors and normals at one place. Its methods work on some `chains`."""

    shrinking: Array  # chain, dimension, dimension
    magnification: Array  # its inverse: dz / da
    by_centres: Array  # chain, 1, dimension, column
    centres: Array
    own_shifts: np.ndarray | None  # like the normals

    def shifts(self, chains: slice) -> Array:
        if not self.centres.size:
            assert self.own_shifts is not None
            return self.own_shifts[chains].astype(float)
        shifts = self.by_centres[chains] @ self.centres
        return shifts if self.own_shifts is None else np.add(shifts, self.own_shifts[chains], out=shifts)

    def find_anchors(self, normals: Array, anchors: Array, chains: slice) -> None:
        np.matmul(self.shrinking[chains, None], normals[chains], out=anchors[chains])
        anchors[chains] -= self.shifts(chains)

    def find_normals(self, anchors: Array, normals: Array, chains: slice) -> None:
        shifted = self.shifts(chains)
        shifted += anchors[chains]
        np.matmul(self.magnification[chains, None], shifted, out=normals[chains])
