"""The random choices that `data.seed` fixes, each with a stream of its own."""

from enum import IntEnum

import numpy as np

from hetersim.luck import Luck, Purpose


class Draw(IntEnum):
    SIZES = 0
    MODEL = 1
    CLIENTS = 2
    TEST = 3
    VALIDATION = 4
    PARTITION = 5


def generator_for(draw: Draw, seed: int) -> np.random.Generator:
    return Luck(seed).of(Purpose.DATA, draw).generator()
