"""Batch normalisation, 2×2 max pooling and ReLU, in few passes over the large image."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetersim.arrays import Array
from hetersim.learning.neural.layers import windows
from hetersim.learning.neural.layers.memory import aligned, fills_panels, images_of, pixels_of


def suits(pool: Any, norm: Any) -> bool:
    halves = pool.kernel_size in (2, (2, 2)) and pool.stride in (2, (2, 2))
    plain = pool.padding in (0, (0, 0)) and pool.dilation in (1, (1, 1)) and not pool.return_indices
    return halves and plain and (norm is None or (norm.affine and norm.momentum is not None))


def forward(pool: Any, norm: nn.BatchNorm2d | None, relu: bool, x: Tensor) -> Tensor:
    fits = x.ndim == 4 and x.dtype in (torch.float32, torch.float64) and x.numel() > 0
    fits = fits and min(x.shape[2:]) > 1 and fills_panels(x.shape[1], x)
    if norm is not None:
        on_batch = norm.training or norm.running_mean is None
        if not (
            fits and on_batch and x.shape[1:2] == norm.weight.shape and x.dtype == norm.weight.dtype
        ):
            x, norm = norm(x), None
    if not fits:
        return pool(x).relu() if relu else pool(x)  # type: ignore[no-any-return]
    affine = (None, None) if norm is None else (norm.weight, norm.bias)
    return _Pool.apply(x, *affine, norm, relu, pool.ceil_mode)  # type: ignore[no-any-return,no-untyped-call]


def _channel_sums(kernel: Any, images: tuple[Array, ...], centres: Array) -> Array:
    """A kernel's two sums for each channel. It takes whole rows of pixels, for long loops."""
    width, channels = images[0].shape[2:]
    sums = np.zeros((2, width * channels), centres.dtype)
    rows = (image.reshape(-1, width * channels) for image in images)
    kernel(*rows, centres[None].repeat(width, 0).ravel(), *sums)
    return sums.reshape(2, width, channels).sum(1)  # type: ignore[no-any-return]


def _statistics(pixels: Array, norm: Any) -> tuple[Array, Array]:
    """Each channel's mean and σ, summed about a rough mean so that few digits cancel."""
    count, rough = pixels.size // pixels.shape[3], pixels[0, pixels.shape[1] // 2].mean(0)
    first, second = _channel_sums(windows.add_moments, (pixels,), rough) / count
    mean, variance = rough + first, np.maximum(second - first * first, 0)
    if norm.training and norm.track_running_stats:
        norm.num_batches_tracked += 1
        norm.running_mean.lerp_(torch.from_numpy(mean), norm.momentum)
        norm.running_var.lerp_(torch.from_numpy(variance * (count / (count - 1))), norm.momentum)
    return mean, np.sqrt(variance + norm.eps)


class _Pool(torch.autograd.Function):
    """y = the largest γ·x̂ + β in a window, where x̂ = (x − mean)/σ."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, gamma: Tensor, beta: Tensor, norm: Any, relu: bool, ceil: bool
    ) -> Tensor:
        pixels = pixels_of(x)
        samples, height, width, channels = pixels.shape
        scale, shift, floor = terms = np.empty((3, channels), pixels.dtype)
        scale[:], shift[:], floor[:], ctx.statistics = 1, 0, 0 if relu else -np.inf, None
        if norm is not None:
            mean, sigma = ctx.statistics = _statistics(pixels, norm)
            scale[:] = gamma.numpy() / sigma
            shift[:] = beta.numpy() - scale * mean
        shape = samples, (height + ceil) // 2, (width + ceil) // 2, channels
        out, (best, winners) = aligned(pixels, *shape), aligned(pixels, 2, *shape)
        windows.pool(pixels, terms, windows.PLACES.astype(pixels.dtype), out, best, winners)
        ctx.save_for_backward(x, *map(torch.from_numpy, (scale, best, winners)))
        return images_of(out)

    @staticmethod
    def backward(ctx: Any, delta: Tensor) -> tuple[Tensor | None, ...]:
        """∂x = γ/σ · (δ − mean(δ) − x̂·mean(δ·x̂)), where δ is zero except at the winners."""
        pixels, deltas = pixels_of(ctx.saved_tensors[0]), pixels_of(delta)
        scale, best, winners = (saved.numpy() for saved in ctx.saved_tensors[1:])
        _, slope, offset = terms = np.zeros((3, len(scale)), scale.dtype)
        terms[0], of_gamma, of_beta = scale, None, None
        if ctx.statistics is not None:
            (mean, sigma), count = ctx.statistics, pixels.size // len(scale)
            sums, products = _channel_sums(windows.add_won, (deltas, best, winners), mean)
            slope[:] = -scale * products / (sigma * sigma * count)
            offset[:] = -scale * sums / count - slope * mean
            of_gamma, of_beta = torch.from_numpy(products / sigma), torch.from_numpy(sums)
        of_x = aligned(pixels, *pixels.shape)
        windows.unpool(deltas, winners, pixels, terms, windows.PLACES.astype(scale.dtype), of_x)
        return images_of(of_x), of_gamma, of_beta, None, None, None
