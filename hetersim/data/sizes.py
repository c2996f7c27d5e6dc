"""Clients' sizes, for data that is drawn rather than read."""

import math

import numpy as np

from hetersim.arrays import Ints
from hetersim.data.draws import Draw, generator_for
from hetersim.scenario.schema.data import MAX_SAMPLES, Spread


def drawn_sizes(samples: int | list[int] | Spread, clients: int, seed: int) -> Ints:
    """One size for all, the sizes listed, or log-normal sizes of at least 1."""
    if isinstance(samples, list):
        return np.array(samples, np.int64)
    if isinstance(samples, int):
        return np.full(clients, samples, np.int64)
    # A log-normal has mean exp(μ + σ²/2), and (sd / mean)² = exp(σ²) − 1.
    variance = 2 * math.log(math.hypot(1, samples.sd / samples.mean))
    generator = generator_for(Draw.SIZES, seed)
    sizes = generator.lognormal(math.log(samples.mean) - variance / 2, math.sqrt(variance), clients)
    return np.rint(sizes, out=sizes).clip(1, MAX_SAMPLES, out=sizes).astype(np.int64)


def held_out(sizes: Ints, fraction: float) -> Ints:
    """How many of each client's samples to hold out: rounded up, but never its last one."""
    # The factor keeps a product such as 0.55 × 100 = 55.00000000000001 from rounding up to 56.
    wanted: Ints = np.ceil(sizes * (fraction * (1 - 1e-12))).astype(np.int64)
    return wanted.clip(max=np.maximum(sizes - 1, 0))
