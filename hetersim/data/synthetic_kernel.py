"""The samples of LEAF's Synthetic benchmark, drawn straight into their final arrays."""

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.jit import inline_kernel, simd_kernel
from hetersim.luck import fork

LEVELS = 1 << 16


@inline_kernel
def _normals(key: int, quantiles: Array, out: Array) -> None:
    """Fill `out` with standard normals: each hash picks four of the `LEVELS` quantiles."""
    for quad in range(len(out) // 4):
        bits = np.uint64(fork(key, quad))
        for lane in range(4):
            out[4 * quad + lane] = quantiles[(bits >> np.uint64(16 * lane)) & np.uint64(LEVELS - 1)]


@simd_kernel
def draw_samples(
    key: int,
    first: Ints,
    offsets: Ints,
    model: Array,
    centre: float,
    deviations: Array,
    quantiles: Array,
    x: Array,
    y: Ints,
    z: Array,
    mean: Array,
) -> None:
    """Fill `x` and `y` with each client's samples, from its sample number `first` on.

    `model` is Qᵀ, with the intercept last. `z` and `mean` are room to work in.
    """
    classes, features = len(model), len(mean)
    for client in range(len(first)):
        own = fork(key, client)
        _normals(fork(own, 0), quantiles, z)
        scale = centre + 0.1 * z[features + 1]  # scale ~ N(m, 0.1)
        for j in range(features):
            mean[j] = z[features] + z[j]  # mean ~ N(B, 1), B ~ N(0, 1)
        for row in range(offsets[client], offsets[client + 1]):
            _normals(fork(own, 1 + first[client] + row - offsets[client]), quantiles, z)
            sample = x[row]
            for j in range(features):
                sample[j] = mean[j] + deviations[j] * z[j]
            best, highest = 0, -np.inf
            for label in range(classes):  # y = argmax([1, x] Q scale + N(0, 0.1))
                product = model[label, features]
                for j in range(features):
                    product += model[label, j] * sample[j]
                score = product * scale + 0.1 * z[features + label]
                if score > highest:
                    best, highest = label, score
            y[row] = best
