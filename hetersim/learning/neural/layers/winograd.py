"""Convolution by Winograd's method, as in Lavin and Gray (CVPR 2016).

For an r×r kernel g and an n×n tile d of the input, the (n − r + 1)² outputs are

    Y = Aᵀ [ (G g Gᵀ) ⊙ (Bᵀ d B) ] A = Aᵀ [U ⊙ V] A

and summing over channels makes each of the n² entries a matrix product M = V·U. With n = 6, a 3×3
kernel takes 36 products in place of 144, and a 5×5 one 36 in place of 100. The backward pass runs
the same linear maps transposed.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.jit import kernel
from hetersim.learning.neural.layers.products import (
    WHOLE,
    Matrix,
    Sparse,
    add_product,
    add_sparse_product,
    by_entry,
    by_panel,
    compress,
)
from hetersim.learning.simd import PAIR_BYTES, lanes

_POINTS = np.array([0.0, 1, -1, 2, -2])
"""Where the polynomials are evaluated, besides infinity."""
SIDE = len(_POINTS) + 1
PLANES = SIDE * SIDE
CENTRE = SIDE + 1
"""The entry of M that reaches every output unchanged, and so carries the bias."""
TILES = 30
"""Taken at a time, so that V and M stay in cache."""
KERNEL_SIZES = ((3, 3), (5, 5))

_OTHERS = [np.poly(np.delete(_POINTS, index)) for index in range(len(_POINTS))]
_B_T = np.array([*(np.append(terms[::-1], 0) for terms in _OTHERS), np.poly(_POINTS)[::-1]])


def _powers(count: int) -> Array:
    """Evaluates a polynomial of `count` terms at the points. It is A, and G before its scaling."""
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


@cache
def kernel_map(size: int, dtype: np.dtype) -> Array:
    """From g's entries to U's."""
    scales = [*map(np.polyval, _OTHERS, _POINTS), 1]
    g = _powers(size) / np.array(scales)[:, None]
    return np.kron(g, g).astype(dtype)


class Tiling(NamedTuple):
    """The linear maps between the tiles of a batch of images and the planes of tiles × channels."""

    pixels: Ints
    """The offset of each pixel within a tile."""
    panels: Ints
    """The offset of each panel of channels of each tile."""
    to_planes: Sparse
    to_pixels: Sparse


@lru_cache(maxsize=64)
def tiling(shape: tuple[int, ...], dtype: np.dtype, step: int, of_inputs: bool) -> Tiling:
    """For padded inputs or for outputs, as samples × height × width × channels, in whole tiles."""
    samples, height, width, channels = shape
    side, along = (SIDE, _B_T) if of_inputs else (step, _powers(step))
    pixels = np.add.outer(np.arange(side) * width, np.arange(side)).ravel() * channels
    rows = np.add.outer(np.arange(samples) * height, np.arange(0, height - side + 1, step))
    corners = np.add.outer(rows * width, np.arange(0, width - side + 1, step)) * channels
    panels = np.add.outer(corners, np.arange(0, channels, PAIR_BYTES // dtype.itemsize)).ravel()
    planes, basis = np.arange(PLANES) * TILES * channels, np.kron(along, along).astype(dtype)
    return Tiling(pixels, panels, _sparse(basis, pixels), _sparse(basis.T, planes))


def _sparse(matrix: Array, places: Ints) -> Sparse:
    starts = np.zeros(len(matrix) + 1, np.int64)
    sparse = Sparse(np.empty(matrix.size, matrix.dtype), np.empty(matrix.size, np.int64), starts)
    compress(by_entry(matrix.copy()), places, sparse)
    return sparse


@kernel
def _chunk(tiles: Tiling, first: int, planes: Array) -> tuple[Ints, Matrix]:
    """The panels of the tiles from `first` on: where they lie in the images, and in the planes."""
    values, rows, columns = by_panel(planes.reshape(PLANES, -1))
    panels = tiles.panels[first * len(columns) // TILES :][: len(columns)]
    return panels, Matrix(values, rows, columns[: len(panels)])


@kernel
def _gather(images: Array, tiles: Tiling, first: int, planes: Array) -> None:
    panels, target = _chunk(tiles, first, planes)
    add_sparse_product(tiles.to_planes, images, panels, target, np.bool_(True))


@kernel
def _scatter(planes: Array, tiles: Tiling, first: int, images: Array, fresh: np.bool_) -> None:
    panels, source = _chunk(tiles, first, planes)
    target = Matrix(images, tiles.pixels, panels)
    add_sparse_product(tiles.to_pixels, source.values, source.columns, target, fresh)


@kernel
def _multiply(left: Array, right: Array, bases: Array, out: Array, count: int) -> None:
    """out = base + left·right in each plane, for its first `count` tiles."""
    a, b, c = by_entry(left[0][:count]), by_panel(right[0]), by_panel(out[0][:count])
    for k in range(PLANES):
        add_product(_on(left[k], a), _on(right[k], b), _on(out[k], c), bases[k], WHOLE)


@kernel
def _on(plane: Array, like: Matrix) -> Matrix:
    return Matrix(plane.reshape(-1), like.rows, like.columns)


@kernel
def convolve(
    x: Array, inputs: Tiling, u: Array, bases: Array, outputs: Tiling, y: Array, v: Array, m: Array
) -> None:
    """x and y are flat. v and m are room for the planes."""
    total = len(inputs.panels) * 2 * lanes(x) // v.shape[2]
    for first in range(0, total, TILES):
        _gather(x, inputs, first, v)
        _multiply(v, u, bases, m, min(TILES, total - first))
        _scatter(m, outputs, first, y, np.bool_(True))


@kernel
def add_gradients(
    x: Array,
    inputs: Tiling,
    u_t: Array,
    outputs: Tiling,
    of_y: Array,
    v: Array,
    m: Array,
    of_x: Array,
    of_u: Array,
    of_bias: Array,
) -> None:
    """∂U += Vᵀ·∂M and ∂V = ∂M·Uᵀ, where ∂M = A ∂Y Aᵀ."""
    total = len(inputs.panels) * 2 * lanes(x) // v.shape[2]
    bases = np.zeros((PLANES, v.shape[2]), v.dtype)
    (_, tiles, channels), b, c = by_entry(v[0]), by_panel(m[0]), by_panel(of_u[0])
    for first in range(0, total, TILES):
        count = min(TILES, total - first)
        _gather(x, inputs, first, v)
        _gather(of_y, outputs, first, m)
        for k in range(PLANES):
            a = Matrix(v[k].reshape(-1), channels, tiles[:count])
            add_product(a, _on(m[k], b), _on(of_u[k], c), x[:0], WHOLE)
        for tile in range(count):
            for channel in range(len(of_bias)):
                of_bias[channel] += m[CENTRE, tile, channel]
        _multiply(m, u_t, bases, v, count)
        _scatter(v, inputs, first, of_x, np.bool_(False))
