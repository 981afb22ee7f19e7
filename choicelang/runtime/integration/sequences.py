"""Point sets in the unit cube, as arrays [set, dimension, point]. A set depends on its key and on nothing else."""

from functools import cache
from importlib.util import find_spec
from itertools import count as integers
from itertools import islice
from math import isqrt
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Keys = NDArray[np.uint64]

HALTON_START = 100
BITS = 32


def mixed(keys: Keys, salt: int | NDArray) -> Keys:
    """New keys that look independent of the old, and of those with another salt (the SplitMix64 finaliser)."""
    salts = np.atleast_1d(np.asarray(salt % 2**64 if isinstance(salt, int) else salt, np.uint64))
    bits = keys + (salts + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def numbered_keys(count: int, seed: int) -> Keys:
    return mixed(mixed(np.zeros(1, np.uint64), seed), np.arange(count))


def pseudo_random(keys: Keys, dimensions: int, count: int) -> Floats:
    streams = mixed(keys[:, None], np.arange(dimensions))
    return ((mixed(streams[..., None], np.arange(count)) >> np.uint64(12)) + 0.5) / 2.0**52


def normal_pairs(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Two standard normals from two uniforms, by Box and Muller's transform, which spares the import of SciPy."""
    radius, angle = np.sqrt(-2 * np.log(first)), 2 * np.pi * second
    return radius * np.cos(angle), radius * np.sin(angle)


def latin_hypercube(keys: Keys, dimensions: int, count: int) -> Floats:
    """Modified Latin hypercube: an evenly spaced grid, shifted and shuffled in each dimension."""
    random = pseudo_random(keys, dimensions, count + 1)
    return (np.argsort(random[..., 1:]) + random[..., :1]) / count


def sobol(keys: Keys, dimensions: int, count: int) -> Floats:
    """Sobol points under a nested scramble.

    Digits are held in reverse, where a product with an even number changes each by a function of those before it.
    """
    streams = mixed(keys[:, None], np.arange(dimensions))[..., None]
    digits: np.ndarray = _reversed_sobol(dimensions, count) + streams.astype(np.uint32)
    digits *= (streams >> np.uint64(BITS)).astype(np.uint32) | np.uint32(1)
    for even in (0x6C50B47C, 0xB82F1E52, 0xC7AFE638, 0x8D22F6E6):
        digits ^= digits * np.uint32(even)
    digits.byteswap(inplace=True)
    for shift, mask in ((4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555)):
        digits = ((digits >> shift) & mask) | ((digits & mask) << shift)
    return (digits + 0.5) / 2.0**BITS


def halton(ranks: Integers, dimensions: int, count: int) -> Floats:
    """The classic scheme: the person of each rank takes the next `count` points of one long sequence."""
    index = HALTON_START + ranks[:, None] * count + np.arange(count)
    primes = (n for n in integers(2) if all(n % factor for factor in range(2, isqrt(n) + 1)))
    return np.stack([_radical_inverse(index, base) for base in islice(primes, dimensions)], axis=1)


def _radical_inverse(index: Integers, base: int) -> Floats:
    table, largest = np.zeros(1), index.max()
    while len(table) ** 2 <= largest:  # two look-ups then cover every digit
        table = (table + np.arange(base)[:, None] / (base * len(table))).ravel()
    high = index // len(table)
    return table[index - high * len(table)] + table[high] / len(table)


def _reversed_sobol(dimensions: int, count: int) -> NDArray[np.uint32]:
    points = np.zeros((dimensions, 1), np.uint32)
    for direction in _reversed_directions(dimensions).T[: (count - 1).bit_length()]:
        points = np.hstack([points, points ^ direction[:, None]])
    return points[:, :count]


@cache
def _reversed_directions(dimensions: int) -> NDArray[np.uint32]:
    """Joe and Kuo's direction numbers, from SciPy's file: importing `scipy.stats` takes longer than most fits."""
    scipy = find_spec("scipy")
    assert scipy and scipy.origin
    with np.load(Path(scipy.origin).parent / "stats" / "_sobol_direction_numbers.npz") as file:
        polynomials, initial = file["poly"][:dimensions].tolist(), file["vinit"][:dimensions].tolist()
    rows = []
    for polynomial, numbers in zip(polynomials, initial, strict=True):
        degree = polynomial.bit_length() - 1
        numbers = numbers[:degree] if degree else [1] * BITS
        while len(numbers) < BITS:
            number = numbers[-degree]
            for back in range(1, degree + 1):
                number ^= (polynomial >> (degree - back) & 1) * numbers[-back] << back
            numbers.append(number)
        rows.append([int(f"{number:0{place + 1}b}"[::-1], 2) for place, number in enumerate(numbers)])
    return np.array(rows, np.uint32)
