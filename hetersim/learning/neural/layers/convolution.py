"""A 2-D convolution for small batches, by Winograd's method or by patches.

After 2×2 max pooling at least three quarters of the output's gradient is zero, and is skipped.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetersim.arrays import Array
from hetersim.learning.neural.layers import patches, winograd
from hetersim.learning.neural.layers.memory import (
    aligned,
    aligned_copy,
    aligned_zeros,
    fills_panels,
    images_of,
    packed,
    panel_width,
    pixels_of,
)
from hetersim.learning.neural.layers.patches import Shape, patches_of

Padding = tuple[int, ...]
Gradients = tuple[Array | None, Array, Array]
"""Of the pixels, the weights and the bias."""

_MOST_WEIGHTS = 1 << 17
"""A few pixels at a time meet every weight, so the weights must stay in cache."""
_SPARSE_SHARE = 0.3


def suits(layer: nn.Conv2d) -> bool:
    plain = layer.stride == layer.dilation == (1, 1) and layer.groups == 1
    padded = layer.padding_mode == "zeros" and _padding(layer) is not None
    whole = fills_panels(layer.out_channels, layer.weight)
    return plain and padded and whole and layer.weight.numel() <= _MOST_WEIGHTS


def _padding(layer: nn.Conv2d) -> Padding | None:
    """The zeros on each side, if both sides have as many and fewer than the kernel spans."""
    left, right, top, bottom = layer._reversed_padding_repeated_twice
    even = left == right < layer.kernel_size[1] and top == bottom < layer.kernel_size[0]
    return (top, left) if even else None


def forward(layer: nn.Conv2d, input: Tensor) -> Tensor:
    weight, bias = layer.weight, layer.bias
    fits = input.ndim == 4 and input.shape[1] == weight.shape[1] and input.dtype == weight.dtype
    fits = fits and len(input) > 0 and min(input.shape[2:]) >= max(layer.kernel_size)
    wide = fills_panels(weight.shape[1], weight)
    if not fits or (input.requires_grad and not wide):
        return nn.Conv2d.forward(layer, input)
    method = _ByTiles if wide and layer.kernel_size in winograd.KERNEL_SIZES else _ByPatches
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    return method.apply(input, weight, bias, _padding(layer))  # type: ignore[no-any-return,no-untyped-call]


def _returned(of_x: Array | None, of_weights: Array, of_bias: Array) -> tuple[Tensor | None, ...]:
    of_images = None if of_x is None else images_of(of_x)
    return of_images, torch.from_numpy(of_weights), torch.from_numpy(of_bias), None


def _rows(pixels: Array) -> Array:
    return pixels.reshape(*pixels.shape[:2], -1)


def _convolved(pixels: Array, weights: Array, bias: Array, padding: Padding) -> Array:
    """`weights` is height × width × channels in × channels out."""
    where = patches_of(pixels.shape[1:], weights.shape[:2], padding, panel_width(pixels))
    out = aligned(pixels, len(pixels), len(where.corners), len(bias))
    patches.convolve(_rows(pixels), where, packed(weights), bias, out)
    return out.reshape(len(pixels), *where.out_shape, -1)


def _dense_gradients(
    x: Array, weights: Array, padding: Padding, deltas: Array, of_x: bool
) -> Gradients:
    outputs, inputs, height, width = weights.shape
    where = patches_of(x.shape[1:], (height, width), padding, panel_width(x))
    total = aligned_zeros(x, len(where.taps) + 1, outputs)
    patches.add_weight_gradient(_rows(x), where, deltas.reshape(len(x), -1, outputs), total)
    of_weights = total[:-1].reshape(height, width, inputs, outputs).transpose(3, 2, 0, 1)
    if not of_x:
        return None, of_weights, total[-1]
    turned = weights.transpose(2, 3, 0, 1)[::-1, ::-1]
    margins = height - 1 - padding[0], width - 1 - padding[1]
    return _convolved(deltas, turned, np.zeros(inputs, x.dtype), margins), of_weights, total[-1]


def _is_sparse(deltas: Array) -> bool:
    return bool(np.count_nonzero(deltas[0] != 0) < _SPARSE_SHARE * deltas[0].size)


def _sparse_gradients(x: Array, weights: Array, padding: Padding, deltas: Array) -> Gradients:
    where = patches_of(x.shape[1:], weights.shape[2:], padding, panel_width(x))
    filters = aligned_copy(weights.transpose(0, 2, 3, 1))
    flat, deltas = filters.reshape(len(filters), -1), deltas.reshape(len(x), -1, len(filters))
    total, frames = aligned_zeros(x, *flat.shape), aligned_zeros(x, len(x), *where.frame_shape)
    patches.add_sparse_gradients(_rows(x), where, deltas, flat, total, frames)
    of_x = frames[:, where.top :, where.left :][:, : x.shape[1], : x[0, 0].size].reshape(x.shape)
    return of_x, total.reshape(filters.shape).transpose(0, 3, 1, 2), deltas.sum(0).sum(0)


class _ByPatches(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, padding: Padding) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.padding = padding
        weights = weight.numpy().transpose(2, 3, 1, 0)
        return images_of(_convolved(pixels_of(x), weights, bias.numpy(), padding))

    @staticmethod
    def backward(ctx: Any, delta: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        deltas, of_x = pixels_of(delta), ctx.needs_input_grad[0]
        given = pixels_of(x), weight.numpy(), ctx.padding, deltas
        if of_x and _is_sparse(deltas):
            return _returned(*_sparse_gradients(*given))
        return _returned(*_dense_gradients(*given, of_x))


def _framed(pixels: Array, padding: Padding, shape: Shape) -> tuple[Array, tuple[slice, ...]]:
    """The pixels amid zeros that fill `shape`, and where they lie."""
    (top, left), (height, width) = padding, pixels.shape[1:3]
    inside = np.s_[:, top : top + height, left : left + width]
    if shape == pixels.shape:
        return np.ascontiguousarray(pixels), inside
    frames = aligned(pixels, *shape)
    frames[:, :top] = frames[:, top + height :] = 0
    frames[:, :, :left] = frames[:, :, left + width :] = 0
    frames[inside] = pixels
    return frames, inside


class _Tiles:
    """How a batch is cut into whole tiles, with room for the planes of its inputs and outputs."""

    def __init__(self, x: Array, weights: Array, padding: Padding) -> None:
        (outputs, inputs, size, _), step = weights.shape, winograd.SIDE + 1 - weights.shape[2]
        self.sides = [
            n + 2 * zeros + 1 - size for n, zeros in zip(x.shape[1:3], padding, strict=True)
        ]
        height, width = (-(-side // step) * step for side in self.sides)
        self.in_shape = len(x), height + size - 1, width + size - 1, inputs
        self.out_shape = len(x), height, width, outputs
        self.inputs = winograd.tiling(self.in_shape, x.dtype, step, of_inputs=True)
        self.outputs = winograd.tiling(self.out_shape, x.dtype, step, of_inputs=False)
        self.kernel_map = winograd.kernel_map(size, x.dtype)
        planes = winograd.PLANES, winograd.TILES
        self.room = aligned(x, *planes, inputs), aligned(x, *planes, outputs)


class _ByTiles(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, padding: Padding) -> Tensor:
        pixels, kernels = x.numpy().transpose(0, 2, 3, 1), weight.numpy().transpose(2, 3, 1, 0)
        ctx.tiles = tiles = _Tiles(pixels, weight.numpy(), padding)
        frames, ctx.inside = _framed(pixels, padding, tiles.in_shape)
        u = aligned(frames, winograd.PLANES, *kernels.shape[2:])
        np.matmul(tiles.kernel_map, kernels.reshape(-1, u[0].size), out=u.reshape(len(u), -1))
        bases = np.zeros_like(u[:, 0])
        bases[winograd.CENTRE] = bias.numpy()
        y = aligned(frames, *tiles.out_shape)
        given = frames.ravel(), tiles.inputs, u, bases, tiles.outputs
        winograd.convolve(*given, y.ravel(), *tiles.room)
        ctx.save_for_backward(torch.from_numpy(frames), torch.from_numpy(u), weight)
        ctx.padding = padding
        return images_of(np.ascontiguousarray(y[:, : tiles.sides[0], : tiles.sides[1]]))

    @staticmethod
    def backward(ctx: Any, delta: Tensor) -> tuple[Tensor | None, ...]:
        frames, u, weights = (saved.numpy() for saved in ctx.saved_tensors)
        tiles: _Tiles = ctx.tiles
        deltas = pixels_of(delta)
        if _is_sparse(deltas):
            x = np.ascontiguousarray(frames[ctx.inside])
            return _returned(*_sparse_gradients(x, weights, ctx.padding, deltas))
        of_y, _ = _framed(deltas, (0, 0), tiles.out_shape)
        of_x, of_u, of_bias = (
            aligned_zeros(u, *shape) for shape in (frames.shape, u.shape, u.shape[2:])
        )
        given = frames.ravel(), tiles.inputs, aligned_copy(u.swapaxes(1, 2)), tiles.outputs
        winograd.add_gradients(*given, of_y.ravel(), *tiles.room, of_x.ravel(), of_u, of_bias)
        of_kernels = tiles.kernel_map.T @ of_u.reshape(len(u), -1)
        of_weights = of_kernels.reshape(*weights.shape[2:], *u.shape[1:]).transpose(3, 2, 0, 1)
        return _returned(of_x[ctx.inside], of_weights, of_bias)
