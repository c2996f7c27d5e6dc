"""A tournament tree: the least of a fixed set of slots, kept up to date in logarithmic time."""

import numpy as np

from hetersim.arrays import Array
from hetersim.jit import inner_kernel


def empty_tree(slots: int, nothing: float) -> Array:
    """Entry 1 is the root, and the second half holds the slots' keys."""
    return np.full(2 << max(slots - 1, 1).bit_length(), nothing)


@inner_kernel
def put(tree: Array, slot: int, key: float) -> None:
    node = len(tree) // 2 + slot
    while node and tree[node] != key:
        tree[node] = key
        key = min(key, tree[node ^ 1])
        node >>= 1


@inner_kernel
def least(tree: Array) -> int:
    """The first slot that holds the least key, which is `tree[1]`."""
    node = 1
    while node < len(tree) // 2:
        node = 2 * node + (tree[2 * node] != tree[node])
    return node - len(tree) // 2
