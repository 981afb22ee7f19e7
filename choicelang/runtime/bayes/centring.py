"""How people's standard normals move along when the parameters do: a partial centring, found by regression.

Held still, the normals pin the parameters wherever answers say much about a person. Holding the coefficients still
pins a small spread instead. Any motion leaves the posterior as it is, and the one that leaves the least noise in the
scores lets the parameters go furthest. It is the motion of `integration/transport.py`, learnt here from the chains.
"""

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.frozen import frozen
from choicelang.runtime.bayes.correlations import inverses
from choicelang.runtime.bayes.density import JointDensity, by_person, in_lanes
from choicelang.runtime.bayes.space import Space

ALL_SHIFTS = 2**21  # numbers: beyond this, correlations have only the stretch that everyone shares
MOST_SHIFTS = 2**25  # and beyond this, so have all parameters
FULL_STRETCH = 48  # dimensions: beyond this, each is stretched alone
BATCH_NUMBERS = 2**19  # people are taken in batches, so that no temporary array grows with their number
DRAWS_AT_ONCE = 16  # one product over many draws is far cheaper than one for each
ROUNDING = 1e-9
STRETCH_CASES = 100  # people times draws, for each entry of the stretch


@frozen
class Centring:
    """After a step d of the inputs from `origin`, the anchor a stands for the normals z = a + shift d + (stretch d) z.

    The shift is in single precision, which halves its cost. That changes the motion a little, and the posterior not
    at all.
    """

    origin: Array  # input
    shifted: np.ndarray  # the inputs that have a shift
    shift: np.ndarray  # shifted input, then block, dimension and lane as one axis
    stretch: Array  # input, then two dimensions as one axis

    def anchors(self, inputs: Array, normals: Array) -> Array:
        return self._shrinking(inputs, normals.shape[2])[:, None] @ normals - self.shifts(inputs, normals.shape)

    def magnification(self, inputs: Array, dimensions: int) -> Array:
        """dz / da, [chain, dimension, dimension]."""
        return inverses(self._shrinking(inputs, dimensions))

    def normals(self, inputs: Array, magnification: Array, anchors: Array, out: Array | None = None) -> Array:
        return np.matmul(magnification[:, None], anchors + self.shifts(inputs, anchors.shape), out=out)

    def along(self, density: JointDensity, magnification: Array) -> tuple[Array, Array]:
        """What the motion adds to each chain's log density, and to its derivatives by the inputs."""
        state, chains = density.state, density.chains
        by_anchor = magnification.mT[:, None] @ state.slopes
        by_anchor[:, -1] *= density.counts[-1]  # only the last block has spare lanes
        by_stretch = (by_anchor @ state.normals.mT).sum(axis=1) + density.n_persons * magnification.mT
        scores = by_stretch.reshape(chains, -1) @ self.stretch.T
        scores[:, self.shifted] += (self.shift @ by_anchor.reshape(chains, -1).astype(np.float32).T).T
        return density.n_persons * np.linalg.slogdet(magnification)[1], scores

    def _shrinking(self, inputs: Array, dimensions: int) -> Array:
        return np.eye(dimensions) - ((inputs - self.origin) @ self.stretch).reshape(-1, dimensions, dimensions)

    def shifts(self, inputs: Array, shape: tuple[int, ...]) -> Array:
        return ((inputs - self.origin)[:, self.shifted].astype(np.float32) @ self.shift).reshape(shape)


class ShiftRegression:
    """Each person's scores on the slopes by their normals, over a window of draws.

    Those slopes have mean zero, and their covariance is the mean curvature of the person's posterior.
    """

    def __init__(self, density: JointDensity, space: Space) -> None:
        self.density = density
        people, dimensions = len(density.is_person), density.dimensions
        moving = np.concatenate([space.single, *(factor.entries[1:] for factor in space.factors)])
        fitting = ((moving, ALL_SHIFTS), (space.single, MOST_SHIFTS), (moving[:0], 0))
        self.shifted = next(inputs for inputs, most in fitting if len(inputs) * people * dimensions <= most)
        self.unshifted = np.setdiff1d(moving, self.shifted)
        self._draws = 0
        self._waiting: list[tuple[Array, Array, Array]] = []
        self._normals = np.zeros_like(density.state.normals[0])
        self._squares = np.zeros((people, dimensions, dimensions))  # of the normals
        self._products = np.zeros((people, dimensions + 1, dimensions + 1 + len(self.shifted)))
        step = max(1, BATCH_NUMBERS // self._products[0].size)
        self._batches = [slice(first, first + step) for first in range(0, people, step)]

    def add(self) -> None:
        state = self.density.state
        self._draws += self.density.chains
        self._normals += state.normals.sum(axis=0)
        self._waiting.append((state.normals.copy(), state.slopes.copy(), state.scores[:, :, self.shifted]))
        if len(self._waiting) * self.density.chains >= DRAWS_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        if not self._waiting:
            return
        normals, slopes, scores = (by_person(np.concatenate(part)) for part in zip(*self._waiting, strict=True))
        self._waiting = []
        for some in self._batches:
            rows = np.concatenate([np.ones_like(slopes[some, :, :1]), slopes[some], scores[some]], axis=2)
            self._products[some] += rows[..., : self._products.shape[1]].mT @ rows
            self._squares[some] += normals[some].mT @ normals[some]

    def centres(self) -> Array:
        """Each person's mean normals, [person, dimension]."""
        return by_person(self._normals[None])[:, 0] / self._draws

    def roots(self) -> Array:
        """The root of each person's metric: the geometric mean of their covariance and their inverse curvature.

        These differ most where answers bound a coefficient on one side only, and the population on the other. The
        curvature is first drawn a little towards the typical person's, and the covariance towards its inverse.
        """
        self._flush()
        centres, dimensions, draws = self.centres(), self.density.dimensions, self._draws
        identity, own = np.eye(dimensions), self._products[:, 1:, 1 : dimensions + 1]
        sizes = np.trace(own, axis1=1, axis2=2).clip(ROUNDING)
        typical = np.einsum("p,pij->ij", 1 / sizes, own) * np.median(sizes) / (len(sizes) * draws)
        roots = np.empty_like(self._squares)
        for some in self._batches:
            ridge = (1 + ROUNDING * sizes[some, None, None]) * identity
            lower = np.linalg.cholesky((own[some] + dimensions * typical + ridge) / (draws + dimensions + 1))
            scatter = self._squares[some] - draws * centres[some, :, None] * centres[some, None]
            widths = (lower.mT @ scatter @ lower + 2 * dimensions * identity) / (draws + 2 * dimensions)
            values, vectors = np.linalg.eigh(widths)
            roots[some] = np.linalg.solve(lower.mT, vectors * values.clip(1)[:, None] ** 0.25)
        return roots

    def shifts(self) -> np.ndarray:
        """[person, dimension, shifted input], in single precision."""
        self._flush()
        dimensions = self.density.dimensions
        shifts = np.empty((len(self._products), dimensions, len(self.shifted)), np.float32)
        for some in self._batches:
            products = self._products[some]
            about_means = products[:, 1:, 1:] - products[:, 1:, :1] * products[:, :1, 1:] / self._draws
            ridge = 1 + ROUNDING * np.trace(products[:, 1:, 1:], axis1=1, axis2=2)[:, None, None]
            gram = about_means[..., :dimensions] + ridge * np.eye(dimensions)
            shifts[some] = np.linalg.solve(-gram, about_means[..., dimensions:])
        return shifts


class StretchRegression:
    """What the shifts leave of the scores, on the change in everyone's log density as their normals are stretched."""

    def __init__(self, shifts: ShiftRegression) -> None:
        density = self.density = shifts.density
        self._centres, self._shifts, self._shifted = shifts.centres(), shifts.shifts(), shifts.shifted
        dimensions = density.dimensions
        self._entries = np.nonzero(np.ones((dimensions,) * 2) if dimensions <= FULL_STRETCH else np.eye(dimensions))
        size = len(self._entries[0])
        # Inputs that shift each person stretch them about their own centre, and the others about zero.
        self._groups = [
            (inputs, is_shifted, np.zeros((size, size + len(inputs))))
            for inputs, is_shifted in ((shifts.shifted, True), (shifts.unshifted, False))
            if len(inputs)
        ]
        self.sweeps = int(np.clip(STRETCH_CASES * size / (density.n_persons * density.chains), 2, 25))

    def add(self) -> None:
        state, (rows, columns) = self.density.state, self._entries
        for chain in range(self.density.chains):
            normals, slopes = (of_chain(values, chain) for values in (state.normals, state.slopes))
            for inputs, is_shifted, products in self._groups:
                scores = of_chain(state.scores, chain)[:, inputs]
                if is_shifted:
                    scores = scores + (slopes[:, None] @ self._shifts)[:, 0]
                offsets = (normals - self._centres * is_shifted).astype(np.float32)
                changes = slopes[:, rows]
                changes *= offsets[:, columns]
                changes += rows == columns
                changes[~self.density.is_person] = 0
                products[:, : len(rows)] += changes.T @ changes
                products[:, len(rows) :] += changes.T @ scores

    def centring(self, origin: Array) -> Centring:
        dimensions, (rows, columns) = self.density.dimensions, self._entries
        stretch = np.zeros((len(origin), dimensions, dimensions))
        for inputs, _, products in self._groups:
            gram = products[:, : len(rows)]
            ridge = np.diag(len(rows) + 1e-3 * gram.diagonal())
            stretch[inputs[:, None], rows, columns] = -np.linalg.solve(gram + ridge, products[:, len(rows) :]).T
        flat = np.empty((len(self._shifted), self._centres.size), np.float32)
        for at, own in enumerate(stretch[self._shifted]):
            flat[at] = in_lanes(self._shifts[..., at] - self._centres @ own.T, len(self.density.counts)).ravel()
        return Centring(origin, self._shifted, flat, stretch.reshape(len(origin), -1))


def of_chain(values: Array, chain: int) -> np.ndarray:
    """[person, item], in single precision, which halves the cost of the regression."""
    return by_person(values[chain, None].astype(np.float32))[:, 0]
