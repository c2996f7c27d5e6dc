"""Each device's mean, from a few observations of which some are only bounds.

The model is the simulator's own: device i has a mean μᵢ and a spread cᵢ, and each task gives
y = μᵢ(1 + cᵢ·z) with z standard normal. Within a class, (μ, c) come from an unknown distribution π,
kept as weights on a grid. A complete observation has the normal density as its likelihood, and a
bound the normal tail beyond it.

π starts as the Student's t in ln μ that fits best, which says how the tail goes on beyond every
bound, and EM then bends it to the data (empirical Bayes). Each device is *drawn* from its
posterior: posterior means would make devices with few rows all alike.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from hetersim.arrays import Array, Bools, Floats, Ints
from hetersim.fleet.costs import FLOOR

_POINTS = 96
_TAIL_POINTS = 32
_TAIL = 10.0
"""How far the grid reaches beyond the furthest bound, as a factor."""
_UNSEEN_TAIL = 2.0
"""The same where no observation is complete, so that the tail is a guess."""
_BOUND_BINS = 512
_DEVICES_FITTED = 2000
_DEVICES_IN_PRIOR = 10_000
_CHUNK = 4000
_EM_STEPS = 40
_FREEDOM = 4
_CV_FACTORS = np.array([0.25, 0.5, 1.0, 2.0])
_CV_SHARES = np.array([0.03, 0.07, 0.83, 0.07])
"""Devices start out with much the same spread, and EM lets them differ where they do."""
_NEGLIGIBLE = 1e-30


class Observations(NamedTuple):
    device: Ints
    values: Floats
    bound: Bools
    """Whether the value is only a bound."""
    side: int
    """1 if the truth lies above a bound, as for times; −1 if below, as for rates."""

    def where(self, keep: Bools) -> "Observations":
        return Observations(self.device[keep], self.values[keep], self.bound[keep], self.side)


def fit_devices(seen: Observations, devices: int) -> tuple[Floats, Floats]:
    """Each device's mean μ, and the spread c of its tasks around it."""
    generator = np.random.default_rng(0)
    model = _Model(seen, devices)
    informed = generator.permutation(np.unique(seen.device))
    pooled = model.pooled_cv()
    steady = pooled < model.step
    cvs, shares = np.array([model.step]), np.ones(1)
    if not steady:
        cvs, shares = model.usual_cv(informed[:_DEVICES_FITTED], pooled) * _CV_FACTORS, _CV_SHARES
    weights = (
        model.widths
        if seen.bound.all()
        else model.prior(informed[:_DEVICES_IN_PRIOR], cvs, shares)[0]
    )
    # One draw from each of `devices` equal strata: the fleet then follows π with little noise.
    draws = (generator.permutation(devices) + 0.5) / devices
    chunks = np.array_split(np.arange(devices), -(-devices // _CHUNK))
    means, spreads = np.hstack([model.draw(chunk, cvs, weights, draws[chunk]) for chunk in chunks])
    if not steady:
        return means, spreads
    # Tasks vary by less than the grid resolves, so a complete observation is the device's mean.
    means = np.where(model.count > 0, model.mean, model.beyond_bounds(means))
    return means, np.full(devices, pooled)


class _Model:
    def __init__(self, seen: Observations, devices: int) -> None:
        self._side = seen.side
        self._bounds = bounds = seen.where(seen.bound)
        whole = seen.where(~seen.bound)
        self.count = np.bincount(whole.device, minlength=devices)
        self.mean = np.bincount(whole.device, whole.values, devices) / np.maximum(self.count, 1)
        misses = whole.values - self.mean[whole.device]
        self._squares = np.bincount(whole.device, misses**2, devices)

        self._logs, self.step = _grid(seen)
        self._grid = np.exp(self._logs)
        self.widths = np.abs(np.gradient(self._logs))
        # Bounds are counted in narrow bins, so that their cost does not grow with the log.
        low, high = self._logs.min() - 3, self._logs.max() + 3
        edges = np.log(bounds.values).clip(low, high)
        levels = (
            np.unique(np.quantile(edges, np.linspace(0, 1, _BOUND_BINS))) if len(edges) else edges
        )
        bins = np.searchsorted((levels[1:] + levels[:-1]) / 2, edges)
        self._levels = np.exp(levels)
        self._bounded = sparse.csr_array(
            (np.ones(len(bins)), (bounds.device, bins)), (devices, len(levels))
        )

    def pooled_cv(self) -> float:
        """The spread of complete observations around their devices' own means."""
        freedom = np.maximum(self.count - 1, 0).sum()
        return float(
            np.sqrt((self._squares / np.maximum(self.mean, 1e-150) ** 2).sum() / max(freedom, 1))
        )

    def usual_cv(self, devices: Ints, pooled: float) -> float:
        """The one c that is likeliest. Cutting off the slow tasks makes `pooled` too small."""
        best = optimize.minimize_scalar(
            lambda log_cv: -self.prior(devices, np.exp([log_cv]), np.ones(1))[1],
            bounds=np.log([pooled / 2, 2.5 * pooled]),
            options={"xatol": 0.03},
        )
        return float(np.exp(best.x))

    def prior(self, devices: Ints, cvs: Floats, shares: Floats) -> tuple[Floats, float]:
        """π over spreads × means, starting from these `shares` of the spreads; and its fit."""
        likelihood, scale = self._likelihood(devices, cvs)
        over_means = shares @ likelihood.reshape(len(devices), len(cvs), -1)
        weights = np.outer(shares, self._smooth_prior(over_means)).ravel()
        for _ in range(_EM_STEPS):
            weights *= (1 / (likelihood @ weights)) @ likelihood / len(devices)
            weights = weights.clip(min=_NEGLIGIBLE)
        return weights, scale + float(np.log(likelihood @ weights).sum())

    def draw(self, devices: Ints, cvs: Floats, weights: Floats, draws: Floats) -> Floats:
        """Means and spreads, from each device's posterior."""
        posterior = (self._likelihood(devices, cvs)[0] * weights).cumsum(axis=1)
        drawn = (posterior < draws[:, None] * posterior[:, -1:]).sum(axis=1)
        return np.array([self._grid[drawn % len(self._grid)], cvs[drawn // len(self._grid)]])

    def beyond_bounds(self, means: Floats) -> Floats:
        signed = self._side * means
        np.maximum.at(
            signed, self._bounds.device, self._side * self._bounds.values * 1.001**self._side
        )
        return self._side * signed

    def _likelihood(self, devices: Ints, cvs: Floats) -> tuple[Array, float]:
        """Devices × (spreads × means), rows scaled to a peak of 1; the sum of the scales' logs."""
        cv, mu = np.repeat(cvs, len(self._grid)), np.tile(self._grid, len(cvs))
        sd, kept = cv * mu, special.ndtr((1 - FLOOR) / cv)
        count, mean = self.count[devices, None], self.mean[devices, None]
        # Σ(y − μ)² = squares + count × (mean − μ)², multiplied out to make one matrix product.
        sums = np.hstack([self._squares[devices, None] + count * mean**2, count * mean, count])
        terms = np.array([np.full_like(mu, -0.5), mu, -(mu**2) / 2 - sd**2 * np.log(sd * kept)])
        logs = sums @ (terms / sd**2)
        beyond = special.ndtr(self._side * (mu - self._levels[:, None]) / sd)
        beyond = (beyond - (1 - kept) * (self._side < 0)) / kept
        logs += self._bounded[devices] @ np.log(beyond.clip(1e-100, 1))
        peaks = logs.max(axis=1, keepdims=True)
        return np.exp((logs - peaks).clip(min=np.log(_NEGLIGIBLE))), float(peaks.sum())

    def _smooth_prior(self, likelihood: Array) -> Floats:
        def weights(centre: float, log_sd: float) -> Floats:
            z = (self._logs - centre) / max(np.exp(min(log_sd, 2)), self.step / 2)
            density = (1 + z**2 / _FREEDOM) ** (-(_FREEDOM + 1) / 2) * self.widths
            return np.asarray(density / density.sum())

        first = (likelihood / likelihood.sum(axis=1, keepdims=True)).mean(axis=0)
        centre = first @ self._logs
        sd = max(np.sqrt(first @ (self._logs - centre) ** 2), self.step)
        start = np.array([centre, np.log(sd)])
        best = optimize.minimize(
            lambda point: -np.log(likelihood @ weights(*point)).sum(),
            start,
            method="Nelder-Mead",
            options={
                "initial_simplex": np.array([[0, 0], [sd, 0], [0, -1]]) + start,
                "xatol": self.step,
                "fatol": 0.1,
            },
        )
        return weights(*best.x)


def _grid(seen: Observations) -> tuple[Floats, float]:
    """The logs of the means to consider, fine over what was seen and coarse beyond the bounds."""
    outward = seen.side * np.log(seen.values)
    if seen.bound.all():
        near, far = outward.max(), outward.max() + np.log(_UNSEEN_TAIL)
    else:
        near, far = outward[~seen.bound].min() - 0.01, outward.max() + 0.01
    logs, step = np.linspace(near, far, _POINTS, retstep=True)
    if seen.bound.any() and not seen.bound.all():
        logs = np.append(logs, far + np.geomspace(step, np.log(_TAIL), _TAIL_POINTS))
    return seen.side * logs, float(step)
