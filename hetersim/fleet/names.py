"""Finding devices' names among the names in a file."""

from itertools import repeat

import numpy as np

from hetersim.arrays import Array, Ints

_DIGITS = 18


def match_names(names: Array | None, count: int, others: Array) -> Ints:
    """For each of `count` devices, the index of its name in `others`, or −1.

    Devices with no `names` go by their numbers, from 0.
    """
    if names is not None:
        index_of = dict(zip(map(str, others.tolist()), range(len(others)), strict=True))
        return np.fromiter(map(index_of.get, map(str, names.tolist()), repeat(-1)), np.int64)
    numbers = np.fromiter(map(_number, map(str, others.tolist())), np.int64)
    rows = np.flatnonzero((numbers >= 0) & (numbers < count))
    found = np.full(count, -1)
    found[numbers[rows]] = rows
    return found


def coded(texts: Array) -> tuple[list[str], Ints]:
    """The distinct texts in order, and each entry's index among them, without sorting them all."""
    entries = texts.tolist()
    index_of = {text: index for index, text in enumerate(sorted(set(entries)))}
    return list(index_of), np.fromiter(map(index_of.__getitem__, entries), np.int64)


def _number(name: str) -> int:
    """`7` is device 7, but `007` is only a name."""
    plain = name.isdigit() and name.isascii() and len(name) <= _DIGITS
    return int(name) if plain and (name[0] != "0" or name == "0") else -1
