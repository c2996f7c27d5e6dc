"""Tying device class to clients' data, which is where exclusion turns into unfairness."""

import math

import numpy as np

from hetersim.arrays import Floats, Ints
from hetersim.luck import Luck


def skewed_order(traits: Floats, skew: float, luck: Luck) -> Ints:
    """The clients in the order in which they are dealt the classes, slowest first.

    They are sorted by skew·z + √(1 − skew²)·ε, where z is the normal score of a client's rank by
    trait and ε is noise (a Gaussian copula). `skew` is thus the correlation between the two
    orders' scores: 0 deals at random, and 1 strictly by trait.
    """
    generator = luck.generator()
    shuffled = generator.permutation(len(traits))  # Chance breaks ties, not the clients' order.
    scores = np.empty(len(traits))
    by_trait = shuffled[np.argsort(traits[shuffled], kind="stable")]
    scores[by_trait] = np.sort(generator.standard_normal(len(traits)))
    return np.argsort(
        skew * scores + math.sqrt(1 - skew**2) * generator.standard_normal(len(traits))
    )
