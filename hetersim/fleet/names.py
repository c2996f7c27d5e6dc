"""Finding devices' names among the names in a file."""

import numpy as np

from hetersim.arrays import Array, Ints


def match_names(names: Array | None, count: int, others: Array) -> Ints:
    """For each of `count` devices, the index of its name in `others`, or −1.

    Devices with no `names` go by their numbers, from 0.
    """
    index_of = {str(name): index for index, name in enumerate(others.tolist())}
    if names is not None:
        return np.array([index_of.get(str(name), -1) for name in names.tolist()], np.int64)
    found = np.full(count, -1)
    for name, index in index_of.items():
        if name.isascii() and name.isdigit() and int(name) < count and str(int(name)) == name:
            found[int(name)] = index
    return found
