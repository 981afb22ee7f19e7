"""Each choice rule for one task, written the slow and obvious way. An unavailable alternative's utility is -inf."""

from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax


def logit(v):
    return softmax(v)


def logsum(v):
    return logsumexp(v)


def nested(v, members, lam=1.0, own=0.0, normalised=True):
    """Probabilities and the inclusive value. A member is an index or (members, lambda, utility), with its share."""
    worths, inside = [], []
    for member, share in members:
        p, w = (np.eye(len(v))[member], v[member]) if isinstance(member, int) else nested(v, *member, normalised)
        if w > -np.inf and share > 0:
            worths.append((w + np.log(share)) / (lam if normalised else 1))
            inside.append(p)
    if not worths:
        return np.zeros(len(v)), -np.inf
    return softmax(worths) @ np.array(inside), lam * logsumexp(worths) + own


def ogev(v, lam, width):
    windows = [[j for j in range(len(v)) if first <= j <= first + width] for first in range(-width, len(v))]
    return nested(v, [(([(j, 1 / (width + 1)) for j in window], lam, 0), 1) for window in windows])


def hev(v, sigma):
    """Probabilities and the mean of the maximum less Euler's constant, on a fine and even grid."""
    on, sigma = np.isfinite(v), np.asarray(sigma)
    step = sigma.min() / 5
    u = np.arange((v - 5 * sigma).max(), (v + 40 * sigma).max(), step)[:, None]
    hazards = np.exp(np.where(on, v - u, -np.inf) / sigma)
    mass = step * hazards / sigma * np.exp(-hazards.sum(axis=1, keepdims=True))
    return mass.sum(axis=0), (u * mass).sum() - np.euler_gamma


def screened(v, q, rule):
    """`rule` gives probabilities and an inclusive value; both are averaged over every set that is not empty."""
    q, found, value, mass = np.where(np.isfinite(v), q, 0), 0, 0, 0
    for kept in product([False, True], repeat=len(v)):
        if any(kept) and (weight := np.where(kept, q, 1 - q).prod()):
            p, inclusive = rule(np.where(kept, v, -np.inf))
            found, value, mass = found + weight * p, value + weight * inclusive, mass + weight
    return found / mass, value / mass


def screened_logit(v, q):
    """The same for logit, with all the sets at once."""
    kept = np.array(list(product([False, True], repeat=len(v))))[1:]
    weights, within = np.where(kept, q, 1 - q).prod(axis=1), np.where(kept, v, -np.inf)
    return weights @ softmax(within, axis=1) / weights.sum(), weights @ logsumexp(within, axis=1) / weights.sum()


def ranking(v, order):
    left, probability = v.copy(), 1.0
    for pick in order:
        probability *= softmax(left)[pick]
        left[pick] = -np.inf
    return probability


def best_worst(v, best, worst):
    reversed_rest = np.where(np.isfinite(v) & (np.arange(len(v)) != best), -v, -np.inf)
    return softmax(v)[best] * softmax(reversed_rest)[worst]


def regret(terms, on):
    """`terms` is [attribute, alternative]."""
    rivals = [[j for j in np.flatnonzero(on) if j != i] for i in range(len(on))]
    regrets = [sum(np.log(1 + np.exp(x[j] - x[i])) for x in terms for j in rivals[i]) for i in range(len(on))]
    return softmax(np.where(on, -np.array(regrets, float), -np.inf))
