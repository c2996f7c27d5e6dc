"""The quantizer with the least mean square error for a unit Gaussian (Lloyd, 1982; Max, 1960).

At the optimum each label is its cell's centroid, and each threshold lies midway between two labels.
Lloyd's iteration needs some 4^bits passes to get there, and Newton's method about five.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Floats

_NEWTON_STEPS = 8
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)


class Cells(NamedTuple):
    """The positive half of a symmetric quantizer. The last cell has no upper end."""

    starts: Floats
    masses: Floats
    centroids: Floats
    distortion: float
    """The mean square error of the whole quantizer."""


def lloyd_max(bits: int) -> Cells:
    # Fine quantizers space their thresholds like the quantiles of a Gaussian of variance 3.
    count, wide = 2 ** (bits - 1), NormalDist(0, math.sqrt(3))
    cells = _cells(np.array([wide.inv_cdf(0.5 + cell / (2 * count)) for cell in range(count)]))
    for _ in range(_NEWTON_STEPS if count > 1 else 0):
        cells = _cells(cells.starts - np.r_[0, _newton_step(cells)])
    return cells


def _density(x: Floats) -> Floats:
    return np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def _cells(starts: Floats) -> Cells:
    """Integrate each cell by quadrature, since differences of the CDF cancel in narrow cells."""
    half_widths = np.diff(starts)[:, None] / 2
    points = starts[:-1, None] + half_widths * (1 + _NODES)
    shares = half_widths * _WEIGHTS * _density(points)
    masses = shares.sum(1)
    centroids = (shares * points).sum(1) / masses
    errors = (shares * (points - centroids[:, None]) ** 2).sum()

    last_mass = math.erfc(starts[-1] / math.sqrt(2)) / 2
    last_centroid = _density(starts[-1]) / last_mass
    last_error = last_mass * (1 - last_centroid * (last_centroid - starts[-1]))
    distortion = float(2 * (errors + last_error))
    return Cells(starts, np.r_[masses, last_mass], np.r_[centroids, last_centroid], distortion)


def _newton_step(cells: Cells) -> Floats:
    """Solve 2τⱼ = lⱼ₋₁ + lⱼ to first order. Each τⱼ moves only its two neighbouring centroids."""
    from scipy.linalg import solve_banded

    inner, labels = cells.starts[1:], cells.centroids
    below = _density(inner) * (inner - labels[:-1]) / cells.masses[:-1]  # ∂lⱼ₋₁/∂τⱼ
    above = _density(inner) * (labels[1:] - inner) / cells.masses[1:]  # ∂lⱼ/∂τⱼ
    misses = (inner - labels[:-1]) + (inner - labels[1:])
    step: Floats = solve_banded((1, 1), np.array([-below, 2 - below - above, -above]), misses)
    return step
