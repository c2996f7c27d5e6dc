"""How evenly a model serves its clients."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hetersim.arrays import Floats
from hetersim.errors import InputError

MEASURES = ("accuracy", "cosine", "jain", "kl", "entropy", "worst_10")


def fairness(accuracies: ArrayLike) -> dict[str, float]:
    """The measures of n clients' accuracies a, with p = a / Σa.

    accuracy = mean(a)
    cosine   = mean(a) / √mean(a²)   1 when even
    jain     = cosine²               1 when even
    kl       = Σ p ln(np)            0 when even
    entropy  = 1 − kl / ln n         1 when even
    worst_10 = the mean of the lowest ⌈n / 10⌉

    A measure that is not defined is NaN: the four of evenness where every accuracy is zero, and
    all of them where there is no client or a value is not finite.
    """
    a = _as_scores(accuracies)
    measures = dict.fromkeys(MEASURES, math.nan)
    n = a.size
    if n == 0 or not np.isfinite(a).all():
        return measures
    tenth = -(-n // 10)
    measures["accuracy"] = float(a.mean())
    measures["worst_10"] = float(np.partition(a, tenth - 1)[:tenth].mean())
    if not a.any():
        return measures
    # Evenness does not depend on scale, and scaling keeps the squares from overflowing.
    a = a / a.max()
    cosine = min(float(a.mean() / np.sqrt(np.mean(a * a))), 1.0)
    p = a[a > 0] / a.sum()
    kl = max(float(np.sum(p * np.log(n * p))), 0.0)
    entropy = max(1 - kl / math.log(n), 0.0) if n > 1 else 1.0
    return measures | {"cosine": cosine, "jain": cosine**2, "kl": kl, "entropy": entropy}


def _as_scores(accuracies: ArrayLike) -> Floats:
    try:
        a = np.asarray(accuracies, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("fairness: give a list of numbers, one for each client.") from None
    if a.ndim != 1:
        raise InputError(f"fairness: give a flat list, one number a client, not shape {a.shape}.")
    if (a < 0).any():
        raise InputError(f"fairness: {a[a < 0][0]:g} is negative. Give accuracies from 0 to 1.")
    return a
