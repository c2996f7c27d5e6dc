"""Batch normalisation and the max pooling after it, in one pass over the large image each way."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetersim.arrays import Array
from hetersim.learning.neural.layers import windows
from hetersim.learning.neural.layers.convolution import images_of, pixels_of
from hetersim.learning.neural.layers.products import aligned


def suits(norm: nn.BatchNorm2d, pool: nn.MaxPool2d) -> bool:
    halves = pool.kernel_size in (2, (2, 2)) and pool.stride in (2, (2, 2))
    plain = pool.padding in (0, (0, 0)) and pool.dilation in (1, (1, 1))
    return (
        halves and plain and not pool.return_indices and norm.affine and norm.momentum is not None
    )


def forward(norm: nn.BatchNorm2d, pool: nn.MaxPool2d, x: Tensor) -> Tensor:
    fits = x.ndim == 4 and x.shape[1] == norm.num_features and x.dtype == norm.weight.dtype
    on_batch = norm.training or norm.running_mean is None
    if not (fits and on_batch and len(x) > 0 and min(x.shape[2:]) > 1):
        return pool.forward(norm.forward(x))  # type: ignore[no-any-return]
    return _NormalisedPool.apply(x, norm.weight, norm.bias, norm, pool.ceil_mode)  # type: ignore[no-any-return,no-untyped-call]


def _moments(pixels: Array) -> tuple[Array, Array]:
    """Each channel's mean and variance, summed about a rough mean so that no digits cancel."""
    width, channels = pixels.shape[2:]
    rough = pixels[0, pixels.shape[1] // 2].mean(0)
    sums = np.zeros((2, width * channels), pixels.dtype)
    windows.add_moments(pixels.reshape(-1, width * channels), np.tile(rough, width), *sums)
    first, second = sums.reshape(2, width, channels).sum(1) / (pixels.size // channels)
    return rough + first, np.maximum(second - first * first, 0)


def _track(norm: Any, mean: Array, variance: Array, count: int) -> None:
    if norm.training and norm.track_running_stats:
        norm.num_batches_tracked += 1
        norm.running_mean.lerp_(torch.from_numpy(mean), norm.momentum)
        norm.running_var.lerp_(torch.from_numpy(variance * count / (count - 1)), norm.momentum)


class _NormalisedPool(torch.autograd.Function):
    """y = max γ·x̂ + β over a window, where x̂ = (x − mean)/σ. Only γ's sign picks the winner."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, gamma: Tensor, beta: Tensor, norm: Any, ceil: bool) -> Tensor:
        pixels = pixels_of(x)
        samples, height, width, channels = pixels.shape
        mean, variance = _moments(pixels)
        _track(norm, mean, variance, samples * height * width)
        best = aligned((samples, (height + ceil) // 2, (width + ceil) // 2, channels), pixels.dtype)
        ctx.winners = np.empty(best.shape, np.int8)
        windows.pool(pixels, np.sign(gamma.numpy()), best, ctx.winners)
        ctx.mean, ctx.sigma = mean, np.sqrt(variance + norm.eps)
        centred = torch.from_numpy(best).sub_(torch.from_numpy(mean))
        ctx.save_for_backward(x, gamma, centred)
        return images_of(torch.addcmul(beta, centred, gamma / torch.from_numpy(ctx.sigma)).numpy())

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, delta: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        """∂x = γ/σ · (δ − mean(δ) − x̂·mean(δ·x̂)), where δ is zero except at the winners."""
        x, gamma, centred = ctx.saved_tensors
        pixels, deltas = pixels_of(x), pixels_of(delta)
        count = pixels.size // len(gamma)
        of_beta = torch.from_numpy(deltas).sum((0, 1, 2)).numpy()
        of_gamma = (torch.from_numpy(deltas) * centred).sum((0, 1, 2)).numpy() / ctx.sigma
        scale = gamma.numpy() / ctx.sigma
        slope = -scale * of_gamma / ctx.sigma / count
        offset = -scale * of_beta / count - slope * ctx.mean
        of_x = aligned(pixels.shape, pixels.dtype)
        windows.unpool(deltas, ctx.winners, pixels, np.stack([slope, offset, scale]), of_x)
        return images_of(of_x), torch.from_numpy(of_gamma), torch.from_numpy(of_beta), None, None
