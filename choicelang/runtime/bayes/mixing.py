"""How well chains have mixed: rank-normalised split R-hat and effective sizes, by Vehtari and others (2021)."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.node import Array

TAIL = 0.05


class Mixing(NamedTuple):
    """For each parameter. One that never moved has an infinite R-hat and no effective draws."""

    rhat: Array
    ess: Array  # of the bulk
    ess_tail: Array  # the lesser for the quantiles at `TAIL` from either end


def mixing(draws: Array) -> Mixing:
    """From draws as [chain, draw, parameter]."""
    half = draws.shape[1] // 2
    count = 2 * half * len(draws)
    ranks = np.arange(2, 2 * count + 1) / 2  # ties share the mean of theirs
    scores = np.array([*map(NormalDist().inv_cdf, ((ranks - 3 / 8) / (count + 1 / 4)).tolist())])
    found = []
    for whole in np.moveaxis(draws, 2, 0):
        if whole.min() == whole.max():
            found.append((np.inf, 0.0, 0.0))
            continue
        halves = np.concatenate([whole[:, :half], whole[:, -half:]])
        bulk, folded = _normalised(halves, scores), _normalised(np.abs(halves - np.median(halves)), scores)
        below = [halves <= limit for limit in np.quantile(whole, [TAIL, 1 - TAIL])]
        sizes = _effective_sizes(np.array([bulk, *below]))
        found.append((max(_rhat(bulk), _rhat(folded)), sizes[0], sizes[1:].min()))
    return Mixing(*np.array(found).reshape(-1, 3).T)


def _normalised(values: Array, scores: Array) -> Array:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return scores[2 * np.cumsum(counts) - counts - 1][which].reshape(values.shape)


def _rhat(chains: Array) -> float:
    length, within = chains.shape[1], chains.var(axis=1, ddof=1).mean()
    return float(np.sqrt((length - 1) / length + chains.mean(axis=1).var(ddof=1) / within)) if within else np.inf


def _effective_sizes(series: Array) -> Array:
    """For [series, chain, draw], by Geyer's initial monotone sequence of sums of pairs of autocorrelations."""
    _, chains, length = series.shape
    means = series.mean(axis=2, keepdims=True)
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(series - means, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariances = np.fft.irfft(power, padded)[:, :length] / length
    total = (covariances[:, :1] + means.var(axis=1, ddof=1)).clip(np.finfo(float).tiny)
    correlations = 1 - (covariances[:, :1] * length / (length - 1) - covariances) / total
    correlations[:, 0] = 1
    pairs = correlations[:, : length // 2 * 2].reshape(len(series), -1, 2).sum(axis=2)
    positive = np.logical_and.accumulate(pairs > 0, axis=1)
    positive[:, -1] = False
    following = correlations[np.arange(len(series)), 2 * positive.sum(axis=1)].clip(0)
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * positive).sum(axis=1) - 1 + following
    return chains * length / time.clip(1 / np.log10(chains * length))
