"""A 2-D convolution for small batches, whose backward pass skips zeros.

After 2×2 max pooling at least three quarters of the output's gradient is zero.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetersim.arrays import Array
from hetersim.learning.neural.layers import patches
from hetersim.learning.neural.layers.patches import Patches, patches_of
from hetersim.learning.neural.layers.products import aligned, aligned_copy, fills_panels, packed

_MOST_WEIGHTS = 1 << 17
"""Each image reads every weight, so they must stay in cache."""
_SPARSE_SHARE = 0.3


def pixels_of(images: Tensor) -> Array:
    """Samples × height × width × channels, with no copy if the memory is in that order."""
    return images.permute(0, 2, 3, 1).contiguous().numpy()


def images_of(pixels: Array) -> Tensor:
    return torch.from_numpy(pixels.transpose(0, 3, 1, 2))


def suits(layer: nn.Conv2d) -> bool:
    plain = layer.stride == layer.dilation == (1, 1) and layer.groups == 1
    padded = layer.padding_mode == "zeros" and _padding(layer) is not None
    whole = fills_panels(layer.out_channels, layer.weight.itemsize)
    return plain and padded and whole and layer.weight.numel() <= _MOST_WEIGHTS


def _padding(layer: nn.Conv2d) -> tuple[int, ...] | None:
    """The zeros on each side, if both sides have as many and fewer than the kernel spans."""
    left, right, top, bottom = layer._reversed_padding_repeated_twice
    even = left == right < layer.kernel_size[1] and top == bottom < layer.kernel_size[0]
    return (top, left) if even else None


def forward(layer: nn.Conv2d, input: Tensor) -> Tensor:
    weight = layer.weight
    fits = input.ndim == 4 and input.shape[1] == layer.in_channels and input.dtype == weight.dtype
    fits = fits and len(input) > 0 and min(input.shape[2:]) >= max(layer.kernel_size)
    if not fits or (input.requires_grad and not fills_panels(layer.in_channels, weight.itemsize)):
        return nn.Conv2d.forward(layer, input)
    bias = weight.new_zeros(len(weight)) if layer.bias is None else layer.bias
    return _Convolution.apply(input, weight, bias, _padding(layer))  # type: ignore[no-any-return,no-untyped-call]


def _rows(pixels: Array) -> Array:
    return pixels.reshape(*pixels.shape[:2], -1)


def _convolved(pixels: Array, weights: Array, bias: Array, padding: tuple[int, ...]) -> Array:
    """`weights` is height × width × channels in × channels out."""
    where = patches_of(pixels.shape[1:], weights.shape[:2], padding)
    out = aligned((len(pixels), len(where.corners), len(bias)), pixels.dtype)
    patches.convolve(_rows(pixels), where, packed(weights), bias[None], out)
    return out.reshape(len(pixels), *where.out_shape, -1)


def _dense_input_gradient(deltas: Array, weights: Array, padding: tuple[int, ...]) -> Array:
    """δ convolved with the kernel turned round."""
    turned = weights.transpose(2, 3, 0, 1)[::-1, ::-1]
    margins = (turned.shape[0] - 1 - padding[0], turned.shape[1] - 1 - padding[1])
    return _convolved(deltas, turned, np.zeros(turned.shape[3], deltas.dtype), margins)


def _dense_weight_gradient(x: Array, where: Patches, deltas: Array, weights: Array) -> Array:
    total = np.zeros((len(where.taps), len(weights)), x.dtype)
    patches.add_weight_gradient(_rows(x), where, deltas, total)
    return total.reshape(*weights.shape[2:], -1, len(weights)).transpose(3, 2, 0, 1)


def _sparse_gradients(
    x: Array, where: Patches, deltas: Array, weights: Array
) -> tuple[Array, Array]:
    filters = aligned_copy(weights.transpose(0, 2, 3, 1))
    flat = filters.reshape(len(filters), -1)
    total, frames = aligned(flat.shape, x.dtype), aligned((len(x), *where.frame_shape), x.dtype)
    total[:] = frames[:] = 0
    patches.add_sparse_gradients(_rows(x), where, deltas, flat, total, frames)
    inside = frames[:, where.top :, where.left :][:, : x.shape[1], : x[0, 0].size]
    return inside.reshape(x.shape), total.reshape(filters.shape).transpose(0, 3, 1, 2)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, padding: tuple[int, ...]
    ) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.padding = padding
        weights = weight.numpy().transpose(2, 3, 1, 0)
        return images_of(_convolved(pixels_of(x), weights, bias.numpy(), padding))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, delta: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        x, weights = pixels_of(ctx.saved_tensors[0]), ctx.saved_tensors[1].numpy()
        where = patches_of(x.shape[1:], weights.shape[2:], ctx.padding)
        image = pixels_of(delta)
        deltas = image.reshape(len(x), -1, len(weights))
        by_column = np.zeros(image[0, 0].size, x.dtype)
        filled = patches.add_sums(image.reshape(-1, len(by_column)), by_column) / image.size
        of_bias = torch.from_numpy(by_column.reshape(-1, len(weights)).sum(0))
        of_x = None
        if ctx.needs_input_grad[0] and filled < _SPARSE_SHARE:
            of_x, of_weights = _sparse_gradients(x, where, deltas, weights)
        else:
            of_weights = _dense_weight_gradient(x, where, deltas, weights)
            if ctx.needs_input_grad[0]:
                of_x = _dense_input_gradient(image, weights, ctx.padding)
        return (
            of_x if of_x is None else images_of(of_x),
            torch.from_numpy(of_weights),
            of_bias,
            None,
        )
