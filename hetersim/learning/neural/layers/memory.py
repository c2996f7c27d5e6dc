"""Arrays laid out for the kernels, and views between them and PyTorch's tensors."""

import ctypes
import math

import numpy as np
import torch
from torch import Tensor

from hetersim.arrays import Array
from hetersim.learning.neural.layers.products import Matrix
from hetersim.learning.simd import PAIR_BYTES


def fills_panels(columns: int, like: Tensor | Array) -> bool:
    return columns * like.itemsize % PAIR_BYTES == 0


def panel_width(like: Array) -> int:
    return PAIR_BYTES // like.itemsize


def aligned(like: Array, *shape: int) -> Array:
    """An empty array whose panels do not straddle cache lines. NumPy asks for huge pages."""
    raw = np.empty(math.prod(shape) * like.itemsize + PAIR_BYTES, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(raw.data))
    return np.ndarray(shape, like.dtype, raw, -address % PAIR_BYTES)


def aligned_zeros(like: Array, *shape: int) -> Array:
    array = aligned(like, *shape)
    array.view(np.uint8).fill(0)
    return array


def aligned_copy(array: Array) -> Array:
    copy = aligned(array, *array.shape)
    copy[...] = array
    return copy


def packed(array: Array) -> Matrix:
    """A copy by panels, each of them contiguous. All axes but the last count as rows."""
    width, last = panel_width(array), array.ndim - 1
    split = array.reshape(*array.shape[:-1], -1, width)
    copy = aligned_copy(split.transpose(last, *range(last), last + 1))
    size = copy.size // len(copy)
    return Matrix(copy.ravel(), np.arange(0, size, width), np.arange(0, copy.size, size))


def keep_freed_memory() -> None:
    """Stop glibc from handing each step's arrays back to the system, only to fault them in again.

    Freeing a block of nearly 32 MiB raises its thresholds for that to their limit; see mallopt(3).
    """
    np.empty(31 << 20, np.uint8)


def pixels_of(images: Tensor) -> Array:
    """Samples × height × width × channels, with no copy if the memory is in that order."""
    return np.ascontiguousarray(images.numpy().transpose(0, 2, 3, 1))


def images_of(pixels: Array) -> Tensor:
    return torch.from_numpy(pixels.transpose(0, 3, 1, 2))
